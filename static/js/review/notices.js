// What the reader must be told: whether all is saved, and what went wrong or changed.

import { byId, counted, element } from "../dom.js";

const HINT_MS = 5000;
let hintTimer;

/** A passing remark. It replaces the last one. */
export function hint(text) {
  byId("hint").textContent = text;
  clearTimeout(hintTimer);
  hintTimer = setTimeout(() => (byId("hint").textContent = ""), HINT_MS);
}

/** A problem that stays until it is dealt with. `choices` maps a button's text to what it does. */
export function alertReader(text, choices = {}) {
  const button = (name, onclick) => element("button", { class: "button small", onclick }, name);
  const buttons = Object.entries(choices).map(([name, act]) => button(name, () => act(() => notice.remove())));
  const actions = element("span", { class: "actions" }, buttons, button("Dismiss", () => notice.remove()));
  const notice = element("div", { class: "message warning", role: "alert" }, element("span", {}, text), actions);
  byId("notices").append(notice);
}

export function drawSaving({ waiting, trouble }) {
  const unsaved = `${counted(waiting.length, "change")} not saved`;
  const status = byId("saving");
  status.textContent = trouble ? unsaved : waiting.length ? "Saving…" : "All saved";
  status.className = `badge ${trouble ? "error" : waiting.length ? "" : "success"}`;
  byId("trouble-offline").hidden = trouble !== "offline";
  byId("trouble-login").hidden = trouble !== "login";
}
