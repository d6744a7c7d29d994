// Sends files one by one, and follows each until the model has looked at it. One bad file stops no other.

import { ApiError, api, csrfToken } from "./api.js";
import { byId, counted, element } from "./dom.js";
import { forget, keyOf, sendInPieces, unfinishedUploads } from "./resumable.js";
import { suggested } from "./review/labels.js";

const POLL_MS = 1000;
const LARGEST_IN_ONE_PIECE = 16e6;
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

class Upload {
  constructor(file) {
    this.file = file;
    this.badge = element("span");
    this.why = element("span", { class: "why muted" });
    this.bar = element("progress", { "aria-label": `Progress of ${file.name}` });
    const attributes = { type: "button", class: "button small quiet", "aria-label": `Remove ${file.name}` };
    this.remover = element("button", { ...attributes, onclick: () => this.remove() }, "Remove");
    const name = element("span", { class: "name" }, file.name);
    this.node = element("li", {}, name, this.badge, this.remover, this.bar, this.why);
    byId("uploads").append(this.node);
    uploads.add(this);
    this.enter("chosen");
  }

  remove() {
    if (this.unfinished) forget(this.unfinished).catch(() => {});
    this.node.remove();
    uploads.delete(this);
    drawSummary();
  }

  enter(stage, why = "", suggestion = null) {
    const [text, tone] = STAGES[stage];
    this.stage = stage;
    this.badge.replaceChildren(suggestion ? suggested(suggestion) : element("span", { class: `badge ${tone}` }, text));
    this.why.textContent = why;
    this.bar.hidden = stage !== "sending";
    this.remover.hidden = !["chosen", "unsent", "paused"].includes(stage);
    drawSummary();
  }

  async send() {
    const limit = Number(form.dataset.maxBytes);
    if (this.file.size > limit) return this.enter("unsent", `The file is larger than ${limit / 1e9} GB.`);
    this.enter("sending");
    try {
      const send = this.large ? sendInPieces : post;
      const image = await send(this.file, this.details, (share, why = "") => {
        this.bar.value = share;
        this.why.textContent = why;
      });
      this.unfinished = null;
      Object.assign(byId("open-case"), { hidden: false, href: `/cases/${image.case}/review/` });
      this.take(image);
    } catch (error) {
      this.enter("unsent", error.loggedOut ? "Your login has expired. Log in in another tab, then upload again." : error.message);
    }
  }

  get large() {
    return this.file.size > LARGEST_IN_ONE_PIECE;
  }

  take({ id, held, status, reason, suggestion, note, cells, whole_slide: slide }) {
    Object.assign(this, { id, slide });
    const busy = status === "queued" && slide?.regions > 0;
    const count = slide ? `${slide.squamous_cells.toLocaleString("en")} squamous cells` : counted(cells.length, "cell");
    const said = busy ? [`${slide.regions_done} of ${counted(slide.regions, "region")} done.`] : [status === "assessed" && `${count} found.`, reason, note];
    this.enter(held ? "held" : status, said.filter(Boolean).join(" "), suggestion);
    if (busy) Object.assign(this.bar, { hidden: false, value: slide.regions_done / slide.regions });
  }
}

/** fetch() cannot report how much of a file has gone. */
function post(file, details, onProgress) {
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
    request.setRequestHeader("X-CSRFToken", csrfToken());
    request.send(body);
  });
}

function drawSummary() {
  const sendable = inStage("chosen").length || inStage("unsent").length;
  const parts = [
    [inStage("waiting", "sending"), "to send"],
    [inStage("queued"), "being analysed"],
    [inStage("assessed"), "assessed"],
    [inStage("not_assessable", "failed", "held", "unsent"), "with a problem"],
  ];
  const said = parts.filter(([some]) => some.length).map(([some, words]) => `${some.length} ${words}`);
  byId("summary").textContent = said.join(", ");
  const retrying = sendable && !inStage("chosen").length;
  byId("send").disabled = !sendable;
  byId("send").textContent = retrying ? "Try again" : sendable ? `Upload ${counted(sendable, "image")}` : "Upload";
  byId("send").classList.toggle("primary", !retrying && sendable > 0);
  byId("open-case").classList.toggle("primary", retrying || !sendable);
}

async function choose(files) {
  for (const file of [...files]) {
    const same = async ({ unfinished: { name, size, key } }) => name === file.name && size === file.size && key === (await keyOf(file));
    let upload;
    for (const paused of inStage("paused")) if (await same(paused)) upload ??= paused;
    if (!upload) new Upload(file);
    else queue(Object.assign(upload, { file }), upload.unfinished.details);
  }
}

/** Large files have a line of their own, so that a photo never waits behind a slide. */
async function queue(upload, details) {
  const inLine = (...stages) => inStage(...stages).filter(({ large }) => large === upload.large);
  const busy = inLine("waiting", "sending").length > 0;
  upload.details = details;
  upload.enter("waiting");
  if (!busy) for (let next; (next = inLine("waiting")[0]); ) await next.send();
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const details = Object.fromEntries([...new FormData(form)].filter(([, value]) => value.trim()));
  // Files that failed for the last patient must not ride along with the next one's.
  const batch = inStage("chosen").length ? inStage("chosen") : inStage("unsent");
  for (const upload of batch) queue(upload, upload.unfinished?.details ?? details);
});
form.addEventListener("invalid", ({ target }) => target.closest("details")?.setAttribute("open", ""), true);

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

addEventListener("beforeunload", (event) => inStage("chosen", "waiting", "sending").length && event.preventDefault());

// A page cannot open a file by itself, so after a reload the sender picks it again.
for (const unfinished of await unfinishedUploads().catch(() => [])) {
  const { size, received, details } = unfinished;
  const why = `${Math.floor((100 * received) / size)}% has arrived, for accession ${details.accession}. Choose the same file again to go on.`;
  Object.assign(new Upload(unfinished), { unfinished }).enter("paused", why);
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
