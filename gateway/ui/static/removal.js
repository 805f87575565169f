// Removing values that redaction missed, from all that is stored and from later turns.

import { api } from "./api.js";
import { ask, danger } from "./ask.js";
import { h } from "./dom.js";
import { count, sentence } from "./format.js";
import { button, field, live, options, prose, toast } from "./widgets.js";

const KIND_HINT = "An export puts a made-up value of this kind in its place. For a name, it must be Person.";

/** Says how far the removal reaches, and asks. Gives what it did in words, or nothing if it was not done. */
export async function removeValues(values) {
  const it = values.length > 1 ? "them" : "it";
  const submit = danger("Remove", { disabled: true });
  const kind = h("select");
  let said;

  async function survey() {
    const [found, { kinds }] = await Promise.all([
      api.privacy("remove", { values, dry_run: true }),
      api.terms(),
    ]);
    const named = (name) => (name === "removed" ? "Something else" : sentence(name));
    const guess = `${[...new Set(found.kinds)].map(named).join(", ")} (guessed)`;
    kind.append(...options([["", guess], ...[...kinds, "removed"].map((name) => [name, named(name)])]));
    submit.disabled = false;
    const where = found.conversations ? `in ${count(found.conversations, "conversation")}` : "nowhere";
    const effect = found.conversations ? `This replaces ${it} there, and in` : `This only replaces ${it} in`;
    const rest = [" every later turn of any conversation. It can't be undone.", ...found.notes].join(" ");
    return h(
      "div.stack",
      h("p", h("b", `Found ${where}. `), effect, prose(rest)),
      field("Kind", kind, KIND_HINT),
    );
  }

  async function remove() {
    said = outcome(await api.privacy("remove", { values, kind: kind.value || undefined }));
  }

  const body = [
    h("p.text.removing", { dir: "auto" }, values.join("\n")),
    live(survey, "Searching every conversation…").element,
  ];
  const doing = "Rewriting the store. This can't be stopped.";
  await ask("Remove everywhere?", body, submit, remove, { doing });
  return said;
}

export const outcome = ({ changed, notes }) => ({
  tone: changed ? "done" : "warning",
  text: [
    changed ? `Changed ${count(changed, "conversation")}.` : "Nothing that is stored changed.",
    ...notes,
  ].join(" "),
});

/** A button that shows while text within `reading` is selected. */
export function selectionRemover(reading, done, leaving) {
  /** Cut to the text in which it starts, since a triple click runs on into the next element. */
  function selected() {
    if (!getSelection().rangeCount) return "";
    const range = getSelection().getRangeAt(0).cloneRange();
    const text = [...reading.querySelectorAll(".text")].find((each) => each.contains(range.startContainer));
    if (text && !text.contains(range.endContainer)) range.setEndAfter(text);
    return text ? String(range).trim() : "";
  }

  async function remove() {
    if (!selected()) return toast("Select the text to remove first.");
    const said = await removeValues([selected()]);
    if (!said) return;
    toast(said.text);
    done();
  }

  const keepSelection = (event) => event.preventDefault();
  const element = button("Remove the selected text…", remove, {
    class: "danger remover",
    hidden: true,
    onmousedown: keepSelection,
  });
  document.addEventListener("selectionchange", () => (element.hidden = !selected()), { signal: leaving });
  // A key that waited for the dialog would hold back the keys behind it, and let them loose afterwards.
  return { element, remove: () => void remove() };
}
