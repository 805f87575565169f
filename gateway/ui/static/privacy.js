// Answering people's requests, rescanning what is stored, and the log of who did what.

import { Action } from "./action.js";
import { api } from "./api.js";
import { confirmed } from "./ask.js";
import { auditLog } from "./audit.js";
import { fill, h } from "./dom.js";
import { askToErase } from "./erasure.js";
import { count } from "./format.js";
import { outcome, removeValues } from "./removal.js";
import { button, card, download, field, notice, pageTitle } from "./widgets.js";

const VERBATIM = { required: true, autocomplete: "off", spellcheck: "false", dir: "auto" };

export function privacy() {
  const log = auditLog();
  return [pageTitle("Privacy"), h("div.privacy", person(log.refresh), rescan(log.refresh), log.element)];
}

/** A card of requests. One that asks in a dialog gives what to say of it, as `{tone, text}`. */
function requests(title, body, action, acts, done) {
  const run = (act) => async () => {
    fill(action.outcome);
    const said = await act();
    if (said?.text) fill(action.outcome, notice(said));
    done();
  };
  const buttons = Object.entries(acts).map(([label, act]) => button(label, run(act)));
  fill(action.controls, body, h("div.actions", buttons));
  return card(
    title,
    h("div.request", { oninput: () => fill(action.outcome) }, action.controls, action.outcome),
  );
}

function person(done) {
  const [input, action] = [h("input", { ...VERBATIM, pattern: ".*\\S.*" }), new Action()];
  const forUser = (act) => () => input.reportValidity() && act(input.value.trim());
  const atOnce = (doing, act) => forUser((user) => action.run(doing, async () => notice(await act(user))));

  async function access(user) {
    const found = JSON.parse(await api.privacy("access", { user }, "text"), keepingDigits);
    const parts = ["traces", "undelivered", "history", "derived", "receipts"];
    if (!parts.some((part) => found[part].length)) return { tone: "warning", text: found.notes.join(" ") };
    download(new Blob([JSON.stringify(found, null, 2), "\n"]), `access-${user}`, "json");
    const text = [`Downloaded ${count(found.traces.length, "trace")}.`, ...found.notes].join(" ");
    return { tone: "done", text };
  }

  async function erase(user) {
    let plan;
    const survey = async () => void (plan = await api.privacy("erase", { user, dry_run: true }));
    return (await action.run("Looking for their data…", survey)) && askToErase(user, plan);
  }

  // Only the words tell whether the id was known, so no colour claims that it was.
  const decide = (which) => async (user) => ({ text: (await api.privacy(which, { user })).notes.join(" ") });
  const acts = {
    "Download their data": atOnce("Gathering their data…", access),
    "Stop recording": atOnce("Saving…", decide("exclude")),
    "Record again": atOnce("Saving…", decide("include")),
    "Erase…": forUser(erase),
  };
  const hint =
    "Exactly as your app sends it, in `X-Loop-User` or the body's `user`. Only its hash is stored.";
  return requests("A person's request", field("User id", input, hint), action, acts, done);
}

/** A long number would be rounded on its way through. */
const keepingDigits = (_, value, context) =>
  typeof value === "number" && JSON.rawJSON ? JSON.rawJSON(context.source) : value;

function rescan(done) {
  const input = h("textarea", { ...VERBATIM, rows: 2 });

  async function remove() {
    const values = input.value.split("\n").filter((line) => line.trim());
    if (!values.length) input.value = "";
    const said = input.reportValidity() && (await removeValues(values));
    if (said) input.value = "";
    return said;
  }

  async function everything() {
    const text =
      "This applies today's redaction to all that is stored, which can take minutes and can't be undone.";
    let said;
    const act = async () => (said = outcome(await api.privacy("rescan", {})));
    await confirmed("Rescan everything?", text, "Rescan", act, "Rescanning. This can't be stopped.");
    return said;
  }

  const hint = "One on each line. They go from what is stored and from later turns. Ids and judgements stay.";
  const acts = { "Remove these values…": remove, "Rescan everything…": everything };
  return requests("What redaction missed", field("Values", input, hint), new Action(), acts, done);
}
