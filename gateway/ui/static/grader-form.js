// A grader's fields, which follow its kind.

import { fill, h } from "./dom.js";
import { scopeFields } from "./filters.js";
import { checkbox, field, options } from "./widgets.js";

const OR_TRUTH = "Left empty, each answer's `ground_truth` is used.";
/** For each kind: what it is called, and its `config` as `[label, type, hint]`. */
const KINDS = {
  contains: [
    "Holds or avoids words",
    { required: ["Must hold", "lines"], forbidden: ["Must not hold", "lines"] },
  ],
  exact_match: ["Equals a text", { expected: ["Expected", "text", OR_TRUTH] }],
  regex: ["Matches a pattern", { pattern: ["Pattern", "text", "In RE2's syntax."] }],
  json_valid: ["Is JSON", { keys: ["Keys", "lines"] }],
  numeric: [
    "Ends with a number",
    { expected: ["Expected", "number", OR_TRUTH], tolerance: ["Tolerance", "number"] },
  ],
  tool_called: ["Calls a tool", { function: ["Function", "text"] }],
  tool_valid: ["Calls fit their tools", {}],
};

export function ruleOf({ kind, config }) {
  const [title, settings] = KINDS[kind];
  function line([name, [label]]) {
    const text = [config[name] ?? []].flat().join(", ");
    return text && h("small.line", { dir: "auto" }, `${label}: ${text}`);
  }
  return [title, Object.entries(settings).map(line)];
}

export function graderForm(nameField, start = { kind: "contains", config: {}, weight: 1 }) {
  const titles = Object.entries(KINDS).map(([name, [title]]) => [name, title]);
  const kind = h("select", { onchange: draw }, options(titles));
  const weight = h("input", { type: "number", required: true, min: 0.001, step: "any", value: start.weight });
  const exact = h("input", { type: "checkbox", checked: Boolean(start.config.case_sensitive) });
  const [scope, config] = [scopeFields(start), h("div.choices")];

  function draw() {
    const control = ([name, [label, type, hint]]) => {
      const value = [(kind.value === start.kind ? start.config[name] : null) ?? []].flat().join("\n");
      const attributes = { name, "data-type": type, dir: "auto", spellcheck: "false" };
      const input = type === "number" && h("input", { ...attributes, type, step: "any", value });
      const advice = type === "lines" ? "One on each line." : hint;
      return field(label, input || h("textarea", { ...attributes, rows: 2 }, value), advice);
    };
    fill(config, Object.entries(KINDS[kind.value][1]).map(control));
  }

  function read() {
    const parse = {
      lines: (text) => text.split("\n").filter((line) => line.trim()),
      number: Number,
      text: (text) => text.replace(/\n+$/, ""),
    };
    const filled = [...config.querySelectorAll("[name]")].filter(({ value }) => value.trim());
    const settings = { case_sensitive: exact.checked };
    for (const { name, value, dataset } of filled) settings[name] = parse[dataset.type](value);
    return { kind: kind.value, config: settings, weight: +weight.value, ...scope.read() };
  }

  kind.value = start.kind;
  draw();
  const fields = [
    h("div.choices", nameField, field("Kind", kind)),
    config,
    checkbox("Case and spacing count", exact),
    h("div.choices", scope.fields, field("Weight", weight)),
  ];
  return { fields, read };
}
