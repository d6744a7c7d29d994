// A reader's decisions: shown at once, saved in the background, and undone in reverse order.

import { api } from "../api.js";
import { counted, newId } from "../dom.js";
import { takeOver } from "../unsaved.js";
import { UNSURE, words } from "./labels.js";

/** What finds a cell again on a later visit. One that has no id yet goes by the action that adds it. */
const outline = ({ id, addedBy, image, shape, x, y, width, height, tile }) => ({ id, addedBy, image, shape, x, y, width, height, tile });

export class Decisions {
  #history = [];

  constructor(store, { settling }) {
    Object.assign(this, { store, outbox: store.outbox, settling });
  }

  get canUndo() {
    return this.#history.some((step) => step.some((action) => this.#stands(action)));
  }

  /** Gives each cell `labelFor(cell)`, as one step to undo. */
  decide(cells, labelFor) {
    const batches = new Map();
    for (const cell of cells) {
      const alone = this.settling || cell.draft || cell.shape === "image";
      const key = alone ? cell : labelFor(cell);
      batches.set(key, [...(batches.get(key) ?? []), cell]);
      for (const { seen } of this.outbox.rejected) seen.delete(cell);
    }
    this.outbox.discard(...this.outbox.rejected.filter(({ seen }) => !seen.size));
    const step = [...batches.values()].map((batch) => this.#labelling(revisionsOf(batch), labelFor(batch[0])));
    this.#history.push(step);
    for (const action of step) this.outbox.add(action);
  }

  /** Decides a rejected action's cells again, as they are now. */
  insist({ seen, label }) {
    for (const cell of seen.keys()) cell.draft = !cell.id && cell.shape !== "image";
    this.decide([...seen.keys()], () => label);
  }

  /** Takes back the last step, and gives the cells that it had labelled. */
  undo() {
    if (!this.canUndo) return [];
    const step = this.#history.pop().filter((action) => this.#stands(action));
    if (!step.length) return this.undo();
    for (const action of step) this.outbox.add(this.#undoing(action));
    return step.flatMap((action) => action.cells);
  }

  /** Sends what this reader left unsaved on this page, and says how many steps that is. */
  resume() {
    const [actions, drafts] = [new Map(), new Map()];
    const cellFor = (data) => {
      if (data.id || data.shape === "image") return this.store.recall(data);
      if (!drafts.has(data.addedBy)) drafts.set(data.addedBy, this.store.recall(data));
      return drafts.get(data.addedBy);
    };
    for (const { id, label, undone, cells } of takeOver()) {
      const values = new Map(cells.map(([data, value]) => [cellFor(data), value]));
      const original = undone && (actions.get(undone) ?? { id: undone, before: values });
      actions.set(id, original ? this.#undoing(original, id) : this.#labelling(values, label, id));
      this.outbox.add(actions.get(id));
    }
    return actions.size;
  }

  #stands(action) {
    return !action.dropped || this.outbox.rejected.includes(action.rejected);
  }

  /** `seen` maps each cell to the revision that the reader decided on. */
  #labelling(seen, label, id = newId()) {
    const cells = [...seen.keys()];
    const each = (value) => new Map(cells.map((cell) => [cell, value(cell)]));
    const action = {
      id,
      label,
      cells,
      seen,
      adds: cells[0].draft === true,
      before: each((cell) => ({ ...this.store.shown(cell), retired: cell.draft === true })),
      outcome: each(() => ({ label, state: label === UNSURE ? "unsure" : "confirmed", retired: false })),
      record: () => ({ id, label, cells: recordOf(seen) }),
      send: () => this.#save(action),
      refused: (error) => {
        if (action.adds) cells[0].retired = true;
        Object.assign(action, { dropped: true, rejected: action });
        this.outbox.reject(action, `Your ${words(label)} was not saved. ${error.message}`, "Try again");
      },
    };
    if (action.adds) this.store.added.add(Object.assign(cells[0], { draft: false, addedBy: id }));
    return action;
  }

  #undoing(original, id = newId()) {
    const action = {
      id,
      seen: new Map([...original.before.keys()].map((cell) => [cell, null])),
      outcome: original.before,
      record: () => ({ id, undone: original.id, cells: recordOf(original.before) }),
      send: async () => {
        this.outbox.discard(original.rejected);
        if (original.dropped) return;
        this.#saved(action, await api("POST", "/api/v1/reviews/undo/", { action: id, undone: original.id }));
      },
      refused: (error) => this.outbox.reject(action, `Your undo was not saved. ${error.message}`),
    };
    return action;
  }

  async #save(action) {
    try {
      this.#saved(action, await this.#post(action));
    } catch (error) {
      if (error.body?.code !== "stale") throw error;
      await this.#rejectStale(action, error.body.cell_ids);
      action.dropped = action.seen.size === 0;
      if (!action.dropped) await this.#save(action);
    }
  }

  #post({ id, label, adds, seen }) {
    const [[first, revision]] = seen;
    const post = (path, body) => api("POST", `/api/v1/${path}/`, { action: id, label, strict: true, ...body });
    if (adds) {
      const { x, y, width, height } = first;
      return post(`images/${first.image}/cells`, { x, y, width, height });
    }
    if (this.settling) return post(`cells/${first.id}/settle`, { revision });
    if (first.shape === "image") return post(`images/${first.image}/label`, { revision });
    return post("reviews", { cells: [...seen].map(([cell, revision]) => ({ id: cell.id, revision })) });
  }

  #saved(action, { cells }) {
    for (const data of cells) {
      const cell = action.adds ? this.store.adopt(action.cells[0], data) : this.store.find(data);
      if (!cell) continue;
      this.store.cells.set(data.id, Object.assign(cell, data, { changedByOther: false }));
      // The decisions that still wait were made knowing of this one.
      for (const { seen } of this.outbox.waiting.slice(1)) {
        for (const [other, revision] of seen) {
          if (other.id === data.id) seen.set(other, action.adds ? data.revision : revision + 1);
        }
      }
    }
  }

  /** Splits off from the action the cells that were reviewed meanwhile. */
  async #rejectStale(action, ids) {
    const current = await Promise.all(ids.map((id) => api("GET", `/api/v1/cells/${id}/`)));
    const stale = current.map((data) => Object.assign(this.store.find(data), data, { changedByOther: true }));
    action.rejected = this.#labelling(new Map(stale.map((cell) => [cell, action.seen.get(cell)])), action.label);
    for (const map of [action.seen, action.before, action.outcome]) for (const cell of stale) map.delete(cell);
    const latest = stale[0].opinions.at(-1);
    const choice = `Save ${words(action.label)} ${latest?.mine || this.settling ? "instead" : "as well"}`;
    this.outbox.reject(action.rejected, `${whatChanged(stale, latest)}, so your ${words(action.label)} was not saved.`, choice);
  }
}

const revisionsOf = (cells) => new Map(cells.map((cell) => [cell, cell.revision]));
const recordOf = (values) => [...values].map(([cell, value]) => [outline(cell), value]);

function whatChanged(cells, latest) {
  if (cells.length > 1 || !latest) return `${counted(cells.length, "label")} changed meanwhile`;
  if (latest.mine) return `You have labelled this ${words(latest.label)} in another window`;
  return `${latest.reader} labelled this ${words(latest.label)} meanwhile`;
}
