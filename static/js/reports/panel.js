// The report panel of the review screen: the form, its checks, and the steps of sign-out.

import { api } from "../api.js";
import { byId, element, say } from "../dom.js";
import { showConcerns, ticked } from "./concerns.js";
import { Draft } from "./draft.js";
import { BethesdaForm } from "./form.js";
import { Preview } from "./preview.js";

/** Gives the commands that open the preview, if this reader has a step to take. */
export function mount(root, review) {
  const { next, maxKeyCells } = root.querySelector(".signout").dataset;
  const caseUrl = `/api/v1/cases/${review.caseId}`;
  const form = byId("bethesda");
  const fields = form && new BethesdaForm(form, review, Number(maxKeyCells));
  const draft = form && new Draft(`${caseUrl}/draft/`, { read: () => fields.read(), onChecked, onState });

  function onState(text) {
    byId("draft-state").textContent = text;
  }

  function onChecked({ category, contradictions, concerns, amends }) {
    byId("category").textContent = category || "–";
    say("contradictions", ...contradictions.map((sentence) => element("div", {}, sentence)));
    say("amends", ...(amends.length ? [`The form differs from the signed report in: ${amends.join(", ")}.`] : []));
    showConcerns(byId("concerns"), concerns, review.showCell);
    byId("to-concerns").hidden = !concerns.length;
  }

  function goToConcerns() {
    byId("concerns").scrollIntoView({ block: "end" });
    byId("concerns").querySelector("input:not(:checked)")?.focus();
  }

  async function reload() {
    await draft?.sync();
    location.hash = "report";
    location.reload();
  }

  /** Leaves the page, or gives what to tell the reader. */
  async function submit(step, filled) {
    const acknowledged = [...ticked];
    try {
      await review.saved();
      await draft.queue;
      // A signature covers only the revision that this page has shown.
      await api("POST", `${caseUrl}/${step}/`, { ...filled, revision: review.revision(), acknowledged });
      draft.closed = true;
      location.assign(next);
    } catch (error) {
      if (error.body?.concerns) return { concerns: error.body.concerns, words: ["Not submitted. Look at the concerns, or tick them."] };
      const again = element("button", { type: "button", class: "button small", onclick: reload }, "Reload");
      return { words: [error.message, ...(error.body?.code === "stale" ? [" What you typed is kept. ", again] : [])] };
    }
  }

  async function takeStep(step) {
    const buttons = form.querySelectorAll("[data-step]");
    for (const button of buttons) button.disabled = true;
    const refused = await submit(step, fields.read());
    if (!refused) return;
    for (const button of buttons) button.disabled = false;
    if (refused.concerns) showConcerns(byId("concerns"), refused.concerns, review.showCell);
    say("refusal", ...refused.words);
    if (refused.concerns) goToConcerns();
  }

  root.addEventListener("click", async ({ target }) => {
    const { step, copy, canned, ask, withdraw } = target.dataset;
    if (step) return takeStep(step);
    if (canned) return fields.addComment(canned);
    if (copy) return fields.copy(JSON.parse(byId(copy).textContent));
    if (ask === undefined && !withdraw) return;
    try {
      if (withdraw) await api("DELETE", `/api/v1/opinion-requests/${withdraw}/`);
      else await api("POST", `${caseUrl}/opinion-requests/`, { reader: Number(byId("colleague").value) });
      await reload();
    } catch (error) {
      say("signout-notice", error.message);
    }
  });

  if (!form) return {};
  review.waitFor(() => draft.unsaved && draft.sync());
  byId("to-concerns").addEventListener("click", goToConcerns);
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", ({ target }) => {
    say("refusal");
    if (target.closest("#concerns, .ask")) return;
    // A tick to discard the form's changes does not cover a later one.
    for (const token of ticked) if (token.startsWith("edited_form:")) ticked.delete(token);
    draft.changed();
  });
  const loaded = draft.load().then((kept) => {
    fields.write(kept);
    form.inert = false;
    for (const name of ["saved", "analysed"]) review.events.addEventListener(name, () => draft.later(0));
  });
  loaded.catch((error) => say("signout-notice", `${error.message} Reload the page to write the report.`));

  const edit = (filled) => {
    fields.write(filled);
    draft.changed();
    review.openForm();
  };
  const preview = new Preview(`${caseUrl}/preview/`, review, { submit, edit });
  const previewForm = () => preview.open(loaded.then(() => fields.read()));
  form.querySelector("[data-preview]").addEventListener("click", previewForm);
  return { previewForm, previewNegative: () => preview.open(loaded.then(() => asNegative(fields.read()))) };
}

/** Whatever the form says already stays, so that a finding is never signed away unseen. */
function asNegative({ findings, reason }) {
  return { findings: { ...findings, adequacy: findings.adequacy || "satisfactory", negative: true, glass_screened: true }, reason };
}
