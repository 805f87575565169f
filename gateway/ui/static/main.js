// Chooses what is on screen: the sign-in form, or the section that the address names.

import { address } from "./address.js";
import { session } from "./api.js";
import { confirmed } from "./ask.js";
import { benchmarks } from "./benchmarks.js";
import { conversations } from "./conversations.js";
import { fill, h } from "./dom.js";
import { sentence } from "./format.js";
import { judges } from "./judges.js";
import { overview } from "./overview.js";
import { privacy } from "./privacy.js";
import { quality } from "./quality.js";
import { queue } from "./queue.js";
import { redactor } from "./redactor.js";
import { saves } from "./saves.js";
import { sets } from "./sets.js";
import { signIn } from "./sign-in.js";
import { unsavedNotices } from "./unsaved.js";

/** The first is their home. */
const FOR_ADMIN = { overview, queue, conversations, quality, judges, sets, benchmarks, redactor, privacy };
const FOR_REVIEWERS = { queue, conversations, quality, benchmarks, redactor };
const WITH_A_HOSTED_LOOP = { overview, conversations, redactor, privacy };
const [view, nav, account, who, signOut] = ["view", "nav", "account", "who", "sign-out"].map((id) =>
  document.getElementById(id),
);

let leaving = new AbortController();
let shown;

function show() {
  // The demo's link carries its throwaway key in the fragment, which no server sees. It goes at once.
  const linkedKey = new URLSearchParams(location.hash.slice(1)).get("key");
  if (linkedKey) history.replaceState(null, "", location.pathname);
  const me = !linkedKey && session.me();
  const sections = !me?.admin ? FOR_REVIEWERS : me.loop === "hosted" ? WITH_A_HOSTED_LOOP : FOR_ADMIN;
  const name =
    me && (Object.hasOwn(sections, address.section()) ? address.section() : Object.keys(sections)[0]);
  if (name && name !== address.section()) history.replaceState(null, "", `#${name}`);
  if (!linkedKey && name === shown) return; // A section follows the rest of the address itself.
  shown = name;
  leaving.abort();
  leaving = new AbortController();
  nav.hidden = account.hidden = !me;
  document.title = `${sentence(name || "sign in")} · loop-gateway`;
  if (!me) {
    fill(view, signIn(show, linkedKey));
    view.querySelector("input").focus();
    return;
  }
  fill(who, !me.admin && me.name);
  const link = (to) => h("a", { href: `#${to}`, "aria-current": to === name ? "page" : null }, sentence(to));
  fill(nav, Object.keys(sections).map(link));
  fill(view, sections[name](leaving.signal));
  view.focus({ preventScroll: true });
}

signOut.addEventListener("click", async () => {
  const warning = "Some feedback is a draft, or is not saved yet. Signing out discards it.";
  if (saves.anyUnsaved() && !(await confirmed("Sign out?", warning, "Discard and sign out"))) return;
  saves.discardAll();
  session.close();
});
session.addEventListener("close", show);
address.addEventListener("change", show);
unsavedNotices(document.getElementById("unsaved"));
show();
