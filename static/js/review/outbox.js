// Sends actions one at a time, in order, and keeps trying. Each has an id, so the server does it once.

import { keep } from "../unsaved.js";

const LONGEST_PAUSE_MS = 10_000;

export class Outbox extends EventTarget {
  waiting = [];
  /** Actions that the server would not take. They stay until the reader has dealt with them. */
  rejected = [];
  /** Why the first action is not through yet: null, "offline" or "login". */
  trouble = null;
  #wake = null;

  constructor() {
    super();
    addEventListener("online", () => this.retryNow());
    addEventListener("focus", () => this.retryNow());
    addEventListener("beforeunload", (event) => this.unsaved.length && event.preventDefault());
    this.addEventListener("change", () => keep(this.unsaved.map((action) => action.record())));
  }

  get unsaved() {
    return [...new Set([...this.rejected, ...this.waiting])];
  }

  /** An action has `send()`, `record()` for keeping it in the browser, and `refused(error)` for when trying again cannot help. */
  add(action) {
    this.waiting.push(action);
    this.dispatchEvent(new Event("change"));
    if (this.waiting.length === 1) this.#drain();
  }

  /** `choice` names the button that insists on it. */
  reject(action, why, choice = null) {
    this.rejected.push(Object.assign(action, { why, choice }));
    this.dispatchEvent(new Event("change"));
  }

  discard(...actions) {
    if (!actions.some((action) => this.rejected.includes(action))) return;
    this.rejected = this.rejected.filter((action) => !actions.includes(action));
    this.dispatchEvent(new Event("change"));
  }

  retryNow() {
    this.#wake?.();
  }

  async emptied() {
    while (this.waiting.length) {
      await new Promise((resolve) => this.addEventListener("change", resolve, { once: true }));
    }
  }

  async #drain() {
    for (let failures = 0, more = true; more; ) {
      this.trouble = await this.#attempt(this.waiting[0]);
      if (!this.trouble) this.waiting.shift();
      more = this.waiting.length > 0;
      failures = this.trouble ? failures + 1 : 0;
      this.dispatchEvent(new Event("change"));
      if (failures) await this.#pause(Math.min(250 * 2 ** failures, LONGEST_PAUSE_MS));
    }
  }

  async #attempt(action) {
    try {
      await action.send();
    } catch (error) {
      if (error.loggedOut) return "login";
      if (error.passing) return "offline";
      action.refused(error);
    }
    return null;
  }

  #pause(milliseconds) {
    return new Promise((resolve) => {
      this.#wake = resolve;
      setTimeout(resolve, milliseconds);
    });
  }
}
