// What others made of an answer: colleagues, the app's user, graders and judges; and the answers that rival it.

import { h } from "./dom.js";
import { decimal, moment, sentence } from "./format.js";
import { marked } from "./marks.js";
import { said } from "./message.js";
import { answerOf } from "./thread.js";
import { chip } from "./widgets.js";

/** By rank. */
const WHO = [null, "Reviewer", "User", "Graders", "Judge", "Behaviour"];

export const correctionOf = (signal) => ({ content: signal.correction, tool_calls: signal.tool_calls });

export function opinion(signal, search) {
  const { rank, source, author, means, score, scope, created_at: at } = signal;
  const who = source === "import" ? "Imported" : WHO[rank];
  const named = author && author !== who.toLowerCase() && source !== "behavioural";
  const about = [
    h("b", who, named && [" ", h("bdi", author)]),
    chip(means, score == null ? sentence(means) : `${sentence(means)} · ${score.toFixed(2)}`),
    scope && h("small", "for the whole conversation"),
    score == null && h("small", moment(at)),
    grounds(signal, search),
  ];
  return h("div.opinion", h("p.chips", about), means === "corrected" && said(correctionOf(signal), search));
}

/** Graders' results, a judge's scores, or anyone's reason. */
export function grounds({ results, scores, reason, ground_truth: truth }, search) {
  const result = ({ name, passed, detail }) => h("span", passed ? `✓ ${name}` : `✗ ${name}: ${detail}`);
  const dimensions = Object.entries(scores ?? {});
  return [
    results?.map(result),
    dimensions.length > 1 && dimensions.map(([key, score]) => h("small", `${key} ${decimal(score)}`)),
    [reason, truth && `The right answer: ${truth}`].map(
      (text) => text && h("span.text", { dir: "auto" }, marked(text, search)),
    ),
  ];
}

/** Each of `answers` is `{title, facts, message, note}`. */
export function sideBySide(answers, search) {
  function side({ title, facts, message, note }) {
    const remark = note && h("small.text", { dir: "auto" }, marked(note));
    return h("section.said", h("p.chips", h("b", title), facts), said(message, search), remark);
  }
  return h("div.rivals", answers.map(side));
}

export function candidates(trace, others, search) {
  const scored = ([source, score]) => chip("", `${source} ${decimal(score)}`);
  const rival = (each) => ({
    title: `Candidate ${each.number}`,
    facts: [each.model, Object.entries(each.scores).map(scored)],
    message: answerOf(each),
    note: each.reason,
  });
  const recorded = { title: "Recorded", facts: trace.model, message: answerOf(trace) };
  return sideBySide([recorded, ...others.map(rival)], search);
}
