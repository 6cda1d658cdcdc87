// The list of jobs, collections and trained models.
import { api, poll, readable } from "./api.js";
import { $, counted, isUnfinished, nounOf } from "./common.js";
import { CollectionRow, Row } from "./rows.js";
import { train, TrainingRow } from "./training.js";
import { listenForFiles } from "./uploads.js";

const BUSY_POLL_MS = 700;
const jobRows = new Map();
const collectionRows = new Map();
const trainingRows = new Map();
// A job that leaves its collection needs a new row.
const keyOf = (job) => `${job.id} ${job.collection}`;
let awaitedId = null;
let polling = null;

listenForFiles((job) => {
  awaitedId = job?.id;
  polling?.now();
});

export function showHome() {
  $("home").hidden = false;
  polling ??= poll(refresh);
}

export function hideHome() {
  $("home").hidden = true;
  polling?.stop();
  polling = awaitedId = null;
}

async function refresh() {
  const trainings = (await api("trainings")).reverse();
  showModels(await api("models"));
  prune(trainingRows, new Set(trainings.map(({ id }) => id)));
  for (const training of trainings) {
    if (!trainingRows.has(training.id)) trainingRows.set(training.id, new TrainingRow(training));
    trainingRows.get(training.id).follow(training, act);
  }
  const jobs = (await api("jobs")).reverse();
  const collections = Map.groupBy(jobs.filter((job) => job.collection), (job) => job.collection);
  prune(jobRows, new Set(jobs.map(keyOf)));
  prune(collectionRows, collections);
  for (const job of jobs) showJob(job);
  for (const [name, members] of collections) showCollection(name, members);
  if ($("collections").options.length !== collections.size) {
    $("collections").replaceChildren(...[...collections.keys()].map((name) => new Option(name)));
  }
  if (jobs.find((job) => job.id === awaitedId)?.status === "done") location.hash = awaitedId;
  if ([...jobs, ...trainings].some(isUnfinished)) return BUSY_POLL_MS;
}

function showModels(models) {
  const [automatic, ...shown] = $("model").options;
  if (models.map(({ name }) => name).join("/") === shown.map(({ value }) => value).join("/")) return;
  const chosen = $("model").value;
  $("model").replaceChildren(automatic, ...models.map(({ name }) => new Option(name, name, false, name === chosen)));
}

function prune(rows, kept) {
  for (const [key, row] of rows) {
    if (kept.has(key)) continue;
    row.node.remove();
    rows.delete(key);
  }
}

function rowOf(job) {
  const { name, collection } = job;
  if (jobRows.has(keyOf(job))) return jobRows.get(keyOf(job));
  const row = new Row(name);
  jobRows.set(keyOf(job), row);
  if (!collection) return row.atTop();
  const onTrain = () => train(collection).then(() => polling?.now());
  if (!collectionRows.has(collection)) collectionRows.set(collection, new CollectionRow(collection, onTrain).atTop());
  collectionRows.get(collection).list.append(row.node);
  return row;
}

async function act(path, method, question = null) {
  if (question && !confirm(question)) return;
  await api(path, method);
  polling?.now();
}

function describe(job) {
  if (job.status === "failed") return `Failed: ${readable(job.error).replace(`${job.name}: `, "")}`;
  if (job.status !== "done") return { queued: "Waiting", running: job.stage || "Working", cancelled: "Cancelled" }[job.status];
  const when = new Date(job.created_utc).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const count = counted(job.ship_count ?? 0, nounOf(job));
  return ["Done", count, job.reviewed && "reviewed", job.model.name, when].filter(Boolean).join(" · ");
}

function showJob(job) {
  const question = { done: `Delete ${job.name} and its corrections?`, cancelled: `Delete ${job.name}?` }[job.status];
  const control = isUnfinished(job)
    ? { progress: job.progress, verb: "Cancel", action: () => act(`jobs/${job.id}/cancel`, "POST") }
    : { verb: "Delete", action: () => act(`jobs/${job.id}`, "DELETE", question) };
  rowOf(job).show({ status: job.status, note: describe(job), jobId: job.status === "done" && job.id, ...control });
}

function showCollection(name, jobs) {
  const done = jobs.filter((job) => job.status === "done");
  const waiting = jobs.filter(isUnfinished).length;
  const failed = jobs.filter((job) => job.status === "failed").length;
  const notes = [
    waiting ? `${done.length} of ${jobs.length} done` : `Done · ${counted(done.length, "file")}`,
    counted(done.reduce((sum, job) => sum + job.ship_count, 0), "ship"),
    `${done.filter((job) => job.reviewed).length} reviewed`,
    failed && `${failed} failed`,
  ];
  const question = `Delete ${name}, with its ${counted(jobs.length, "file")} and their corrections?`;
  collectionRows.get(name).show({
    status: "collection",
    note: notes.filter(Boolean).join(" · "),
    jobId: (done.find((job) => !job.reviewed) ?? done[0])?.id,
    progress: waiting ? 1 - waiting / jobs.length : null,
    verb: "Delete",
    action: () => act(`collections/${encodeURIComponent(name)}`, "DELETE", question),
  });
}
