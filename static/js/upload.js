// Sends files one by one, and follows each until the model has looked at it. One bad file stops no other.
// A file takes its case from the form once, when it is first sent, and keeps it until the sender says otherwise.

import { ApiError, api, pageHeaders } from "./api.js";
import { byId, counted, element } from "./dom.js";
import { LARGEST_IN_ONE_PIECE, forget, keyOf, sendInPieces, unfinishedUploads } from "./resumable.js";
import { suggestedForImage } from "./review/labels.js";

const POLL_MS = 1000;
const STAGES = {
  paused: ["Interrupted", "warning"],
  chosen: ["Ready", ""],
  waiting: ["Waiting", ""],
  sending: ["Sending", "info"],
  queued: ["Analysing", "info"],
  assessed: ["No suggestion", "uncertain"],
  not_assessable: ["Not assessable", "warning"],
  failed: ["Analysis failed", "error"],
  held: ["Held for an admin", "warning"],
  unsent: ["Not uploaded", "error"],
};

const form = byId("upload");
const uploads = new Set();
const inStage = (...stages) => [...uploads].filter((upload) => stages.includes(upload.stage));
const typed = () => Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, value.trim()]).filter(([, value]) => value));

function inWords({ accession, patient_id: patient, issuer, slide, microns_per_pixel: scale }) {
  const parts = [accession, patient && `patient ${patient}${issuer ? ` (${issuer})` : ""}`, slide && `slide ${slide}`, scale && `${Number(scale)} µm/px`];
  return parts.filter(Boolean).join(", ");
}

class Upload {
  /** The case, the slide and the scale that it is sent with. */
  details = null;

  constructor(file) {
    this.file = file;
    this.badge = element("span");
    this.destination = element("a");
    this.why = element("span", { class: "why muted" });
    this.bar = element("progress", { "aria-label": `Progress of ${file.name}` });
    const button = (attributes, text) => element("button", { type: "button", class: "button small", ...attributes }, text);
    this.remover = button({ class: "button small quiet", "aria-label": `Remove ${file.name}`, onclick: () => this.remove() }, "Remove");
    this.resender = button({ onclick: () => queue(this) });
    this.redirector = button({ onclick: () => this.redirect() });
    this.choices = element("span", { class: "actions" }, this.resender, this.redirector);
    const name = element("span", { class: "name" }, file.name);
    const destination = element("span", { class: "destination" }, this.destination);
    this.node = element("li", {}, name, this.badge, this.remover, destination, this.bar, this.why, this.choices);
    byId("uploads").append(this.node);
    uploads.add(this);
    this.enter("chosen");
  }

  remove() {
    this.#dropPieces();
    this.node.remove();
    uploads.delete(this);
    drawSummary();
  }

  redirect() {
    if (!form.reportValidity()) return;
    this.#dropPieces();
    this.details = typed();
    queue(this);
  }

  #dropPieces() {
    if (this.unfinished) forget(this.unfinished).catch(() => {});
    this.unfinished = null;
  }

  enter(stage, why = "", image = null) {
    const [text, tone] = STAGES[stage];
    this.stage = stage;
    this.badge.replaceChildren(image?.suggestion ? suggestedForImage(image) : element("span", { class: `badge ${tone}` }, text));
    this.why.textContent = why;
    this.bar.hidden = stage !== "sending";
    this.remover.hidden = !["chosen", "unsent", "paused"].includes(stage);
    this.drawDestination();
    drawSummary();
  }

  /** Whether the form says anything other than this file's own details. */
  get disagrees() {
    const given = typed();
    return Object.keys(given).length > 0 && inWords(given) !== inWords(this.details);
  }

  drawDestination() {
    const [own, other] = [inWords(this.details ?? typed()), inWords(typed())];
    this.destination.textContent = own && `For ${own}`;
    this.choices.hidden = !(this.stage === "unsent" && this.disagrees);
    this.resender.textContent = this.choices.hidden ? "" : `Send to ${own}`;
    this.redirector.textContent = this.choices.hidden ? "" : `Send to ${other} instead`;
  }

  async send() {
    this.enter("sending");
    try {
      const send = this.large ? sendInPieces : post;
      const image = await send(this.file, this.details, {
        onStart: (unfinished) => (this.unfinished = unfinished),
        onProgress: (share, why = "") => {
          this.bar.value = share;
          this.why.textContent = why;
        },
      });
      this.unfinished = null;
      this.destination.href = `/cases/${image.case}/review/`;
      Object.assign(byId("open-case"), { hidden: false, href: this.destination.href, textContent: `Review the case ${this.details.accession}` });
      this.take(image);
    } catch (error) {
      const expired = error.loggedOut && error.body?.code !== "other_user";
      this.enter("unsent", expired ? "Your login has expired. Log in in another tab, then try again." : error.message);
    }
  }

  get large() {
    return this.file.size > LARGEST_IN_ONE_PIECE;
  }

  take({ id, held, status, reason, suggestion, validated, note, cells, whole_slide: slide }) {
    Object.assign(this, { id, slide });
    const busy = status === "queued" && slide?.regions > 0;
    const count = slide ? `${slide.squamous_cells.toLocaleString("en")} squamous cells` : counted(cells.length, "cell");
    const said = busy ? [`${slide.regions_done} of ${counted(slide.regions, "region")} done.`] : [status === "assessed" && `${count} found.`, reason, note];
    this.enter(held ? "held" : status, said.filter(Boolean).join(" "), { suggestion, validated });
    if (busy) Object.assign(this.bar, { hidden: false, value: slide.regions_done / slide.regions });
  }
}

