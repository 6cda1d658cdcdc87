// The handles of the selected shape, for mouse, finger and keyboard.
import { toLatLng, toPixel } from "./shared/picture.js";
import { MIN_POINTS, middleOf } from "./layout.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const STEP_PX = 10;
// On screen. On a shorter edge, the handle that adds a corner would cover the corners' own.
const MIN_EDGE_PX = 56;

/** Where an arrow key takes a point: ten screen pixels on, or with Shift one of the image's. */
export function nudged(canvas, point, { key, shiftKey }) {
  const arrow = ARROWS[key];
  if (!arrow) return null;
  return shiftKey ? point.map((value, axis) => value + arrow[axis]) : canvas.shifted(point, arrow.map((part) => part * STEP_PX));
}

export class Grips {
  #markers = new Map();
  /** The index of the corner that was touched last. */
  corner = null;

  constructor(canvas, layout, onChange) {
    Object.assign(this, { canvas, layout, onChange });
  }

  get canRemoveCorner() {
    const shape = this.layout.selected;
    return this.corner !== null && shape?.points.length > Math.max(MIN_POINTS[shape?.kind], this.corner);
  }

  removeCorner() {
    if (!this.canRemoveCorner) return;
    this.layout.remember();
    this.layout.selected.points.splice(this.corner, 1);
    this.#focus(Math.max(this.corner - 1, 0));
  }

  /** Handles are kept from one call to the next, and so a drag or the focus goes on. */
  show(shape) {
    if (shape !== this.shape) this.corner = null;
    const grips = shape ? this.#gripsOf(shape) : new Map();
    for (const [name, marker] of this.#markers) {
      if (shape === this.shape && grips.has(name)) continue;
      marker.remove();
      this.#markers.delete(name);
    }
    this.shape = shape;
    for (const [name, grip] of grips) {
      if (!this.#markers.has(name)) this.#markers.set(name, this.#marker(name, grip));
      const marker = Object.assign(this.#markers.get(name), { grip });
      if (marker !== this.dragged) marker.setLatLng(toLatLng(grip.point));
      marker.getElement().classList.toggle("current", grip.index === this.corner && grip.kind === "corner");
    }
  }

  #gripsOf(shape) {
    const { points } = shape;
    const grips = new Map();
    const middle = () => middleOf(shape.points);
    const moveWhole = (to) => this.layout.moveWhole(shape, to.map((value, axis) => value - middle()[axis]));
    if (points.length > 1) grips.set("Move the whole shape", { kind: "move", point: middle(), moveTo: moveWhole });
    points.forEach((point, index) => {
      grips.set(`Point ${index + 1}`, { kind: "corner", point, index, moveTo: (to) => this.layout.movePoint(shape, index, to) });
    });
    for (const [index, point] of points.length > 2 ? points.entries() : []) {
      const next = points[(index + 1) % points.length];
      if (this.canvas.toScreen(point).distanceTo(this.canvas.toScreen(next)) < MIN_EDGE_PX) continue;
      grips.set(`Add a point after point ${index + 1}`, { kind: "insert", point: middleOf([point, next]), index: index + 1 });
    }
    return grips;
  }

  #marker(title, { kind, point }) {
    const icon = L.divIcon({ className: `handle ${kind} of-${this.shape.kind}`, iconSize: [14, 14] });
    const marker = L.marker(toLatLng(point), { icon, title, draggable: kind !== "insert", zIndexOffset: kind === "corner" ? 2000 : 1000 });
    marker.on("dragstart", () => {
      this.dragged = marker;
      this.layout.remember();
    });
    marker.on("drag", () => this.#move(marker.grip, toPixel(marker.getLatLng())));
    marker.on("dragend", () => {
      this.dragged = null;
      this.onChange();
    });
    marker.on("click", () => this.#activate(marker.grip));
    marker.addTo(this.canvas.map).getElement().onkeydown = (event) => this.#press(marker, event);
    return marker;
  }

  #move(grip, point) {
    this.corner = grip.index ?? null;
    grip.moveTo(point);
    this.onChange();
  }

  #activate({ kind, index, point }) {
    if (kind === "insert") {
      this.layout.remember();
      this.shape.points.splice(index, 0, this.layout.snapped(point));
    }
    if (kind !== "move") this.#focus(index);
  }

  #focus(index) {
    this.corner = index;
    this.onChange();
    this.#markers.get(`Point ${index + 1}`).getElement().focus();
  }

  #press(marker, event) {
    const { grip } = marker;
    const point = grip.moveTo && nudged(this.canvas, grip.point, event);
    if (point) {
      this.layout.remember(marker);
      this.#move(grip, point);
    } else if (event.key === "Enter" || event.key === " ") {
      this.#activate(grip);
    } else if (["Delete", "Backspace"].includes(event.key) && grip.kind === "corner" && this.shape.points.length > 2) {
      this.corner = grip.index;
      this.removeCorner();
    } else return;
    event.preventDefault();
    event.stopPropagation();
  }
}
