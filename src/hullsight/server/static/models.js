// Saying which model found a job's ships, and running another instead: one trained on its collection, or the other bundled one.
import { api, readable } from "./api.js";
import { $, isUnfinished, query, singleClick, toast } from "./common.js";

const OTHER = new Map([["overhead", "shore"], ["shore", "overhead"]]);
const POLL_MS = 500;

export function showModel(results) {
  const { job, trained } = results;
  const other = (trained !== job.model.name && !job.reviewed && trained) || (!job.georeferenced && OTHER.get(job.model.name));
  $("model-used").textContent = `Model: ${job.model.name}`;
  Object.assign($("rerun"), { hidden: !other, disabled: false, textContent: `Run ${other}` });
  $("rerun").onclick = singleClick(() => rerun(results, other));
}

async function rerun(results, model) {
  const isOpen = () => location.hash === `#${results.job.id}`;
  Object.assign($("rerun"), { disabled: true, textContent: `Running ${model}…` });
  try {
    await results.saved();
    let job = await api(`${results.path}/rerun?${query({ model })}`, "POST");
    while (isUnfinished(job) && isOpen()) {
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
      job = await api(`jobs/${job.id}`);
    }
    if (!isOpen()) return;
    if (job.status !== "done") return toast(readable(job.error ?? "That run was cancelled."), "error");
    location.replace(`#${job.id}`);
    toast(`The ${results.job.model.name} model's result stays in the list of jobs.`);
  } finally {
    if (isOpen()) showModel(results);
  }
}
