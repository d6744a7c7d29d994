// Marks over the viewer: dashed for a suggestion, solid for a person's label, and the selected cell's outlines.

import { svgElement } from "../dom.js";
import { verdict } from "./labels.js";

const RING_MICRONS = 11; // clear of even a large nucleus
const RING_PIXELS = 36; // for an image with no scale
const NUCLEUS_SHARE = 0.6; // of the ring, within which a click picks the cell
const CAPTION_PIXELS = 16;

export class Markers {
  visible = true;
  outlines = true;
  /** The box being dragged out. */
  band = null;

  constructor(svg, viewer, store, selection) {
    Object.assign(this, { svg, viewer, store, selection });
  }

  draw() {
    if (!this.viewer.ready || !this.selection.current) return this.svg.replaceChildren();
    const { current, cells } = this.selection;
    const here = (cell) => cell.image === this.viewer.image.id && cell.shape !== "image";
    const chosen = cells.filter(here);
    const others = this.store.markersOf(this.viewer.image).filter((cell) => !chosen.includes(cell));
    const band = this.band && { ...this.band, shape: "box", draft: true };
    this.svg.replaceChildren(
      ...(this.visible ? this.#clearOf(here(current) && current, others.map((cell) => this.#marker(cell, false))) : []),
      ...chosen.filter((cell) => this.visible || cell.draft).map((cell) => this.#marker(cell, true)),
      ...(this.visible && this.outlines && current?.prediction && here(current) ? this.#outlines(current) : []),
      ...(band ? [this.#marker(band, true)] : []),
    );
  }

  /** The cell whose nucleus is at this place, or the box whose edge is. Inside a box, cells can be added. */
  at({ x, y }) {
    const reach = 8 / this.viewer.transform.zoom;
    const distance = (cell) => {
      const [across, down] = [Math.abs(x - cell.x), Math.abs(y - cell.y)];
      if (cell.shape === "box") return Math.abs(Math.max(across - cell.width / 2, down - cell.height / 2)) / reach;
      return Math.hypot(across, down) / Math.max(reach, this.#radius() * NUCLEUS_SHARE);
    };
    const near = this.store.markersOf(this.viewer.image).filter((cell) => distance(cell) <= 1);
    return near.sort((a, b) => distance(a) - distance(b))[0];
  }

  /** In a clump, the neighbours' rings would be drawn across the nucleus that is being judged. */
  #clearOf(cell, markers) {
    if (cell.shape !== "nucleus") return markers;
    const { x: left, y: top, zoom } = this.viewer.transform;
    const [x, y, r] = [left + cell.x * zoom, top + cell.y * zoom, this.#radius() * zoom];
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
    const { x: left, y: top, zoom } = this.viewer.transform;
    const { by, tone, text } = verdict(cell, this.store.shown(cell));
    const [x, y] = [left + cell.x * zoom, top + cell.y * zoom];
    const r = Math.max(5, this.#radius() * zoom);
    const [width, height] = cell.shape === "box" ? [cell.width * zoom, cell.height * zoom] : [2 * r, 2 * r];
    const shape = (kind) =>
      cell.shape === "box"
        ? svgElement("rect", { class: kind, x: x - width / 2, y: y - height / 2, width, height })
        : svgElement("circle", { class: kind, cx: x, cy: y, r });
    const quiet = !selected && by !== "person" && ["normal", ""].includes(tone);
    const classes = ["marker toned", tone, by, selected && "selected", quiet && "quiet"];
    return svgElement(
      "g",
      { class: classes.filter(Boolean).join(" ") },
      shape("halo"),
      shape("ring"),
      !quiet && (selected || !this.#covers(x, y - height / 2)) && svgElement("text", { x, y: y - height / 2 - 6 }, text),
    );
  }

  /** Whether a caption at this point of the screen would hide the selected nucleus. */
  #covers(x, y) {
    const { x: left, y: top, zoom } = this.viewer.transform;
    const { current } = this.selection;
    const reach = this.#radius() * zoom + CAPTION_PIXELS;
    return current.shape === "nucleus" && Math.hypot(left + current.x * zoom - x, top + current.y * zoom - y) < reach;
  }

  #outlines({ prediction }) {
    const { x: left, y: top, zoom } = this.viewer.transform;
    return ["cytoplasm", "nucleus"].map((part) => {
      const points = prediction[part].map(([x, y]) => `${left + (x + 0.5) * zoom},${top + (y + 0.5) * zoom}`);
      return svgElement("polygon", { class: `outline ${part}`, points: points.join(" ") });
    });
  }
}
