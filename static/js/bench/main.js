// The Bench: the review screen, with the microscope's camera beside it.

import { api, formOf } from "../api.js";
import { byId } from "../dom.js";
import { isForTheDesk } from "../review/controls.js";
import { caseId, commands, desk, store } from "../review/main.js";
import { hint } from "../review/notices.js";
import { bindCalibration } from "./calibration.js";
import { Camera } from "./camera.js";
import { Captures } from "./captures.js";
import { Objectives } from "./objectives.js";
import { Sitting } from "./sitting.js";

const FOCUS_MS = 800;
const LABELLING_MS = 2000;
const NOT_FOR_A_PEDAL = ["Enter", "NumpadEnter"];

const url = `/api/v1/benches/${byId("camera").dataset.bench}`;
const reload = () => store.load().catch(() => {}); // The case's own news will try again.
const camera = new Camera();
const objectives = new Objectives(camera);
const captures = new Captures(`${url}/captures/`, reload);
const sitting = new Sitting(`${url}/sitting/`, caseId, objectives, ({ revision }) => revision > store.case?.revision && reload());
store.awaited.push(() => captures.sent());
store.beforePreview = () => sitting.caughtUp();
bindCalibration(camera, objectives);

let workedAt = -Infinity;

function capture() {
  if (sitting.ended) return;
  if (!camera.on) return byId("start-camera").focus();
  captures.add(camera.picture(), { case: caseId, objective: objectives.current?.id });
  commands["close-report"]();
  workedAt = -Infinity;
}

for (const source of [camera, sitting]) source.addEventListener("change", () => (byId("capture").disabled = !camera.on || sitting.ended));
byId("capture").addEventListener("click", capture);
// A clicked button that kept the focus would take the next Enter, which is meant for the cell.
byId("camera").addEventListener("mousedown", (event) => event.target.closest("button") && event.preventDefault());

// Show each new picture, unless the reader is at work on a cell: the next key must not land on something else.
let newest = null;
store.addEventListener("change", async () => {
  if (!store.stamp) return;
  const [before, image] = [newest, store.images.get(Math.max(...store.images.keys()))];
  newest = Math.max(before, image?.id ?? 0);
  if (before === null || newest === before) return;
  if (performance.now() - workedAt > LABELLING_MS && byId("report").hidden) {
    desk.selection.select(image.mark);
    byId("gallery").scrollTop = 0; // The worst cells stay in view, and not the row of images.
  } else hint("A new picture has arrived.");
  await api("GET", `/api/v1/images/${image.id}/?wait=20`, undefined, { background: true }).then(reload, () => {});
});

document.addEventListener(
  "keydown",
  (event) => {
    const { code, key, target, repeat } = event;
    if (byId("pedal-dialog").open && key !== "Escape") return learnPedal(event);
    if (!isForTheDesk(event) || event.ctrlKey || event.metaKey || event.altKey) return;
    const presses = key === " " && target.closest("a, button, summary");
    const act = (code === localStorage.pedal || key === " ") && !presses ? capture : key.toLowerCase() === "v" && (() => objectives.next());
    if (!act) return (workedAt = performance.now());
    event.preventDefault();
    if (!repeat) act();
  },
  { capture: true },
);
byId("workspace").addEventListener("pointerdown", () => (workedAt = performance.now()));

byId("pedal").addEventListener("click", () => {
  byId("pedal-dialog").showModal();
  byId("pedal-dialog").focus();
});

function learnPedal(event) {
  if (event.key === "Tab" || event.target.matches("button")) return;
  event.preventDefault();
  if (NOT_FOR_A_PEDAL.includes(event.code)) return (byId("pedal-words").textContent = "Enter confirms and signs. Set the pedal to send another key.");
  localStorage.pedal = event.code;
  byId("pedal-dialog").close();
}

(async function checkFocus() {
  let words = "";
  if (camera.on && !document.hidden && byId("report").hidden) {
    const view = formOf({ file: await camera.middle(), microns_per_pixel: objectives.scale });
    words = await api("POST", "/api/v1/benches/focus/", view, { background: true }).then(({ hint }) => hint ?? "", () => "");
  }
  if (byId("focus-hint").textContent !== words) byId("focus-hint").textContent = words;
  setTimeout(checkFocus, FOCUS_MS);
})();
