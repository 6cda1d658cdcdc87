// The editor's side panel: the list of shapes, the selected one's fields, and the fit in words.
import { $, counted, element } from "./shared/common.js";
import { COLOURS, directionsOf, isLocated, normalOf } from "./layout.js";

const PLACE_FIELDS = ["latitude", "longitude", "height_m"];
const QUALITIES = { good: "Good fit", loose: "Loose fit", refused: "No usable fit", stated: "Pose stated in the site file" };
const HEMISPHERES = { N: ["latitude", 1], S: ["latitude", -1], E: ["longitude", 1], W: ["longitude", -1] };

/** Decimal, with a point or a comma, or as 56°09'14.4"N. Null if empty, and NaN if unreadable. */
function parseNumber(text, field) {
  const plain = text.trim().toUpperCase().replace("−", "-").replaceAll(",", ".");
  if (!plain) return null;
  if (field === "height_m") return Number(plain.replace(/(?<=\d)\s*M$/, ""));
  const found = plain.match(/^([NSEW+-]?)\s*([\d.]+)(?:[°\s]\s*(?:([\d.]+)\s*['′’]?\s*(?:([\d.]+)\s*["″”]?)?)?)?\s*([NSEW]?)$/);
  if (!found || (found[1] && found[5])) return NaN;
  const [, before, degrees, minutes = 0, seconds = 0, after] = found;
  const [meant, sign] = HEMISPHERES[before || after] ?? [field, before === "-" ? -1 : 1];
  if (meant !== field || minutes >= 60 || seconds >= 60) return NaN;
  return sign * Number((Number(degrees) + minutes / 60 + seconds / 3600).toFixed(8));
}

/** Maps copy a position as "latitude, longitude". */
const pairIn = (text) => text.trim().match(/^(-?\d+\.\d+)\s*[,;\s]\s*(-?\d+\.\d+)$/) ?? text.trim().match(/^(\d.*[NS])[,;\s]+(\d.*[EW])$/i);

export class Panel {
  #shown;

  constructor(layout, onChange) {
    Object.assign(this, { layout, onChange });
    const edit = (id, action) => {
      $(id).oninput = () => {
        layout.remember(`${id} ${layout.shapes.indexOf(layout.selected)}`);
        action(layout.selected, $(id).value);
        onChange();
      };
    };
    edit("shape-name", (shape, text) => (shape.name = text.trim()));
    for (const index of [0, 1]) edit(`direction-${index}`, (shape, text) => (shape.directions[index] = text.trim()));
    for (const field of PLACE_FIELDS) edit(field, (shape, text) => (shape[field] = parseNumber(text, field)));
    // Only once it is whole: half of a typed pair is a pair too.
    $("latitude").onchange = () => this.#takePair($("latitude").value);
    $("latitude").onpaste = (event) => this.#takePair(event.clipboardData.getData("text")) && event.preventDefault();
    $("swap").onclick = () => {
      layout.remember();
      layout.selected.directions = directionsOf(layout.selected).reverse();
      this.#shown = undefined;
      onChange();
    };
  }

  #takePair(text) {
    const pair = pairIn(text);
    if (!pair || this.layout.selected?.kind !== "landmark") return false;
    this.layout.remember();
    Object.assign(this.layout.selected, { latitude: parseNumber(pair[1], "latitude"), longitude: parseNumber(pair[2], "longitude") });
    this.#shown = undefined;
    this.onChange();
    return true;
  }

  show(fit) {
    this.#list(fit);
    this.#fields(this.layout.selected);
    this.#fit(fit);
  }

  /** Buttons are kept, so that the focus stays on one. */
  #list(fit) {
    const { layout } = this;
    const list = $("shapes");
    while (list.children.length > layout.shapes.length) list.lastChild.remove();
    while (list.children.length < layout.shapes.length) list.append(element("button", {}, element("i"), element("span"), element("small")));
    layout.shapes.forEach((shape, index) => {
      const button = list.children[index];
      const [swatch, name, note] = button.children;
      const isLandmark = shape.kind === "landmark";
      const error = fit.ofLandmark?.get(shape)?.error_px.toFixed(1);
      swatch.style.background = COLOURS[shape.kind];
      name.textContent = `${isLandmark ? "Landmark " : ""}${layout.labelOf(shape)}`;
      note.textContent = !isLandmark ? shape.kind : !isLocated(shape) ? "needs coordinates" : error ? `off by ${error} px` : "";
      button.ariaCurrent = shape === layout.selected;
      button.onclick = ({ detail }) => {
        layout.selected = shape;
        this.onChange();
        if (detail === 0) $("map").querySelector(".handle").focus();
      };
    });
  }

  #fields(shape) {
    $("shape").hidden = !shape;
    if (shape && shape !== this.#shown) {
      $("shape").dataset.kind = shape.kind;
      $("shape-name").value = shape.name ?? "";
      for (const index of [0, 1]) $(`direction-${index}`).value = shape.directions?.[index] ?? "";
      for (const field of PLACE_FIELDS) $(field).value = shape[field] ?? "";
    }
    this.#shown = shape;
    for (const field of PLACE_FIELDS) {
      const limit = { latitude: 90, longitude: 180 }[field] ?? Infinity;
      $(field).ariaInvalid = !(Math.abs(shape?.[field] ?? 0) <= limit);
    }
    if (shape?.kind !== "line") return;
    const { defaults } = normalOf(shape.points);
    const headings = defaults[0] === "down" ? ["↓ Down", "↑ Up"] : ["→ Rightwards", "← Leftwards"];
    for (const index of [0, 1]) {
      const input = Object.assign($(`direction-${index}`), { placeholder: defaults[index] });
      input.previousElementSibling.textContent = headings[index];
      if (input.value.trim() !== shape.directions[index]) input.value = shape.directions[index];
    }
  }

  #fit({ quality, error_px, advice, pose = {}, landmarks = [] }) {
    $("fit").className = quality ?? "";
    const error = landmarks.length ? `: ${counted(landmarks.length, "landmark")}, off by ${error_px.toFixed(1)} px` : "";
    $("fit-quality").textContent = (QUALITIES[quality] ?? "No positions yet") + error;
    $("fit-advice").textContent = advice ?? "";
    const { latitude, longitude, height_m, bearing_deg, tilt_deg, horizontal_fov_deg } = pose;
    $("fit-pose").textContent =
      latitude === undefined
        ? ""
        : `The camera is at ${latitude.toFixed(5)}, ${longitude.toFixed(5)} and ${height_m.toFixed(1)} m, with a bearing of ${bearing_deg.toFixed(1)}°, ` +
          `a tilt of ${tilt_deg.toFixed(1)}° and a view ${horizontal_fov_deg.toFixed(0)}° wide. The dashed line is its horizon.`;
  }
}
