// The labels on offer, as the server lists them, and how each is drawn.

import { byId, element } from "../dom.js";

export const UNSURE = "unsure";
export const labels = JSON.parse(byId("labels").textContent);

const entry = (name) => labels.find((label) => label.name === name);
export const words = (name) => entry(name)?.text ?? name;
export const tone = (name) => entry(name)?.tone ?? "info";

export function confirmed(name, text = words(name)) {
  return element("span", { class: `badge confirmed ${tone(name)}` }, text);
}

export function suggested(label, uncertain = false) {
  const { tone, text } = verdict({ prediction: { label, uncertain } }, {});
  return element("span", { class: `badge suggested ${tone}` }, text);
}

/** Until the lab has validated the model, an image gets a priority in place of its suggestion. */
export function imageVerdict({ suggestion, validated }) {
  if (validated) return verdict({ prediction: { label: suggestion } }, {});
  return tone(suggestion) === "normal" ? { by: "model", tone: "", text: "Routine" } : { by: "model", tone: "warning", text: "Look first" };
}

export function suggestedForImage(image) {
  const { tone, text } = imageVerdict(image);
  return element("span", { class: `badge suggested ${tone}` }, text);
}

/** A cell that the model is uncertain of is never offered as normal: the reader has to say so. */
export function suggestionOf({ label, uncertain }) {
  return uncertain && tone(label) === "normal" ? undefined : label;
}

/** A person's word if there is one, else the model's, else nothing. */
export function verdict(cell, shown) {
  if (shown.state === "disputed") return { by: "person", tone: "uncertain", text: "Disputed" };
  if (shown.label) return { by: "person", tone: tone(shown.label), text: entry(shown.label)?.short ?? shown.label };
  if (!cell.prediction) return { by: null, tone: "", text: cell.draft ? "New" : "" };
  const { uncertain } = cell.prediction;
  const label = suggestionOf(cell.prediction);
  return { by: "model", tone: uncertain ? "uncertain" : tone(label), text: label ? `${words(label)}?` : "Uncertain" };
}

/** The model flags a cell long before "abnormal" is its likeliest reading, so that few lesions are missed. */
export const isWeak = (prediction) => ["high", "low"].includes(tone(prediction?.label)) && prediction.abnormal < 0.5;
