// Sends actions one at a time, in order, and keeps trying. Each has an id, so the server does it once.

const LONGEST_PAUSE_MS = 10_000;

export class Outbox extends EventTarget {
  waiting = [];
  /** Why the first action is not through yet: null, "offline" or "login". */
  trouble = null;
  #wake = null;

  constructor() {
    super();
    addEventListener("online", () => this.retryNow());
    addEventListener("focus", () => this.retryNow());
    addEventListener("beforeunload", (event) => this.waiting.length && event.preventDefault());
  }

  /** An action has `send()`, and `refused(error)` for when trying again cannot help. */
  add(action) {
    this.waiting.push(action);
    this.dispatchEvent(new Event("change"));
    if (this.waiting.length === 1) this.#drain();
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
