// Behaviour that any page can ask for with a data attribute, and the reminder of labels left unsaved.

import { byId, element } from "./dom.js";
import { heldBack } from "./login.js";
import { pagesWithUnsaved } from "./unsaved.js";

function remind() {
  const reminder = (href) =>
    element("p", { class: "message warning" }, "Some of your labels are not saved yet. ", element("a", { href }, "Open their page to save them."));
  byId("unsaved-elsewhere").replaceChildren(...pagesWithUnsaved().map(reminder));
}

remind();
// Only while it shows, or every label that another tab is saving would flash it.
addEventListener("storage", () => byId("unsaved-elsewhere").hasChildNodes() && remind());

document.addEventListener("click", ({ target }) => {
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.contains(target);
  const opener = target.closest("[data-open-dialog]");
  if (opener) document.getElementById(opener.dataset.openDialog).showModal();
  target.closest("[data-close-dialog]")?.closest("dialog").close();
});

document.addEventListener("keydown", ({ key }) => {
  if (key === "Escape") document.querySelector(".menu[open]")?.removeAttribute("open");
});

document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-autosubmit] select")) target.form.requestSubmit();
});

document.addEventListener("submit", (event) => {
  if (heldBack(event)) return;
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) return event.preventDefault();
  const { busy } = event.target.dataset;
  if (busy && event.submitter) Object.assign(event.submitter, { textContent: busy, disabled: true });
});
