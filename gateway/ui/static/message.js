// One turn of a dialogue: its text, its tool calls, or a tool's result.

import { fill, h } from "./dom.js";
import { number } from "./format.js";
import { marked } from "./marks.js";
import { textOf } from "./thread.js";
import { button } from "./widgets.js";

const SPEAKERS = {
  system: "System",
  developer: "Developer",
  user: "User",
  assistant: "Assistant",
  tool: "Tool result",
};
const FOLDED_CHARACTERS = 1500;

/** `toolNames` maps the calls so far to their functions, and gains this turn's. */
export function turn(message, search, toolNames) {
  const role = Object.hasOwn(SPEAKERS, message.role) ? message.role : "user";
  for (const call of message.tool_calls ?? []) toolNames.set(call.id, call.function?.name);
  const tool = role === "tool" && toolNames.get(message.tool_call_id);
  const speaker = h("h3", SPEAKERS[role], tool && h("code", tool));
  return h(`article.turn.${role}`, speaker, h("div.said", said(message, search)));
}

export const said = (message, search) => [
  foldable(textOf(message), search),
  (message.tool_calls ?? []).map((call) => toolCall(call.function ?? {}, search)),
];

function toolCall({ name, arguments: given }, search) {
  const called = h("p", "Calls ", h("code", marked(name ?? "", search)));
  return h("div.call", called, foldable(textOf({ content: given }), search));
}

function foldable(text, search) {
  if (!text) return null;
  const shown = h("p.text", { dir: "auto" });
  const folded = text.length > FOLDED_CHARACTERS * 1.2 && !search?.test(text);
  fill(shown, marked(folded ? `${text.slice(0, FOLDED_CHARACTERS)}…` : text, search));

  function unfold({ target }) {
    fill(shown, marked(text, search));
    shown.tabIndex = -1;
    shown.focus({ preventScroll: true });
    target.remove();
  }

  return [shown, folded && button(`Show all ${number(text.length)} characters`, unfold, { class: "quiet" })];
}
