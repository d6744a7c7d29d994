// Sends captured pictures in order, and keeps trying. Each carries its own case and objective.

import { api, formOf } from "../api.js";
import { byId, counted } from "../dom.js";
import { alertReader, hint } from "../review/notices.js";

const RETRY_MS = 2000;

export class Captures {
  #waiting = 0;
  #sent = new Set();
  #queue = Promise.resolve();

  constructor(url, onFiled) {
    Object.assign(this, { url, onFiled });
    addEventListener("beforeunload", (event) => this.#waiting && event.preventDefault());
  }

  /** `picture` is a promise of its bytes. */
  add(picture, fields) {
    this.#waiting++;
    this.#draw();
    this.#queue = this.#queue.then(() => this.#send(picture, fields));
  }

  sent() {
    return this.#queue;
  }

  async #send(picture, fields) {
    for (;;) {
      try {
        const { id } = await api("POST", this.url, formOf({ ...fields, file: await picture }));
        if (this.#sent.has(id)) hint("That picture is the very same as an earlier one. Has the camera frozen?");
        this.#sent.add(id);
        await this.onFiled();
        break;
      } catch (error) {
        if (!error.passing && !error.loggedOut) {
          alertReader(`A picture was not saved. ${error.message}`, {});
          break;
        }
        this.#draw(" Keep this page open: it is trying again.");
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      }
    }
    this.#waiting--;
    this.#draw();
  }

  #draw(trouble = "") {
    byId("captures").className = trouble ? "message error" : "small";
    byId("captures").textContent = this.#waiting ? `Sending ${counted(this.#waiting, "picture")}…${trouble}` : `${counted(this.#sent.size, "picture")} saved.`;
  }
}
