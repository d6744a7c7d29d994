// The review screen. It serves a case, the Bench, the teaching queue and the cells to settle.

import { byId } from "../dom.js";
import { listenForBarcodes } from "./barcodes.js";
import { bindControls } from "./controls.js";
import { Desk } from "./desk.js";
import { labLabelsDialog, scaleDialog } from "./dialogs.js";
import { alertReader, hint } from "./notices.js";
import { reportPanel } from "./report.js";
import { Store } from "./store.js";
import { watchCase } from "./watch.js";

const page = byId("desk").dataset;
export const caseId = Number(page.case);
export const store = new Store(page.gallery);
export const desk = new Desk(store, { settling: "settling" in page, mayLabel: "mayLabel" in page });

export const commands = bindControls(desk, {
  scale: scaleDialog(desk),
  retry: () => store.outbox.retryNow(),
  "lab-labels": labLabelsDialog(),
  ...(byId("report") && reportPanel(caseId, desk)),
  ...("barcodes" in page && { "next-slide": listenForBarcodes(store) }),
});

store.load().then(
  () => {
    if (desk.decisions.resume()) hint("Your labels that were left unsaved here have been sent again.");
    if (caseId) watchCase(caseId, store);
  },
  (error) => {
    byId("loading").hidden = true;
    alertReader(`The cells could not be loaded. ${error.message}`, { Reload: () => location.reload() });
  },
);
