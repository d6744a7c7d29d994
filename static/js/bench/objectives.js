// Which objective is in place, and so which scale a picture has.

import { byId, element } from "../dom.js";

export class Objectives extends EventTarget {
  all = JSON.parse(byId("objective-list").textContent);
  current = this.all.find(({ id }) => id === Number(byId("camera").dataset.objective)) ?? this.all[0] ?? null;

  constructor(camera) {
    super();
    this.camera = camera;
    const button = (objective) => element("button", { class: "button", onclick: () => this.pick(objective) }, objective.name);
    byId("objectives").append(...this.all.map(button), ...(this.all.length > 1 ? [element("kbd", { title: "The next objective" }, "V")] : []));
    camera.addEventListener("change", () => this.draw());
    this.draw();
  }

  /** For the live view. A scale holds only at the resolution that it was measured at. */
  get scale() {
    const { microns_per_pixel: scale, pixels } = this.current ?? {};
    return pixels && this.camera.on && pixels !== this.camera.pixels ? null : scale;
  }

  pick(objective) {
    this.current = objective;
    this.draw();
    this.dispatchEvent(new Event("change"));
  }

  next() {
    if (this.current) this.pick(this.all[(this.all.indexOf(this.current) + 1) % this.all.length]);
  }

  draw() {
    this.all.forEach((objective, place) => (byId("objectives").children[place].ariaPressed = objective === this.current));
    const unknown = this.current?.microns_per_pixel ? "Calibrated at another resolution" : "Not calibrated";
    byId("objective-scale").textContent = this.scale ? `${this.scale} µm per pixel` : `${unknown}, so the scale is estimated.`;
    byId("objective-scale").classList.toggle("doubtful", !this.scale);
    byId("calibrate").disabled = !this.current;
  }
}
