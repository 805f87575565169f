// The verdict, its buttons, the correction and others' opinions, under one recorded answer.

import { api } from "./api.js";
import { ask, danger } from "./ask.js";
import { fill, h } from "./dom.js";
import { editor } from "./editor.js";
import { count, moment, number, sentence } from "./format.js";
import { said } from "./message.js";
import { candidates, correctionOf, opinion } from "./opinions.js";
import { saves } from "./saves.js";
import { button, live } from "./widgets.js";

/**
 * Adds itself to `answer`, and gives the function that draws it again.
 * If `blind`, it shows no opinion until a reviewer has given theirs.
 */
export function feedback(answer, trace, { search, blind = false } = {}) {
  const { id } = trace;
  const bar = h("div.verdicts", { role: "group", "aria-label": "Feedback on this answer" });
  const [correction, editing, others, rivals] = [h("div"), h("div"), h("div.opinions"), h("div")];
  const shown = () => (blind && !saves.review(id) ? [] : saves.signals(id));

  function draw() {
    const review = saves.review(id);
    const corrected = review?.means === "corrected";
    const action = (label, key, act, more) =>
      button(label, act, { "data-key": key, "aria-keyshortcuts": key, ...more });
    const choice = (name, key, verdict) =>
      action(sentence(name), key, () => judge(verdict, `Mark it ${name}`, shown()[0]), {
        class: name,
        "aria-pressed": review?.means === name,
      });
    const withdraw = () => judge("withdrawn", "Withdraw it", saves.mine(id));
    const writing = corrected ? "Edit correction…" : "Write correction…";
    fill(
      bar,
      choice("good", "g", "accepted"),
      choice("bad", "b", "rejected"),
      action(saves.draft(id) ? "Finish the draft…" : writing, "c", write),
      (saves.mine(id) || saves.sending(id)) && action("Withdraw", "u", withdraw, { class: "quiet" }),
      h("small.by", { role: "status" }, saves.sending(id) ? "Saving…" : review && byline(review)),
      h("small", facts(trace)),
    );
    const better = corrected && said(correctionOf(review), search);
    fill(correction, better && h("div.correction", h("b", "Correction"), better));
    // The buttons say what the deciding review does, unless it came with words.
    const rest = shown().filter((signal) => signal !== review || (signal.reason && !corrected));
    const opinions = rest.map((signal) => opinion(signal, search));
    fill(others, opinions);
    if ((review || !blind) && saves.hasCandidates(id) && !rivals.hasChildNodes())
      fill(rivals, live(async () => candidates(trace, await api.candidates(id), search)).element);
  }

  /** A correction took work, so no single key buries it. `over` is the signal that would give way. */
  async function judge(verdict, label, over) {
    const corrects = (signal) => signal?.correction || signal?.tool_calls;
    const written = [saves.draft(id), saves.sending(id) ?? over].find(corrects);
    if (written) {
      const body = [
        h("p", "This correction would no longer count."),
        h("div.correction", said(correctionOf(written))),
      ];
      if (!(await ask("Drop the correction?", body, danger(label), () => {}))) return;
      saves.keepDraft(id, null);
    }
    if (written || verdict === "withdrawn") close();
    saves.send(id, { verdict });
  }

  function edit() {
    if (!editing.hasChildNodes()) fill(editing, editor(trace, shown()[0], close));
  }

  function write() {
    edit();
    const fields = [...editing.querySelectorAll("textarea")];
    const field = fields.find(({ value }) => value) ?? fields[0];
    field.setSelectionRange(field.value.length, field.value.length);
    field.focus();
  }

  function close() {
    answer.focus({ preventScroll: true });
    fill(editing);
  }

  answer.classList.add("answer");
  answer.tabIndex = -1;
  answer.dataset.trace = id;
  answer.querySelector(".said").append(bar, correction, editing, others, rivals);
  if (saves.draft(id) && !saves.sending(id)) edit();
  draw();
  return draw;
}

const byline = ({ author, created_at }) => [author, moment(created_at)].filter(Boolean).join(", ");

function facts({ prompt_tokens: tokensIn, completion_tokens: tokensOut, latency_ms: ms, metadata }) {
  return [
    metadata?.finish_reason === "length" && "Cut by the token limit",
    tokensIn != null && tokensOut != null && `${count(tokensIn, "token")} in, ${number(tokensOut)} out`,
    ms != null && `${number(ms)} ms`,
  ]
    .filter(Boolean)
    .join(" · ");
}
