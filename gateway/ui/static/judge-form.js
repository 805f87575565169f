// A judge's fields: its rubric, its model, and which answers it reads.

import { h } from "./dom.js";
import { scopeFields } from "./filters.js";
import { button, checkbox, field } from "./widgets.js";

const MOST_DIMENSIONS = 12;
const HINT = "What makes an answer good. A changed rubric has to earn the reviewers' trust anew.";

export function judgeForm(nameField, start = { dimensions: [{}], selection: {} }) {
  const model = h("input", { required: true, maxlength: 100, spellcheck: "false", value: start.model });
  const instructions = h("textarea", { required: true, rows: 3, dir: "auto" }, start.instructions);
  const gold = h("input", { type: "checkbox", checked: Boolean(start.write_gold) });
  const scope = scopeFields(start.selection);
  const dimensions = h("div.stack", start.dimensions.map(dimension));
  const append = () => rearrange(() => dimensions.append(dimension({})));
  const add = button("Add a dimension", append, { class: "quiet" });

  function dimension({ key, description }) {
    const row = h(
      "div.dimension",
      field("Dimension", h("input", { required: true, maxlength: 100, dir: "auto", value: key })),
      field("What scores 1", h("textarea", { rows: 1, maxlength: 2000, dir: "auto" }, description)),
      button("Remove", () => rearrange(() => row.remove()), { class: "quiet" }),
    );
    return row;
  }

  function rearrange(change) {
    change();
    add.hidden = dimensions.children.length >= MOST_DIMENSIONS;
    dimensions.lastChild.querySelector("input").focus();
    dimensions.dispatchEvent(new Event("input", { bubbles: true }));
  }

  const read = () => ({
    model: model.value.trim(),
    instructions: instructions.value,
    dimensions: [...dimensions.children].map((row) => ({
      key: row.querySelector("input").value,
      description: row.querySelector("textarea").value,
    })),
    write_gold: gold.checked,
    selection: { ...start.selection, ...scope.read() },
  });
  add.hidden = start.dimensions.length >= MOST_DIMENSIONS;
  const fields = [
    h("div.choices", nameField, field("Model", model)),
    field("Instructions", instructions, HINT),
    dimensions,
    h("p", add),
    checkbox("Write a better answer for one that fails", gold),
    h("div.choices", scope.fields),
  ];
  return { fields, read };
}
