// Stepping through a collection's files, and marking them as reviewed.
import { $, isUnfinished, singleClick, toast } from "./common.js";
import { train } from "./training.js";

export class Stepper {
  constructor(results) {
    this.results = results;
    $("previous").onclick = () => this.step(-1);
    $("next").onclick = () => this.step(1);
    $("reviewed").onchange = () => this.#mark($("reviewed").checked);
    $("train").onclick = singleClick(() => results.saved().then(() => train(results.job.collection)));
    this.show();
  }

  get #done() {
    return this.results.siblings.filter((job) => job.status === "done");
  }

  show() {
    const { job, siblings } = this.results;
    const done = this.#done;
    const index = done.findIndex(({ id }) => id === job.id);
    const waiting = siblings.filter(isUnfinished).length;
    $("stepper").hidden = !job.collection;
    $("position").textContent = `${index + 1} of ${done.length}`;
    $("tally").textContent = `${done.filter((one) => one.reviewed).length} reviewed${waiting ? `, ${waiting} to come` : ""}`;
    $("previous").disabled = index === 0;
    $("next").disabled = index === done.length - 1;
    $("reviewed").checked = job.reviewed;
  }

  /** Counts from the address, so that a key pressed while a file loads is not lost. Back leads home. */
  step(by, fromId = location.hash.slice(1)) {
    const target = this.#done[this.#done.findIndex(({ id }) => id === fromId) + by];
    if (target) location.replace(`#${target.id}`);
    return Boolean(target);
  }

  async finishAndStep() {
    const { job } = this.results;
    if (!job.collection) return;
    await this.#mark(true);
    if (location.hash !== `#${job.id}` || this.step(1)) return;
    const last = this.results.siblings.some(isUnfinished) ? "The next file is not ready yet" : "That was the last file";
    toast(`${last}: ${$("tally").textContent}.`);
  }

  async #mark(reviewed) {
    try {
      await this.results.change({ reviewed });
    } finally {
      if (location.hash === `#${this.results.job.id}`) this.show();
    }
  }
}
