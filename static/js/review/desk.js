// What the reader can do. Keys and buttons both call these methods.

import { byId, counted } from "../dom.js";
import { Decisions } from "./decisions.js";
import { drawProgress, drawSubject, drawTools, drawUnassessed } from "./frame.js";
import { Gallery } from "./gallery.js";
import { Inspector } from "./inspector.js";
import { UNSURE, suggestionOf, words } from "./labels.js";
import { Markers } from "./markers.js";
import { drawLeftOut, drawRejected, drawSaving, hint } from "./notices.js";
import { Selection } from "./selection.js";
import { Viewer } from "./viewer.js";

export class Desk {
  /** Where the reader was in the gallery, to come back to after adding a cell. */
  #bookmark = null;
  /** Whether the selection was made in the viewer, and whether the next one is. The view then stays. */
  #viewStays = false;
  #holdView = false;
  /** The place on a slide whose cell is being fetched, to be selected. */
  #visited = null;
  /** The size of the box that the arrow keys shape, around the middle of the view. */
  #keyBox = null;
  /** The cells that the last key labelled, if it moved on to one that has no label yet. */
  justLabelled = null;

  constructor(store, { settling, mayLabel }) {
    Object.assign(this, { store, settling, mayLabel });
    this.selection = new Selection(() => this.gallery.order(), (cell) => this.gallery.groups.members(cell));
    this.inspector = new Inspector(store);
    this.gallery = new Gallery(byId("gallery"), store, {
      done: (cell) => this.#done(cell),
      onPick: (cell, event) => this.#pick(cell, event),
      onMore: (row) => store.loadMore(row).catch((error) => hint(error.message)),
    });
    this.viewer = new Viewer({
      onMove: () => this.#viewMoved(),
      onClick: (place, event) => this.#clickField(place, event),
      onBox: (box, finished) => this.#dragBox(box, finished),
      onVisit: (place) => this.#visit(place),
      onTrouble: () => hint("Part of the image could not be loaded."),
    });
    this.markers = new Markers(byId("markers"), this.viewer, store, this.selection);
    this.decisions = new Decisions(store, { settling });
    store.addEventListener("change", () => this.#storeChanged());
    this.selection.addEventListener("change", () => this.#selectionChanged());
  }

  label(name) {
    this.#finishKeyBox();
    if (!this.#mayDecide()) return;
    if (this.settling && name === UNSURE) return this.step(1);
    this.#decide(this.selection.cells, () => name);
  }

  /** Agrees with what each selected tile shows: a person's label, or else the model's suggestion. */
  confirm() {
    if (this.#finishKeyBox() || !this.#mayDecide()) return;
    const tiles = new Map(this.selection.cells.map((cell) => [cell, this.tileOf(cell)]));
    const labelFor = (member) => {
      const cell = tiles.get(member);
      const { label, state } = this.store.shown(cell);
      if (state === "unreviewed") return cell.prediction && suggestionOf(cell.prediction);
      return state === "confirmed" ? label : undefined;
    };
    const { cells } = this.selection;
    const open = cells.filter((cell) => !labelFor(cell)).length;
    if (open && cells.length > 1) return hint(`Nothing was confirmed: ${open} of these ${cells.length} must be given a label.`);
    if (open) return hint("There is no single label to confirm here. Choose one.");
    const mine = (cell) => this.store.shown(cell).unsaved || cell.opinions.some((opinion) => opinion.mine);
    this.#decide(cells.filter((cell) => !(this.#reviewed(cell) && mine(cell))), labelFor);
  }

  /** The selected cell whose tile speaks for this one. */
  tileOf(cell) {
    const first = this.gallery.groups.first(cell);
    return this.selection.cells.includes(first) ? first : cell;
  }

  toggleGroup() {
    const { groups } = this.gallery;
    if (groups.toggle(this.selection.current)) this.selection.select(groups.first(this.selection.current));
    else hint("This cell is not in a group.");
  }

  undo() {
    const cells = this.decisions.undo();
    hint(cells.length ? `Took back ${counted(cells.length, "label")}.` : "Nothing to undo.");
    if (!cells.length) return;
    const gone = cells[0].shape !== "image" && this.store.shown(cells[0]).retired;
    this.#selectInPlace(gone ? this.#fallback() : cells[0], gone);
  }

  step(direction, extend = false) {
    const order = this.gallery.order();
    const index = order.indexOf(this.selection.current);
    this.#moveTo(index < 0 ? this.#fallback() : order[index + direction], extend);
  }

  stepLine(direction, extend = false) {
    if (!this.selection.current) return this.step(direction);
    this.#moveTo(this.gallery.neighbour(this.selection.current, direction), extend);
  }

  /** When every flagged cell in view is reviewed, this unfolds the gravest row that has more. */
  nextUnreviewed() {
    const order = this.gallery.order();
    const index = order.indexOf(this.selection.current);
    const flagged = new Set(this.store.flagged);
    const next = [...order.slice(index + 1), ...order].find((cell) => flagged.has(cell) && !this.#done(cell));
    const folded = this.store.flaggedRows.find((row) => this.store.hasMore(row));
    if (next) this.selection.select(next);
    else if (folded) this.store.loadMore(folded).then(() => this.nextUnreviewed(), (error) => hint(error.message));
    else hint("No flagged cell is waiting for review.");
  }

  wholeImage() {
    if (this.viewer.image) this.selection.select(this.viewer.image.mark);
  }

  nextUnassessed() {
    const marks = this.#unassessed().map((image) => image.mark);
    this.selection.select(marks[(marks.indexOf(this.selection.current) + 1) % marks.length]);
  }

  /** Starts a cell at the middle of the view, for those who do not use a pointer. */
  addAtCentre() {
    if (this.viewer.ready && this.viewer.close) this.#clickField(this.viewer.centre, {});
    else hint("Zoom in to add a cell.");
  }

  setBoxing(on = !this.viewer.boxing) {
    if (on && (this.settling || !this.#mayLabel())) return;
    this.viewer.boxing = on;
    const side = on && this.viewer.ready && Math.round(this.viewer.viewHeight / 3);
    this.#keyBox = side ? { width: side, height: side } : null;
    if (on) hint("Drag a box, or size this one with the arrows and move it with Alt and the arrows. Then label it.");
    this.#placeKeyBox();
    this.draw();
  }

  resizeBox(wider, shorter) {
    if (!this.#keyBox) return;
    const step = Math.max(Math.round(this.viewer.viewHeight / 16), 8);
    const { width, height } = this.#keyBox;
    this.#keyBox = { width: Math.max(width + wider * step, step), height: Math.max(height - shorter * step, step) };
    this.#viewMoved();
  }

  #viewMoved() {
    if (this.#keyBox) this.#placeKeyBox();
    this.markers?.draw();
  }

  #placeKeyBox() {
    this.markers.band = this.#keyBox && this.viewer.ready ? this.viewer.boxAtCentre(this.#keyBox) : null;
  }

  /** Says whether there was one. */
  #finishKeyBox() {
    const box = this.#keyBox && this.markers.band;
    if (box) this.#dragBox(box, true);
    return Boolean(box);
  }

  toggle(layer) {
    this.markers[layer] = !this.markers[layer];
    this.draw();
  }

  cancel() {
    const { current } = this.selection;
    this.setBoxing(false);
    if (current?.draft) this.#selectInPlace(this.#fallback(), true);
    else if (current) this.#selectInPlace(current, this.selection.cells.length === 1 && this.viewer.shows(current));
  }

  draw() {
    this.gallery.draw(this.selection);
    this.inspector.draw(this.selection, this.selection.cells.every((cell) => this.tileOf(cell) === this.selection.current));
    this.markers.draw();
    this.viewer.drawScaleBar();
    drawSaving(this.store.outbox);
    drawRejected(this.store.outbox.rejected, (action) => this.#choicesFor(action));
    drawLeftOut(this.store.leftOut);
    const { flagged, flaggedRows } = this.store;
    const folded = flaggedRows.map((row) => this.store.folded(row));
    drawProgress(flagged.filter((cell) => this.#done(cell)).length, flagged.length, folded);
    drawUnassessed(this.#unassessed());
    drawTools(this);
    drawSubject(this.store.case, this.viewer.image);
  }

  #unassessed() {
    const images = this.store.stamp ? [...this.store.images.values()] : [];
    return images.filter(({ status, reason }) => status !== "assessed" || reason);
  }

  #reviewed(cell) {
    return this.store.shown(cell).state !== "unreviewed";
  }

  #done(cell) {
    return this.settling ? this.store.shown(cell).state === "confirmed" : this.#reviewed(cell);
  }

  #mayLabel() {
    if (!this.mayLabel) hint("Only a cytotechnologist or a pathologist can label cells.");
    return this.mayLabel && this.viewer.image !== null;
  }

  /** Every label passes here. However the view and the selection came apart, nothing unseen is labelled. */
  #mayDecide() {
    if (!this.#mayLabel()) return false;
    const { current } = this.selection;
    const group = this.selection.cells.filter((cell) => this.tileOf(cell) === current);
    if (current && [current, ...group].every((cell) => this.viewer.shows(cell))) return true;
    if (!current) hint("Nothing is selected. Click a cell or a tile.");
    else if (current.shape === "image") hint("Nothing was labelled. Click a nucleus, or press W to see and label the whole image.");
    else hint("Nothing was labelled: the selected cell is out of view. Click a cell, or press Esc to go back to it.");
    return false;
  }

  #decide(cells, labelFor) {
    const order = this.gallery.order();
    const { current, cells: selected } = this.selection;
    const chosen = new Set(selected);
    const last = order.findLastIndex((cell) => chosen.has(cell));
    if (cells.length) this.decisions.decide(cells, labelFor);
    // After a cell picked in the viewer the reader is looking at that field, so the view stays there.
    if (last < 0 || this.#viewStays) return this.#selectInPlace(current, true);
    const next = order[last + 1];
    // Running off the end of the cells must not put a whole image under the next key press.
    if (next && (next.shape === "image") === (current.shape === "image")) {
      const tiles = selected.filter((cell) => this.tileOf(cell) === cell);
      this.selection.select(next);
      this.justLabelled = this.#reviewed(next) ? null : tiles;
      return;
    }
    hint("That was the last one.");
    this.selection.select(current);
  }

  #moveTo(cell, extend) {
    if (cell) this.#pick(cell, { shiftKey: extend });
  }

  #pick(cell, { shiftKey, ctrlKey, metaKey }) {
    if (shiftKey) this.selection.extendTo(cell);
    else if (ctrlKey || metaKey) this.selection.toggle(cell);
    else this.selection.select(cell);
  }

  #selectInPlace(cell, stays) {
    this.#holdView = stays;
    this.selection.select(cell, stays);
  }

  #clickField(place, { shiftKey, ctrlKey, metaKey }) {
    const cell = this.markers.at(place);
    if (!cell) return this.#startDraft(place);
    if (!(shiftKey || ctrlKey || metaKey)) return this.#selectInPlace(cell, true);
    this.#holdView = true;
    this.selection.toggle(cell, true);
  }

  /** The slide's map has taken the view to a place. The selection follows, to its cell or to nothing. */
  async #visit(place) {
    this.#selectInPlace(null, true);
    this.#visited = place;
    const cell = place.isCell && (await this.store.cellAt(this.viewer.image, place).catch((error) => hint(error.message)));
    if (cell && this.#visited === place) this.#selectInPlace(cell, true);
  }

  #dragBox(box, finished) {
    this.#keyBox = null;
    this.markers.band = finished ? null : box;
    this.markers.draw();
    if (!finished || !box) return;
    this.setBoxing(false);
    this.#startDraft(box);
  }

  #startDraft(place) {
    if (this.mayLabel && !this.settling) this.#selectInPlace(this.store.draft(this.viewer.image, place), true);
  }

