// The sign-in form.

import { api, session } from "./api.js";
import { fill, h } from "./dom.js";
import { failure, field } from "./widgets.js";

const WRONG = new Error("That is not this gateway's admin key, nor a reviewer's.");
const WHERE =
  "The admin key is in `admin.key` in the data folder, unless the config sets it. The key stays in this tab.";

export function signIn(done, linkedKey) {
  // It has no name, so no submission could ever put it in an address.
  const input = h("input", { type: "password", required: true, autocomplete: "off", spellcheck: "false" });
  const problem = h("div");

  async function attempt(key) {
    fill(problem);
    try {
      if (!/^[!-~]+$/.test(key)) throw WRONG;
      const me = await api.whoHolds(key);
      // Several people may share the admin key, and the queue must not hand them the same answer.
      session.open({ ...me, key, seat: me.admin ? Math.random().toString(36).slice(2) : "" });
      done();
    } catch (error) {
      fill(problem, failure(error.status === 401 ? WRONG : error));
      input.select();
    }
  }

  function onsubmit(event) {
    event.preventDefault();
    attempt(input.value.trim());
  }

  if (linkedKey) attempt(linkedKey);
  return h(
    "form.card.sign-in",
    { onsubmit },
    h("h1", "Sign in"),
    h("p.muted", "See what the gateway records, give consent, and review answers."),
    field("Reviewer or admin key", input, WHERE),
    problem,
    h("button.primary", "Sign in"),
  );
}
