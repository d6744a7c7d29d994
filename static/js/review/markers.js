// Marks over the viewer: dashed for a suggestion, solid for a person's label, and the selected cell's outlines.

import { element, svgElement } from "../dom.js";
import { verdict } from "./labels.js";

const RING_MICRONS = 11; // clear of even a large nucleus
const RING_PIXELS = 36; // for an image with no scale
const NUCLEUS_SHARE = 0.6; // of the ring, within which a click picks the cell
const CAPTION_PIXELS = 16;
const MOST_MARKERS = 250; // more would hide the cells, and could not be drawn within a frame

const isQuiet = ({ by, tone }) => by !== "person" && ["normal", ""].includes(tone);

export class Markers {
  /** Whether every cell is marked. Otherwise it is the selected ones or, with none selected, the flagged ones. */
  all = false;
  outlines = true;
  /** The box being dragged out. */
  band = null;
  #transform = null;
  #fewer = element("p", { id: "fewer-markers", class: "fewer-markers", hidden: true }, "Zoom in to see every marker.");

  constructor(svg, viewer, store, selection) {
    Object.assign(this, { svg, viewer, store, selection });
    svg.after(this.#fewer);
  }

  draw() {
    this.#fewer.hidden = true;
    if (!this.viewer.ready) return this.svg.replaceChildren();
    this.#transform = this.viewer.transform;
    const { current, cells } = this.selection;
    const here = (cell) => cell?.image === this.viewer.image.id && cell.shape !== "image";
    const inView = this.#inView();
    const selected = new Set(cells);
    const shown = inView.cells.slice(0, MOST_MARKERS);
    const chosen = [...new Set([current, ...shown])].filter((cell) => selected.has(cell) && here(cell));
    const wanted = (cell) => this.all || (!here(current) && !isQuiet(verdict(cell, this.store.shown(cell))));
    const others = shown.filter((cell) => !selected.has(cell) && wanted(cell));
    const band = this.band && { ...this.band, shape: "box", draft: true };
    this.#fewer.hidden = !this.all || (inView.every && shown.length === inView.cells.length);
    this.svg.replaceChildren(
      ...this.#clearOf(here(current) && current, [...others, ...chosen].filter((cell) => cell !== current).map((cell) => this.#marker(cell, selected.has(cell)))),
      ...(here(current) ? [this.#marker(current, true)] : []),
      ...(this.outlines && current?.prediction && here(current) ? this.#outlines(current) : []),
      ...(band ? [this.#marker(band, true)] : []),
    );
  }

  /** The cells whose markers reach into the view, the quiet ones last. */
  #inView() {
    const { x, y, zoom } = this.viewer.transform;
    const size = this.viewer.osd.viewport.getContainerSize();
    const [left, top, ring] = [-x / zoom, -y / zoom, this.#radius()];
    const view = { left: left - ring, top: top - ring, right: left + size.x / zoom + ring, bottom: top + size.y / zoom + ring };
    const { cells, every } = this.store.markersOf(this.viewer.image, view);
    const quiet = new Set(cells.filter((cell) => isQuiet(verdict(cell, this.store.shown(cell)))));
    return { cells: [...cells.filter((cell) => !quiet.has(cell)), ...quiet], every };
  }

  /** The cell whose nucleus is at this place, or the box whose edge is. Inside a box, cells can be added. */
  at({ x, y }) {
    const reach = 8 / this.viewer.transform.zoom;
    const distance = (cell) => {
      const [across, down] = [Math.abs(x - cell.x), Math.abs(y - cell.y)];
      if (cell.shape === "box") return Math.abs(Math.max(across - cell.width / 2, down - cell.height / 2)) / reach;
      return Math.hypot(across, down) / Math.max(reach, this.#radius() * NUCLEUS_SHARE);
    };
    const near = this.#inView().cells.filter((cell) => distance(cell) <= 1);
    return near.sort((a, b) => distance(a) - distance(b))[0];
  }

  /** In a clump, the neighbours' rings would be drawn across the nucleus that is being judged. */
  #clearOf(cell, markers) {
    if (cell.shape !== "nucleus") return markers;
    const { x: left, y: top, zoom } = this.#transform;
    const [x, y, r] = [left + cell.x * zoom, top + cell.y * zoom, this.#radius() * zoom * NUCLEUS_SHARE];
    const d = `M0,0H10000V10000H0Z M${x - r},${y} a${r},${r} 0 1 0 ${2 * r},0 a${r},${r} 0 1 0 ${-2 * r},0`;
    return [
      svgElement("clipPath", { id: "around-selected" }, svgElement("path", { d, "clip-rule": "evenodd" })),
      svgElement("g", { "clip-path": "url(#around-selected)" }, ...markers),
    ];
  }

  #radius() {
    const scale = this.viewer.image.microns_per_pixel;
    return scale ? RING_MICRONS / scale : RING_PIXELS;
  }

  #marker(cell, selected) {
    const { x: left, y: top, zoom } = this.#transform;
    const { by, tone, text } = verdict(cell, this.store.shown(cell));
    const [x, y] = [left + cell.x * zoom, top + cell.y * zoom];
    const r = Math.max(5, this.#radius() * zoom * (cell === this.selection.current ? 1 : NUCLEUS_SHARE));
    const [width, height] = cell.shape === "box" ? [cell.width * zoom, cell.height * zoom] : [2 * r, 2 * r];
    const shape = (kind) =>
      cell.shape === "box"
        ? svgElement("rect", { class: kind, x: x - width / 2, y: y - height / 2, width, height })
        : svgElement("circle", { class: kind, cx: x, cy: y, r });
    const quiet = !selected && isQuiet({ by, tone });
    const main = cell.draft || cell === this.selection.current;
    const captioned = main || (this.all && !quiet && !this.#covers(x, y - height / 2));
    const classes = ["marker toned", tone, by, main ? "selected" : selected && "with-selected", quiet && "quiet"];
    return svgElement(
      "g",
      { class: classes.filter(Boolean).join(" ") },
      shape("halo"),
      shape("ring"),
      captioned && svgElement("text", { x, y: y - height / 2 - 6 }, text),
    );
  }

  /** Whether a caption at this point of the screen would hide the selected nucleus. */
  #covers(x, y) {
    const { x: left, y: top, zoom } = this.#transform;
    const { current } = this.selection;
    const reach = this.#radius() * zoom + CAPTION_PIXELS;
    return current?.shape === "nucleus" && Math.hypot(left + current.x * zoom - x, top + current.y * zoom - y) < reach;
  }

  #outlines({ prediction }) {
    const { x: left, y: top, zoom } = this.#transform;
    return ["cytoplasm", "nucleus"].map((part) => {
      const points = prediction[part].map(([x, y]) => `${left + (x + 0.5) * zoom},${top + (y + 0.5) * zoom}`);
      return svgElement("polygon", { class: `outline ${part}`, points: points.join(" ") });
    });
  }
}
