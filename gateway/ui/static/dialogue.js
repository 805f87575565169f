// One conversation, read from the loop and shown as a dialogue, one of whose answers is the current one.

import { linkTo } from "./address.js";
import { api } from "./api.js";
import { fill, h } from "./dom.js";
import { feedback } from "./feedback.js";
import { moment, number, sum } from "./format.js";
import { bestMatch, marked } from "./marks.js";
import { turn } from "./message.js";
import { saves } from "./saves.js";
import { conversationKey, labelsOf, thread } from "./thread.js";
import { button, empty, facts, failure, loading, toast } from "./widgets.js";

// Each trace holds its whole history, so a long run of an agent is read a part at a time.
const PAGE = 40;

export class Dialogue {
  element = h(
    "div.dialogue",
    { onfocusin: ({ target }) => this.#mark(target.closest(".answer")) },
    loading(),
  );
  /** The conversation's key, and the time of its latest trace, once they are known. */
  key;
  at;
  #which;
  /** Newest first. */
  #traces = new Map();
  #drawFeedback = new Map();
  #next;
  #total;
  #search;
  #onMove;

  /** `onMove` gets the id of each answer that becomes the current one. */
  constructor(search, onMove) {
    this.#search = search;
    this.#onMove = onMove;
  }

  get answers() {
    return [...this.element.querySelectorAll(".answer")];
  }

  get current() {
    return this.element.querySelector(".answer.current");
  }

  /** Shows the answer `place`, or else the best match of the search, or else the answer `id`. */
  async open(id, place, retry) {
    try {
      const trace = await api.trace(id);
      const { deployment_id, conversation_id } = trace;
      this.key = conversationKey(trace);
      this.#which = conversation_id ? { deployment_id, conversation_id } : { q: trace.id };
      await this.#read(() => this.#traces.has(trace.id) && (!place || this.#traces.has(place)));
      this.at = this.#traces.values().next().value?.created_at;
      const match = !this.#answer(place) && bestMatch(this.element.querySelector(".turns"));
      const follows = (answer) =>
        answer.contains(match) || answer.compareDocumentPosition(match) & Node.DOCUMENT_POSITION_PRECEDING;
      this.#mark(this.#answer(place) ?? ((match && this.answers.find(follows)) || this.#answer(trace.id)));
      if (match) match.scrollIntoView({ block: "center" });
      else if (this.current !== this.answers[0] || this.#next) this.#reveal(this.current);
    } catch (error) {
      const gone = empty("This conversation is gone", "It was erased, or its retention ended.");
      fill(this.element, error.status === 404 ? gone : failure(error, retry));
    }
  }

  /** Moves to the neighbouring answer, and says whether there was one. */
  async step(by) {
    if (by < 0 && this.#next && this.current === this.answers[0]) await this.#read(() => true);
    return this.moveTo(this.answers[this.answers.indexOf(this.current) + by]);
  }

  async moveToStart() {
    if (this.#next) await this.#read(() => false);
    this.moveTo(this.answers[0]);
  }

  moveTo(answer) {
    if (!answer) return false;
    this.#mark(answer);
    answer.focus({ preventScroll: true });
    this.#reveal(answer);
    return true;
  }

  redraw(id) {
    this.#drawFeedback.get(id)?.();
  }

  #answer = (id) => this.answers.find((answer) => answer.dataset.trace === id);

  #mark(chosen) {
    if (!chosen) return;
    for (const answer of this.answers) answer.classList.toggle("current", answer === chosen);
    this.#onMove(chosen.dataset.trace);
  }

  /** With what it answers, as far as there is room. */
  #reveal(answer) {
    for (const each of [answer?.previousElementSibling, answer]) each?.scrollIntoView({ block: "nearest" });
  }

  async #read(enough) {
    do {
      const page = await saves.read({ ...this.#which, limit: PAGE, before: this.#next });
      for (const trace of page.traces) this.#traces.set(trace.id, trace);
      this.#next = page.next;
      this.#total ??= page.total;
    } while (this.#next && !enough());
    this.#draw([...this.#traces.values()].reverse());
  }

  #draw(all) {
    const [current, toolNames] = [this.current?.dataset.trace, new Map()];
    const entries = thread(all).map(({ branch, message, trace }) => {
      if (branch)
        return h("p.branch", "The next call did not carry on from here: a retry, or an edited history");
      const shown = turn(message, this.#search, toolNames);
      if (trace) this.#drawFeedback.set(trace.id, feedback(shown, trace, { search: this.#search }));
      return shown;
    });
    const readEarlier = () => {
      this.#mark(this.answers[0]);
      this.step(-1).catch((error) => toast(error.message));
    };
    const total = this.#next ? Math.max(this.#total, all.length + 1) : all.length;
    const earlier =
      this.#next && button(`Load earlier answers (${number(total - all.length)} more)`, readEarlier);
    const link = () => linkTo("conversations", { open: this.current?.dataset.trace });
    fill(this.element, heading(all, total, link, this.#search), h("div.turns", earlier, entries));
    this.#mark(this.#answer(current));
  }
}

function heading(all, total, link, search) {
  const last = all.at(-1);
  const tokens = (name) => number(sum(all.map((trace) => trace[name])));
  const tags = new Set(all.flatMap((trace) => trace.labels));
  const href = (label) => linkTo("conversations", tags.has(label) ? { label } : { q: `"${label}"` });
  const chip = (label) => h("a.chip", { href: href(label) }, marked(label, search));
  const labels = [...new Set(all.flatMap(labelsOf))].map(chip);
  async function copy() {
    await navigator.clipboard.writeText(new URL(link(), location).href);
    toast("Copied a link to this answer.");
  }
  return h(
    "header",
    h("h2", { dir: "auto" }, marked(last.conversation_id || last.id, search)),
    // Browsers keep the clipboard from plain HTTP beyond loopback. The address bar has the link too.
    navigator.clipboard && button("Copy link", copy, { class: "quiet" }),
    facts({
      Source: last.deployment_id,
      Model: [...new Set(all.map((trace) => trace.model))].join(", "),
      Latest: moment(last.created_at),
      Answers: total > all.length ? `${number(all.length)} of ${number(total)}` : number(total),
      Tokens: `${tokens("prompt_tokens")} in, ${tokens("completion_tokens")} out`,
    }),
    labels.length > 0 && h("p.chips", labels),
  );
}
