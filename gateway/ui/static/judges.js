// Graders and judges: those in force, and the dialog in which one is written, tried and saved.

import { Action } from "./action.js";
import { api } from "./api.js";
import { ask, confirmed, primary } from "./ask.js";
import { h } from "./dom.js";
import { count, decimal, money } from "./format.js";
import { graderForm, ruleOf } from "./grader-form.js";
import { judgeForm } from "./judge-form.js";
import { marked } from "./marks.js";
import { said } from "./message.js";
import { grounds } from "./opinions.js";
import { standing } from "./quality.js";
import { answerOf, textOf } from "./thread.js";
import { button, card, chip, empty, field, live, notice, pageTitle, table, toast } from "./widgets.js";

const KINDS = {
  grader: {
    title: "Graders",
    about: "A grader is a rule that checks every new answer, with no model.",
    saved: "Saved. It checks new answers as they arrive, and `loop-gateway grade` does stored ones.",
    form: graderForm,
    heads: ["Rule", "Applies to"],
    cells: (grader) => [ruleOf(grader), scopeOf(grader)],
    trials: 5,
  },
  judge: {
    title: "Judges",
    about: "A judge is a rubric that a model applies.",
    saved: "Saved. It scores answers when you run `loop-gateway judge run NAME`.",
    form: judgeForm,
    heads: ["Model", "Applies to", "Standing"],
    cells: (judge) => [judge.model ?? "–", scopeOf(judge.selection), standing(judge)],
    trials: 3,
  },
};

const scopeOf = ({ deployment_id: source, label }) =>
  [source ?? "All sources", label && `label ${label}`].filter(Boolean).join(", ");

export const judges = () => [
  pageTitle("Graders and judges"),
  h("div.stack", Object.keys(KINDS).map(definitions)),
];

function definitions(kind) {
  const { title, about, heads, cells } = KINDS[kind];
  /** A new one that was closed unsaved is there again when the dialog next opens. */
  let unsaved;

  async function add() {
    unsaved ??= formFor(kind);
    if (await write(kind, unsaved)) unsaved = null;
    list.refresh();
  }

  async function retire({ id, name }) {
    const text = "It judges nothing more. The scores that it has given stay for now.";
    await confirmed(`Retire “${name}”?`, text, "Retire", () => api.retire(kind, id));
  }

  function row(each) {
    const act = (label, work) =>
      button(label, () => work().then(() => list.refresh()), {
        class: "quiet",
        "aria-label": `${label} ${each.name}`,
        "data-key": `${label} ${each.name}`,
      });
    const buttons = [act("Edit", () => write(kind, formFor(kind, each))), act("Retire", () => retire(each))];
    return [h("bdi", each.name), ...cells(each), h("div.actions", buttons)];
  }

  const list = live(async () => {
    const all = await api.definitions(kind);
    return all.length ? table(["Name", ...heads, ""], all.map(row)) : empty("None yet", about);
  });
  return card(title, list.element, button(`Write a ${kind}…`, add));
}

function formFor(kind, start) {
  const name = h("input", { required: true, maxlength: 100, dir: "auto", value: start?.name });
  name.readOnly = Boolean(start);
  const { fields, read } = KINDS[kind].form(field("Name", name), start);
  return { fields, name, isNew: !start, read: () => ({ name: name.value.trim(), ...read() }) };
}

function write(kind, { fields, name, isNew, read }) {
  const { saved, trials } = KINDS[kind];
  const action = new Action();

  async function tryOut() {
    if (!name.form.reportValidity()) return;
    const body = read();
    const warning = `This sends up to ${trials} redacted conversations to ${body.model}, which may charge for them. Nothing is stored.`;
    if (body.model && !(await ask("Call the model?", h("p", warning), primary("Call it"), () => {}))) return;
    await action.run("Trying it…", async () => results(await api.tryOut(kind, body, trials)));
    action.outcome.scrollIntoView({ block: "nearest" });
  }

  async function save() {
    const body = read();
    const same = (each) => each.name.toLowerCase() === body.name.toLowerCase();
    const taken = isNew && (await api.definitions(kind)).some(same);
    if (taken && !(await confirmed(`Replace “${body.name}”?`, `A ${kind} has this name already.`, "Replace")))
      return false;
    await api.define(kind, body);
    toast(saved);
  }

  // Results are only ever those of the text above them.
  action.controls.addEventListener("input", () => action.outcome.replaceChildren());
  const more = button("Try it on stored answers", tryOut);
  const title = isNew ? `Write a ${kind}` : `Edit “${name.value}”`;
  return ask(title, fields, primary("Save"), save, { wide: true, more, action });
}

async function results({ items, cost }) {
  if (!items.length) return notice({ tone: "warning", text: "No stored answer has this source and label." });
  const traces = await Promise.all(items.map((item) => api.trace(item.trace_id)));

  function result(item, n) {
    const asked = textOf(traces[n].messages.findLast((message) => message.role === "user") ?? {});
    const tone = item.score >= 0.8 ? "good" : item.score <= 0.3 ? "bad" : "uncertain";
    const unscored = item.score == null && chip("", item.error ?? "Does not apply");
    const score = h("p.chips", unscored || chip(tone, `Score ${decimal(item.score)}`), grounds(item));
    const question = h("p.preview.muted", { dir: "auto" }, marked(asked.slice(0, 200)));
    return h("li.said", score, question, said(answerOf(traces[n])));
  }

  const summary = `Tried on the newest ${count(items.length, "answer")}${cost ? `, for ${money(cost)}` : ""}. Nothing was stored.`;
  return [h("h3.minor", summary), h("ul.tried", items.map(result))];
}
