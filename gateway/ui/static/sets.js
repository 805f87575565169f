// Built sets: frozen training rows, each with what was left out of it and why.

import { Action } from "./action.js";
import { api } from "./api.js";
import { ask, confirmed, primary } from "./ask.js";
import { fill, h } from "./dom.js";
import { leftOut, rethrowWithoutFlags, rowChooser } from "./export.js";
import { scopeFields } from "./filters.js";
import { count, moment, number } from "./format.js";
import { button, card, download, empty, facts, field, live, notice, pageTitle, toast } from "./widgets.js";

const OUTLIVES = "Like an exported file, a set outlives retention. Erasure and rescan still reach it.";
const PAGE = 20;

export function sets() {
  async function read(earlier = []) {
    const [page, terms] = await Promise.all([api.sets({ limit: PAGE, offset: earlier.length }), api.terms()]);
    const all = [...earlier, ...page.datasets];
    const built = all.filter((each) => each.method);
    const more =
      all.length < page.total && button("Load more", () => list.refresh(all), { "data-key": "more" });
    if (!built.length && !more) return h("div.card", empty("No sets yet", OUTLIVES));
    const cards = built.map((each) => builtSet(each, terms.left_out, refresh));
    return h("div.stack", cards, more);
  }

  const list = live(read);
  const refresh = () => list.refresh();
  const add = button("Build a set…", () => build().then(refresh), { class: "primary" });
  return [pageTitle("Sets", add), list.element];
}

function builtSet(set, explanations, refresh) {
  const { id, name, options } = set;
  const action = new Action();
  const save = (split) => () =>
    action.run("Downloading…", async () =>
      download(await api.setRows(id, split), `${name}-${split}`, "jsonl"),
    );

  async function remove() {
    const text = "Its rows go for good. The traces stay, as far as retention has kept them.";
    if (await confirmed(`Delete “${name}”?`, text, "Delete", () => api.deleteSet(id), "Deleting…")) refresh();
  }

  const ready = set.status === "ready";
  const buttons = [
    set.rows > 0 && button("Download", save("train")),
    set.held_out > 0 && button("Download the holdout", save("holdout")),
    button("Delete…", remove, { class: "quiet" }),
  ];
  fill(action.controls, h("div.actions", buttons));
  const reason = ([name, n]) => ({ count: n, explanation: explanations[name] ?? name });
  const reasons = Object.entries(set.left_out ?? {}).map(reason);
  const about = {
    Rows: ready && `${number(set.rows)} from ${count(set.traces, "answer")}`,
    "Held out": set.held_out > 0 && number(set.held_out),
    Format: `${set.method}, ${options.shape}, ${options.values}`,
    Trust: options.trust,
    Source: options.filters.deployment_id,
    Label: options.filters.label,
    Built: moment(set.created_at),
    Digest: set.digest?.slice(0, 12),
  };
  const unfinished = { tone: "warning", text: "It is still being built, or its build was killed." };
  const body = [facts(about), ready ? leftOut(reasons, set.warnings) : notice(unfinished), action.outcome];
  return card(name, h("div.stack", body), action.controls);
}

function build() {
  const name = h("input", { required: true, maxlength: 80, dir: "auto" });
  const holdout = h("input", { type: "number", min: 0, max: 50, step: "any", value: 0, required: true });
  const [scope, submit] = [scopeFields(), primary("Build")];
  const chooser = rowChooser(scope.read, submit, scope.fields);

  async function save() {
    const { format, ...chosen } = chooser.query();
    const body = { ...chosen, name: name.value, method: format, holdout_percent: +holdout.value };
    toast(`Built ${count((await api.buildSet(body).catch(rethrowWithoutFlags)).rows, "row")}.`);
  }

  const named = h("div.choices", field("Name", name), field("Holdout in percent", holdout));
  const body = [h("p.muted", OUTLIVES), named, chooser.element];
  return ask("Build a set", body, submit, save, { wide: true, doing: "Building. This can't be stopped." });
}
