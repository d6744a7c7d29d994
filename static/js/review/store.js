// What the server last said about each cell and image, with unsaved decisions laid over it.
// A cell is one object for the life of the page, even before the server has given it an id.

import { api } from "../api.js";
import { Outbox } from "./outbox.js";
import { Squares } from "./squares.js";

const SAME_NUCLEUS_MICRONS = 4;
const FOLLOW_SECONDS = 20;
const UNREVIEWED = { id: null, state: "unreviewed", label: "", revision: 0, opinions: [], prediction: null };

export class Store extends EventTarget {
  cells = new Map();
  images = new Map();
  rows = [];
  toReview = [];
  /** Cells that people added and that no row holds yet. */
  added = new Set();
  /** Images beyond the first few come on request, as a row's cells do. */
  imageRow = { key: "images", offset: 0, total: 0 };
  outbox = new Outbox();
  squares = new Squares((image, window) => this.#cellsWithin(image, window), () => this.changed());
  /** An image too is one object for the life of the page. */
  #everyImage = new Map();
  #loading = Promise.resolve();
  /** Functions that `settled` waits for too. */
  awaited = [];
  /** What the report's preview waits for as well. */
  beforePreview = () => {};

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

  /** How many of a row's cells are still with the server. `exact` is false if it has not counted them all. */
  folded(row) {
    return { left: Math.max(row.total - row.cells.length, 0), exact: row.exact ?? true };
  }

  hasMore(row) {
    const { left, exact } = this.folded(row);
    return left > 0 || !exact;
  }

  /** Waits for the labels that are on their way, and for whatever else a signature must not overtake. */
  async settled() {
    await Promise.all([this.outbox.emptied(), ...this.awaited.map((done) => done())]);
  }

  /** One at a time, so that an older answer never replaces a newer. */
  load() {
    return (this.#loading = this.#loading.catch(() => {}).then(() => this.#load()));
  }

  async #load() {
    const gallery = await this.#fetch(this.url);
    const unfolded = new Map(this.rows.map((row) => [row.key, row.offset]));
    const images = new Map(gallery.images.map((data) => [data.id, this.#acceptImage(data)]));
    const rows = gallery.rows.map((row) => ({ ...row, cells: row.cells.map((cell) => this.accept(cell)) }));
    const imageRow = { key: "images", offset: 0, total: gallery.images_total };
    for (const row of [...rows, imageRow]) {
      const reached = row === imageRow ? this.imageRow.offset : unfolded.get(row.key);
      while ((row.offset ?? row.cells.length) < reached && (await this.#extend(row, images)));
    }
    Object.assign(this, { images, rows, imageRow, case: gallery.case, blind: gallery.blind, cursor: gallery.cursor, stamp: gallery.stamp, leftOut: gallery.left_out });
    this.toReview = gallery.to_review.map((id) => this.cells.get(id));
    this.squares.expire();
    this.changed();
  }

  async loadMore({ key }) {
    const row = [...this.rows, this.imageRow].find((row) => row.key === key);
    const size = () => (row === this.imageRow ? this.images : new Set(row.cells)).size;
    for (const before = size(); size() === before && (await this.#extend(row, this.images)); );
    this.changed();
  }

  /** A cell that may be in no row, and whose image may not be known yet. */
  async reach(id) {
    const cell = this.cells.get(id) ?? this.accept(await api("GET", `/api/v1/cells/${id}/`));
    if (!this.images.has(cell.image)) await this.everyImage();
    return cell;
  }

  /** The cell that the model found at this place, if it is still there. */
  async cellAt(image, { x, y }) {
    const reach = Math.ceil(SAME_NUCLEUS_MICRONS / image.microns_per_pixel);
    const window = { left: Math.max(x - reach, 0), top: Math.max(y - reach, 0), right: x + reach, bottom: y + reach };
    const distance = (cell) => Math.hypot(cell.x - x, cell.y - y);
    const near = (await this.#cellsWithin(image, window)).filter((cell) => cell.shape === "nucleus");
    return near.sort((a, b) => distance(a) - distance(b))[0];
  }

  /** Keeps an image and its cells up to date until its analysis ends. In a case, the case's news does that. */
  async follow(image) {
    for (let wait = 0; wait === 0 || image.status === "queued"; wait = FOLLOW_SECONDS) {
      const result = await api("GET", `/api/v1/images/${image.id}/?wait=${wait}`, undefined, { background: true });
      for (const name of ["status", "reason", "suggestion", "validated", "microns_per_pixel", "scale_from"]) image[name] = result[name];
      const listed = this.rows.flatMap((row) => row.cells).filter((cell) => cell.image === image.id);
      for (const { id } of listed) this.accept(await api("GET", `/api/v1/cells/${id}/`));
      this.squares.expire();
      this.changed();
    }
  }

  async everyImage() {
    while (this.images.size < this.imageRow.total && (await this.#extend(this.imageRow, this.images)));
    return [...this.images.values()];
  }

  /** Says whether the row had any more. */
  async #extend(row, images) {
    const offset = row.offset ?? row.cells.length;
    const stretch = await this.#fetch(`${this.url}${row.key}/?offset=${offset}`);
    for (const data of stretch.images) images.set(data.id, this.#acceptImage(data));
    const { length } = row.cells ? stretch.cells : stretch.images;
    row.offset = offset + length;
    if (row.cells) row.cells = [...new Set([...row.cells, ...stretch.cells.map((cell) => this.accept(cell))])];
    if (row.cells && !length) Object.assign(row, { total: row.cells.length, exact: true });
    return length > 0;
  }

  /** An answer may list a cell that is still being added, which must have its id first or it would be there twice. */
  async #fetch(url) {
    const answer = await api("GET", url);
    if (this.outbox.waiting.some((action) => action.adds)) await this.outbox.emptied();
    return answer;
  }

  async #cellsWithin(image, window) {
    const cells = [];
    for (let url = `/api/v1/images/${image.id}/cells/?page_size=500&${new URLSearchParams(window)}`; url; ) {
      const page = await this.#fetch(url);
      cells.push(...page.results.map((cell) => this.accept(cell)));
      url = page.next;
    }
    const listed = new Set(cells);
    for (const cell of this.cells.values()) {
      // A new analysis may no longer find a cell that an earlier one did.
      if (cell.image === image.id && !cell.added && within(window, cell)) cell.retired = !listed.has(cell);
    }
    return cells;
  }

  /** The cells to mark in a view. In one too wide for them all, `every` is false and only the gallery's are. */
  markersOf(image, view) {
    const around = this.squares.around(image, view);
    const known = new Set([...this.added, ...this.rows.flatMap((row) => row.cells), ...(around ?? [])]);
    const marked = (cell) => cell.image === image.id && cell.shape !== "image" && within(view, cell);
    return { cells: [...known].filter((cell) => marked(cell) && !this.shown(cell).retired), every: around !== null };
  }

  /** Takes the server's word on a cell, unless it is out of date or a decision on it is on its way. */
  accept(data) {
    const cell = this.find(data) ?? { ...data };
    this.cells.set(data.id, cell);
    if (!this.shown(cell).unsaved && data.revision >= cell.revision) Object.assign(cell, data);
    return cell;
  }

  find(data) {
    return (data.shape === "image" && this.#everyImage.get(data.image)?.mark) || this.cells.get(data.id);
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

  /** A cell of an earlier visit. The gallery may not hold it, and the server may not know it yet. */
  recall(data) {
    const known = this.find(data);
    if (known) return known;
    const draft = !data.id && data.shape !== "image";
    const cell = { ...UNREVIEWED, ...data, added: draft, draft };
    if (data.id) this.cells.set(data.id, cell);
    else if (!draft) this.#everyImage.set(data.image, { mark: cell });
    return cell;
  }

  /** The cell that a draft became. If that nucleus was a cell already, the draft gives way to it. */
  adopt(draft, data) {
    const known = this.find(data);
    Object.assign(draft, data);
    if (!known || known === draft) return draft;
    this.added.delete(Object.assign(draft, { sameAs: known }));
    if (data.added) this.added.add(known);
    return known;
  }

  #acceptImage({ mark, ...data }) {
    const blank = { ...UNREVIEWED, image: data.id, shape: "image" };
    const image = Object.assign(this.#everyImage.get(data.id) ?? { mark: blank }, data);
    this.#everyImage.set(image.id, image);
    if (mark) this.accept(mark);
    return image;
  }
}

/** Whether any of a cell or a box is inside a window. */
function within({ left, top, right, bottom }, { x, y, width, height }) {
  return x + width / 2 >= left && x - width / 2 < right && y + height / 2 >= top && y - height / 2 < bottom;
}
