// Writing a correction: what the answer should have said, and which tools it should have called.

import { h } from "./dom.js";
import { saves } from "./saves.js";
import { button, field, options } from "./widgets.js";

const HINT = "It is redacted before it is stored. Ctrl+Enter saves. Esc closes, and keeps your draft.";
const UNCHANGED = "This is what the answer says. Change it, or mark the answer good.";

/** It starts from the signal that is `deciding`, if that is a correction. */
export function editor(trace, deciding, close) {
  const { id } = trace;
  const answered = { correction: trace.completion, tool_calls: trace.tool_calls };
  const corrected = () => (saves.review(id)?.means === "corrected" ? saves.review(id) : null);
  const start = saves.draft(id) ?? (deciding?.means === "corrected" ? deciding : answered);
  const tools = toolNames(trace, start);
  const text = h("textarea", { rows: start.tool_calls?.length ? 2 : 4, dir: "auto" }, start.correction);
  const calls = h("div.calls", (start.tool_calls ?? []).map(callFields));

  function callFields({ id: callId, function: { name, arguments: given } }) {
    const tool = h("select", { "aria-label": "Tool" }, options(tools));
    tool.value = name;
    const input = h("textarea", { "aria-label": "Arguments", rows: 3, spellcheck: "false" }, readable(given));
    const remove = () => rearrange(() => fields.remove(), text);
    const head = h("p", "Calls ", tool, button("Remove this call", remove, { class: "quiet" }));
    const fields = h("div.call", { "data-id": callId }, head, input);
    return fields;
  }

  function addCall() {
    const letters = Math.random()
      .toString(36)
      .replace(/[^a-z]/g, "");
    const fields = callFields({ id: `call_${letters}`, function: { name: tools[0], arguments: "{}" } });
    rearrange(() => calls.append(fields), fields.querySelector("select"));
  }

  function rearrange(change, toFocus) {
    change();
    toFocus.focus();
    oninput();
  }

  function body() {
    const made = [...calls.children].map((call) => ({
      id: call.dataset.id,
      type: "function",
      function: { name: call.querySelector("select").value, arguments: call.querySelector("textarea").value },
    }));
    return {
      verdict: "edited",
      ...(text.value.trim() && { correction: text.value }),
      ...(made.length && { tool_calls: made }),
    };
  }

  const saysThe = (other) => other && meaning(other) === meaning(body());

  function validate() {
    const blank = !text.value.trim() && !calls.children.length;
    text.setCustomValidity(blank ? "Write the right answer." : saysThe(answered) ? UNCHANGED : "");
    for (const input of calls.querySelectorAll("textarea")) input.setCustomValidity(faultIn(input.value));
  }

  function oninput() {
    validate();
    saves.keepDraft(id, saysThe(corrected() ?? answered) ? null : body());
  }

  function onsubmit(event) {
    event.preventDefault();
    close();
    if (!saysThe(corrected())) saves.send(id, body());
  }

  function onkeydown(event) {
    if (event.isComposing) return;
    if (event.key === "Escape") close();
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.currentTarget.requestSubmit();
  }

  function discard() {
    close();
    saves.keepDraft(id, null);
  }

  const actions = h(
    "div.actions",
    tools.length > 0 && button("Add a tool call", addCall, { class: "quiet" }),
    button("Discard", discard),
    h("button.primary", "Save correction"),
  );
  const onfocusin = ({ currentTarget }) => currentTarget.scrollIntoView({ block: "nearest" });
  validate();
  const said = field("What it should have said", text, HINT);
  const form = h("form.editor", { onsubmit, oninput, onkeydown }, said, calls, actions);
  form.addEventListener("focusin", onfocusin, { once: true });
  return form;
}

/** The same JSON, with `é` for `\u00e9`. */
const readable = (json) =>
  json.replace(/\\(?:u(?!00[0-9])([0-9a-f]{4})|.)/gi, (escape, code) =>
    code ? String.fromCharCode(parseInt(code, 16)) : escape,
  );

/** Alike for two answers that differ only in line ends, outer spaces, calls' ids, or how their JSON is laid out. */
function meaning({ correction, tool_calls: calls }) {
  const sorted = (_, value) =>
    value?.constructor === Object ? Object.fromEntries(Object.entries(value).sort()) : value;
  // Long numbers are kept as they were written, since two may round to the same.
  const exact = (_, value, context) => (typeof value === "number" && context ? [context.source] : value);
  const parsed = (json) => (faultIn(json) ? json : JSON.parse(json, exact));
  const made = (calls ?? []).map((call) => [call.function.name, parsed(call.function.arguments)]);
  return JSON.stringify([(correction ?? "").replace(/\r\n?/g, "\n").trim(), made], sorted);
}

function toolNames(trace, start) {
  const named = [trace.tools, trace.tool_calls, start.tool_calls].flat();
  return [...new Set(named.map((tool) => tool?.function?.name ?? tool?.name).filter(Boolean))];
}

function faultIn(json) {
  try {
    return JSON.parse(json)?.constructor === Object ? "" : "Write the arguments as one JSON object.";
  } catch (error) {
    return `This is not JSON: ${error.message}`;
  }
}
