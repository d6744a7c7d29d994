// The report as it would be signed. Nothing in it reaches the form or the draft unless the reader asks.

import { api } from "../api.js";
import { byId, element, say } from "../dom.js";
import { showConcerns, ticked } from "./concerns.js";

const SCANNER_MS = 200;

export class Preview {
  #dialog = byId("preview");
  #button = byId("preview-submit");
  /** What is on show, and so the only thing that Enter can submit. */
  #shown = null;
  #form = null;
  #turn = 0;

  constructor(url, review, { submit, edit }) {
    Object.assign(this, { url, review, submit });
    const toForm = () => {
      this.#dialog.close();
      if (this.#form) edit(this.#form);
    };
    byId("preview-edit").addEventListener("click", toForm);
    this.#button.addEventListener("click", () => this.#submit());
    byId("specimen-asked").append(...[...byId("finding-specimen").options].map((option) => option.cloneNode(true)));
    byId("specimen-asked").addEventListener("change", ({ target }) => {
      this.#form.findings.specimen = target.value;
      this.#draw();
    });
    let typedAt = -Infinity;
    this.#dialog.addEventListener("keydown", (event) => {
      const { key, target, repeat, ctrlKey, metaKey, timeStamp } = event;
      // A barcode is quick letters and then Enter. Its first letter may pick a specimen, but it must never sign.
      const quick = timeStamp - typedAt < SCANNER_MS;
      if (key === "Enter" && !target.matches("button")) {
        event.preventDefault();
        if (!repeat) this.#submit();
      } else if (key.length === 1 && key !== " " && !(ctrlKey || metaKey || repeat)) {
        typedAt = timeStamp;
        if (target.matches("select") && !quick) return;
        event.preventDefault();
        const act = !quick && { r: toForm, y: () => this.#dialog.querySelector("[data-all]")?.click() }[key.toLowerCase()];
        if (act) return act();
        if (quick) ticked.clear();
        this.#dialog.close();
      }
    });
    review.events.addEventListener("analysed", () => this.#dialog.open && this.#shown && this.#draw());
  }

  /** It opens at once, so that no later key reaches the cells. `form` is a promise of what to show. */
  async open(form) {
    const turn = ++this.#turn;
    this.#form = this.#shown = null;
    this.#button.disabled = true;
    byId("preview-words").replaceChildren(element("p", { class: "muted" }, "Preparing the report…"));
    byId("specimen-asked").value = "";
    for (const id of ["glass", "warnings", "specimen", "problems", "concerns"]) byId(`preview-${id}`).hidden = true;
    this.#dialog.showModal();
    this.#dialog.focus();
    try {
      const [filled] = await Promise.all([form, this.review.catchUp()]);
      if (turn !== this.#turn) return;
      this.#form = filled;
      await this.#draw();
    } catch (error) {
      say("preview-problems", error.message);
    }
  }

  async #draw() {
    const [turn, form] = [++this.#turn, structuredClone(this.#form)];
    this.#shown = null;
    this.#button.disabled = true;
    const seen = await api("POST", this.url, form).catch((error) => say("preview-problems", error.message));
    if (!seen || turn !== this.#turn || !this.#dialog.open) return;
    byId("preview-words").innerHTML = seen.html; // The server's template has escaped every word.
    byId("preview-glass").hidden = !form.findings.glass_screened;
    if (!seen.content.specimen) byId("preview-specimen").hidden = false;
    const warnings = [...document.querySelectorAll("[data-before-signing]:not([hidden]) > span")];
    say("preview-warnings", ...warnings.map(({ textContent }) => element("div", {}, textContent)));
    say("preview-problems", ...seen.problems.map((sentence) => element("div", {}, sentence)));
    this.#showConcerns(seen.problems.length ? [] : seen.concerns);
    // A step that the page has no button for means that the case has moved on, and submitting will say so.
    this.#button.lastChild.textContent = document.querySelector(`[data-step=${seen.step}]`)?.textContent ?? "Submit";
    this.#button.disabled = seen.problems.length > 0;
    this.#shown = { step: seen.step, form };
    this.#focusWhatIsNeeded(seen.content.specimen);
  }

  #showConcerns(concerns) {
    const showCell = (id) => {
      this.#dialog.close();
      this.review.showCell(id);
    };
    showConcerns(byId("preview-concerns"), concerns, showCell, "Y");
  }

  /** Never a tick box or a button, which a pedal that sends Space would press. */
  #focusWhatIsNeeded(specimen = true) {
    (specimen ? this.#dialog : byId("specimen-asked")).focus();
  }

  async #submit() {
    if (this.#button.disabled) return;
    this.#button.disabled = true;
    const { concerns, words } = (await this.submit(this.#shown.step, this.#shown.form)) ?? {};
    if (!words) return;
    this.#button.disabled = false;
    say("preview-problems", ...words);
    if (concerns) this.#showConcerns(concerns);
    this.#focusWhatIsNeeded();
  }
}
