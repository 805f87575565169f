// Benchmarks with their runs, and one run: its verdict, what it cost, and the rows that got worse.

import { address, linkTo } from "./address.js";
import { api } from "./api.js";
import { fill, h } from "./dom.js";
import { count, decimal, moment, money, number } from "./format.js";
import { turn } from "./message.js";
import { sideBySide } from "./opinions.js";
import { answerOf } from "./thread.js";
import { card, chip, empty, facts, live, notice, pageTitle, table } from "./widgets.js";

const HOW = "Freeze one with `loop-gateway benchmark create NAME`.";
const HOW_TO_RUN = "Start one with `loop-gateway benchmark run NAME --model M`.";
const UNFINISHED = {
  open: ["corrected", "Running"],
  failed: ["bad", "Failed"],
  abandoned: ["bad", "Killed"],
};

const signed = (n) => n.toLocaleString("en", { maximumFractionDigits: 3, signDisplay: "exceptZero" });

export function benchmarks(leaving) {
  const page = live(() => (address.params().run ? oneRun(address.params().run) : allRuns()));
  address.addEventListener("change", () => leaving.aborted || page.refresh(), { signal: leaving });
  return page.element;
}

async function allRuns() {
  const about = (each) => h("small", `${count(each.item_count, "row")}, ${each.check} check, ${each.status}`);
  const all = (await api.benchmarks()).map((it) => card(it.name, live(() => history(it)).element, about(it)));
  const none = h("div.card", empty("No benchmarks yet", HOW));
  return [pageTitle("Benchmarks"), h("div.stack", all.length ? all : none)];
}

async function history(benchmark) {
  const runs = await api.benchmarkHistory(benchmark.id);
  const cells = (run) => [
    h("a", { href: linkTo("benchmarks", { run: run.id }) }, run.candidate_ref.name),
    run.incumbent_ref.name,
    run.status === "done" ? difference(run) : chip(...UNFINISHED[run.status]),
    moment(run.created_at),
  ];
  return runs.length
    ? table(["Model", "Against", "Difference", "Begun"], runs.map(cells))
    : empty("No runs yet", HOW_TO_RUN);
}

/** Coloured only where the whole interval is on one side. */
function difference({ score_delta: delta, delta_interval: [low, high] }) {
  const tone = low > 0 ? "good" : high < 0 ? "bad" : "";
  return [chip(tone, signed(delta)), " ", h("small", `${signed(low)} to ${signed(high)}`)];
}

async function oneRun(id) {
  const run = await api.benchmarkRun(id);
  const done = run.status === "done";
  const counts = {
    Scored: `${number(run.rows_scored)} of ${count(run.rows_total, "row")}`,
    ...(done && { Better: number(run.wins), Worse: number(run.losses), Tied: number(run.ties) }),
    Begun: moment(run.created_at),
  };
  const verdict = done ? h("p.verdict", run.verdict) : notice({ tone: "warning", text: run.status_reason });
  const byLabel = (each) => [each.label, number(each.rows), difference(each)];
  const cards = [
    card("Verdict", h("div.stack", verdict, facts(counts), bill(run))),
    run.by_label.length > 0 &&
      card("By label", table(["Label", "Rows", "Difference"], run.by_label.map(byLabel))),
    done && card("Rows that got worse", live(() => worse(run)).element),
  ];
  return [
    pageTitle("A benchmark run", h("a", { href: "#benchmarks" }, "All benchmarks")),
    h("div.stack", cards),
  ];
}

function bill(run) {
  const cells = ([side, { prompt_tokens: read, completion_tokens: written, cost, latency_ms: ms }]) => [
    run[`${side}_ref`]?.name ?? "The judge",
    run[`${side}_score`] == null ? "–" : decimal(run[`${side}_score`], 3),
    `${number(read)} in, ${number(written)} out`,
    cost == null ? "Unknown" : money(cost),
    ms == null ? "–" : `${number(ms)} ms`,
  ];
  const used = Object.entries(run.usage).filter(
    ([side, usage]) => side !== "judge" || usage.latency_ms != null,
  );
  return table(["Model", "Score", "Tokens", "Cost", "Mean latency"], used.map(cells));
}

async function worse(run) {
  function row(item) {
    const side = (name) => ({
      title: run[`${name}_ref`].name,
      facts: chip(item[name].passed ? "good" : "bad", `Score ${decimal(item[name].score)}`),
      message: answerOf(item[name]),
      note: item[name].judge?.reason,
    });
    const [before, toolNames, more] = [h("div"), new Map(), item.prompt.length - 1];
    const show = (message) => turn(message, null, toolNames);
    const ontoggle = () => fill(before, item.prompt.slice(0, -1).map(show));
    const earlier =
      more > 0 && h("details", { ontoggle }, h("summary", count(more, "earlier message")), before);
    const href = linkTo("conversations", { open: item.source_trace_id });
    const link = h("small", item.source_trace_id && h("a", { href }, "Whole conversation"));
    return h(
      "li",
      earlier,
      show(item.prompt.at(-1)),
      sideBySide([side("incumbent"), side("candidate")]),
      link,
    );
  }

  const items = await api.benchmarkLosses(run.id);
  items.sort((one, other) => run.worse.indexOf(one.ordinal) - run.worse.indexOf(other.ordinal));
  const none = run.losses ? "They have been erased since." : "No row scored lower than before.";
  return items.length ? h("ul.worse", items.map(row)) : empty("None", none);
}
