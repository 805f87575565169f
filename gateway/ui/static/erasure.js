// The dialog that erases a person: who, what will go, and whether they are to be recorded again.

import { api } from "./api.js";
import { ask, danger, primary } from "./ask.js";
import { h } from "./dom.js";
import { count } from "./format.js";
import { checkbox, item, notice, prose } from "./widgets.js";

/** `plan` is the dry run's answer. Gives what to say of it, or nothing if nothing was done. */
export async function askToErase(user, plan) {
  const exclude = h("input", { type: "checkbox", checked: !plan.excluded });
  let said;

  async function erase() {
    // First, or a call in between would be recorded. It takes what is undelivered, and the kept history.
    if (exclude.checked) await api.privacy("exclude", { user });
    const gone = await api.privacy("erase", { user });
    const all = parts(exclude.checked ? { ...gone, outbox: plan.outbox, history: plan.history } : gone);
    const text = [
      all.length ? `Erased ${all.join(", ")}.` : "Nothing was left to erase.",
      gone.excluded && "This person is no longer recorded.",
      ...(gone.found ? gone.notes : []),
    ];
    said = { tone: all.length ? "done" : "warning", text: text.filter(Boolean).join(" ") };
  }

  async function onlyExclude() {
    said = { text: (await api.privacy("exclude", { user })).notes.join(" ") };
  }

  if (plan.found) {
    const body = [
      h("p", "This deletes, for good:"),
      h("ul.bullets", parts(plan).map(item)),
      plan.notes.map((note) => h("p", prose(note))),
      plan.excluded
        ? h("p", "They are excluded already.")
        : checkbox("Exclude them too, in every source", exclude),
    ];
    // So that Enter, pressed once too often, changes nothing.
    exclude.addEventListener("keydown", (event) => event.key === "Enter" && event.preventDefault());
    await ask(`Erase “${user}”?`, body, danger("Erase"), erase, { doing: "Erasing. This can't be stopped." });
  } else {
    const body = notice({ tone: "warning", text: plan.notes.join(" ") });
    await ask(`Nothing found for “${user}”`, body, !plan.excluded && primary("Exclude this id"), onlyExclude);
  }
  return said;
}

const parts = ({ traces, conversations, outbox, history, derived }) =>
  [
    traces && `${count(traces, "trace")} in ${count(conversations, "conversation")}`,
    outbox && `${count(outbox, "item")} not yet delivered`,
    history && `${count(history, "turn")} of kept history`,
    derived && `${count(derived, "row")} of sets, benchmarks and candidates`,
  ].filter(Boolean);
