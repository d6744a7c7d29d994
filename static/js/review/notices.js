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

/** `choices` maps a button's text to what it does. */
function notice(text, choices) {
  const buttons = Object.entries(choices).map(([name, onclick]) => element("button", { class: "button small", onclick }, name));
  return element("div", { class: "message warning", role: "alert" }, element("span", {}, text), element("span", { class: "actions" }, buttons));
}

/** A problem that stays on the screen. */
export function alertReader(text, choices) {
  byId("notices").append(notice(text, choices));
}

export function drawSaving({ waiting, rejected, unsaved, trouble }) {
  const stuck = trouble || rejected.length > 0;
  const status = byId("saving");
  status.textContent = stuck ? `${counted(unsaved.length, "change")} not saved` : waiting.length ? "Saving…" : "All saved";
  status.className = `badge ${stuck ? "error" : waiting.length ? "" : "success"}`;
  byId("trouble-offline").hidden = trouble !== "offline";
  byId("trouble-login").hidden = trouble !== "login";
}

const drawn = new Map();

/** One notice for each rejected action. A notice stays in place, so that it is announced only once. */
export function drawRejected(rejected, choicesFor) {
  for (const [action, node] of drawn) if (!rejected.includes(action) && drawn.delete(action)) node.remove();
  for (const action of rejected.filter((action) => !drawn.has(action))) {
    drawn.set(action, byId("notices").appendChild(notice(action.why, choicesFor(action))));
  }
}

/** Files of the case that are held or were refused. */
export function drawLeftOut(sentences = []) {
  byId("left-out").hidden = !sentences.length;
  const text = sentences.join(" ");
  if (byId("left-out-text").textContent !== text) byId("left-out-text").textContent = text;
}
