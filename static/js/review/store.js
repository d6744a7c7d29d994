// What the server last said about each cell and image, with unsaved decisions laid over it.
// A cell is one object for the life of the page, even before the server has given it an id.

import { api } from "../api.js";
import { Outbox } from "./outbox.js";

const UNREVIEWED = { id: null, state: "unreviewed", label: "", revision: 0, opinions: [], prediction: null };

export class Store extends EventTarget {
  cells = new Map();
  images = new Map();
  rows = [];
  toReview = [];
  /** Cells that people added and that no row holds yet. */
  added = new Set();
  outbox = new Outbox();

  constructor(url) {
    super();
    this.url = url;
    this.outbox.addEventListener("change", () => this.changed());
  }

  changed() {
    this.dispatchEvent(new Event("change"));
  }

  /** The rows that the model wants a person to look at. A blind reader's one row is not such a row. */
  get flaggedRows() {
    const wanted = new Set(this.toReview);
    return this.blind ? [] : this.rows.filter((row) => row.cells.some((cell) => wanted.has(cell)));
  }

  /** The cells to review: those that the gallery opened with, and any unfolded since in the same rows. */
  get flagged() {
    return [...new Set([...this.toReview, ...this.flaggedRows.flatMap((row) => row.cells)])];
  }

  async load() {
    const gallery = await this.#fetch(this.url);
    const unfolded = new Map(this.rows.map((row) => [row.key, row.offset]));
    Object.assign(this, { blind: gallery.blind, cursor: gallery.cursor, stamp: gallery.stamp });
    const images = gallery.images.map((image) => this.#acceptImage(image));
    this.images = new Map(images.map((image) => [image.id, image]));
    this.rows = gallery.rows.map((row) => ({ ...row, cells: row.cells.map((cell) => this.accept(cell)) }));
    this.toReview = gallery.to_review.map((id) => this.cells.get(id));
    for (const row of this.rows) {
      while (row.cells.length < Math.min(unfolded.get(row.key), row.total)) await this.#extend(row);
    }
    this.changed();
  }

  async loadMore(row) {
    await this.#extend(row);
    this.changed();
  }

  async #extend(row) {
    row.offset ??= row.cells.length;
    const { cells } = await this.#fetch(`${this.url}${row.key}/?offset=${row.offset}`);
    row.offset += cells.length;
    row.cells = [...new Set([...row.cells, ...cells.map((cell) => this.accept(cell))])];
    if (!cells.length) row.total = row.cells.length;
  }

  /** An answer may list a cell that is still being added, which must have its id first or it would be there twice. */
  async #fetch(url) {
    const answer = await api("GET", url);
    if (this.outbox.waiting.some((action) => action.adds)) await this.outbox.emptied();
    return answer;
  }

  /** Fetches every cell of an image, for the viewer's markers. */
  async loadMarkers(image) {
    image.loading ??= (async () => {
      const cells = [];
      for (let url = `/api/v1/images/${image.id}/cells/?page_size=500`; url; ) {
        const page = await this.#fetch(url);
        cells.push(...page.results.map((cell) => this.accept(cell)));
        url = page.next;
      }
      image.cells = cells;
      const listed = new Set(cells);
      for (const cell of this.cells.values()) {
        // A new analysis may no longer find a cell that an earlier one did.
        if (cell.image === image.id && !cell.added) cell.retired = !listed.has(cell);
      }
      this.changed();
    })().catch(() => (image.loading = null));
  }

  markersOf(image) {
    const known = [...(image.cells ?? []), ...this.rows.flatMap((row) => row.cells), ...this.added];
    return [...new Set(known)].filter(
      (cell) => cell.image === image.id && cell.shape !== "image" && !this.shown(cell).retired,
    );
  }

  /** Takes the server's word on a cell, unless it is out of date or a decision on it is on its way. */
  accept(data) {
    const cell = this.find(data) ?? { ...data };
    this.cells.set(data.id, cell);
    if (!this.shown(cell).unsaved && data.revision >= cell.revision) Object.assign(cell, data);
    return cell;
  }

  find(data) {
    return (data.shape === "image" && this.images.get(data.image)?.mark) || this.cells.get(data.id);
  }

  /** The label and state to draw. */
  shown(cell) {
    const action = this.outbox.waiting.findLast((waiting) => waiting.outcome.has(cell));
    const { label, state, retired } = cell;
    return action ? { ...action.outcome.get(cell), unsaved: true } : { label, state, retired, unsaved: false };
  }

  /** A cell or box that has a place but no label yet. */
  draft(image, { x, y, width = 0, height = 0 }) {
    const tile = image.cell_tiles.replace("{x}", x).replace("{y}", y);
    const shape = width ? "box" : "nucleus";
    return { ...UNREVIEWED, image: image.id, shape, x, y, width, height, tile, added: true, draft: true };
  }

  #acceptImage({ mark, ...data }) {
    const blank = { ...UNREVIEWED, image: data.id, shape: "image" };
    const image = Object.assign(this.images.get(data.id) ?? { mark: blank }, data, { cells: null, loading: null });
    this.images.set(image.id, image);
    if (mark) this.accept(mark);
    return image;
  }
}
