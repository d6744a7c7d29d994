// The report panel of the review screen: the form, its checks, and the steps of sign-out.

import { api } from "../api.js";
import { byId, element } from "../dom.js";
import { Draft } from "./draft.js";
import { BethesdaForm } from "./form.js";

export async function mount(root, review) {
  const { revision, next, maxKeyCells } = root.querySelector(".signout").dataset;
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
    showConcerns(concerns, review);
  }

  async function reload() {
    await draft?.sync();
    location.hash = "report";
    location.reload();
  }

  async function takeStep(step) {
    const buttons = form.querySelectorAll("[data-step]");
    const acknowledged = [...ticked];
    for (const button of buttons) button.disabled = true;
    try {
      await review.saved();
      await draft.sync();
      // The revision is the one that this page was drawn with, so a signature covers only what was shown.
      await api("POST", `${caseUrl}/${step}/`, { ...fields.read(), revision: Number(revision), acknowledged });
      draft.closed = true;
      location.assign(next);
    } catch (error) {
      for (const button of buttons) button.disabled = false;
      if (error.body?.concerns) {
        showConcerns(error.body.concerns, review);
        return say("refusal", "Not submitted. Review or tick each concern above.");
      }
      const again = element("button", { type: "button", class: "button small", onclick: reload }, "Reload");
      say("refusal", error.message, ...(error.body?.code === "stale" ? [" What you typed is kept. ", again] : []));
    }
  }

  root.addEventListener("click", async ({ target }) => {
    const { step, copy, ask, withdraw } = target.dataset;
    if (step) return takeStep(step);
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

  if (!form) return;
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", ({ target }) => {
    say("refusal");
    if (target.closest("#concerns")) return ticked[target.checked ? "add" : "delete"](target.value);
    // A tick to discard the form's changes does not cover a later one.
    for (const token of ticked) if (token.startsWith("edited_form:")) ticked.delete(token);
    draft.changed();
  });
  try {
    fields.write(await draft.load());
    form.inert = false;
    review.events.addEventListener("saved", () => draft.later(0));
  } catch (error) {
    say("signout-notice", `${error.message} Reload the page to write the report.`);
  }
}

function say(id, ...content) {
  byId(id).replaceChildren(...content);
  byId(id).hidden = !content.length;
}

// Kept apart from the list, which is drawn afresh for each step's own concerns.
const ticked = new Set();

function showConcerns(concerns, review) {
  const list = byId("concerns").querySelector("div");
  const tokens = concerns.map(({ token, text, ids }) => [token, text, ids[0]]).join();
  if (list.dataset.tokens === tokens) return; // Drawing them again would take the focus.
  list.dataset.tokens = tokens;
  const row = ({ code, text, token, ids }) =>
    element(
      "div",
      { class: "row spread" },
      element("label", { class: "choice" }, element("input", { type: "checkbox", value: token, checked: ticked.has(token) }), text),
      code.endsWith("_cells") && element("button", { type: "button", class: "button small", onclick: () => review.showCell(ids[0]) }, "Show"),
    );
  list.replaceChildren(...concerns.map(row));
  byId("concerns").hidden = !concerns.length;
}
