// The editor's picture: a frame with the shapes and the fit over it. Its units are the site file's pixels.
import { element } from "./shared/common.js";
import { toLatLng, toPixel } from "./shared/picture.js";
import { COLOURS, directionsOf, middleOf, normalOf } from "./layout.js";

const ARROW_PX = 44;
const FIT_COLOUR = "#ff3df0";
const HIT_PX = 14;
const PASSIVE = { interactive: false, keyboard: false };

export const isTouch = () => matchMedia("(pointer: coarse)").matches;

export class Canvas {
  #picture;

  /** The image has square pixels, which the file's may not be. */
  constructor(size, image) {
    const stretch = image.naturalWidth / image.naturalHeight / (size[0] / size[1]);
    const crs = L.extend({}, L.CRS.Simple, { transformation: new L.Transformation(stretch, 0, 1, 0) });
    this.bounds = L.latLngBounds([0, 0], toLatLng(size));
    const options = { crs, zoomSnap: 0, minZoom: -6, maxZoom: 4, maxBounds: this.bounds.pad(1), zoomAnimation: false };
    this.map = L.map("map", { ...options, attributionControl: false, zoomControl: false, doubleClickZoom: false });
    // Fingers pinch, and on a phone the buttons would cover a corner of the frame.
    if (!isTouch()) L.control.zoom({ position: "bottomright" }).addTo(this.map);
    const fit = () => this.map.fitBounds(this.bounds, { padding: [18, 18], animate: false });
    fit();
    // A phone's keyboard changes only the height, and must not undo the zoom.
    this.map.on("resize", ({ oldSize, newSize }) => oldSize.x !== newSize.x && fit());
    this.layer = L.layerGroup().addTo(this.map);
    this.showFrame(image);
  }

  showFrame(image) {
    this.#picture?.remove();
    this.#picture = L.imageOverlay(image, this.bounds, { pane: "tilePane" }).addTo(this.map);
  }

  toScreen(point) {
    return this.map.project(toLatLng(point));
  }

  /** The point that lies some screen pixels from another. */
  shifted(point, offset) {
    return toPixel(this.map.unproject(this.toScreen(point).add(offset)));
  }

  /** The nearest landmark, line or outline; failing that, the smallest polygon that holds the point. */
  shapeAt(shapes, point) {
    const at = this.toScreen(point);
    const hits = shapes.map((shape) => {
      const corners = shape.points.map((one) => this.toScreen(one));
      const edges = corners.map((corner, index) => [corner, corners.at(index - 1)]);
      const gap = Math.min(...edges.map((edge) => L.LineUtil.pointToSegmentDistance(at, ...edge)));
      const crossed = edges.filter(([a, b]) => a.y > at.y !== b.y > at.y && at.x < a.x + ((at.y - a.y) * (b.x - a.x)) / (b.y - a.y));
      const area = Math.abs(edges.reduce((sum, [a, b]) => sum + a.x * b.y - b.x * a.y, 0));
      return { shape, rank: gap <= HIT_PX ? gap : corners.length > 2 && crossed.length % 2 ? HIT_PX + area : Infinity };
    });
    return hits.filter(({ rank }) => rank < Infinity).sort((a, b) => a.rank - b.rank)[0]?.shape ?? null;
  }

  draw(layout, fit, sketch) {
    this.layer.clearLayers();
    if (fit.horizon?.length) this.#path(fit.horizon, { color: FIT_COLOUR, dashArray: "10 6", className: "horizon" });
    if (fit.add_at) this.#circle(fit.add_at, { radius: 22, color: FIT_COLOUR, weight: 3, fill: false });
    for (const shape of layout.shapes) this.#shape(shape, layout.labelOf(shape), shape === layout.selected, fit.ofLandmark?.get(shape));
    if (!sketch) return;
    this.#path(sketch.points, { color: COLOURS[sketch.kind], dashArray: "5 5" });
    for (const point of sketch.points) this.#circle(point, { radius: 4, color: COLOURS[sketch.kind], fillOpacity: 1 });
  }

  #shape(shape, label, isSelected, fitted) {
    const { kind, points } = shape;
    const style = { color: COLOURS[kind], weight: isSelected ? 3 : 2, className: kind };
    if (kind === "landmark") {
      if (fitted) this.#path([points[0], fitted.seen_at], { color: FIT_COLOUR });
      this.#circle(points[0], { ...style, radius: 6, fill: false });
      return this.#label(this.shifted(points[0], [0, -22]), fitted ? `${label} · ${fitted.error_px.toFixed(1)} px` : label);
    }
    const top = points.reduce((a, b) => (b[1] < a[1] ? b : a));
    this.#label(kind === "line" ? this.shifted(top, [0, -20]) : this.shifted(middleOf(points), [0, isSelected ? -22 : 0]), label);
    if (kind !== "line") {
      return L.polygon(points.map(toLatLng), { ...PASSIVE, ...style, fillOpacity: kind === "mask" ? 0.35 : 0.12 }).addTo(this.layer);
    }
    this.#path(points, style);
    directionsOf(shape).forEach((name, index) => this.#arrow(points, index, name));
  }

  /** The two arrows stand a third of the way from each end, clear of the handles. */
  #arrow(points, index, name) {
    const [x, y] = normalOf(points).normal.map((part) => (index ? -part : part));
    const foot = middleOf([...points, points[index]]);
    const at = (along, across = 0) => this.shifted(foot, [x * along - y * across, y * along + x * across]);
    const tip = at(ARROW_PX / 2);
    this.#path([at(-ARROW_PX / 2), tip, at(ARROW_PX / 2 - 9, 6), tip, at(ARROW_PX / 2 - 9, -6)], { color: COLOURS.line, smoothFactor: 0 });
    this.#label(at(ARROW_PX / 2 + 3), name, [x, y]);
  }

  #path(points, style) {
    L.polyline(points.map(toLatLng), { ...PASSIVE, weight: 2, ...style }).addTo(this.layer);
  }

  #circle(point, style) {
    L.circleMarker(toLatLng(point), { ...PASSIVE, weight: 2, ...style }).addTo(this.layer);
  }

  #label(point, text, [x, y] = [0, 0]) {
    const html = element("span", {}, text);
    html.style.translate = `${50 * x - 50}% ${50 * y - 50}%`;
    L.marker(toLatLng(point), { ...PASSIVE, icon: L.divIcon({ html, className: "label", iconSize: [0, 0] }) }).addTo(this.layer);
  }
}
