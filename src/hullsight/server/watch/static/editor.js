// Drawing a camera's masks, lines, zones and landmarks, and saving them to the site file.
import { api, ApiError } from "./shared/api.js";
import { $, instead, singleClick, toast } from "./shared/common.js";
import { toLatLng, toPixel } from "./shared/picture.js";
import { Canvas, isTouch } from "./canvas.js";
import { Grips, nudged } from "./grips.js";
import { isLocated, Layout, MIN_POINTS } from "./layout.js";
import { Panel } from "./panel.js";

const FIT_DELAY_MS = 350;
const CLOSING_PX = 12;
const TOOL_KEYS = { m: "mask", l: "line", z: "zone", k: "landmark" };
const HINTS = {
  mask: "Mark the corners of what is never a ship, then the first again.",
  zone: "Mark the zone's corners on the water, then the first again.",
  line: "Mark both ends of the line that waterlines will cross.",
  landmark: "Mark a point whose coordinates you know. Zoom in for it.",
};

async function frameOf(path) {
  const image = Object.assign(new Image(), { src: `api/${path}/frame?at=${Date.now()}`, alt: "" });
  await image.decode().catch(() => Promise.reject(new ApiError(409, "its frame could not be loaded")));
  return image;
}

export class Editor {
  #fit = {};
  #fitted = null;
  #fitTimer;
  #sketch = null;
  #cursor = null;
  #closed = new AbortController();

  static async load(camera) {
    const path = `cameras/${encodeURIComponent(camera)}`;
    return [path, await api(`${path}/layout`), await frameOf(path)];
  }

