// The Bethesda form's fields, read and written as the API's `findings`.

import { byId, counted, element } from "../dom.js";

const LISTS = ["changes", "organisms"];
const INADEQUATE = ["unsatisfactory", "rejected"];

export class BethesdaForm {
  keyCells = [];

  constructor(form, review, maxKeyCells) {
    this.form = form;
    this.review = review;
    this.inputs = [...form.elements].filter((input) => input.name && input.name !== "reason");
    form.addEventListener("input", () => this.showReasonIfInadequate());
    byId("add-key-cells").addEventListener("click", () => this.addKeyCells(maxKeyCells));
  }

  /** Adds the selected cells that a reader has labelled and that fit, and says which it left out. */
  addKeyCells(most) {
    const selected = this.review.selectedCells();
    const fresh = selected.filter((cell) => !this.keyCells.includes(cell.id));
    const labelled = fresh.filter((cell) => cell.state === "confirmed" && cell.label !== "not-a-cell");
    const added = labelled.slice(0, most - this.keyCells.length);
    this.changeKeyCells([...this.keyCells, ...added.map((cell) => cell.id)]);
    const leftOut = (count, why) => (count ? `${counted(count, "cell")} not added: ${why}` : "");
    this.tell(
      selected.length ? "" : "Select a cell first.",
      leftOut(fresh.length - labelled.length, "a key cell must be reviewed first, and have a definite label."),
      leftOut(labelled.length - added.length, `a report shows at most ${most} key cells. Remove one first.`),
    );
  }

  tell(...sentences) {
    const notice = byId("key-cells-notice");
    notice.textContent = sentences.join(" ").trim();
    notice.hidden = !notice.textContent;
    if (!notice.hidden) notice.scrollIntoView({ block: "nearest" });
  }

  read() {
    const findings = { changes: [], organisms: [], key_cells: this.keyCells };
    for (const { name, type, value, checked } of this.inputs) {
      if (!LISTS.includes(name)) findings[name] = type === "checkbox" ? checked : value;
      else if (checked) findings[name].push(value);
    }
    if (!INADEQUATE.includes(findings.adequacy)) findings.adequacy_reason = "";
    return { findings, reason: this.form.elements.reason?.value ?? "" };
  }

  write({ findings, reason }) {
    for (const input of this.inputs) {
      const given = findings[input.name];
      if (input.type !== "checkbox") input.value = given;
      else input.checked = LISTS.includes(input.name) ? given.includes(input.value) : given;
      const filled = input.type === "checkbox" ? input.checked : input.value;
      if (filled) input.closest("details")?.setAttribute("open", "");
    }
    if (this.form.elements.reason) this.form.elements.reason.value = reason;
    this.showReasonIfInadequate();
    this.showKeyCells(findings.key_cells);
  }

  /** Takes over an earlier opinion, but never its author's word that they screened the glass. */
  copy(findings) {
    const own = this.read();
    this.write({ ...own, findings: { ...findings, glass_screened: own.findings.glass_screened } });
    this.form.dispatchEvent(new Event("input"));
  }

  addComment(text) {
    const { comment } = this.form.elements;
    comment.value = [comment.value.trimEnd(), text].filter(Boolean).join("\n");
    this.form.querySelector(".canned").open = false;
    comment.focus();
    this.form.dispatchEvent(new Event("input"));
  }

  showReasonIfInadequate() {
    byId("inadequacy").hidden = !INADEQUATE.includes(this.form.elements.adequacy.value);
  }

  changeKeyCells(ids) {
    this.tell();
    this.showKeyCells(ids);
    this.form.dispatchEvent(new Event("input"));
  }

  showKeyCells(ids) {
    this.keyCells = ids;
    const item = (id, place) => {
      const remove = () => {
        this.changeKeyCells(ids.filter((other) => other !== id));
        byId("add-key-cells").focus();
      };
      return element(
        "li",
        {},
        element("img", { src: `/cells/${id}/tile.jpg`, alt: `Key cell ${place + 1}`, onclick: () => this.review.showCell(id) }),
        element("button", { type: "button", "aria-label": `Remove key cell ${place + 1}`, onclick: remove }, "×"),
      );
    };
    byId("key-cells").replaceChildren(...ids.map(item));
  }
}
