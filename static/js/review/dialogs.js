// Correcting an image's scale, and a lab's own labels.

import { api } from "../api.js";
import { byId, element } from "../dom.js";
import { labels } from "./labels.js";
import { hint } from "./notices.js";

function onSubmit(form, send) {
  form?.addEventListener("submit", async (event) => {
    event.preventDefault();
    const problem = form.querySelector("[role=alert]");
    problem.hidden = true;
    try {
      await send(form.elements);
    } catch (error) {
      Object.assign(problem, { hidden: false, textContent: error.message });
    }
  });
}

/** Gives the command that opens the dialog. */
export function scaleDialog({ store, viewer }) {
  const form = byId("scale-form");
  onSubmit(form, async ({ microns_per_pixel: scale, whole_case: all }) => {
    const { image } = viewer;
    const alike = ({ width, height, scale_from: source }) =>
      width === image.width && height === image.height && [null, "estimate"].includes(source);
    for (const { id } of new Set([image, ...(all?.checked ? (await store.everyImage()).filter(alike) : [])])) {
      await api("PATCH", `/api/v1/images/${id}/`, { microns_per_pixel: scale.valueAsNumber });
    }
    byId("scale-dialog").close();
    hint("The scale is set, and the model is looking again. Your labels stay.");
    if (store.stamp) await store.load();
  });
  return () => {
    if (!viewer.image) return;
    form.reset();
    const scale = viewer.image.microns_per_pixel;
    form.elements.microns_per_pixel.value = scale ? +scale.toPrecision(3) : "";
    byId("scale-dialog").showModal();
  };
}

export function labLabelsDialog() {
  const draw = () => {
    const own = labels.filter((label) => label.own);
    byId("no-lab-labels").hidden = own.length > 0;
    byId("lab-labels").replaceChildren(
      ...own.map(({ name, key }) =>
        element("button", { class: "button", "data-label": name }, key && element("kbd", {}, key), name),
      ),
    );
  };
  onSubmit(byId("label-form"), async ({ name, abnormal }) => {
    labels.push(await api("POST", "/api/v1/labels/", { name: name.value, abnormal: abnormal.checked }));
    byId("label-form").reset();
    draw();
    byId("lab-labels").lastChild.focus();
  });
  byId("labels-dialog").addEventListener("keydown", ({ key, target }) => {
    if (target.matches("input")) return;
    [...byId("lab-labels").children].find((button) => button.querySelector("kbd")?.textContent === key)?.click();
  });
  return () => {
    draw();
    byId("labels-dialog").showModal();
  };
}
