// Changing consent: the switch, and the dialog for a source's retention and sample rate.

import { api } from "./api.js";
import { ask, confirmed, primary } from "./ask.js";
import { h } from "./dom.js";
import { count, number } from "./format.js";
import { button, field, toast } from "./widgets.js";

const NAME_HINT =
  "As in `/s/NAME/v1`: letters, digits, dots, dashes and underscores. It need not have called yet.";
const RATE_HINT = "The loop's share of conversations, on top of the config's `sample_rate`.";
const CHANGED = "Someone else changed this source meanwhile, so nothing was saved. Check it, and save again.";

const outcome = (name, enabled) =>
  enabled ? `Consent is on for ${name}.` : `Consent is off for ${name}. What the loop already holds is kept.`;

const settingsOf = ({ retention_days, sample_rate }) => ({ retention_days, sample_rate });

export function consentSwitch(source, refresh) {
  const on = source.consent === "on";

  async function flip() {
    toast(`Switching ${source.source} ${on ? "off" : "on"}…`);
    try {
      // A hosted loop may reset whatever a change leaves out, so its settings of the moment go along.
      const { config } = await api.consent(source.source);
      await api.setConsent(source.source, { enabled: !on, ...settingsOf(config) });
      toast(outcome(source.source, !on));
    } catch (error) {
      toast(error.message);
    }
    refresh();
  }

  return button(on ? "On" : "Off", flip, {
    class: "switch",
    role: "switch",
    "aria-checked": on,
    "aria-label": `Consent for ${source.source}`,
    "data-key": `switch ${source.source}`,
  });
}

/** Without a source it asks for a name, and `known` keeps an existing source's settings from being reset. */
export async function editConsent(source, refresh, { switchOn = false, known = [] } = {}) {
  const numeric = (min, max, step) => h("input", { type: "number", required: true, min, max, step });
  const name = h("input", { required: true, pattern: "[A-Za-z0-9][\\w.\\-]{0,62}", autocapitalize: "none" });
  const [days, rate] = [numeric(1, 3650, 1), numeric(0, 100, "any")];
  const chosenName = () => source?.source ?? name.value.toLowerCase();
  let shown;

  /** As defaults, which yield to whatever has been typed. */
  function prefill(retention = 30, share = 1) {
    shown = { retention_days: retention, sample_rate: share };
    days.defaultValue = retention;
    rate.defaultValue = Number((share * 100).toPrecision(10));
  }

  async function save() {
    const { config, would_delete: doomed } = await api.consent(chosenName(), { retention_days: +days.value });
    const { retention_days: retention = 30, sample_rate: share = 1 } = config;
    if (retention !== shown.retention_days || share !== shown.sample_rate) {
      prefill(retention, share);
      throw new Error(
        `${CHANGED} It now keeps ${count(retention, "day")}, at a rate of ${rate.defaultValue}%.`,
      );
    }
    if (+days.value < retention && !(await agreesToLose(doomed, +days.value))) return false;
    await api.setConsent(chosenName(), {
      enabled: switchOn || config.enabled,
      retention_days: +days.value,
      sample_rate: Number((rate.value / 100).toPrecision(12)),
      if_updated_at: config.updated_at ?? "",
    });
    toast(switchOn ? outcome(chosenName(), true) : `Saved the settings of ${chosenName()}.`);
  }

  const start = (from) => prefill(from?.retention_days, from?.loop_sample_rate);
  start(source);
  name.addEventListener("input", () => start(known.find((each) => each.source === chosenName())));
  const title = switchOn ? `Switch on ${source?.source ?? "a source"}` : `Settings of ${source.source}`;
  const body = [
    switchOn && h("p.muted", "From now on its calls are redacted and recorded in the loop."),
    !source && field("Source", name, NAME_HINT),
    field("Retention in days", days, "The loop deletes traces that are older."),
    field("Sample rate in percent", rate, RATE_HINT),
  ];
  await ask(title, body, primary(switchOn ? "Switch on" : "Save"), save);
  refresh();
}

/** A hosted loop may give no counts. */
function agreesToLose(doomed, days) {
  if (doomed.traces === 0) return true;
  const what =
    doomed.traces && doomed.reviewed != null
      ? `${count(doomed.traces, "trace")}, ${number(doomed.reviewed)} of them reviewed`
      : "any traces that the hosted loop holds from before then, reviewed or not";
  const text = `Keeping only ${count(days, "day")} deletes ${what}. This can't be undone.`;
  return confirmed("Delete older traces?", text, "Delete them");
}
