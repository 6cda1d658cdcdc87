// A row of the home page's list: an upload, a job or a collection.
import { $, element, singleClick } from "./common.js";

/** Rows are updated in place, so that polling does not take the keyboard's focus away. */
export class Row {
  #link = element("a");
  #note = element("small");
  #button = element("button");
  #bar = element("progress");
  node = element("li", {}, this.#link, this.#note, this.#button, this.#bar);

  constructor(name) {
    this.#link.textContent = name;
  }

  atTop() {
    $("jobs").prepend(this.node);
    return this;
  }

  show({ status, note, jobId = null, progress = null, verb, action }) {
    this.node.className = status;
    if (this.#note.textContent !== note) this.#note.textContent = note;
    if (jobId) this.#link.href = `#${jobId}`;
    else this.#link.removeAttribute("href");
    this.#bar.hidden = progress === null;
    this.#bar.value = progress ?? 0;
    if (this.#button.textContent !== verb) this.#button.textContent = verb;
    this.#button.ariaLabel = `${verb} ${this.#link.textContent}`;
    this.#button.onclick = singleClick(action);
  }
}

export class CollectionRow extends Row {
  list = element("ul");

  constructor(name, onTrain) {
    super(name);
    const label = `Train on the reviewed files of ${name}`;
    this.node.append(element("button", { className: "train", ariaLabel: label, title: label, onclick: singleClick(onTrain) }, "Train"));
    // The list lies outside, so that failed jobs show even while it is folded.
    this.node.append(element("details", {}, element("summary", {}, "Files")), this.list);
  }
}
