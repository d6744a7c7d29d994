// Binds keys and buttons to the desk.

import { byId } from "../dom.js";
import { labels } from "./labels.js";

const ZOOM_STEP = 1.5;
const SMALLEST_TILE = 76;
const LARGEST_TILE = 220;
const TILE_STEP = 24;

export function bindControls(desk, extraCommands) {
  const commands = {
    confirm: () => desk.confirm(),
    undo: () => desk.undo(),
    next: () => desk.nextUnreviewed(),
    unassessed: () => desk.nextUnassessed(),
    whole: () => desk.wholeImage(),
    box: () => desk.setBoxing(),
    centre: () => desk.addAtCentre(),
    markers: () => desk.toggle("all"),
    group: () => desk.toggleGroup(),
    outlines: () => desk.toggle("outlines"),
    "zoom-in": () => desk.viewer.zoomBy(ZOOM_STEP),
    "zoom-out": () => desk.viewer.zoomBy(1 / ZOOM_STEP),
    fit: () => desk.viewer.fit(),
    larger: () => resizeTiles(TILE_STEP),
    smaller: () => resizeTiles(-TILE_STEP),
    cancel: () => desk.cancel(),
    keys: () => byId("keys-dialog").showModal(),
    ...extraCommands,
  };
  const keys = {
    enter: "confirm", z: "undo", n: "next", w: "whole", b: "box", c: "centre", m: "markers", o: "outlines",
    "+": "zoom-in", "=": "zoom-in", "-": "zoom-out", f: "fit", "]": "larger", "[": "smaller",
    escape: "cancel", "?": "keys", l: "lab-labels", r: "report", s: "scale", q: "negative", g: "group", "/": "next-slide",
  };
  const moves = {
    ArrowLeft: (extend) => desk.step(-1, extend),
    ArrowRight: (extend) => desk.step(1, extend),
    ArrowUp: (extend) => desk.stepLine(-1, extend),
    ArrowDown: (extend) => desk.stepLine(1, extend),
  };

  function actionFor(event) {
    const key = event.key.toLowerCase();
    if (event.ctrlKey || event.metaKey) return key === "z" && !event.shiftKey ? commands.undo : null;
    if (moves[event.key]) {
      const pan = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
      if (event.altKey) return () => desk.viewer.pan(...pan);
      return desk.viewer.boxing ? () => desk.resizeBox(...pan) : () => moves[event.key](event.shiftKey);
    }
    if (event.altKey || (key === "enter" && event.target.closest("a, button, summary"))) return null;
    // A key that is held down would decide a run of cells that nobody has looked at.
    const once = (act) => (event.repeat && !keys[key]?.startsWith("zoom") ? () => {} : act);
    if (commands[keys[key]]) return once(commands[keys[key]]);
    const digit = event.code.match(/^Digit(\d)$/)?.[1]; // French keyboards need Shift for their digits.
    const label = labels.find((label) => label.key && [key, digit].includes(label.key.toLowerCase()));
    return label && once(() => desk.label(label.name));
  }

  document.addEventListener("keydown", (event) => {
    if (event.defaultPrevented || !isForTheDesk(event)) return;
    const act = actionFor(event);
    if (!act) return;
    event.preventDefault();
    act();
  });

  document.addEventListener("click", ({ target }) => {
    const { command, label } = target.closest("[data-command], [data-label]")?.dataset ?? {};
    if (target.closest("#report")) return;
    if (label) target.closest("dialog")?.close();
    if (label) desk.label(label);
    if (command) commands[command]();
  });

  // A clicked button that kept the focus would take the next Enter, which is meant for the cell.
  document.addEventListener("mousedown", (event) => {
    if (event.target.closest("[data-command], [data-label], #gallery button, #notices button")) event.preventDefault();
  });

  resizeTiles(0);
  return commands;
}

export const isForTheDesk = ({ target }) => !target.closest("input, textarea, select, dialog[open], .topbar, #report");

function resizeTiles(change) {
  const { style } = document.documentElement;
  const now = Number(localStorage.tileSize) || 100;
  localStorage.tileSize = Math.min(Math.max(now + change, SMALLEST_TILE), LARGEST_TILE);
  style.setProperty("--tile", `${localStorage.tileSize}px`);
}
