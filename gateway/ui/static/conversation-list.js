// The traces that match the filters, grouped by conversation, newest first.
// It holds one stretch of them, which may begin anywhere, and grows at both ends.

import { api } from "./api.js";
import { fill, h } from "./dom.js";
import { count, moment, number, sentence } from "./format.js";
import { marked } from "./marks.js";
import { correctionOf } from "./opinions.js";
import { saves } from "./saves.js";
import { answerOf, conversationKey, labelsOf, textOf } from "./thread.js";
import { button, chip, failure } from "./widgets.js";

const PAGE = 50;
const PREVIEW_CHARACTERS = 200;
const BEFORE_A_MATCH = 25;
const PIECE_OF_AN_ID = 6;
const OLDER = 1;
const NEWER = -1;

export class ConversationList {
  /** From a conversation's key to `{ids, at, row, chips}`: its matching traces, newest first, and its row. */
  #groups = new Map();
  #summary = h("p.muted", { role: "status" });
  #rows = h("ul", { onkeydown: (event) => this.#arrow(event) });
  #head = h("div.foot");
  #foot = h("div.foot");
  element = h(
    "section.card.listing",
    { "aria-label": "Conversations found" },
    this.#summary,
    this.#head,
    this.#rows,
    this.#foot,
  );
  /** `{key, at}` of the open conversation, which need not match the filters. */
  #selected;
  #first;
  /** The time at which the stretch begins, unless that is the very top. */
  #top;
  /** Where the next page begins, and the time of the last trace before it. */
  #next;
  #bottom;
  #loading = Promise.resolve();
  #query;
  #search;
  #choose;

  /** `choose` gets the id of a conversation's earliest matching answer. */
  constructor(query, search, choose) {
    this.#query = query;
    this.#search = search;
    this.#choose = choose;
  }

  get isEmpty() {
    return !this.#groups.size;
  }

  get firstAnswer() {
    return this.#ordered()[0]?.ids.at(-1);
  }

  async start() {
    this.#addOlder((this.#first = await this.#read()));
  }

