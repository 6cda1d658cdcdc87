// The four views, chosen by the address, and the site's state that they share.
import { api, poll } from "./shared/api.js";
import { $, element } from "./shared/common.js";
import "./shared/session.js";
import { Counts } from "./counts.js";
import { Gallery } from "./gallery.js";
import { Live } from "./live.js";
import { SetUp } from "./setup.js";
import { address } from "./views.js";

const VIEWS = new Map([["live", Live], ["passages", Gallery], ["counts", Counts], ["edit", SetUp]]);
let site = null;
let view = null;
let shownHash = null;

function route() {
  if (!site || location.hash === shownHash) return;
  if (view?.mayClose?.() === false) return history.pushState(null, "", shownHash);
  const { name, values } = address();
  const chosen = VIEWS.has(name) ? name : "live";
  shownHash = location.hash;
  for (const one of VIEWS.keys()) $(one).hidden = one !== chosen;
  for (const link of $("views").children) link.ariaCurrent = link.hash === `#${chosen}` ? "page" : null;
  view?.close();
  view = new (VIEWS.get(chosen))(site, values);
}

function showProblems({ problems }) {
  const [summary, list] = $("problems").children;
  const [first, ...others] = problems;
  $("problems").hidden = !first;
  summary.textContent = others.length ? `${first} (and ${others.length} more)` : (first ?? "");
  list.replaceChildren(...others.map((problem) => element("li", {}, problem)));
}

addEventListener("hashchange", route);
poll(async () => {
  site = await api("site");
  showProblems(site);
  route();
  view.follow(site);
});