/** fetch() cannot report how much of a file has gone. */
function post(file, details, { onProgress }) {
  const body = new FormData();
  for (const [name, value] of Object.entries(details)) body.append(name, value);
  body.append("file", file);
  return new Promise((resolve, reject) => {
    const request = Object.assign(new XMLHttpRequest(), { responseType: "json" });
    request.upload.onprogress = ({ loaded, total }) => total && onProgress(loaded / total);
    request.onloadend = () => {
      const { status, response } = request;
      if (status >= 200 && status < 300) resolve(response);
      else reject(new ApiError(status, response));
    };
    request.open("POST", "/api/v1/images/");
    for (const header of Object.entries(pageHeaders())) request.setRequestHeader(...header);
    request.send(body);
  });
}

function drawSummary() {
  const parts = [
    [inStage("waiting", "sending"), "to send"],
    [inStage("queued"), "being analysed"],
    [inStage("assessed"), "assessed"],
    [inStage("not_assessable", "failed", "held", "unsent"), "with a problem"],
  ];
  const said = parts.filter(([some]) => some.length).map(([some, words]) => `${some.length} ${words}`);
  byId("summary").textContent = said.join(", ");
  const chosen = inStage("chosen").length;
  byId("retry").hidden = !inStage("unsent").length;
  byId("send").disabled = !chosen;
  byId("send").textContent = chosen ? `Upload ${counted(chosen, "image")}` : "Upload";
  byId("send").classList.toggle("primary", chosen > 0);
  byId("open-case").classList.toggle("primary", !chosen);
}

async function choose(files) {
  for (const file of [...files]) {
    const same = async ({ unfinished: { name, size, key } }) => name === file.name && size === file.size && key === (await keyOf(file));
    let upload;
    for (const paused of inStage("paused")) if (await same(paused)) upload ??= Object.assign(paused, { file });
    if (!upload) new Upload(file);
    else if (upload.disagrees) upload.enter("unsent", "This file was begun with other details than the form has. Choose where it goes.");
    else queue(upload);
  }
}

/** Large files have a line of their own, so that a photo never waits behind a slide. */
async function queue(upload) {
  const inLine = (...stages) => inStage(...stages).filter(({ large }) => large === upload.large);
  const busy = inLine("waiting", "sending").length > 0;
  upload.enter("waiting");
  if (!busy) for (let next; (next = inLine("waiting")[0]); ) await next.send();
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  for (const upload of inStage("chosen")) queue(Object.assign(upload, { details: typed() }));
});
form.addEventListener("input", () => uploads.forEach((upload) => upload.drawDestination()));
form.addEventListener("invalid", ({ target }) => target.closest("details")?.setAttribute("open", ""), true);
byId("retry").addEventListener("click", () => inStage("unsent").forEach(queue));

for (const button of document.querySelectorAll("[data-picker]")) {
  const input = byId(button.dataset.picker);
  button.addEventListener("click", () => input.click());
  input.addEventListener("change", () => {
    choose(input.files);
    input.value = "";
  });
}

// The whole page takes a drop, since a near miss would otherwise make the browser leave it.
for (const name of ["dragover", "dragleave", "drop"]) {
  addEventListener(name, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    byId("dropzone").classList.toggle("over", name === "dragover");
    if (name === "drop") choose(event.dataTransfer.files);
  });
}

addEventListener("beforeunload", (event) => inStage("chosen", "waiting", "sending", "unsent").length && event.preventDefault());

// A page cannot open a file by itself, so after a reload the sender picks it again.
for (const unfinished of await unfinishedUploads().catch(() => [])) {
  const details = Object.fromEntries(Object.entries(unfinished.details).filter(([, value]) => value));
  const why = `${Math.floor((100 * unfinished.received) / unfinished.size)}% has arrived. Choose the same file again to go on.`;
  Object.assign(new Upload(unfinished), { unfinished, details }).enter("paused", why);
}

for (;;) {
  await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  // Images are analysed in order, so there is no use in asking beyond the first few that still wait.
  let stillQueued = 0;
  for (const upload of inStage("queued").sort((a, b) => Boolean(a.slide) - Boolean(b.slide))) {
    const image = await api("GET", `/api/v1/images/${upload.id}/`, undefined, { background: true }).catch(() => null);
    if (image) upload.take(image);
    if (upload.stage === "queued" && ++stillQueued === 3) break;
  }
}
