// A reader's decisions: shown at once, saved in the background, and undone in reverse order.

import { api } from "../api.js";
import { UNSURE } from "./labels.js";

function newActionId() {
  // crypto.randomUUID exists only over HTTPS, and a lab's own network may not have that.
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

export class Decisions {
  #history = [];

  /** `onStale(cells, label)` and `onRefused(error, cells)` tell the reader what was not saved. */
  constructor(store, { settling, onStale, onRefused }) {
    Object.assign(this, { store, settling, onStale, onRefused });
  }

  get canUndo() {
    return this.#history.some((step) => step.some((action) => !action.dropped));
  }

  /** Gives each cell `labelFor(cell)`, as one step to undo. */
  decide(cells, labelFor) {
    const batches = new Map();
    for (const cell of cells) {
      const alone = this.settling || cell.draft || cell.shape === "image";
      const key = alone ? cell : labelFor(cell);
      batches.set(key, [...(batches.get(key) ?? []), cell]);
    }
    const step = [...batches.values()].map((batch) => this.#labelling(batch, labelFor(batch[0])));
    this.#history.push(step);
    for (const action of step) this.store.outbox.add(action);
  }

  /** Takes back the last step, and gives the cells that it had labelled. */
  undo() {
    if (!this.canUndo) return [];
    const step = this.#history.pop().filter((action) => !action.dropped);
    if (!step.length) return this.undo();
    for (const action of step) this.store.outbox.add(this.#undoing(action));
    return step.flatMap((action) => [...action.before.keys()]);
  }

  #labelling(cells, label) {
    const each = (value) => new Map(cells.map((cell) => [cell, value(cell)]));
    const action = {
      id: newActionId(),
      label,
      adds: cells[0].draft === true,
      seen: each((cell) => cell.revision),
      before: each((cell) => ({ ...this.store.shown(cell), retired: cell.draft === true })),
      outcome: each(() => ({ label, state: label === UNSURE ? "unsure" : "confirmed", retired: false })),
      send: () => this.#save(action),
      refused: (error) => {
        action.dropped = true;
        if (action.adds) cells[0].retired = true;
        this.onRefused(error, cells);
      },
    };
    if (action.adds) this.store.added.add(Object.assign(cells[0], { draft: false }));
    return action;
  }

  #undoing(original) {
    const action = {
      id: newActionId(),
      outcome: original.before,
      send: async () => {
        if (original.dropped) return;
        this.#saved(action, await api("POST", "/api/v1/reviews/undo/", { action: action.id, undone: original.id }));
      },
      refused: (error) => this.onRefused(error, [...original.before.keys()]),
    };
    return action;
  }

  async #save(action) {
    try {
      this.#saved(action, await this.#post(action));
    } catch (error) {
      if (error.body?.code !== "stale") throw error;
      await this.#setAsideStale(action, error.body.cell_ids);
      action.dropped = action.seen.size === 0;
      if (!action.dropped) await this.#save(action);
    }
  }

  #post({ id, label, adds, seen }) {
    const [[first, revision]] = seen;
    const post = (path, body) => api("POST", `/api/v1/${path}/`, { action: id, label, ...body });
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
      const cell = action.adds ? [...action.seen.keys()][0] : this.store.find(data);
      this.store.cells.set(data.id, Object.assign(cell, data, { changedByOther: false }));
    }
  }

  /** Takes out of the action the cells that someone else reviewed first. */
  async #setAsideStale(action, ids) {
    const current = await Promise.all(ids.map((id) => api("GET", `/api/v1/cells/${id}/`)));
    const stale = current.map((data) => Object.assign(this.store.find(data), data, { changedByOther: true }));
    for (const map of [action.seen, action.before, action.outcome]) for (const cell of stale) map.delete(cell);
    this.onStale(stale, action.label);
  }
}
