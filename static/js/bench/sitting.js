// Keeps telling the server which case this bench shows. A watched folder's pictures are filed by that.

import { api } from "../api.js";
import { byId, counted, element, newId, say } from "../dom.js";

const WATCHED_MS = 700;
const QUIET_MS = 5000;
const PATIENCE = 7;

export class Sitting extends EventTarget {
  /** Once it has ended, the slide under the microscope may be another patient's. */
  ended = false;
  #tab = newId();
  #opening = true;
  #timer = null;
  #watched = false;
  #holds = 0;
  #heldSince = null;
  #queue = Promise.resolve();

  constructor(url, caseId, objectives, onNews) {
    super();
    Object.assign(this, { url, caseId, objectives, onNews });
    objectives.addEventListener("change", () => this.beat());
    document.addEventListener("visibilitychange", () => document.hidden || this.beat());
    for (const name of ["pagehide", "scanned"]) addEventListener(name, () => this.#leave());
    addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
    this.beat();
  }

  beat(takeOver = false) {
    this.#queue = this.#queue.then(() => this.ended || this.#send(takeOver));
  }

  async #send(takeOver) {
    clearTimeout(this.#timer);
    const body = { case: this.caseId, objective: this.objectives.current?.id, tab: this.#tab, opening: this.#opening, take_over: takeOver };
    let pause = WATCHED_MS;
    try {
      const news = await api("PUT", this.url, body, { background: true, timeout: 10_000 });
      this.#opening = false;
      say("bench-trouble");
      byId("unfiled").hidden = !news.unfiled;
      byId("unfiled").firstElementChild.textContent = `${counted(news.unfiled, "picture")} from this bench's folder could not be filed.`;
      this.#drawWatcher(news);
      await this.onNews(news);
      if (!news.watched) pause = QUIET_MS;
    } catch (error) {
      if (error.status === 409) return this.#refused(error);
      const words = error.loggedOut ? "Your login has ended." : error.message;
      say("bench-trouble", `${words} Stay on this slide until this message has gone.`);
    }
    this.#timer = setTimeout(() => this.beat(), pause);
  }

  /** Gives the folder's last pictures a moment to arrive, so that a signature covers them. */
  async caughtUp() {
    if (!this.#watched) return;
    for (let tries = 0; tries < PATIENCE && !this.ended; tries++) {
      await new Promise((resolve) => setTimeout(resolve, WATCHED_MS));
      this.beat();
      await this.#queue;
      if (!this.#holds) return;
    }
  }

  #drawWatcher({ watched, watcher_is_silent: silent, watcher_holds: holds }) {
    [this.#watched, this.#holds] = [watched && !silent, silent ? 0 : holds];
    this.#heldSince = holds ? (this.#heldSince ?? performance.now()) : null;
    const stuck = holds > 0 && performance.now() - this.#heldSince > WATCHED_MS * (PATIENCE - 2);
    const words = silent ? "The watcher of this bench's folder is not running, so its pictures are not arriving." : `${counted(holds, "file")} in this bench's folder cannot be read yet.`;
    byId("watcher").hidden = !(silent || stuck);
    if (byId("watcher").firstChild.textContent !== words) byId("watcher").firstChild.textContent = words;
  }

  #refused({ message, body }) {
    this.#setEnded(true);
    const reopen = () => {
      [this.#opening, this.#tab] = [true, newId()];
      this.#setEnded(false);
      this.beat(body.code === "in_use");
    };
    const choice = body.code === "in_use" ? "Take over the bench" : "Open this case here again";
    const actions = [element("a", { class: "button small", href: "/bench/" }, "Scan a slide"), element("button", { class: "button small", onclick: reopen }, choice)];
    say("bench-trouble", element("span", {}, `${message} Nothing can be captured.`), element("span", { class: "actions" }, actions));
  }

  #leave() {
    this.#setEnded(true);
    api("DELETE", `${this.url}${this.#tab}/`, undefined, { background: true }).catch(() => {});
  }

  #setEnded(ended) {
    this.ended = ended;
    this.dispatchEvent(new Event("change"));
  }
}
