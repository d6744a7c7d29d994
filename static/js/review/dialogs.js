// Correcting an image's scale, and a lab's own labels.

import { api } from "../api.js";
import { byId, element } from "../dom.js";
import { labels } from "./labels.js";
import { hint } from "./notices.js";

const SCALE_SOURCES = { estimate: "estimated from the cells", request: "as given", device: "as set for the camera", file: "as the file says" };

const isGiven = ({ scale_from: source }) => ![null, "estimate"].includes(source);

function onSubmit(form, send) {
  form?.addEventListener("submit", async (event) => {
    event.preventDefault();
    const problem = form.querySelector("[role=alert]");
    problem.hidden = true;
    try {
      await send(form.elements, event.submitter);
    } catch (error) {
      Object.assign(problem, { hidden: false, textContent: error.message });
    }
  });
}

/** Gives the command that opens the dialog. */
export function scaleDialog({ store, viewer }) {
  const form = byId("scale-form");
  let image;
  onSubmit(form, async ({ microns_per_pixel: field, whole_case: all }, button) => {
    const scale = button?.id === "withdraw-scale" ? null : field.valueAsNumber;
    const alike = (other) => other.width === image.width && other.height === image.height && !isGiven(other);
    const others = all?.checked && scale ? (await store.everyImage()).filter(alike) : [];
    const changed = [...new Set([image, ...others])].filter((each) => !(isGiven(each) && each.microns_per_pixel === scale));
    for (const { id } of changed) await api("PATCH", `/api/v1/images/${id}/`, { microns_per_pixel: scale });
    byId("scale-dialog").close();
    if (!changed.length) return;
    hint(`The scale is ${scale ? "set" : "withdrawn"}, and the model is looking again. Your labels stay.`);
    await (store.stamp ? store.load() : store.follow(image));
  });
  return () => {
    if (!viewer.image) return;
    ({ image } = viewer);
    form.reset();
    const scale = image.microns_per_pixel;
    // An estimate is never filled in: one key would make it a measured scale.
    form.elements.microns_per_pixel.value = isGiven(image) ? scale : "";
    byId("scale-now").textContent = scale ? `It is now ${+scale.toPrecision(3)} µm per pixel, ${SCALE_SOURCES[image.scale_from]}.` : "It is not known.";
    byId("withdraw-scale").hidden = !isGiven(image);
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
