// The editor's view: choosing a camera, and waiting for its first frame.
import { $ } from "./shared/common.js";
import { Editor } from "./editor.js";
import { fillSelect, linkTo } from "./views.js";

export class SetUp {
  #editor = null;

  constructor(site, { camera = site.cameras[0].name }) {
    this.camera = camera;
    $("edited-camera").onchange = () => {
      location.hash = linkTo("edit", { camera: $("edited-camera").value });
      $("edited-camera").value = camera;
    };
    $("reload").onclick = () => {
      this.#closeEditor();
      this.#open();
    };
    this.#closeEditor();
    this.follow(site);
  }

  follow(site) {
    const names = site.cameras.map(({ name }) => name);
    // Filling it again would undo a choice that is being made in its open list.
    if (names.join("/") !== this.names) fillSelect($("edited-camera"), names, this.camera);
    this.names = names.join("/");
    if (!this.#editor) this.#open();
  }

  mayClose() {
    return this.#editor?.mayClose() ?? true;
  }

  close() {
    this.isClosed = true;
    this.#closeEditor();
  }

  #closeEditor() {
    this.#editor?.close();
    this.#editor = null;
    $("edit").classList.add("waiting");
  }

  async #open() {
    if (this.isOpening) return;
    this.isOpening = true;
    const loaded = await Editor.load(this.camera).catch((error) => error);
    this.isOpening = false;
    if (this.isClosed) return;
    const isRefused = loaded instanceof Error;
    Object.assign($("no-frame"), { hidden: !isRefused, textContent: isRefused ? `Nothing to draw on: ${loaded.message}` : "" });
    if (isRefused) return;
    $("edit").classList.remove("waiting");
    this.#editor = new Editor(...loaded);
  }
}
