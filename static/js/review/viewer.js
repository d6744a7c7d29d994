// The selected cell in its field: pan, zoom, overview and scale bar. Places are in the image's pixels.

import { byId } from "../dom.js";

const OPENING_VIEW_MICRONS = 110;
const OPENING_VIEW_PIXELS = 480; // for an image with no scale
const SCALE_BAR_PIXELS = 110;
const SMALLEST_BOX_PIXELS = 8;

export class Viewer {
  image = null;
  boxing = false;
  #target = null;
  #corner = null;
  /** The height of the view that the reader last zoomed to, which then holds from cell to cell. */
  #viewMicrons = OPENING_VIEW_MICRONS;

  constructor({ onMove, onClick, onBox, onTrouble }) {
    Object.assign(this, { onMove, onClick, onBox, onTrouble });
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

  #frame(immediately) {
    if (!this.ready) return;
    const { viewport } = this.osd;
    const cell = this.#target;
    if (cell.shape === "image") {
      viewport.goHome(immediately);
    } else {
      const scale = this.image.microns_per_pixel;
      const usual = scale ? this.#viewMicrons / scale : OPENING_VIEW_PIXELS;
      const aspect = viewport.getAspectRatio();
      const height = Math.max(usual, cell.height * 1.3, (cell.width * 1.3) / aspect);
      const width = height * aspect;
      const bounds = viewport.imageToViewportRectangle(cell.x - width / 2, cell.y - height / 2, width, height);
      viewport.fitBounds(bounds, immediately);
    }
    this.#moved();
  }

  #rememberZoom() {
    const scale = this.image?.microns_per_pixel;
    if (!scale || this.#target.shape === "image") return;
    this.#viewMicrons = this.osd.viewport.getBounds().height * this.image.width * scale;
  }

  #moved() {
    if (!this.ready) return;
    this.drawScaleBar();
    this.onMove();
  }

  drawScaleBar() {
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
    if (Math.hypot(place.x - inside.x, place.y - inside.y) < 2) this.onClick(inside, originalEvent);
  }

  #box(position) {
    const [a, b] = [this.#corner, this.#place(position)].map((corner) => this.#inside(corner));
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
