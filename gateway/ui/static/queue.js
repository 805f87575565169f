// The review queue: one answer at a time, why it was picked, and a key for each verdict.

import { linkTo } from "./address.js";
import { api, session } from "./api.js";
import { fill, h } from "./dom.js";
import { feedback } from "./feedback.js";
import { count, moment } from "./format.js";
import { turn } from "./message.js";
import { selectionRemover } from "./removal.js";
import { isReview, saves } from "./saves.js";
import { shortcuts, VERDICT_HINTS } from "./shortcuts.js";
import { thread } from "./thread.js";
import { button, chip, empty, failure, loading, pageTitle, toast } from "./widgets.js";

const WHY = {
  disputed: "Graders passed it, and a judge did not.",
  thumbs_down: "The user marked it bad.",
  uncertain: "Its score is neither a pass nor a fail.",
  regenerated: "The user asked again, or the conversation got stuck.",
  unjudged: "Nothing has judged it yet.",
  random: "Drawn to measure quality. Other opinions show once you have given yours.",
};
const HINTS = [["j k", "skip or next, back"], ...VERDICT_HINTS];

export function queue(leaving) {
  const again = () => go(0);
  const reading = h("section.card.reading", { "aria-label": "The answer to review" }, loading());
  const remover = selectionRemover(reading, again, leaving);
  const [tally, moves] = [h("p.muted", { role: "status" }), h("div.actions")];
  /** What this visit has been handed, as `{trace_id, reason}`. `at` is the place of the one on screen. */
  const items = [];
  let at = 0;
  /** `{id, answer, draw, since}`, while an answer is on screen. */
  let shown;
  let moving;

  /** Each move waits for the last. */
  function go(by) {
    const from = shown;
    const move = async () => {
      if (leaving.aborted || (by && from !== shown)) return; // That was a move away from another answer.
      reading.inert = true;
      await show(by).catch((error) => present(null, failure(error, again)));
    };
    return (moving = Promise.resolve(moving).then(move));
  }

  async function show(by) {
    await saves.settled(shown?.id);
    if (by > 0 && shown && !saves.review(shown.id)) await api.skip(shown.id).catch(unlessGone);
    at = Math.max(0, Math.min(at + by, items.length));
    for (;;) {
      if (at === items.length) items.push(...(await api.queue(session.me().seat)));
      if (at === items.length) return present(null, nothingLeft());
      const { trace_id: id, reason } = items[at];
      const [trace] = await Promise.all([api.trace(id).catch(unlessGone), saves.refresh([id])]);
      if (trace) return showAnswer(trace, reason);
      items.splice(at, 1);
    }
  }

  function showAnswer(trace, reason) {
    const toolNames = new Map();
    const turns = thread([trace]).map(({ message }) => turn(message, null, toolNames));
    const answer = turns.at(-1);
    const blind = reason === "random";
    const drawFeedback = feedback(answer, trace, { blind });
    const where = [trace.deployment_id, trace.model, moment(trace.created_at)].join(" · ");
    const link = h("a", { href: linkTo("conversations", { open: trace.id }) }, "Whole conversation");
    const why = h("p.chips", chip(reason), WHY[reason]);
    const draw = () => {
      drawFeedback();
      link.hidden = blind && !saves.review(trace.id); // Opinions are shown there.
    };
    draw();
    answer.classList.add("current");
    present({ id: trace.id, answer, draw }, [
      h("header.why", why, h("small", where, " ", link)),
      h("div.turns", turns),
      remover.element,
    ]);
    answer.focus({ preventScroll: true });
    for (const each of [answer.previousElementSibling, answer]) each?.scrollIntoView({ block: "nearest" });
  }

  function present(now, content) {
    shown = now && { ...now, since: performance.now() };
    reading.inert = false;
    fill(reading, content);
    reading.scrollTop = 0;
    drawMoves();
  }

  function drawMoves() {
    const judged = new Set(items.map((item) => item.trace_id).filter(saves.mine));
    fill(tally, judged.size > 0 && `${count(judged.size, "answer")} judged`);
    const move = (label, key, by, more) =>
      button(label, () => go(by), { "data-key": key, "aria-keyshortcuts": key, ...more });
    const onward = () =>
      saves.review(shown.id) ? move("Next", "j", 1, { class: "primary" }) : move("Skip", "j", 1);
    fill(moves, at > 0 && move("Back", "k", -1), shown && onward());
  }

  const nothingLeft = () =>
    empty(
      "Nothing to review",
      "Every answer is reviewed, or is with a colleague. What you skipped comes back in half an hour.",
      button("Look again", again),
    );

  /** It stays only to show what it had kept back. */
  function onSaved({ detail: id }) {
    if (id !== shown?.id || !saves.mine(id) || saves.sending(id)) return;
    const keptBack = saves.hasCandidates(id) || !saves.signals(id).every(isReview);
    if (!(items[at]?.reason === "random" && keptBack)) go(1);
  }

  async function settled() {
    await saves.settled(shown?.id);
    for (let awaited; awaited !== moving;) await (awaited = moving);
  }

  function press({ key, timeStamp }) {
    if (key !== "c" && timeStamp < shown?.since)
      toast("That key came before this answer did, so it was not used.");
    else shown?.answer.querySelector(`[data-key=${key}]`)?.click();
  }

  function onChange({ detail: id }) {
    if (id === shown?.id) shown.draw();
    drawMoves();
  }

  const next = ({ timeStamp }) => timeStamp > (shown?.since ?? 0) && go(1);
  const keys = { j: next, k: () => go(-1), g: press, b: press, c: press, u: press, r: remover.remove };
  saves.addEventListener("change", onChange, { signal: leaving });
  saves.addEventListener("saved", onSaved, { signal: leaving });
  go(0);
  const title = pageTitle("Queue", tally, moves);
  return h("div.browser.queue", title, reading, shortcuts(keys, HINTS, settled, leaving));
}

function unlessGone(error) {
  if (error.status !== 404) throw error;
}