  /** Moves the stretch to a conversation whose latest trace is from `at`, if it lies elsewhere. */
  reach(key, at) {
    return this.#inTurn(async () => {
      if (this.#groups.has(key) || !((this.#next && at <= this.#bottom) || at > this.#top)) return;
      const page = await this.#read({ to: at });
      this.#top = at;
      this.#groups.clear();
      fill(this.#rows);
      this.#addOlder(page);
      while (this.#next && !this.#groups.has(key) && this.#bottom === at) await this.#older();
    });
  }

  /** The answer to open for the conversation below or above the selected one, if there is one. */
  async neighbour(way) {
    const found = () => {
      const [groups, { key, at }] = [this.#ordered(), this.#selected ?? {}];
      if (this.#groups.has(key)) return groups[groups.indexOf(this.#groups.get(key)) + way];
      return way === OLDER ? groups.find((each) => each.at <= at) : groups.findLast((each) => each.at > at);
    };
    if (!this.#selected?.key) return undefined;
    while (!found() && this.#goesOn(way)) await this.#grow(way);
    return found()?.ids.at(-1);
  }

  select(key, at) {
    this.#selected = { key, at };
    // One row is a tab stop, and the arrows move among them, so that Tab gets past a long list.
    const stop = this.#groups.get(key) ?? this.#groups.values().next().value;
    for (const [its, group] of this.#groups) {
      group.row.ariaCurrent = its === key;
      group.row.tabIndex = group === stop ? 0 : -1;
    }
    return this.#groups.get(key)?.row;
  }

  keyOf(id) {
    return [...this.#groups].find(([, { ids }]) => ids.includes(id))?.[0];
  }

  redraw(id) {
    if (this.keyOf(id)) drawChips(this.#groups.get(this.keyOf(id)));
  }

  #ordered() {
    const byRow = new Map([...this.#groups.values()].map((group) => [group.row, group]));
    return [...this.#rows.children].map((item) => byRow.get(item.firstChild));
  }

  #read = (more) => saves.read({ ...this.#query, limit: PAGE, ...more });
  #goesOn = (way) => (way === OLDER ? this.#next : this.#top);
  #inTurn = (work) => (this.#loading = this.#loading.then(work, work));
  #grow = (way) => this.#inTurn(() => this.#goesOn(way) && (way === OLDER ? this.#older() : this.#newer()));

  /** Each page starts where the last ended, whatever has been judged or recorded since. */
  async #older() {
    this.#addOlder(await this.#read({ before: this.#next }));
  }

  /** Pages only run backwards in time, so it counts its way up, and reads down to the stretch. */
  async #newer() {
    const from = this.#top;
    const isNew = (trace) => !this.#groups.get(conversationKey(trace))?.ids.includes(trace.id);
    let [offset, page] = [(await api.traces({ ...this.#query, from, limit: 1 })).total];
    for (let step = PAGE; !page || (offset && !page.traces.some(isNew)); step *= 2) {
      offset = Math.max(offset - step, 0);
      page = await this.#read({ from, offset });
    }
    const traces = [...page.traces];
    while (page.next) traces.push(...(page = await this.#read({ from, before: page.next })).traces);
    this.#top = offset ? traces[0].created_at : undefined;
    for (const trace of traces.filter(isNew).reverse()) {
      const group = this.#groupOf(trace);
      group.ids.unshift(trace.id);
      group.at = trace.created_at;
      this.#rows.prepend(group.row.parentElement);
    }
    this.#draw(traces);
  }

  #addOlder({ traces, next }) {
    [this.#next, this.#bottom] = [next, traces.at(-1)?.created_at];
    for (const trace of traces) this.#groupOf(trace).ids.push(trace.id);
    this.#draw(traces);
  }

  #draw(added) {
    for (const key of new Set(added.map(conversationKey))) drawChips(this.#groups.get(key));
    this.select(this.#selected?.key, this.#selected?.at);
    const read = [...this.#groups.values()].flatMap((group) => group.ids).length;
    const total = this.#next || this.#top ? Math.max(this.#first.total, read) : read;
    const part = total > read ? `${number(read)} of ${this.#first.total_is_estimate ? "about " : ""}` : "";
    fill(this.#summary, `${count(this.#groups.size, "conversation")}, ${part}${count(total, "answer")}`);
    this.#drawEnd(this.#head, NEWER, "Load newer");
    this.#drawEnd(this.#foot, OLDER, "Load more");
  }

  #drawEnd(end, way, label, problem) {
    const more = async () => {
      const edge = this.#ordered().at(way === OLDER ? -1 : 0);
      await this.#grow(way).catch((error) => this.#drawEnd(end, way, label, error));
      const groups = this.#ordered();
      groups[groups.indexOf(edge) + way]?.row.focus();
    };
    fill(end, problem && failure(problem), this.#goesOn(way) && button(label, more, { "data-key": "more" }));
  }

  #groupOf(trace) {
    const key = conversationKey(trace);
    if (this.#groups.has(key)) return this.#groups.get(key);
    const names = this.#search ? namesFound(trace, this.#search) : [];
    const found = names.map((name) => chip("", marked(name, this.#search)));
    const group = { ids: [], at: trace.created_at, chips: h("span.chips") };
    const content = [
      h("span.where", h("b", trace.deployment_id), moment(trace.created_at)),
      h("span.preview", { dir: "auto" }, marked(preview(trace, this.#search), this.#search)),
      found.length > 0 && h("span.chips", found),
      group.chips,
    ];
    group.row = button(content, () => this.#choose(group.ids.at(-1)));
    this.#rows.append(h("li", group.row));
    this.#groups.set(key, group);
    return group;
  }

  #arrow(event) {
    const way = { ArrowDown: "nextSibling", ArrowUp: "previousSibling" }[event.key];
    if (!way) return;
    event.preventDefault();
    event.target.closest("li")?.[way]?.firstChild.focus();
  }
}

function drawChips({ ids, chips }) {
  const states = new Set(ids.flatMap((id) => [saves.verdict(id), saves.draft(id) && "draft"]));
  // A tick tells a reviewer's verdict from a grader's or a judge's.
  const reviewed = new Set(ids.map((id) => saves.review(id)?.means));
  const shown = [...states].map((name) => name && chip(name, [reviewed.has(name) && "✓ ", sentence(name)]));
  fill(chips, count(ids.length, "answer"), shown);
}

/** Its labels and ids that match. Ids are random, so a few letters in one are chance. */
function namesFound(trace, search) {
  const ids = new Set([trace.conversation_id, trace.id, trace.request_id].filter(Boolean));
  const named = (id) =>
    search.ranges(id).some(([start, end]) => end - start >= Math.min(PIECE_OF_AN_ID, id.length));
  return [...labelsOf(trace).filter((label) => search.test(label)), ...[...ids].filter(named)];
}

/** The text around a match, else the opening question. */
function preview(trace, search) {
  const remarks = saves
    .signals(trace.id)
    .flatMap((signal) => [correctionOf(signal), { content: signal.reason }]);
  const messages = [...(trace.messages ?? []), answerOf(trace), ...remarks];
  const calls = (message) =>
    (message.tool_calls ?? []).map((call) => `${call.function?.name} ${call.function?.arguments}`);
  const hit =
    search && messages.flatMap((each) => [textOf(each), ...calls(each)]).find((text) => search.test(text));
  const opening = messages.find((message) => message.role === "user");
  const text = hit || (opening && textOf(opening)) || trace.completion || "(no text)";
  const start = hit ? text.lastIndexOf(" ", search.ranges(text)[0][0] - BEFORE_A_MATCH) + 1 : 0;
  return (start ? "…" : "") + text.slice(start, start + PREVIEW_CHARACTERS);
}
