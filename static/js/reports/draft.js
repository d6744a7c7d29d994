// Keeps the form saved on the server, one request at a time, and hands on the server's checks.

import { api } from "../api.js";

const PAUSE_MS = 300;
const RETRY_MS = 4000;

export class Draft {
  version = 0;
  unsaved = false;
  closed = false;
  queue = Promise.resolve();

  constructor(url, { read, onChecked, onState }) {
    Object.assign(this, { url, read, onChecked, onState });
    addEventListener("beforeunload", (event) => this.unsaved && !this.closed && event.preventDefault());
  }

  async load() {
    const draft = await api("GET", this.url);
    this.version = draft.version;
    this.onChecked(draft);
    return draft;
  }

  changed() {
    this.unsaved = true;
    this.onState("Saving…");
    this.later(PAUSE_MS);
  }

  later(delay) {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.sync(), delay);
  }

  /** Saves what is unsaved, or else only checks again. Never rejects. */
  sync() {
    clearTimeout(this.timer);
    return (this.queue = this.queue.then(() => this.closed || this.send()));
  }

  async send() {
    const saving = this.unsaved ? this.read() : null;
    try {
      if (!saving) return this.onChecked(await api("GET", this.url));
      const draft = await api("PUT", this.url, { ...saving, version: this.version });
      this.version = draft.version;
      this.unsaved = JSON.stringify(saving) !== JSON.stringify(this.read());
      if (!this.unsaved) this.onState("Draft saved");
      this.onChecked(draft);
    } catch (error) {
      if (error.body?.code === "stale") {
        this.version = error.body.version;
        this.onState(`${error.message} Your next change saves this one instead.`);
      } else if (saving) {
        this.onState(`Not saved. ${error.message}`);
        if (error.passing || error.status === 401) this.later(RETRY_MS);
      }
    }
  }
}
