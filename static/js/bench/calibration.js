// Measuring an objective's scale. The reader sees the figure, and what it rests on, before it is saved.

import { api, formOf } from "../api.js";
import { byId, say, svgElement } from "../dom.js";

export function bindCalibration(camera, objectives) {
  let measured = null;

  function show(found, words, picture) {
    measured = found;
    byId("save-scale").disabled = !found;
    byId("measured").classList.toggle("error", !found);
    say("measured", ...(words ? [words] : []));
    byId("ruler").hidden = !picture;
    if (!picture) return;
    const [image, marks] = byId("ruler").children;
    URL.revokeObjectURL(image.src);
    image.src = URL.createObjectURL(picture);
    marks.replaceChildren(...found.lines.map(([x, y]) => svgElement("circle", { cx: `${x * 100}%`, cy: `${y * 100}%`, r: 1.5 })));
  }

  async function measure(asking, picture) {
    show(null);
    try {
      const found = await asking;
      const check = picture ? " Check that each of the closest lines has one dot." : "";
      show(found, `${found.microns_per_pixel} µm per pixel, from ${found.basis}.${check}`, picture);
    } catch (error) {
      show(null, error.message);
    }
  }

  const fromPicture = (file) => measure(api("POST", "/api/v1/benches/micrometer/", formOf({ file, division: byId("division").value })), file);
  const url = () => `/api/v1/objectives/${objectives.current.id}/`;

  byId("calibrate").addEventListener("click", () => {
    show(null);
    byId("calibrated").textContent = objectives.current.name;
    byId("measure-live").disabled = !camera.on;
    byId("micrometer-file").value = "";
    byId("calibration").showModal();
  });
  byId("division").addEventListener("input", () => show(null));
  byId("measure-live").addEventListener("click", async () => fromPicture(await camera.picture()));
  byId("micrometer-file").addEventListener("change", ({ target }) => target.files[0] && fromPicture(target.files[0]));
  byId("measure-fields").addEventListener("click", () => measure(api("GET", `${url()}field-scale/`)));
  byId("save-scale").addEventListener("click", async () => {
    try {
      Object.assign(objectives.current, await api("PATCH", url(), { microns_per_pixel: measured.microns_per_pixel, pixels: measured.pixels }));
      objectives.draw();
      byId("calibration").close();
    } catch (error) {
      show(null, error.message);
    }
  });
}
