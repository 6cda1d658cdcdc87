// One job and its ships, kept in step with the server.
import { api } from "./api.js";
import { query } from "./common.js";

// Requests run in turn, so that quick keys and polls cannot overtake one another.
let queue = Promise.resolve();
function inTurn(task) {
  const outcome = queue.then(task);
  queue = outcome.catch(() => {});
  return outcome;
}

export class Results {
  static load(jobId) {
    return inTurn(async () => {
      // The job comes first: ships that are newer than its revision are merely read again.
      const job = await api(`jobs/${jobId}`);
      const results = Object.assign(new Results(), { job, path: `jobs/${jobId}` });
      [results.ships, results.frameTimes, results.siblings, results.trained] = await Promise.all([
        api(`${results.path}/ships`),
        job.kind === "video" ? api(`${results.path}/frames`) : null,
        job.collection ? results.#readCollection() : [job],
        job.collection && api("trainings").then((all) => all.find((one) => one.offered && one.collection === job.collection)?.name),
      ]);
      return results;
    });
  }

  get collectionPath() {
    return `collections/${encodeURIComponent(this.job.collection)}`;
  }

  get confidence() {
    return this.job.min_score ?? this.job.model.confidence;
  }

  /** Whether someone else has changed the job. Ships that remain keep their objects. */
  refresh() {
    return inTurn(async () => {
      this.siblings = this.job.collection ? await this.#readCollection() : [await api(this.path)];
      // It has left its collection, or it is gone.
      if (!this.siblings.some(({ id }) => id === this.job.id)) this.siblings = [await api(this.path)];
      const job = this.siblings.find(({ id }) => id === this.job.id);
      if (job.revision === this.job.revision) return false;
      const known = new Map(this.ships.map((ship) => [ship.id, ship]));
      this.ships = (await api(`${this.path}/ships`)).map((ship) => Object.assign(known.get(ship.id) ?? {}, ship));
      this.job = job;
      return true;
    });
  }

  /** `changeOf` is called when the request's turn comes, so that it sees the changes before it. */
  correct(ship, changeOf) {
    return this.#write(async () => Object.assign(ship, await api(`${this.path}/ships/${ship.id}`, "PATCH", changeOf())));
  }

  add(addition) {
    return this.#write(async () => {
      this.ships.push(await api(`${this.path}/ships`, "POST", addition));
      return this.ships.at(-1);
    });
  }

  remove(ship) {
    return this.#write(async () => {
      await api(`${this.path}/ships/${ship.id}`, "DELETE");
      this.ships = this.ships.filter((one) => one !== ship);
    });
  }

  change(fields) {
    return this.#write(async () => {
      await api(this.path, "PATCH", fields);
      for (const job of [this.job, this.siblings.find(({ id }) => id === this.job.id)]) Object.assign(job, fields);
      if (this.job.collection && "min_score" in fields) await api(this.collectionPath, "PATCH", fields);
    });
  }

  /** Resolves once every change so far is saved. */
  saved() {
    return queue;
  }

  /** Counting our own changes leaves any other revision to mean someone else's. */
  #write(task) {
    return inTurn(async () => {
      const outcome = await task();
      this.job.revision += 1;
      return outcome;
    });
  }

  async #readCollection() {
    return (await api(`jobs?${query({ collection: this.job.collection })}`)).reverse();
  }
}