  #fallback() {
    const order = this.gallery.order();
    if (order.includes(this.#bookmark)) return this.#bookmark;
    return this.store.toReview.find((cell) => !this.#done(cell) && order.includes(cell)) ?? order[0] ?? null;
  }

  #storeChanged() {
    const { current, cells } = this.selection;
    const gone = (cell) => !this.store.images.has(cell.image) || (cell.retired && !cell.added);
    if (byId("workspace").hidden) return this.selection.select(this.#fallback());
    if (current?.sameAs) return this.#selectInPlace(current.sameAs, true);
    if (cells.some(gone)) hint("The selected cell is no longer among the results, so nothing is selected.");
    else if (this.store.images.has(this.viewer.image.id)) return this.draw();
    this.#selectInPlace(null, true);
  }

  #selectionChanged() {
    const { current } = this.selection;
    const { images } = this.store;
    [this.#viewStays, this.#holdView, this.#visited, this.justLabelled] = [this.#holdView, false, null, null];
    const image = current ? images.get(current.image) : (images.get(this.viewer.image?.id) ?? images.values().next().value);
    byId("loading").hidden = true;
    byId("workspace").hidden = !image;
    byId("empty").hidden = Boolean(image);
    if (image) this.viewer.show(image, current ? this.#framed(current) : image.mark, this.#viewStays || !current);
    if (current && !this.#viewStays) this.#bookmark = current;
    this.draw();
    if (!document.querySelector("dialog[open]") && !document.activeElement.closest("input, textarea, select")) this.gallery.focus(current);
  }

  /** What the viewer must show: the cell, or the box around its group. */
  #framed(cell) {
    const group = this.gallery.groups.members(cell);
    if (group.length === 1) return cell;
    const reach = (axis) => 2 * Math.max(...group.map((member) => Math.abs(member[axis] - cell[axis])));
    return { ...cell, width: reach("x"), height: reach("y") };
  }

  #choicesFor(action) {
    const [cell] = action.seen.keys();
    return {
      ...(cell && this.store.images.has(cell.image) && { Show: () => this.selection.select(cell) }),
      ...(action.choice && { [action.choice]: () => this.decisions.insist(action) }),
      "Discard mine": () => this.store.outbox.discard(action),
    };
  }
}
