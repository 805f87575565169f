// Choosing training rows: how many there will be, why others are left out, and what a row looks like.

import { address } from "./address.js";
import { api } from "./api.js";
import { ask, primary } from "./ask.js";
import { fill, h } from "./dom.js";
import { queryOf } from "./filters.js";
import { count, number, sentence } from "./format.js";
import { marked } from "./marks.js";
import { download, failure, field, loading, notice, options } from "./widgets.js";

const CHOICES = {
  format: ["sft", "dpo", "kto", "grpo"],
  values: ["surrogates", "placeholders"],
  rows: ["turn", "conversation"],
  shape: ["prompt-completion", "trl", "openai"],
  trust: ["judge", "human", "verifier", "behavioural"],
};
const FLAG = new RegExp(`--([a-z]+)(?: (${Object.values(CHOICES).flat().join("|")})\\b)?`, "g");
const SAMPLE_CHARACTERS = 6000;

/** The gateway words its advice for the command, whose flags are fields here. */
const withoutFlags = (text) =>
  text.replace(FLAG, (_, name, value) => `“${sentence(name)}${value ? `: ${value}` : ""}”`);

/**
 * The choices, after any `fields` of the caller's, and their preview. `scope` gives the filters.
 * `submit` is offered unless the preview has shown that it can't work.
 */
export function rowChooser(scope, submit, fields = []) {
  const preview = h("div.export", { "aria-live": "polite" });
  const selects = Object.entries(CHOICES).map(([name, values]) => h("select", { name }, options(values)));
  const onchange = ({ target }) => target.matches("select") && look();
  const named = selects.map((each) => field(sentence(each.name), each));
  const choices = h("div.choices", { onchange }, fields, named);
  const query = () => ({
    ...scope(),
    ...Object.fromEntries(selects.map(({ name, value }) => [name, value])),
  });
  let looking = Promise.resolve();

  /** A preview is a whole export, so they go one at a time, and only for the latest choice. */
  function look() {
    submit.disabled = false;
    fill(preview, loading("Counting rows…"));
    const mine = (looking = looking.then(async () => {
      const found = mine === looking && (await api.previewExport(query()).catch((error) => error));
      if (mine !== looking) return;
      submit.disabled = !found.rows;
      const failed = found instanceof Error && failure({ message: withoutFlags(found.message) }, look);
      fill(preview, failed || report(found));
    }));
  }

  look();
  return { element: [choices, preview], query };
}

export function exportDialog() {
  const { source, label, days } = address.params();
  const submit = primary("Download");
  const chooser = rowChooser(() => queryOf({ source, label, days }), submit);

  async function save() {
    const chosen = chooser.query();
    const rows = await api.export(chosen).catch(rethrowWithoutFlags);
    if (!rows.size) throw new Error("There are no rows to download.");
    download(rows, [source, chosen.format].filter(Boolean).join("-"), "jsonl");
  }

  const scope = [
    source ? `Source ${source}` : "All sources",
    label && `label ${label}`,
    days && `the last ${count(+days, "day")}`,
  ];
  const note = `${scope.filter(Boolean).join(", ")}. The search and the feedback filter don't apply.`;
  const body = [h("p.muted", note), chooser.element];
  ask("Export training rows", body, submit, save, { wide: true, doing: "Making the rows…" });
}

export function rethrowWithoutFlags(error) {
  throw new Error(withoutFlags(error.message));
}

/** Each of `reasons` is `{count, explanation}`. */
export function leftOut(reasons, warnings) {
  const why = ({ count: n, explanation }) => h("li", h("b", number(n)), h("span", withoutFlags(explanation)));
  return [
    warnings.map((text) => notice({ tone: "warning", text: withoutFlags(text) })),
    reasons.length > 0 && [h("h3.minor", "Left out"), h("ul.left-out", reasons.map(why))],
  ];
}

function report({ traces, rows, left_out: reasons, warnings, sample }) {
  const row = sample && JSON.stringify(sample, null, 2);
  const cut = row?.length > SAMPLE_CHARACTERS ? `${row.slice(0, SAMPLE_CHARACTERS)}…` : row;
  return [
    h("p", h("strong", count(rows, "row")), ` from ${count(traces, "answer")}`),
    leftOut(reasons, warnings),
    row && [h("h3.minor", "A sample row"), h("pre.text", { tabindex: 0 }, marked(cut))],
  ];
}
