// The selected cell in its field: pan, zoom, overview and scale bar. Places are in the image's pixels.

import { byId } from "../dom.js";
import { SlideMap } from "./slide.js";

const OPENING_VIEW_MICRONS = 110;
const OPENING_VIEW_PIXELS = 480; // for an image with no scale
const SCALE_BAR_PIXELS = 110;
const SMALLEST_BOX_PIXELS = 8;
const LEAST_FROM_EDGE = 0.3; // of the view, which keeps a cell clear of the overview and the scale bar
const WIDEST_VIEW_MICRONS = 600;
const LEAST_OF_IMAGE = 0.5; // A reader who sees less of an image is looking at something in it, not at the whole.

/** Centred on the place, but near the image's edge it shows more of the image and less of what is beyond. */
function startOfView(place, size, view, image) {
  const centred = place - view / 2;
  const wanted = view < image ? Math.min(Math.max(centred, 0), image - view) : (image - view) / 2;
  const slack = Math.max(view * (0.5 - LEAST_FROM_EDGE) - size / 2, 0);
  return Math.min(Math.max(wanted, centred - slack), centred + slack);
}

export class Viewer {
  image = null;
  boxing = false;
  #target = null;
  #corner = null;
  #slide = new SlideMap(this);
  /** The height of the view that the reader last zoomed to, which then holds from cell to cell. */
  #viewMicrons = OPENING_VIEW_MICRONS;

  constructor({ onMove, onClick, onBox, onVisit, onTrouble }) {
    Object.assign(this, { onMove, onClick, onBox, onVisit, onTrouble });
  }

