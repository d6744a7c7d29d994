// The review screen. It serves a case, the teaching queue and the cells to settle.

import { byId } from "../dom.js";
import { bindControls } from "./controls.js";
import { Desk } from "./desk.js";
import { labLabelsDialog, scaleDialog } from "./dialogs.js";
import { alertReader, hint } from "./notices.js";
import { reportPanel } from "./report.js";
import { Store } from "./store.js";
import { watchCase } from "./watch.js";

const page = byId("desk").dataset;
const caseId = Number(page.case);
const store = new Store(page.gallery);
const desk = new Desk(store, { settling: "settling" in page, mayLabel: "mayLabel" in page });

bindControls(desk, {
  scale: scaleDialog(desk),
  retry: () => store.outbox.retryNow(),
  "lab-labels": labLabelsDialog(),
  ...(byId("report") && { report: reportPanel(caseId, desk) }),
});

try {
  await store.load();
  if (desk.decisions.resume()) hint("Your labels that were left unsaved here have been sent again.");
  if (caseId) watchCase(caseId, store);
} catch (error) {
  byId("loading").hidden = true;
  alertReader(`The cells could not be loaded. ${error.message}`, { Reload: () => location.reload() });
}
