// A chart and a table of totals for each line and zone. They are never added up, since one ship passes several.
import { api } from "./shared/api.js";
import { $, colourOf, element, query } from "./shared/common.js";
import { bindFilters, linkTo } from "./views.js";

const REFRESH_MS = 30_000;
const LABEL_PX = 64;
const total = (rows) => rows.reduce((sum, row) => sum + row.count, 0);
const distinct = (rows, field) => [...new Set(rows.map((row) => row[field]))].sort();
const spoken = (name) => name.replaceAll("_", " ");

const daysAfter = (day, days) => new Date(Date.parse(day) + days * 86_400_000).toJSON()?.slice(0, 10) ?? day;

export class Counts {
  #loadedAt = 0;
  #width;
  #draw;

  constructor(site, values) {
    Object.assign(this, { site, values });
    for (const button of $("ranges").children) {
      const days = Number(button.value);
      const range = () => (days > 1 ? { first: daysAfter(this.site.today, 1 - days), last: "", by: "day" } : { first: "", last: "", by: "" });
      button.onclick = () => (location.hash = linkTo("counts", { ...values, ...range() }));
    }
    this.#bind();
    this.#load();
    addEventListener("resize", this.#fit);
  }

  get #days() {
    const last = this.values.last ?? this.site.today;
    return { first: this.values.first ?? last, last };
  }

  follow(site) {
    const isNewDay = site.today !== this.site.today;
    this.site = site;
    if (isNewDay) this.#bind();
    if (!document.hidden && Date.now() - this.#loadedAt > REFRESH_MS) this.#load();
  }

  close() {
    this.isClosed = true;
    removeEventListener("resize", this.#fit);
  }

  /** The width sets how many labels a chart has. */
  #fit = () => {
    if (innerWidth !== this.#width) this.#draw?.();
  };

  #bind() {
    bindFilters("count-filters", "counts", { ...this.values, ...this.#days }, this.site);
  }

  async #load() {
    this.#loadedAt = Date.now();
    const { camera, place, type, by, split } = this.values;
    const { first, last } = this.#days;
    const asked = query({ camera, place, type, by, start: first, end: daysAfter(last, 1) });
    $("csv").href = `api/counts.csv?${asked}`;
    const { periods, counts = [], error } = await api(`counts?${asked}`).catch((error) => ({ error }));
    if (this.isClosed) return;
    const note = counts.length ? `Days and hours are in ${this.site.time_zone} time.` : "Nothing was counted in these days.";
    Object.assign($("count-note"), { textContent: error?.message ?? note, className: error ? "error" : "" });
    this.#draw = () => this.#show(counts, periods, split === "class" ? "class" : "direction");
    this.#draw();
  }

  #show(counts, periods, field) {
    this.#width = innerWidth;
    const places = Map.groupBy(counts, (row) => `${row.camera} · ${row.place}`);
    const cards = [...places.keys()].sort().map((title) => {
      const rows = places.get(title);
      // A type has one colour in all charts. Directions belong to their place.
      const series = distinct(field === "class" ? counts : rows, field);
      return element("section", { className: "card", ariaLabel: title }, element("h2", {}, title), chart(rows, periods, field, series), table(rows));
    });
    $("charts").replaceChildren(...cards);
  }
}

/** A round number that four grid lines divide. */
function topOf(max) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(max / 4, 1)));
  return 4 * unit * [1, 2, 3, 4, 5, 6, 8, 10].find((step) => 4 * unit * step >= max);
}

const dayLabel = (period) => new Date(period.slice(0, 10)).toLocaleDateString([], { timeZone: "UTC", month: "short", day: "numeric" });
const hourOf = (period) => period.slice(11, 16);

function chart(rows, periods, field, series) {
  const byPeriod = Map.groupBy(rows, (row) => row.period);
  const top = topOf(Math.max(...[...byPeriod.values()].map(total)));
  const readout = element("p", { className: "readout", role: "status" });
  const room = ($("charts").clientWidth * (innerWidth > 900 ? 0.62 : 0.8)) / LABEL_PX;
  const needed = periods.length / room;
  const every = hourOf(periods[0]) ? ([1, 2, 3, 4, 6, 12].find((hours) => hours >= needed) ?? 24 * Math.ceil(needed / 24)) : Math.ceil(needed);
  const columns = periods.map((period, index) => {
    const parts = series.map((name) => [name, total((byPeriod.get(period) ?? []).filter((row) => row[field] === name))]).filter(([, count]) => count);
    const title = `${dayLabel(period)} ${hourOf(period)}`.trim() + `: ${parts.map(([name, count]) => `${count} ${spoken(name)}`).join(", ") || "none"}`;
    const column = element("div", { title, role: "img", ariaLabel: title, onpointerenter: () => (readout.textContent = title) });
    for (const [name, count] of parts) {
      Object.assign(column.appendChild(element("i")).style, { height: `${(100 * count) / top}%`, background: colourOf(name, series) });
    }
    const showsHour = every < 24 && !["", "00:00"].includes(hourOf(period));
    const isDue = hourOf(period) && every < 24 ? parseInt(hourOf(period)) % every === 0 && hourOf(periods[index - 1] ?? "") !== hourOf(period) : index % every === 0;
    if (isDue) column.dataset.label = showsHour ? hourOf(period) : dayLabel(period);
    return column;
  });
  const key = distinct(rows, field).map((name) => {
    const swatch = element("i");
    swatch.style.background = colourOf(name, series);
    return element("span", {}, swatch, spoken(name));
  });
  const ticks = [4, 3, 2, 1, 0].map((step) => element("span", {}, ((top * step) / 4).toLocaleString("en")));
  const plot = element("div", { className: "plot" }, element("div", { className: "ticks", ariaHidden: true }, ...ticks), element("div", { className: "columns" }, ...columns));
  return element("figure", {}, element("figcaption", {}, ...key), plot, readout);
}

function table(rows) {
  const directions = distinct(rows, "direction");
  const line = (name, some) => {
    const cells = [...directions.map((one) => some.filter((row) => row.direction === one)), some];
    return element("tr", {}, element("th", { scope: "row" }, name), ...cells.map((part) => element("td", {}, total(part).toLocaleString("en"))));
  };
  const head = element("tr", {}, ...["Type", ...directions.map(spoken), "All"].map((name) => element("th", { scope: "col" }, name)));
  const lines = distinct(rows, "class").map((name) => line(name, rows.filter((row) => row.class === name)));
  return element("div", { className: "totals" }, element("table", {}, element("thead", {}, head), element("tbody", {}, ...lines), element("tfoot", {}, line("All", rows))));
}
