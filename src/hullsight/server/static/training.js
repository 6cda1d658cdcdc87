// Training on a collection's reviewed files: its progress, before and after, and the new model.
import { api, readable } from "./api.js";
import { $, counted, element, toast } from "./common.js";
import { Row } from "./rows.js";

const STAGES = { preparing: "Preparing", training: "Training", comparing: "Comparing with the starting model", done: "Finishing" };
const VERDICTS = { better: "Better", unclear: "No clear difference", worse: "Worse, so it is not offered" };
const signed = (value) => `${value < -0.005 ? "−" : "+"}${Math.abs(value).toFixed(2)}`;

let startedId = null;

export async function train(collection) {
  startedId = (await api(`collections/${encodeURIComponent(collection)}/train`, "POST")).id;
  location.hash = "";
}

export class TrainingRow extends Row {
  #result = element("div", { className: "result" });

  constructor(training) {
    super(training.name);
    this.node.append(this.#result);
    $("trainings").prepend(this.node);
  }

  /** `act` sends a request, after a question if there is one. */
  follow(training, act) {
    const { id, name, parent, collection, files, status, stage, progress, error, outcome, offered } = training;
    const state = { running: STAGES[stage], done: VERDICTS[outcome?.verdict], failed: "Failed", cancelled: "Cancelled" }[status];
    const what = `${parent} on ${counted(files, "reviewed file")} of ${collection}`;
    const path = `trainings/${id}`;
    const control =
      status === "running"
        ? { progress, verb: "Cancel", action: () => act(`${path}/cancel`, "POST", `Stop training ${name}?`) }
        : { verb: "Delete", action: () => act(path, "DELETE", offered && `Delete the model ${name}?`) };
    this.show({ status: error ? "failed" : status, note: error ? `${state}: ${readable(error)}` : `${state} · ${what}`, ...control });
    if (this.shownStatus !== status) this.#result.replaceChildren(...resultOf(training));
    this.shownStatus = status;
    if (id !== startedId) return;
    this.node.scrollIntoView({ block: "center" });
    startedId = null;
  }
}

function resultOf({ id, name, parent, left_out, outcome, offered }) {
  const notes = left_out.length ? [`Left out, since ${parent} is for another view: ${left_out.join(", ")}.`] : [];
  const small = (text) => element("small", {}, text);
  if (!outcome) return notes.map(small);
  const line = (tag, cells) => element("tr", {}, ...cells.map((text) => element(tag, {}, text)));
  const head = line("th", [`On ${counted(outcome.images, "image")}, ${counted(outcome.ships, "ship")}`, "Before", "After", "Change (95% interval)"]);
  const lines = outcome.differences.map(({ metric, before, after, value, low, high }) =>
    line("td", [metric, before.toFixed(2), after.toFixed(2), `${signed(value)} (${signed(low)} to ${signed(high)})`]),
  );
  const use = () => {
    $("model").value = name;
    $("model").focus();
    toast(`The files that you drop in now will be run with ${name}.`);
  };
  const download = element("a", { href: `api/trainings/${id}/model`, download: "" }, "Download");
  const offer = element("p", {}, element("button", { className: "primary", onclick: use }, "Use this model"), download);
  return [element("table", {}, head, ...lines), element("p", {}, outcome.conclusion), ...[...outcome.caveats, ...notes].map(small), ...(offered ? [offer] : [])];
}