  constructor(path, stored, image) {
    const layout = new Layout(stored);
    const canvas = new Canvas(layout.size, image);
    const show = () => this.show();
    Object.assign(this, { path, layout, canvas, grips: new Grips(canvas, layout, show), panel: new Panel(layout, show) });
    canvas.map.on("zoomend moveend", show);
    canvas.map.on("click", ({ latlng }) => this.#click(toPixel(latlng)));
    for (const button of $("tools").children) button.onclick = ({ detail }) => this.#begin(button.value, detail === 0);
    $("finish").onclick = () => this.#finish();
    $("undo").onclick = () => this.#undo();
    $("remove").onclick = singleClick(() => this.#remove());
    $("remove-point").onclick = singleClick(() => this.grips.removeCorner());
    $("new-frame").onclick = async () => canvas.showFrame(await frameOf(path));
    $("shape").onsubmit = instead(() => $("map").focus());
    $("save").onclick = () => this.#save();
    const { signal } = this.#closed;
    // Before Leaflet, which would pan.
    addEventListener("keydown", (event) => this.#sketchKey(event), { signal, capture: true });
    addEventListener("keydown", (event) => this.#key(event), { signal });
    addEventListener("beforeunload", (event) => layout.isChanged && event.preventDefault(), { signal });
    this.#refuse("");
    this.show();
  }

  mayClose() {
    return !this.layout.isChanged || confirm("Leave without saving your changes?");
  }

  close() {
    this.#closed.abort();
    clearTimeout(this.#fitTimer);
    this.canvas.map.remove();
  }

  show() {
    if (this.#closed.signal.aborted) return;
    const { layout, canvas } = this;
    const sketch = this.#sketch;
    this.#refitSoon();
    const located = layout.ofKind("landmark").filter(isLocated);
    const fitted = this.#fit.landmarks?.length === located.length ? this.#fit.landmarks : [];
    // The server numbers only those that have coordinates.
    const advice = this.#fit.advice?.replace(/(?<=(?:landmark|number) )\d+/g, (number) => layout.labelOf(located[number - 1]) ?? number);
    const fit = { ...this.#fit, advice, ofLandmark: new Map(fitted.map((one, index) => [located[index], one])) };
    canvas.draw(layout, fit, sketch);
    this.grips.show(layout.selected);
    this.panel.show(fit);
    for (const button of $("tools").children) button.ariaPressed = button.value === sketch?.kind;
    $("map").classList.toggle("adding", Boolean(sketch));
    Object.assign($("hint"), { hidden: !sketch, textContent: HINTS[sketch?.kind] ?? "" });
    $("finish").hidden = !(sketch?.points.length > 2);
    $("undo").disabled = !layout.canUndo && !sketch?.points.length;
    $("remove-point").hidden = !this.grips.canRemoveCorner;
    $("save").disabled = !layout.isChanged || this.saving;
    $("crosshair").hidden = !this.#cursor;
    if (!this.#cursor) return;
    const { x, y } = canvas.map.latLngToContainerPoint(toLatLng(this.#cursor));
    Object.assign($("crosshair").style, { left: `${x}px`, top: `${y}px` });
  }

  #refitSoon() {
    const { image_width, image_height, landmarks } = this.layout.body();
    const asked = JSON.stringify(landmarks);
    if (asked === this.#fitted) return;
    this.#fitted = asked;
    clearTimeout(this.#fitTimer);
    this.#fitTimer = setTimeout(async () => {
      const failed = (error) => ({ quality: "refused", advice: error.message });
      const fit = await api(`${this.path}/fit`, "POST", { image_width, image_height, landmarks }).catch(failed);
      if (asked !== this.#fitted) return;
      this.#fit = fit;
      this.show();
    }, FIT_DELAY_MS);
  }

  #begin(kind, byKeyboard) {
    this.#sketch = kind && kind !== this.#sketch?.kind ? { kind, points: [] } : null;
    this.#cursor = this.#sketch && byKeyboard ? toPixel(this.canvas.map.getCenter()) : null;
    this.layout.selected = null;
    $("map").focus();
    this.show();
  }

  #click(point) {
    if (this.#sketch) return this.#place(point);
    this.layout.selected = this.canvas.shapeAt(this.layout.shapes, point);
    this.show();
  }

  #place(given) {
    const { kind, points } = this.#sketch;
    const point = this.layout.snapped(given);
    const gapTo = (other) => (other ? this.canvas.toScreen(other).distanceTo(this.canvas.toScreen(point)) : Infinity);
    // The second half of a double click ends a polygon, and adds nothing to a line.
    if (gapTo(points.at(-1)) < 3 || (points.length > 2 && gapTo(points[0]) < CLOSING_PX)) return this.#finish();
    points.push(point);
    if (points.length === MIN_POINTS[kind] && points.length < 3) return this.#finish();
    this.show();
  }

  #finish() {
    const { kind, points } = this.#sketch;
    if (points.length < MIN_POINTS[kind]) return;
    this.layout.add(kind, points);
    this.#sketch = this.#cursor = null;
    this.show();
    // On a phone that would open the keyboard over the picture.
    if (!isTouch()) $(kind === "landmark" ? "latitude" : "shape-name").select();
  }

  #undo() {
    if (!this.#sketch?.points.pop()) this.layout.undo();
    this.show();
  }

  #remove() {
    if (!this.layout.selected) return;
    this.layout.remove(this.layout.selected);
    this.show();
    $("map").focus();
  }

  #sketchKey(event) {
    if (!this.#sketch || event.target !== $("map")) return;
    const cursor = this.#cursor ?? toPixel(this.canvas.map.getCenter());
    const moved = nudged(this.canvas, cursor, event);
    if (moved) {
      this.#cursor = this.layout.snapped(moved);
      this.canvas.map.panInside(toLatLng(this.#cursor), { padding: [12, 12], animate: false });
      this.show();
    } else if (event.key === "Enter") {
      if (this.#cursor) this.#place(cursor);
      else this.#finish();
    } else return;
    event.preventDefault();
    event.stopPropagation();
  }

  #key(event) {
    const key = event.key.toLowerCase();
    const isCommand = event.ctrlKey || event.metaKey;
    if (isCommand && key === "s") this.#save();
    else if (event.target.matches("input, select") || event.altKey) return;
    else if (isCommand && key === "z") this.#undo();
    else if (isCommand) return;
    else if (key === "escape") this.#begin(null);
    else if (key in TOOL_KEYS) this.#begin(TOOL_KEYS[key], true);
    else if (key === "delete" || key === "backspace") this.#sketch ? this.#sketch.points.length && this.#undo() : this.#remove();
    else return;
    event.preventDefault();
  }

  #refuse(message, isStale = false) {
    $("save-error").textContent = message;
    $("reload").hidden = !isStale;
  }

  async #save() {
    const { layout } = this;
    // A field is read in full only when it is left.
    if (document.activeElement.matches("input")) $("map").focus();
    if (this.saving || !layout.isChanged) return;
    const unfinished = layout.shapes.find((shape) => (shape.kind === "landmark" ? !isLocated(shape) : !shape.name));
    if (unfinished) {
      layout.selected = unfinished;
      const isLandmark = unfinished.kind === "landmark";
      this.#refuse(isLandmark ? `Landmark ${layout.labelOf(unfinished)} needs a latitude and a longitude.` : `This ${unfinished.kind} needs a name.`);
      return this.show();
    }
    const snapshot = JSON.stringify(layout.shapes);
    this.saving = true;
    this.show();
    try {
      layout.markSaved((await api(`${this.path}/layout`, "PUT", layout.body())).revision, snapshot);
      this.#refuse("");
      toast("Saved to the site file.");
    } catch (error) {
      this.#refuse(`Not saved: ${error.message}`, error.status === 409);
    } finally {
      this.saving = false;
      this.show();
    }
  }
}
