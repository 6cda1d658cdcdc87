// A camera's masks, lines, zones and landmarks while they are edited, with their history.

export const COLOURS = { mask: "#ff6b6b", line: "#ffd60a", zone: "#4cc9f0", landmark: "#80ed99" };
export const MIN_POINTS = { mask: 3, zone: 3, line: 2, landmark: 1 };
const DEFAULT_DIRECTIONS = [["left_to_right", "right_to_left"], ["down", "up"]];

/** The unit vector of a line's first direction, as the counter takes it: rightwards, or down. */
export function normalOf([[x1, y1], [x2, y2]]) {
  const normal = [y2 - y1, x1 - x2];
  const axis = Number(Math.abs(normal[1]) > Math.abs(normal[0]));
  const length = Math.hypot(...normal) * Math.sign(normal[axis]) || 1;
  return { normal: normal.map((part) => part / length), defaults: DEFAULT_DIRECTIONS[axis] };
}

export const directionsOf = (line) => line.directions.map((name, index) => name || normalOf(line.points).defaults[index]);

export const middleOf = (points) => [0, 1].map((axis) => points.reduce((sum, point) => sum + point[axis], 0) / points.length);

const isNumber = (value, limit) => Number.isFinite(value) && Math.abs(value) <= limit;
export const isLocated = ({ latitude, longitude, height_m }) =>
  isNumber(latitude, 90) && isNumber(longitude, 180) && !Number.isNaN(height_m);

export function shapesOf({ masks, zones, lines, landmarks }) {
  return [
    ...masks.map((one) => ({ kind: "mask", ...one })),
    ...zones.map((one) => ({ kind: "zone", ...one })),
    ...lines.map((one) => ({ kind: "line", ...one, directions: one.directions ?? ["", ""] })),
    ...landmarks.map(({ x, y, ...place }) => ({ kind: "landmark", points: [[x, y]], ...place })),
  ];
}

export class Layout {
  #history = [];
  #lastStep = null;
  selected = null;

  constructor(stored) {
    this.size = [stored.image_width, stored.image_height];
    this.shapes = shapesOf(stored);
    this.markSaved(stored.revision, JSON.stringify(this.shapes));
  }

  markSaved(revision, snapshot) {
    Object.assign(this, { revision, saved: snapshot });
  }

  get isChanged() {
    return JSON.stringify(this.shapes) !== this.saved;
  }

  get canUndo() {
    return this.#history.length > 0;
  }

  ofKind(kind) {
    return this.shapes.filter((shape) => shape.kind === kind);
  }

  labelOf(shape) {
    return shape?.kind === "landmark" ? String(this.ofKind("landmark").indexOf(shape) + 1) : shape?.name;
  }

  /** Call it before a change. Changes in a row with the same `step` are undone together. */
  remember(step = Symbol()) {
    if (step !== this.#lastStep) this.#history.push([structuredClone(this.shapes), this.shapes.indexOf(this.selected)]);
    this.#lastStep = step;
  }

  undo() {
    if (!this.canUndo) return;
    const [shapes, index] = this.#history.pop();
    Object.assign(this, { shapes, selected: shapes[index] ?? null });
    this.#lastStep = null;
  }

  add(kind, points) {
    this.remember();
    let number = 1;
    while (this.shapes.some(({ name }) => name === `${kind}_${number}`)) number += 1;
    const own = kind === "landmark" ? { latitude: null, longitude: null, height_m: null } : { name: `${kind}_${number}` };
    this.selected = { kind, points, ...own, ...(kind === "line" && { directions: ["", ""] }) };
    this.shapes.push(this.selected);
  }

  remove(shape) {
    this.remember();
    this.shapes = this.shapes.filter((one) => one !== shape);
    this.selected = null;
  }

  /** On the image, to a tenth of a pixel. */
  snapped(point) {
    return point.map((value, axis) => Math.round(Math.min(Math.max(value, 0), this.size[axis]) * 10) / 10);
  }

  movePoint(shape, index, point) {
    const before = shape.kind === "line" && normalOf(shape.points).normal;
    shape.points[index] = this.snapped(point);
    if (!before) return;
    // Turned past the diagonal, a line's first direction changes sides. Its names must not.
    const [x, y] = normalOf(shape.points).normal;
    if (x * before[0] + y * before[1] < 0) shape.directions.reverse();
  }

  /** Stops at the image's edge, so that the shape keeps its form. */
  moveWhole(shape, offset) {
    const allowed = offset.map((part, axis) => {
      const values = shape.points.map((point) => point[axis]);
      const [min, max] = [-Math.min(...values), this.size[axis] - Math.max(...values)];
      return Math.min(Math.max(part, Math.min(min, 0)), Math.max(max, 0));
    });
    shape.points = shape.points.map((point) => point.map((value, axis) => Math.round((value + allowed[axis]) * 10) / 10));
  }

  landmarks() {
    return this.ofKind("landmark")
      .filter(isLocated)
      .map(({ points: [[x, y]], latitude, longitude, height_m }) => ({ x, y, latitude, longitude, height_m }));
  }

  /** As the server takes it. */
  body() {
    const named = ({ name, points }) => ({ name, points });
    return {
      revision: this.revision,
      image_width: this.size[0],
      image_height: this.size[1],
      masks: this.ofKind("mask").map(named),
      zones: this.ofKind("zone").map(named),
      lines: this.ofKind("line").map((line) => ({ ...named(line), directions: line.directions.some(Boolean) ? directionsOf(line) : null })),
      landmarks: this.landmarks(),
    };
  }
}
