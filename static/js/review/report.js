// The place for the Bethesda form, beside the image, and what that form may ask of the review screen.

import { byId } from "../dom.js";
import { mount } from "../reports/panel.js";
import { hint } from "./notices.js";

/** Gives the commands that open the form and the preview. */
export function reportPanel(caseId, desk) {
  const { store, selection } = desk;
  const [panel, page] = [byId("report"), byId("desk").dataset];
  const events = new EventTarget();
  let revision = Number(page.revision);
  let stamp = null;
  let mounted = null;

  /** The page keeps up with new images, but not once the form is open, nor with any other change. */
  function follow() {
    if (panel.hidden && store.case?.facts === page.facts) revision = store.case.revision;
  }

  const review = {
    caseId,
    events,
    revision: () => revision,
    selectedCells: () =>
      (desk.justLabelled ?? selection.cells)
        .filter((cell) => cell.id && cell.shape !== "image" && (desk.justLabelled || desk.tileOf(cell) === cell))
        .map((cell) => ({ id: cell.id, ...store.shown(cell), tile: cell.tile })),
    showCell: async (id) => selection.select(await store.reach(id)),
    saved: () => store.settled(),
    waitFor: (done) => store.awaited.push(done),
    async catchUp() {
      await Promise.all([store.settled(), store.beforePreview()]);
      follow();
    },
    openForm: () => setOpen(true),
  };
  store.outbox.addEventListener("change", () => {
    if (!store.outbox.waiting.length) events.dispatchEvent(new Event("saved"));
  });
  store.addEventListener("change", () => {
    if (!byId("preview").open) follow();
    if (stamp && stamp !== store.stamp && store.case.revision === revision) events.dispatchEvent(new Event("analysed"));
    stamp = store.stamp;
  });
  byId("preview").addEventListener("close", follow);

  const form = () => (mounted ??= mount(byId("report-form"), review));

  function setOpen(open) {
    panel.hidden = !open;
    byId("write-report").ariaExpanded = open;
    follow();
    if (!open) return desk.gallery.focus(selection.current);
    panel.focus();
    form();
  }

  function negative() {
    if (form().previewNegative) form().previewNegative();
    else hint("You can take no step on this case now. Press R to see why.");
  }

  panel.addEventListener("keydown", ({ key, target, ctrlKey, metaKey, repeat }) => {
    const bare = target === panel && !(ctrlKey || metaKey || repeat);
    if (key === "Enter" && (ctrlKey || metaKey)) form().previewForm?.();
    else if (bare && key.toLowerCase() === "q") negative();
    else if ((bare && key.toLowerCase() === "r") || (key === "Escape" && !target.closest(".menu[open]"))) setOpen(false);
  });
  if (location.hash === "#report") setOpen(true);
  return { report: () => setOpen(panel.hidden), negative, "close-report": () => panel.hidden || setOpen(false) };
}
