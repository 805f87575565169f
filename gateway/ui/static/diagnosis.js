// "Why was nothing recorded?": what stands between calls and the loop, the most pressing first.

import { editConsent } from "./consent.js";
import { h } from "./dom.js";
import { count, duration, sentence, sum } from "./format.js";
import { button, card, prose } from "./widgets.js";

/** These are the gateway doing as it was told. Any other reason is worth a look. */
const INTENDED = new Set([
  "no_consent",
  "opted_out",
  "excluded",
  "erased",
  "sampled_out",
  "loop_sampled_out",
  "duplicate",
  "purged",
]);
const SLOW_DELIVERY_SECONDS = 30;

const finding = (tone, title, text, action) =>
  h(`li.${tone}`, h("div", h("strong", title), h("p", prose(text))), action);

export function diagnosis(status, totals, refresh) {
  const found = [
    ...faults(status),
    ...silence(status, totals),
    ...consent(status, refresh),
    ...reasons(status),
  ];
  if (!found.length) found.push(finding("good", "Every call was recorded", "Nothing was skipped."));
  if (status.expiring) {
    const title = `${count(status.expiring, "judged answer")} will expire within a week`;
    found.push(finding("warn", title, "Keep their rows with `loop-gateway dataset build NAME`."));
  }
  if (!status.names) {
    const text = "`redaction.names` is off, so traces keep them. All else is redacted.";
    found.push(finding("note", "People's names are not redacted", text));
  }
  const some =
    totals.delivered < totals.calls ? "Why were some calls not recorded?" : "Is everything being recorded?";
  return card(totals.delivered ? some : "Why was nothing recorded?", h("ul.findings", found));
}

function* faults({ problems, processes, outbox }) {
  for (const text of problems) yield finding("bad", "Something is wrong", text);
  const states = processes.flatMap((process) => process.workers.map((worker) => worker.redactor));
  if (!states.length || states.includes("loading"))
    yield finding("warn", "The redactor is loading", "Calls flow, and their copies wait in memory.");
  if (!outbox.waiting) return;
  const waiting = count(outbox.waiting, "trace");
  const slow = `The oldest has waited ${duration(outbox.oldest_seconds)}. Run \`loop-gateway check\`.`;
  yield outbox.oldest_seconds > SLOW_DELIVERY_SECONDS
    ? finding("warn", `${waiting} not yet delivered`, slow)
    : finding("note", `${waiting} on the way`, "Safe in the outbox.");
}

function silence({ hours, processes }, { calls }) {
  if (calls) return [];
  const queued = sum(processes.map((process) => process.queue_exchanges));
  if (queued)
    return [finding("note", `${count(queued, "call")} queued`, "Waiting in memory for the redactor.")];
  const base = new URL("../..", import.meta.url).href.replace(/\/$/, "");
  const text = `Point your app here, with \`OPENAI_BASE_URL=${base}/v1\` or \`ANTHROPIC_BASE_URL=${base}\`.`;
  return [finding("warn", `No call has come in the last ${duration(hours * 3600)}`, text)];
}

function* consent({ sources, default_source }, refresh) {
  const switchOn = (source) =>
    button("Switch on…", () => editConsent(source, refresh, { switchOn: true }), {
      "aria-label": `Switch on ${source.source}`,
      // Not shown, but a change of settings must replace the button, which opens the dialog with them.
      "data-key": `${source.source} ${source.retention_days} ${source.loop_sample_rate}`,
    });
  const refused = sources.filter((source) => source.consent === "off" && source.skipped.no_consent);
  for (const source of refused) {
    const text = `${count(source.skipped.no_consent, "call")} went through unrecorded. Nothing is kept without consent.`;
    yield finding("warn", `${source.source} has traffic but no consent`, text, switchOn(source));
  }
  if (!refused.length && sources.every((source) => source.consent === "off")) {
    const action = switchOn(sources.find((source) => source.source === default_source));
    yield finding("warn", "No source has consent", "Nothing is recorded until one does.", action);
  }
  for (const source of sources) {
    if (source.consent !== "on" || source.effective_sample_rate !== 0) continue;
    const text = source.sample_rate ? "Raise it under Sources." : "Raise its `sample_rate` in the config.";
    yield finding("warn", `${source.source} has a sample rate of 0`, text);
  }
}

function reasons({ sources, explanations }) {
  const rows = Object.keys(explanations).flatMap((reason) => {
    const counted = (source) => source.skipped[reason] ?? source.dropped[reason];
    // A source that is still off has a finding of its own.
    const hit = sources.filter(
      (source) => counted(source) && !(reason === "no_consent" && source.consent === "off"),
    );
    if (!hit.length) return [];
    const n = sum(hit.map(counted));
    const from = hit.length > 3 ? count(hit.length, "source") : hit.map((source) => source.source).join(", ");
    const since = reason === "no_consent" && hit.every((source) => source.consent === "on");
    const text = since ? "Consent was off at the time. It is on now." : explanations[reason];
    const tone = INTENDED.has(reason) ? "note" : "warn";
    return { n, tone, title: `${sentence(reason)}: ${count(n, "call")} from ${from}`, text };
  });
  rows.sort((a, b) => (b.tone === "warn") - (a.tone === "warn") || b.n - a.n);
  return rows.map(({ tone, title, text }) => finding(tone, title, text));
}
