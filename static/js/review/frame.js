// The counts and toggles around the gallery and the viewer.

import { byId, counted, countedUpTo, element } from "../dom.js";
import { suggestedForImage } from "./labels.js";

export const STATUS = { not_assessable: "Not assessable", failed: "Failed", queued: "Waiting", assessed: "No suggestion" };

/** A full bar must not pass for the whole case while flagged cells are folded away. */
export function drawProgress(done, total, folded) {
  byId("progress").hidden = !total;
  byId("progress-text").textContent = `${done} of ${total} ${byId("progress").dataset.words}`;
  const [left, exact] = [folded.reduce((sum, row) => sum + row.left, 0), folded.every((row) => row.exact)];
  byId("progress-folded").textContent = `${left ? countedUpTo(left, exact) : "Some"} more not shown`;
  byId("progress-folded").hidden = !left && exact;
  Object.assign(byId("progress-bar"), { max: total || 1, value: done });
}

/** Always in view: a gallery of normal cells says nothing about the images that it leaves out. */
export function drawUnassessed(images) {
  const counts = Object.entries(STATUS)
    .map(([status, words]) => [words, images.filter((image) => image.status === status).length])
    .filter(([, count]) => count)
    .map(([words, count]) => `${words}: ${counted(count, "image")}.`);
  byId("unassessed").hidden = !images.length;
  byId("unassessed").textContent = [...counts, ...new Set(images.map((image) => image.reason ?? ""))].join(" ");
}

export function drawTools({ decisions, markers, viewer }) {
  byId("undo").disabled = !decisions.canUndo;
  byId("show-markers").ariaPressed = markers.all;
  byId("show-outlines").ariaPressed = markers.outlines;
  byId("draw-box").ariaPressed = viewer.boxing;
  if (!viewer.image) return;
  const { name, id, microns_per_pixel: scale, scale_from: source } = viewer.image;
  const estimated = source === "estimate";
  byId("image-name").textContent = byId("image-name").title = name || `Image ${id}`;
  byId("scale").textContent = scale ? `${+scale.toPrecision(3)} µm/px${estimated ? ", estimated" : ""}` : "Scale unknown";
  byId("scale").classList.toggle("doubtful", estimated || !scale);
}

const drawn = { whose: undefined, standing: undefined };

/** In a case, what the model makes of it by now. Across cases, whose image is on show. */
export function drawSubject(standing, image) {
  if (byId("whose") && image && drawn.whose !== image) {
    const { whose } = (drawn.whose = image);
    const link = whose && element("a", { href: `/cases/${whose.case}/review/` }, whose.accession);
    const about = whose && [element("strong", {}, whose.name || "No name"), ` · ID ${whose.patient_id} · `, link, ` · ${whose.state}`];
    byId("whose").replaceChildren(...(about || ["Imported teaching material, of no case"]));
  }
  if (!standing || drawn.standing === standing) return;
  const { judged, suggestion, reason, validated } = (drawn.standing = standing);
  const none = validated ? "no suggestion" : element("span", { class: "badge suggested uncertain" }, "Not judged");
  Object.assign(byId("model-says"), { hidden: !judged, title: reason ?? "" });
  byId("model-says").lastChild.replaceChildren(suggestion ? suggestedForImage(standing) : none, validated ? "" : " not validated here");
}
