// Sends each step of a history import without leaving the page, so that the chosen file stays chosen.

import { byId, element } from "../dom.js";

const [form, outcome, busy] = ["import", "outcome", "busy"].map(byId);

// A preview, and the answers in it, are about the file that was chosen then.
form.elements.file.addEventListener("change", () => outcome.replaceChildren());

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const body = new FormData(form, event.submitter);
  const controls = [...form.elements];
  for (const control of controls) control.disabled = true;
  busy.textContent = body.has("confirm") ? "Importing…" : "Reading the file…";
  try {
    const answer = await fetch(location.href, { method: "POST", body });
    const page = new DOMParser().parseFromString(await answer.text(), "text/html");
    outcome.replaceChildren(...page.getElementById("outcome").childNodes);
  } catch {
    const words = "No answer came. Reload the page and choose the file again. Importing twice adds nothing.";
    outcome.replaceChildren(element("p", { class: "message error", role: "alert" }, words));
  }
  for (const control of controls) control.disabled = false;
  busy.textContent = "";
  outcome.focus({ preventScroll: true });
});
