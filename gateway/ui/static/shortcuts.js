// Reviewing from the keyboard. Keys take effect in order, each once the screen has caught up with the last.

import { h } from "./dom.js";
import { replay, takesText } from "./typing.js";
import { toast } from "./widgets.js";

const OFF = "loop-gateway-shortcuts-off";
const MAY_REPEAT = "jknp";
/** What is typed after one of these is text for the field that it opens. */
const OPEN_A_FIELD = "c/";
/** If that field never opens, the text is over once the typing pauses for this long. */
const PAUSE_MS = 1500;

export const VERDICT_HINTS = [
  ["g", "good"],
  ["b", "bad"],
  ["c", "correction"],
  ["u", "withdraw"],
  ["r", "remove the selected text"],
];

const hasControl = ({ ctrlKey, metaKey, altKey }) => ctrlKey || metaKey || altKey;
const inDialog = () => document.querySelector("dialog[open]");

/**
 * Gives the line that lists the keys. They can be switched off, since dictation presses letters too.
 * Each of `actions` gets its key's event.
 */
export function shortcuts(actions, hints, settled, leaving) {
  const onchange = () => (enabled.checked ? localStorage.removeItem(OFF) : localStorage.setItem(OFF, "yes"));
  const enabled = h("input", { type: "checkbox", checked: !localStorage.getItem(OFF), onchange });
  const waiting = [];
  let forField = false;
  let strayUntil = 0;

  const isShortcut = (event) =>
    Object.hasOwn(actions, event.key) &&
    !hasControl(event) &&
    !takesText(document.activeElement) &&
    !document.activeElement.closest(".editor");

  function pressed(event) {
    if (!event.isTrusted || !enabled.checked || inDialog()) return;
    const step = forField ? replay(event) : null;
    if (!step && event.timeStamp < strayUntil && event.key?.length === 1 && !takesText(event.target)) {
      strayUntil = event.timeStamp + PAUSE_MS;
      return;
    }
    if (!step && !isShortcut(event)) return;
    event.preventDefault();
    if (!step && event.repeat && (waiting.length || !MAY_REPEAT.includes(event.key))) return;
    waiting.push(() => (isShortcut(event) ? act(event) : step?.()));
    forField ||= OPEN_A_FIELD.includes(event.key);
    if (waiting.length === 1) catchUp();
  }

  async function act(event) {
    await actions[event.key](event);
    if (OPEN_A_FIELD.includes(event.key) && !takesText(document.activeElement))
      throw new Error("There is no answer here to correct.");
  }

  async function catchUp() {
    try {
      // Keys that were pressed before a question came up are no answer to it.
      for (; waiting.length && !inDialog(); waiting.shift()) {
        await settled();
        if (!leaving.aborted) await waiting[0]();
      }
    } catch (error) {
      // The keys after it were meant for a screen that never came.
      if (forField) strayUntil = performance.now() + PAUSE_MS;
      toast(error.message);
    }
    waiting.length = 0;
    forField = false;
  }

  for (const type of ["keydown", "paste"]) document.addEventListener(type, pressed, { signal: leaving });
  const kbd = (key) => h("kbd", key);
  const hint = ([keys, does]) => h("span", keys.split(" ").map(kbd), does);
  return h("p.shortcuts", h("label", enabled, "Keys"), hints.map(hint));
}
