// The place for the Bethesda form, beside the gallery, and what that form may ask of the review screen.

import { byId } from "../dom.js";

/** Gives the command that opens and closes the panel. */
export function reportPanel(caseId, desk) {
  const { store, selection } = desk;
  const events = new EventTarget();
  const review = {
    caseId,
    events,
    selectedCells: () =>
      selection.cells
        .filter((cell) => cell.id && cell.shape !== "image")
        .map((cell) => ({ id: cell.id, ...store.shown(cell), tile: cell.tile })),
    async showCell(id) {
      selection.select(await store.reach(id));
      if (!desk.gallery.order().includes(selection.current)) await toggle(); // only the viewer can show it
    },
    saved: () => store.outbox.emptied(),
  };
  selection.addEventListener("change", () => events.dispatchEvent(new Event("select")));
  store.outbox.addEventListener("change", () => {
    if (!store.outbox.waiting.length) events.dispatchEvent(new Event("saved"));
  });

  let mounted = null;
  async function toggle() {
    const panel = byId("report");
    panel.hidden = !panel.hidden;
    byId("write-report").ariaExpanded = !panel.hidden;
    if (panel.hidden) return desk.gallery.focus(selection.current);
    panel.focus();
    mounted ??= import(panel.dataset.module).then(({ mount }) => mount(byId("report-form"), review));
    await mounted;
  }

  byId("report").addEventListener("keydown", ({ key, target, ctrlKey, metaKey, repeat }) => {
    const again = key.toLowerCase() === "r" && target.id === "report" && !(ctrlKey || metaKey || repeat);
    if (again || (key === "Escape" && !target.closest("dialog"))) toggle();
  });
  if (location.hash === "#report") toggle();
  return toggle;
}
