// Previews an archive's folder, sends its files one by one, and follows their analysis.

import { api } from "../api.js";
import { byId, counted, element } from "../dom.js";
import { LARGEST_IN_ONE_PIECE, sendInPieces } from "../resumable.js";

const POLL_MS = 1500;
const TABLE = /(^|\/)results\.(csv|xlsx)$/i;

let files = new Map();
let unsent = [];
let busy = false;

function say(words, tone = "info") {
  Object.assign(byId("said"), { textContent: words, className: `message ${tone}`, hidden: false });
}

function listFaults(faults) {
  byId("faults").replaceChildren(...faults.map((fault) => element("li", {}, fault)));
  byId("faults").hidden = !faults.length;
}

function form(fields) {
  const body = new FormData();
  for (const [name, value] of Object.entries(fields)) body.append(name, value);
  return body;
}

async function ask(preview) {
  const table = [...files].find(([path]) => TABLE.test(path))?.[1];
  if (!table) throw new Error("This folder has no results.csv or results.xlsx.");
  const paths = new File([[...files.keys()].join("\n")], "paths.txt");
  return api("POST", "/api/v1/archive/", form({ file: table, paths, use: byId("use").value, preview }), { timeout: 600_000 });
}

async function showPreview() {
  files = new Map([...byId("folder").files].map((file) => [file.webkitRelativePath, file]));
  for (const id of ["preview", "import", "retry", "faults"]) byId(id).hidden = true;
  if (!files.size) return;
  say("Reading the results…");
  const [chosen, answer] = [files, await ask(true).catch((error) => say(error.message, "error"))];
  if (!answer || chosen !== files) return;
  const usable = answer.cases.filter(({ problems }) => !problems.length);
  const rows = answer.cases.toSorted((a, b) => b.problems.length - a.problems.length).map(previewRow);
  byId("cases").replaceChildren(...rows);
  const results = Object.entries(answer.results).map(([result, count]) => `${count} ${result}`).join(", ");
  const left = answer.cases.length - usable.length;
  say([`Nothing is stored yet. Ready: ${results || "no case"}.`, left && `Left out: ${counted(left, "case")}.`, ...answer.notes].filter(Boolean).join(" "), left ? "warning" : "info");
  Object.assign(byId("import"), { hidden: !usable.length, textContent: `Import ${counted(usable.length, "case")}` });
  byId("preview").hidden = false;
}

function previewRow({ accession, line, result, files: paths, outcome, problems }) {
  const fate = problems.length ? [element("span", { class: "badge error" }, "Left out"), ` ${line ? `Line ${line}: ` : ""}${problems.join(" ")}`] : outcome;
  return element("tr", {}, element("th", { scope: "row" }, accession), element("td", {}, result), element("td", { class: "number" }, String(paths.length)), element("td", {}, fate));
}

async function whileBusy(work) {
  const lock = (locked) => (busy = byId("folder").disabled = byId("use").disabled = byId("import").disabled = locked);
  lock(true);
  await work().catch((error) => say(error.message, "error"));
  lock(false);
}

async function importCases() {
  const { cases } = await ask(false);
  for (const id of ["preview", "import", "listed"]) byId(id)?.setAttribute("hidden", "");
  const leftOut = cases.flatMap(({ accession, line, problems }) => problems.map((problem) => `${accession || `Line ${line}`}: ${problem}`));
  const usable = cases.filter(({ problems }) => !problems.length);
  await send(usable.flatMap(({ files: paths, send_with: details }) => paths.map((path) => ({ path, details }))), leftOut);
}

async function send(waiting, leftOut) {
  const [bar, faults] = [byId("sending"), [...leftOut]];
  unsent = [];
  byId("retry").hidden = true;
  Object.assign(bar, { hidden: false, max: waiting.length });
  for (const [done, { path, details }] of waiting.entries()) {
    say(`Sending file ${done + 1} of ${waiting.length}. Keep this page open.`);
    bar.value = done;
    try {
      const file = files.get(path);
      const sent = file.size > LARGEST_IN_ONE_PIECE
        ? sendInPieces(file, details, { onStart() {}, onProgress: (share) => (bar.value = done + share) })
        : api("POST", "/api/v1/images/", form({ ...details, file }), { timeout: 600_000 });
      if ((await sent).held) faults.push(`${path}: The same file is in another patient's case, so it is held.`);
    } catch (error) {
      if (error.passing || error.loggedOut) unsent.push({ path, details, why: error.message });
      else faults.push(`${path}: ${error.message}`);
    }
    listFaults([...faults, ...unsent.map(({ path, why }) => `${path}: ${why}`)]);
  }
  bar.hidden = true;
  Object.assign(byId("retry"), { hidden: !unsent.length, onclick: () => whileBusy(() => send(unsent, faults)) });
  if (faults.length || unsent.length) say("The rest has been stored. Put these right and choose the folder again: only what is missing is added.", "warning");
  else say("Every file has been stored. You can leave this page.", "success");
}

byId("folder")?.addEventListener("change", showPreview);
byId("use")?.addEventListener("change", showPreview);
byId("import")?.addEventListener("click", () => whileBusy(importCases));
addEventListener("beforeunload", (event) => (busy || unsent.length) && event.preventDefault());

for (;;) {
  const progress = await api("GET", byId("analysis").dataset.progress, undefined, { background: true }).catch(() => null);
  if (progress) {
    const { cases, images, waiting } = progress;
    const words = `${counted(cases, "case")}. ${images - waiting} of ${counted(images, "image")} analysed.`;
    byId("analysis").hidden = !cases;
    if (byId("analysed").textContent !== words) byId("analysed").textContent = words;
    Object.assign(byId("analysing"), { hidden: !waiting, max: images || 1, value: images - waiting });
    byId("refit")?.toggleAttribute("hidden", busy || waiting > 0 || !images);
  }
  await new Promise((resolve) => setTimeout(resolve, POLL_MS));
}
