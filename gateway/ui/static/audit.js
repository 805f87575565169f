// The audit log, newest first: all of it, or one person's requests.

import { api } from "./api.js";
import { h } from "./dom.js";
import { decimal, moment, sentence } from "./format.js";
import { button, card, chip, empty, live, table } from "./widgets.js";

const FOR_REPLAYING = ["id", "marks", "barred", "finishes"];
const OUTCOMES = {
  done: ["good", "Done"],
  empty: ["warn", "Found nothing"],
  running: ["corrected", "Running"],
  failed: ["bad", "Failed"],
  interrupted: ["bad", "Interrupted"],
};

export function auditLog() {
  const label = "Find one person's requests";
  const input = h("input", {
    type: "search",
    "aria-label": label,
    placeholder: "A person's id",
    autocomplete: "off",
    spellcheck: "false",
    dir: "auto",
  });
  let user = "";

  async function read(earlier = [], before = undefined) {
    const page = await api.audit({ before }, user);
    const entries = [...earlier, ...page.entries];
    const nothing = user
      ? empty("No request names this id", "It must be spelt exactly as it was then.")
      : empty("Nothing yet", "Changes of consent, exports and people's requests appear here.");
    return [
      page.notes.map((note) => h("p.muted", note)),
      entries.length
        ? table(["When", "Who", "What", "Outcome", "Details"], entries.map(cells), "audit")
        : nothing,
      page.next && button("Load more", () => log.refresh(entries, page.next), { "data-key": "more" }),
    ];
  }

  function onsubmit(event) {
    event.preventDefault();
    user = input.value.trim();
    log.refresh();
  }

  const log = live(read);
  const oninput = (event) => input.value || onsubmit(event);
  const search = h("form.actions", { role: "search", onsubmit, oninput }, input, h("button", "Find"));
  return { element: card("Audit log", log.element, search), refresh: () => log.refresh() };
}

function cells({ at, who, action, outcome, kind, ...facts }) {
  const detail = ([name, value]) =>
    `${name.replaceAll("_", " ")}: ${typeof value === "number" ? decimal(value, 9) : value}`;
  const details = Object.entries(facts).filter(([name]) => !FOR_REPLAYING.includes(name));
  return [
    h("time", { datetime: at, title: at }, moment(at)),
    who,
    kind === "removal" ? "Removal" : [sentence(action), kind].filter(Boolean).join(" "),
    chip(...OUTCOMES[outcome]),
    h("span.muted", details.map(detail).join(", ")),
  ];
}
