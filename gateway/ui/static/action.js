// The one way to run an action: alone, with its progress on screen, and with no control that does nothing.

import { fill, h } from "./dom.js";
import { failure } from "./widgets.js";

let running = 0;

addEventListener("beforeunload", (event) => running && event.preventDefault());
// The second click would land on whatever the first one put there: a dialog's button, or the next answer.
addEventListener(
  "click",
  (event) => {
    if (event.detail < 2 || !event.target.closest("button, .check")) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);

export class Action {
  /** Holds what is switched off meanwhile. */
  controls = h("fieldset");
  /** Shows the progress, and then the failure or what the work gave. */
  outcome = h("div.outcome", { role: "status", tabindex: -1 });

  get busy() {
    return this.controls.disabled;
  }

  /** Never throws. Says whether `work` succeeded. */
  async run(doing, work) {
    if (this.busy) return false;
    const [focused, began] = [document.activeElement, Date.now()];
    const clock = h("span", { "aria-hidden": true });
    const timer = setInterval(() => fill(clock, `${Math.round((Date.now() - began) / 1000)} s`), 1000);
    fill(this.outcome, h("p.loading.progress", doing, clock));
    this.outcome.focus();
    this.controls.disabled = true;
    running++;
    try {
      fill(this.outcome, await work());
      return true;
    } catch (error) {
      fill(this.outcome, failure(error));
      return false;
    } finally {
      running--;
      clearInterval(timer);
      this.controls.disabled = false;
      if ([this.outcome, document.body].includes(document.activeElement)) focused.focus();
    }
  }
}
