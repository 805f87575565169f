// The conversations section: filters above, and the list beside the dialogue. All of it follows the address.

import { address, linkTo } from "./address.js";
import { api, session } from "./api.js";
import { ConversationList } from "./conversation-list.js";
import { Dialogue } from "./dialogue.js";
import { fill, h } from "./dom.js";
import { exportDialog } from "./export.js";
import { filters, queryOf } from "./filters.js";
import { selectionRemover } from "./removal.js";
import { saves } from "./saves.js";
import { Search } from "./search.js";
import { shortcuts, VERDICT_HINTS } from "./shortcuts.js";
import { button, empty, failure, loading, toast } from "./widgets.js";

const SIDE_BY_SIDE = matchMedia("(width > 58rem)");
const HINTS = [["j k", "next, previous answer"], ["n p", "conversation"], ...VERDICT_HINTS, ["/", "search"]];

const panel = (content) => h("div.card", content);
const toOverview = (label) => session.me()?.admin && h("a", { href: "#overview" }, label);

export function conversations(leaving) {
  const form = filters(toResults, session.me().admin && button("Export…", exportDialog));
  const results = h("div.review", panel(loading()));
  const reading = h("section.card.reading", { "aria-label": "Conversation" });
  const remover = selectionRemover(reading, reload, leaving);
  /** `listed` and `opened` say which part of the address `list` and `dialogue` stand for. */
  let list, listed, dialogue, opened, sought;
  let [listing, settling] = [];
  let searches = 0;

  function follow() {
    if (leaving.aborted) return;
    const { open, ...chosen } = address.params();
    form.show(chosen);
    if (listed !== linkTo("", chosen)) {
      listed = linkTo("", chosen);
      listing = search(chosen, open);
      opened = dialogue = null;
    }
    const mine = (settling = listing.then((found) => found && mine === settling && show(open)));
  }

  function reload() {
    listed = null;
    follow();
  }

  /** Waits until the screen is what the address says. */
  async function settled() {
    for (let awaited; awaited !== settling;) await (awaited = settling);
  }

  async function search(chosen, open) {
    const mine = ++searches;
    const choose = (id) => address.go({ open: id });
    results.ariaBusy = true;
    const its = await searchFor(chosen.q);
    const found = new ConversationList(queryOf(chosen), its, choose);
    const instead = await firstPage(found, chosen, open).catch((error) => failure(error, reload));
    if (mine !== searches) return false;
    [list, sought] = [found, its];
    results.ariaBusy = false;
    fill(results, instead ?? [list.element, reading]);
    return !instead;
  }

  async function show(id) {
    results.classList.toggle("opened", Boolean(id));
    if (!id && SIDE_BY_SIDE.matches) return address.go({ open: list.firstAnswer }, { replace: true });
    if (!id) return list.select(dialogue?.key)?.focus();
    if (id !== opened) {
      const back = button("← All conversations", () => address.go({ open: "" }), { class: "quiet back" });
      const keepPlace = (answer) => address.params().open === id && address.keepPlace(answer);
      [opened, dialogue] = [id, new Dialogue(sought, keepPlace)];
      fill(reading, back, dialogue.element, remover.element);
      dialogue.ready = dialogue.open(id, address.place(), reload);
    }
    const mine = dialogue;
    await mine.ready;
    if (mine === dialogue && mine.at)
      await list.reach(mine.key, mine.at).catch((error) => toast(error.message));
    if (mine !== dialogue) return;
    list.select(mine.key ?? list.keyOf(id), mine.at)?.scrollIntoView({ block: "nearest" });
    if (!form.element.contains(document.activeElement)) mine.current?.focus({ preventScroll: true });
  }

  function toResults() {
    form.search.blur();
    dialogue?.current?.focus({ preventScroll: true });
  }

  async function stepConversation(by) {
    const id = dialogue && (await list.neighbour(by));
    if (!id) return false;
    toResults();
    address.go({ open: id });
    await settled();
    return true;
  }

  async function stepAnswer(by) {
    if ((await dialogue?.step(by)) || !(await stepConversation(by))) return;
    await (by > 0 ? dialogue.moveToStart() : dialogue.moveTo(dialogue.answers.at(-1)));
  }

  const press = ({ key }) => {
    if (!dialogue?.current?.checkVisibility()) return;
    dialogue.moveTo(dialogue.current);
    dialogue.current.querySelector(`[data-key=${key}]`)?.click();
  };
  const keys = {
    j: () => stepAnswer(1),
    k: () => stepAnswer(-1),
    n: () => stepConversation(1),
    p: () => stepConversation(-1),
    g: press,
    b: press,
    c: press,
    u: press,
    r: remover.remove,
    "/": () => form.search.focus(),
  };

  const redraw = ({ detail: id }) => [list, dialogue].forEach((view) => view?.redraw(id));
  saves.addEventListener("change", redraw, { signal: leaving });
  address.addEventListener("change", follow, { signal: leaving });
  follow();
  const browser = h("div.browser", form.element, results, shortcuts(keys, HINTS, settled, leaving));
  return [h("h1.unseen", "Conversations"), browser];
}

/** A conversation's id may be stored as a hash, which only the gateway can tell from what was typed. */
async function searchFor(typed) {
  if (!typed) return null;
  const named = await api.traces({ conversation_id: typed, limit: 1 }).catch(() => ({ traces: [] }));
  const stored = named.traces.map((trace) => trace.conversation_id ?? "");
  return new Search(typed, stored);
}

/** Loads the list, and gives what to show in its place, if anything. */
async function firstPage(list, chosen, open) {
  if (session.me().loop === "hosted") {
    const text = "This gateway delivers to a hosted loop, so its conversations are reviewed there.";
    return panel(empty("They are in your hosted loop", text, toOverview("See sources and delivery")));
  }
  if (/^[ -~]$/.test(chosen.q)) return panel(empty("Keep typing", "A search needs two characters or more."));
  await list.start();
  if (open || !list.isEmpty) return null;
  if (!Object.keys(chosen).length) {
    const text = "They appear once a source with consent makes a call.";
    return panel(empty("No conversations yet", text, toOverview("Why was nothing recorded?")));
  }
  const clear = button("Clear the filters", () => (location.hash = linkTo("conversations")));
  const why = "Only redacted text is stored, so what was redacted can't be found.";
  return panel(empty("Nothing matches", why, clear));
}
