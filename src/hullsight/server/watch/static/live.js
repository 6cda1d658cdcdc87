// Each camera's last frame, with its tracks, its shapes and its state.
import { api } from "./shared/api.js";
import { $, counted, element, query } from "./shared/common.js";
import { COLOURS, shapesOf } from "./layout.js";
import { linkTo, localTime, svg } from "./views.js";

const FRAME_POLL_MS = 400;
const STALE_S = 5;
const STATES = { starting: "Connecting", live: "Live", outage: "No signal", frozen: "Frozen", black: "Black" };

export class Live {
  #cards = new Map();

  constructor(site, { camera }) {
    this.only = camera;
    $("live").classList.toggle("single", Boolean(camera));
    this.follow(site);
    this.timer = setInterval(() => this.#cards.forEach((card) => card.fetchFrame()), FRAME_POLL_MS);
  }

  follow(site) {
    const chosen = site.cameras.filter(({ name }) => name === this.only);
    const cameras = chosen.length ? chosen : site.cameras;
    if (cameras.map(({ name }) => name).join("/") !== [...this.#cards.keys()].join("/")) {
      this.#cards = new Map(cameras.map(({ name }) => [name, this.#cards.get(name) ?? new Card(name, chosen.length > 0)]));
      $("live").replaceChildren(...[...this.#cards.values()].map((card) => card.node));
    }
    for (const camera of cameras) this.#cards.get(camera.name).show(camera, site);
  }

  close() {
    clearInterval(this.timer);
  }
}

class Card {
  #image = element("img", { alt: "" });
  #shapes = svg("svg", { preserveAspectRatio: "none" });
  #tracks = element("div", { className: "tracks" });
  #notice = element("p", { className: "notice" });
  #state = element("span");
  #note = element("small");
  #utcS = null;

  constructor(name, isAlone) {
    this.path = `cameras/${encodeURIComponent(name)}`;
    const link = { className: "frame", href: linkTo("live", isAlone ? {} : { camera: name }), ariaLabel: isAlone ? "Show all cameras" : `Enlarge ${name}` };
    const links = [["passages", "Passages"], ["edit", "Set up"]].map(([view, text]) => element("a", { href: linkTo(view, { camera: name }) }, text));
    this.node = element(
      "article",
      { className: "camera", ariaLabel: name },
      element("a", link, this.#image, this.#shapes, this.#tracks, this.#notice),
      element("footer", {}, element("h2", {}, name), this.#state, this.#note, ...links),
    );
  }

  show({ state, detail, frame_age_s, tracks, has_frame }, site) {
    const isBehind = state === "live" && frame_age_s > STALE_S;
    const label = isBehind ? `${Math.round(frame_age_s)} s behind` : (STATES[state] ?? state);
    const last = this.#utcS && state === "outage" ? `Last frame: ${localTime(this.#utcS * 1000, site)}` : "";
    this.hasFrame = has_frame;
    this.node.dataset.state = isBehind ? "behind" : state;
    Object.assign(this.#state, { className: "state", textContent: label });
    this.#note.textContent = state === "live" ? counted(tracks, "open track") : "";
    this.#notice.replaceChildren(element("strong", {}, label), ...[detail, last].filter(Boolean).map((text) => element("span", {}, text)));
    this.fetchFrame();
  }

  /** Only for a camera that is in sight, since each frame costs the service an encoding. */
  async fetchFrame() {
    const { top, bottom, width } = this.node.getBoundingClientRect();
    if (this.isFetching || !this.hasFrame || document.hidden || bottom < 0 || top > innerHeight || !$("offline").hidden) return;
    this.isFetching = true;
    // The site's own poll reports whatever makes this fail.
    const asked = query({ width: Math.max(Math.ceil(width * Math.min(devicePixelRatio, 2)), 320), after: this.#utcS });
    const live = await api(`${this.path}/live?${asked}`).catch(() => null);
    this.isFetching = false;
    if (!live) return;
    this.#utcS = live.utc_s;
    this.#image.src = live.picture;
    this.#image.onload = () => this.node.style.setProperty("--aspect", this.#image.naturalWidth / this.#image.naturalHeight);
    this.#shapes.setAttribute("viewBox", `0 0 ${live.layout.image_width} ${live.layout.image_height}`);
    const shapes = shapesOf(live.layout).filter(({ kind }) => kind !== "landmark");
    this.#shapes.replaceChildren(...shapes.map(({ kind, points }) => svg("polygon", { points: points.join(" "), class: kind, stroke: COLOURS[kind], fill: COLOURS[kind] })));
    this.#tracks.replaceChildren(...live.tracks.map((track) => boxOf(track, live.size)));
  }
}

function boxOf(track, [width, height]) {
  const speed = Number.isFinite(track.speed_kn) && `${track.speed_kn.toFixed(1)} kn`;
  const box = element("div", {}, element("span", {}, [track.name ?? track.class, speed].filter(Boolean).join(" · ")));
  const percent = (value, whole) => `${(100 * value) / whole}%`;
  box.classList.toggle("at-top", track.y_min < 0.08 * height);
  box.classList.toggle("at-right", track.x_min > 0.7 * width);
  Object.assign(box.style, {
    left: percent(track.x_min, width),
    top: percent(track.y_min, height),
    width: percent(track.x_max - track.x_min, width),
    height: percent(track.y_max - track.y_min, height),
  });
  return box;
}