  /** Waits for the first image, since OpenSeadragon measures its elements and they start hidden. */
  #start() {
    this.osd = OpenSeadragon({
      element: byId("field"),
      drawer: "canvas",
      tabIndex: -1,
      showNavigationControl: false,
      showNavigator: true,
      navigatorId: "overview",
      navigatorOpacity: 1,
      navigatorDisplayRegionColor: "#17599c",
      animationTime: matchMedia("(prefers-reduced-motion)").matches ? 0 : 0.3,
      maxZoomPixelRatio: 12,
      minZoomImageRatio: 0.2,
      visibilityRatio: 0.3,
      preserveImageSizeOnResize: true,
      gestureSettingsMouse: { clickToZoom: false },
      gestureSettingsTouch: { dblClickToZoom: false },
    });
    const on = (names, handler) => names.split(" ").forEach((name) => this.osd.addHandler(name, handler));
    on("open", () => this.#frame(true));
    on("viewport-change after-resize", () => this.#moved());
    // Opening the report narrows the view, and must not push the selected cell out of it.
    on("after-resize", () => this.ready && this.#target.shape !== "image" && !this.shows(this.#target) && this.#frame(true));
    on("canvas-key canvas-key-press", (event) => (event.preventDefaultAction = true));
    on("canvas-scroll canvas-pinch", () => queueMicrotask(() => this.#rememberZoom()));
    on("canvas-click", (event) => this.#clicked(event));
    on("canvas-press", ({ position }) => (this.#corner = this.boxing && this.#place(position)));
    on("canvas-drag canvas-drag-end", (event) => (event.preventDefaultAction = this.boxing));
    on("canvas-drag", ({ position }) => this.#corner && this.onBox(this.#box(position), false));
    on("canvas-release", ({ position }) => this.#released(position));
    on("tile-load-failed", this.onTrouble);
  }

  get ready() {
    return this.image !== null && this.osd.world.getItemAt(0)?.source.imageId === this.image.id;
  }

  /** Shows the image, centred on the cell. With `stay`, an image that is open already does not move. */
  show(image, cell, stay = false) {
    this.#target = cell;
    this.#slide.show(image);
    if (image === this.image) return stay || this.#frame(false);
    if (!this.osd) this.#start();
    this.image = image;
    const { id: imageId, width, height, tile_size: tileSize, tiles } = image;
    const getTileUrl = (level, x, y) => tiles.replace("{level}", level).replace("{x}", x).replace("{y}", y);
    const minLevel = Math.min(Math.log2(tileSize), Math.ceil(Math.log2(Math.max(width, height))));
    this.osd.open({ imageId, width, height, tileSize, tileOverlap: 1, minLevel, getTileUrl });
    this.onMove();
  }

  zoomBy(factor) {
    if (!this.ready) return;
    this.osd.viewport.zoomBy(factor).applyConstraints();
    this.#rememberZoom();
  }

  pan(across, down) {
    if (!this.ready) return;
    const step = this.osd.viewport.getBounds().height / 16;
    this.osd.viewport.panBy(new OpenSeadragon.Point(across * step, down * step)).applyConstraints();
  }

  fit() {
    this.osd?.viewport.goHome();
  }

  /** Where the image's origin is on the screen, and how many screen pixels one of its pixels takes. */
  get transform() {
    const { viewport } = this.osd;
    const { x, y } = viewport.pixelFromPoint(new OpenSeadragon.Point(0, 0), true);
    return { x, y, zoom: (viewport.getZoom(true) * viewport.getContainerSize().x) / this.image.width };
  }

  get centre() {
    return this.#inside(this.osd.viewport.viewportToImageCoordinates(this.osd.viewport.getCenter()));
  }

  get viewHeight() {
    return this.#view.height;
  }

  boxAtCentre({ width, height }) {
    const { x, y } = this.centre;
    return this.#between({ x: x - width / 2, y: y - height / 2 }, { x: x + width / 2, y: y + height / 2 });
  }

  /** The part of the image that is in view, or that the view is gliding to. */
  get #view() {
    return this.osd.viewport.viewportToImageRectangle(this.osd.viewport.getBounds());
  }

  /** Whether single cells can be made out. On a slide's map they are specks. */
  get close() {
    const { kind, microns_per_pixel: scale } = this.image;
    return kind !== "slide" || Math.floor(this.#view.height * scale) <= WIDEST_VIEW_MICRONS;
  }

  /** Whether the reader can see this cell, box or whole image. An image that is still opening opens on it. */
  shows(cell) {
    if (cell.image !== this.image?.id) return false;
    if (!this.ready) return true;
    const { width, height } = this.image;
    if (cell.shape !== "image") return this.#view.containsPoint(cell) && (cell.shape === "box" || this.close);
    const seen = this.#view.intersection(new OpenSeadragon.Rect(0, 0, width, height));
    return seen !== null && seen.width * seen.height >= LEAST_OF_IMAGE * width * height;
  }

  /** Goes to a place that was chosen on a slide's map. */
  visit(place) {
    this.onVisit(place);
    this.goTo(place);
  }

  /** Brings a place or a box into view, at the reader's zoom. */
  goTo({ x, y, width = 0, height = 0 }, immediately = false) {
    if (!this.ready) return;
    const { viewport } = this.osd;
    const scale = this.image.microns_per_pixel;
    const aspect = viewport.getAspectRatio();
    const down = Math.max(scale ? this.#viewMicrons / scale : OPENING_VIEW_PIXELS, height * 1.3, (width * 1.3) / aspect);
    const across = down * aspect;
    const [left, top] = [startOfView(x, width, across, this.image.width), startOfView(y, height, down, this.image.height)];
    viewport.fitBounds(viewport.imageToViewportRectangle(left, top, across, down), immediately);
  }

  #frame(immediately) {
    if (!this.ready) return;
    if (this.#target.shape === "image") this.osd.viewport.goHome(immediately);
    else this.goTo(this.#target, immediately);
    this.#moved();
  }

  #rememberZoom() {
    const scale = this.image?.microns_per_pixel;
    if (!scale || this.#target.shape === "image") return;
    const microns = this.osd.viewport.getBounds().height * this.image.width * scale;
    // A look at the whole slide is not a zoom to judge cells at.
    if (microns <= WIDEST_VIEW_MICRONS) this.#viewMicrons = microns;
  }

  #moved() {
    if (!this.ready) return;
    this.drawScaleBar();
    this.#slide.move();
    this.onMove();
  }

  /** Draws whatever depends on the view or on the image's state. */
  drawScaleBar() {
    if (this.image) this.#slide.show(this.image);
    const bar = byId("scale-bar");
    bar.hidden = !this.ready || !this.image.microns_per_pixel;
    if (bar.hidden) return;
    const perPixel = this.image.microns_per_pixel / this.transform.zoom;
    const most = SCALE_BAR_PIXELS * perPixel;
    const power = 10 ** Math.floor(Math.log10(most));
    const microns = [5, 2, 1].map((step) => step * power).find((length) => length <= most);
    bar.style.width = `${microns / perPixel}px`;
    bar.textContent = `${this.image.scale_from === "estimate" ? "≈" : ""}${+microns.toPrecision(1)} µm`;
  }

  #place(position) {
    return this.osd.viewport.viewerElementToImageCoordinates(position);
  }

  #inside({ x, y }) {
    const clamp = (value, size) => Math.round(Math.min(Math.max(value, 0), size - 1));
    return { x: clamp(x, this.image.width), y: clamp(y, this.image.height) };
  }

  #clicked({ quick, position, originalEvent }) {
    if (!quick || !this.ready || this.boxing) return;
    const place = this.#place(position);
    const inside = this.#inside(place);
    if (this.#slide.far) this.visit(this.#slide.aim(inside));
    else if (Math.hypot(place.x - inside.x, place.y - inside.y) < 2) this.onClick(inside, originalEvent);
  }

  #box(position) {
    return this.#between(this.#corner, this.#place(position));
  }

  #between(...corners) {
    const [a, b] = corners.map((corner) => this.#inside(corner));
    const middle = (axis) => Math.round((a[axis] + b[axis]) / 2);
    return { x: middle("x"), y: middle("y"), width: Math.abs(a.x - b.x), height: Math.abs(a.y - b.y) };
  }

  #released(position) {
    if (!this.#corner) return;
    const box = this.#box(position);
    this.#corner = null;
    this.onBox(Math.min(box.width, box.height) >= SMALLEST_BOX_PIXELS ? box : null, true);
  }
}
