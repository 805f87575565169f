// The table of sources.

import { linkTo } from "./address.js";
import { consentSwitch, editConsent } from "./consent.js";
import { h } from "./dom.js";
import { count, number, percent, sum } from "./format.js";
import { button, card, chip, table } from "./widgets.js";

const COLUMNS = ["Source", "Consent", "Sample rate", "Retention", "Captured", "Skipped", "Delivered", ""];

export function sources(status, refresh) {
  const add = () => editConsent(null, refresh, { switchOn: true, known: status.sources });
  const rows = status.sources.map((source) => cells(source, status.loop, refresh));
  return card("Sources", table(COLUMNS, rows), button("Switch on a source…", add, { "data-key": "add" }));
}

function cells(source, loop, refresh) {
  const name = source.source;
  const known = source.consent !== "unknown";
  const browsable = loop === "embedded" && source.delivered > 0;
  const href = linkTo("conversations", { source: name });
  const change = () => editConsent(source, refresh);
  const edit = { class: "quiet", "aria-label": `Edit ${name}`, "data-key": `edit ${name}` };
  return [
    h("b", browsable ? h("a", { href, "data-key": `open ${name}` }, name) : name),
    known ? consentSwitch(source, refresh) : chip("warn", "Unknown"),
    known ? rate(source) : "–",
    known ? count(source.retention_days, "day") : "–",
    ...[source.captured, sum(Object.values(source.skipped)), source.delivered].map(number),
    known && h("div.actions", button("Edit", change, edit)),
  ];
}

function rate({ effective_sample_rate: effective, sample_rate: here, loop_sample_rate: inLoop }) {
  const parts = effective < 1 && `${percent(here)} here × ${percent(inLoop)} in the loop`;
  return [percent(effective), parts && h("small.line", parts)];
}
