// The box that tries the redactor on pasted text.

import { api } from "./api.js";
import { fill, h } from "./dom.js";
import { number } from "./format.js";
import { marked } from "./marks.js";
import { button, card, empty, failure, loading, pageTitle, table } from "./widgets.js";

const RETRY_MS = 1500;

function sample() {
  const hex = (byte) => byte.toString(16).padStart(2, "0");
  const letters = Array.from(crypto.getRandomValues(new Uint8Array(18)), hex);
  return [
    "Hi, I'm Jane Doe. Write to jane.doe@example.com or ring +1 202-555-0178.",
    `My card is ${Array(4).fill("4242").join(" ")}, and the deploy uses ${["ghp", letters.join("")].join("_")}.`,
  ].join("\n");
}

export function redactor(leaving) {
  // Spell checking can send text to a browser's maker.
  const input = h("textarea", {
    "aria-label": "Text to redact",
    rows: 14,
    spellcheck: "false",
    autocomplete: "off",
    dir: "auto",
    onkeydown,
    oninput: idle,
  });
  const output = h("div.trial-output", { "aria-live": "polite" });
  const start = () => redact();
  let latest = 0;

  /** A result, shown or on its way, is only ever that of the text beside it. */
  function idle() {
    latest++;
    fill(output, empty("Nothing yet", "Paste some text and press Redact, to see what a trace would keep."));
  }

  async function redact(note = "Redacting…") {
    const mine = ++latest;
    const current = () => mine === latest && !leaving.aborted;
    if (!input.value) return idle();
    if (output.textContent !== note) fill(output, loading(note));
    try {
      const result = await api.redact(input.value);
      if (!current()) return;
      const kept = h("p.text", { dir: "auto" }, marked(result.text));
      fill(output, kept, counts(result.counts), reasons(input.value, result.spans));
    } catch (error) {
      if (!current()) return;
      if (error.code !== "MODEL_LOADING") return fill(output, failure(error, start));
      fill(output, loading(error.message));
      setTimeout(() => current() && redact(error.message), RETRY_MS);
    }
  }

  function onkeydown(event) {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) redact();
  }

  function useSample() {
    input.value = sample();
    redact();
  }

  idle();
  const actions = [button("Use a made-up sample", useSample), button("Redact", start, { class: "primary" })];
  const note = h("p.muted", "It uses this gateway's settings. Nothing here is stored or logged.");
  const sides = [card("Your text", [input, h("div.actions", actions)]), card("What would be kept", output)];
  return [pageTitle("Try the redactor", note), h("div.trial", sides)];
}

function counts(byKind) {
  const chips = Object.entries(byKind).map(([kind, n]) => h("span.chip", `${kind} × ${number(n)}`));
  return h("p.chips", chips.length ? chips : h("span.muted", "Nothing was found to redact."));
}

/** Why each value went. Offsets count characters, where a string's own count UTF-16 units. */
function reasons(text, spans) {
  if (!spans.length) return null;
  const characters = [...text];
  const cells = ({ start, end, kind, rule, score }) => [
    h("bdi", characters.slice(start, end).join("")),
    kind,
    rule,
    score.toFixed(2),
  ];
  return table(["Value", "Kind", "Rule", "Score"], spans.map(cells), "reasons");
}
