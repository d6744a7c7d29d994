// The microscope's camera in the browser.

import { byId, element } from "../dom.js";

const FOCUS_PIXELS = 768;
const CAUSES = {
  NotAllowedError: "The browser may not use the camera. Allow it beside the address.",
  NotFoundError: "No camera was found.",
  OverconstrainedError: "The camera that was used last is not plugged in.",
  NotReadableError: "Another program is using the camera.",
};

export class Camera extends EventTarget {
  #video = byId("live");

  constructor() {
    super();
    byId("start-camera").disabled = false;
    byId("start-camera").addEventListener("click", () => this.start());
    byId("cameras").addEventListener("change", ({ target }) => {
      target.blur();
      this.start(target.value);
    });
    // Only a camera that the reader has chosen starts by itself. Another might be the one that faces them.
    if (localStorage.camera !== undefined) this.start(localStorage.camera);
  }

  get on() {
    return !this.#video.hidden && this.#video.videoWidth > 0;
  }

  get pixels() {
    return this.#video.videoWidth * this.#video.videoHeight;
  }

  async start(deviceId) {
    if (!navigator.mediaDevices) return this.#show("A browser gives its camera only to an https:// address, or to this computer's own.");
    for (const track of this.#video.srcObject?.getTracks() ?? []) track.stop();
    try {
      const video = { width: { ideal: 4096 }, height: { ideal: 3072 }, resizeMode: "none", deviceId: deviceId ? { exact: deviceId } : undefined };
      this.#video.srcObject = await navigator.mediaDevices.getUserMedia({ video });
      await this.#video.play();
    } catch (error) {
      return this.#show(CAUSES[error.name] ?? `The camera did not start: ${error.message}`);
    }
    const [track] = this.#video.srcObject.getVideoTracks();
    // The last frame of a camera that has stopped would be captured under every later slide.
    track.addEventListener("ended", () => this.#show("The camera has stopped."));
    track.addEventListener("mute", () => this.#show("The camera is sending no picture."));
    track.addEventListener("unmute", () => this.#show());
    localStorage.camera = track.getSettings().deviceId ?? "";
    this.#show();
    const cameras = (await navigator.mediaDevices.enumerateDevices()).filter(({ kind }) => kind === "videoinput");
    byId("cameras").replaceChildren(...cameras.map(({ deviceId: value, label }) => element("option", { value }, label)));
    Object.assign(byId("cameras"), { value: localStorage.camera, hidden: cameras.length < 2 });
  }

  picture() {
    return this.#grab(this.#video.videoWidth, this.#video.videoHeight);
  }

  middle() {
    return this.#grab(Math.min(this.#video.videoWidth, FOCUS_PIXELS), Math.min(this.#video.videoHeight, FOCUS_PIXELS));
  }

  #grab(width, height) {
    const canvas = new OffscreenCanvas(width, height);
    const [left, top] = [this.#video.videoWidth - width, this.#video.videoHeight - height].map((spare) => spare >> 1);
    canvas.getContext("2d", { alpha: false }).drawImage(this.#video, -left, -top);
    return canvas.convertToBlob({ type: "image/jpeg", quality: 0.95 });
  }

  #show(trouble = "") {
    this.#video.hidden = Boolean(trouble);
    byId("camera-off").hidden = !trouble;
    byId("camera-words").textContent = trouble;
    if (document.activeElement === byId("start-camera") && !trouble) byId("start-camera").blur();
    this.dispatchEvent(new Event("change"));
  }
}
