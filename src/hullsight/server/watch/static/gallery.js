// The passages, newest first, a page at a time.
import { api } from "./shared/api.js";
import { $, counted, element, query } from "./shared/common.js";
import { bindFilters, linkTo, localTime } from "./views.js";

const PAGE = 24;
const REFRESH_MS = 5000;
const pictureOf = ({ id }) => `api/passages/${id}/picture`;
const placeOf = ({ camera, place, direction }) => `${camera} · ${place} · ${direction.replaceAll("_", " ")}`;

export class Gallery {
  #passages = [];
  #tiles = new Map();
  #loadedAt = 0;

  /** Past the first page, `until` holds the list still while more ships pass. */
  constructor(site, { camera, place, type, name, start, end, until, page }) {
    Object.assign(this, { site, until, filters: { camera, place, type, name, start, end }, page: Math.max(parseInt(page) || 1, 1) });
    bindFilters("passage-filters", "passages", this.filters, site);
    $("newer").onclick = () => this.#turn(-1);
    $("older").onclick = () => this.#turn(1);
    $("passages").scrollTop = 0;
    this.#load();
  }

  follow(site) {
    this.site = site;
    if (this.page === 1 && !$("passage").open && !document.hidden && Date.now() - this.#loadedAt > REFRESH_MS) this.#load();
  }

  close() {
    this.isClosed = true;
    $("passage").close();
  }

  #turn(by) {
    const page = this.page + by;
    const until = this.until ?? new Date(Date.parse(this.#passages[0]?.time_utc) + 1 || Date.now()).toISOString();
    location.hash = linkTo("passages", { ...this.filters, ...(page > 1 && { page, until }) });
  }

  async #load() {
    this.#loadedAt = Date.now();
    const offset = (this.page - 1) * PAGE;
    const asked = query({ ...this.filters, end: this.until ?? this.filters.end, limit: PAGE, offset });
    const { total = 0, passages = [], error } = await api(`passages?${asked}`).catch((error) => ({ error }));
    if (this.isClosed || (error && this.#passages.length)) return;
    const range = passages.length < total && passages.length ? `${offset + 1}–${offset + passages.length} of ` : "";
    const none = Object.values(this.filters).some(Boolean) ? "No passage fits these filters." : "No passages yet. A camera needs a line or a zone to count at.";
    $("passage-total").textContent = error?.message ?? (total ? `${range}${counted(total, "passage")}, in ${this.site.time_zone} time` : none);
    $("passage-total").className = error ? "error" : "";
    $("newer").disabled = this.page === 1;
    $("older").disabled = offset + PAGE >= total;
    this.#passages = passages;
    // Tiles that have not changed stay, and keep the focus.
    const keys = passages.map((passage) => JSON.stringify(passage));
    this.#tiles = new Map(keys.map((key, index) => [key, this.#tiles.get(key) ?? this.#tile(passages[index])]));
    const tiles = [...this.#tiles.values()];
    for (const tile of [...$("gallery").children]) if (!tiles.includes(tile)) tile.remove();
    tiles.forEach((tile, index) => $("gallery").children[index] === tile || $("gallery").insertBefore(tile, $("gallery").children[index] ?? null));
  }

  #tile(passage) {
    return element(
      "button",
      { onclick: () => this.#open(this.#passages.findIndex(({ id }) => id === passage.id)) },
      passage.has_picture ? element("img", { src: pictureOf(passage), alt: "", loading: "lazy" }) : element("i", {}, "No picture"),
      element("strong", {}, [passage.name, passage.class].filter(Boolean).join(" · ")),
      element("small", {}, placeOf(passage)),
      element("small", {}, localTime(passage.time_utc, this.site)),
    );
  }

  #open(index) {
    const passage = this.#passages[index];
    if (!passage) return;
    const { lat, lon, speed_kn, course_deg, score } = passage;
    const facts = {
      Time: localTime(passage.time_utc, this.site),
      Where: placeOf(passage),
      Type: passage.class,
      Score: score?.toFixed(2),
      Name: passage.name,
      MMSI: passage.mmsi,
      Position: Number.isFinite(lat) && `${lat.toFixed(5)}, ${lon.toFixed(5)}`,
      Speed: Number.isFinite(speed_kn) && `${speed_kn.toFixed(1)} kn`,
      Course: Number.isFinite(course_deg) && `${Math.round(course_deg) % 360}°`,
      Track: passage.track_id,
    };
    const known = Object.entries(facts).filter(([, value]) => value);
    $("passage-facts").replaceChildren(...known.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, String(value))]));
    $("passage-picture").hidden = !passage.has_picture;
    if (passage.has_picture) $("passage-picture").src = pictureOf(passage);
    Object.assign($("passage-newer"), { disabled: index === 0, onclick: () => this.#open(index - 1) });
    Object.assign($("passage-older"), { disabled: index === this.#passages.length - 1, onclick: () => this.#open(index + 1) });
    $("passage").onkeydown = ({ key }) => this.#open(index + { ArrowLeft: -1, ArrowRight: 1 }[key]);
    if (!$("passage").open) $("passage").showModal();
  }
}
