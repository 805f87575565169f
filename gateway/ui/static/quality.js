// How good the answers are, by the queue's random sample: over time, by group, and how far judges can be trusted.

import { address } from "./address.js";
import { api } from "./api.js";
import { plot } from "./chart.js";
import { h, svg } from "./dom.js";
import { AGES, offer, queryOf, scopeFields } from "./filters.js";
import { count, decimal, number, sentence } from "./format.js";
import { card, chip, empty, live, options, pageTitle, table, tile } from "./widgets.js";

const GROUPS = ["source", "model", "label"];
const STEPS = [
  ["", "By week"],
  ["day", "By day"],
];
const DAY_MS = 86400_000;

const whole = (share) => `${decimal(share * 100, share > 0 && share < 0.01 ? 1 : 0)}%`;
const range = ({ low, high }) => `${whole(low)} to ${whole(high)}`;

export function quality(leaving) {
  const period = h("select", { "aria-label": "Period" }, options(AGES));
  const step = h("select", { "aria-label": "Step" }, options(STEPS));
  const [source, label] = scopeFields().selects;
  const selects = { source, label, days: period, by: step };

  async function read() {
    const chosen = address.params();
    for (const [name, select] of Object.entries(selects)) select.value = offer(select, chosen[name] ?? "");
    const query = queryOf({ source: chosen.source, label: chosen.label, days: chosen.days });
    const by = chosen.by === "day" ? "day" : "week";
    const [judges, overTime, ...grouped] = await Promise.all([
      api.definitions("judge"),
      ...[by, ...GROUPS].map((each) => api.quality({ ...query, by: each })),
    ]);
    const breakdown = ({ groups: all }, n) =>
      all.length > 0 && card(`By ${GROUPS[n]}`, groups(GROUPS[n], all));
    const measured = overTime.leaks.n > 0 && [
      tiles(overTime),
      overTime.good.n > 0 && card(`Good answers by ${by}`, timeline(overTime.groups, by)),
      grouped.map(breakdown),
    ];
    const how = "One in five of the queue's answers is drawn at random. Only reviews of those count here.";
    const unmeasured = h(
      "div.card",
      empty("No sample yet", how, h("a", { href: "#queue" }, "Open the queue")),
    );
    const trust = judges.length > 0 && card("Judges against reviewers", agreements(judges));
    return h("div.stack", measured || unmeasured, trust);
  }

  const figures = live(read);
  const onchange = () =>
    address.go(Object.fromEntries(Object.entries(selects).map(([name, { value }]) => [name, value])));
  address.addEventListener("change", () => leaving.aborted || figures.refresh(), { signal: leaving });
  const choices = h("div.actions", { onchange }, Object.values(selects));
  return [pageTitle("Quality", choices), figures.element];
}

function tiles({ good, leaks, waiting }) {
  const estimate = (label, its, noun) =>
    tile(label, its.n ? whole(its.rate) : "–", `95% interval ${range(its)}, from ${count(its.n, noun)}`);
  const lean = waiting > 0 && "If these are the hard ones, the figures lean high";
  return h(
    "dl.tiles.three",
    estimate("Good answers", good, "answer"),
    estimate("Conversations with a missed value", leaks, "conversation"),
    tile("Drawn, and not yet judged", number(waiting), lean),
  );
}

/** A dot for each period, and a line for its interval. A period with no sample leaves a gap. */
function timeline(all, by) {
  const periods = all.filter((each) => each.good.n);
  const [first, last] = [periods[0], periods.at(-1)].map((each) => Date.parse(each.name));
  const width = DAY_MS * (by === "week" ? 7 : 1);
  const y = (share) => `${100 - share * 100}%`;

  function point({ name, good }) {
    const x = `${(100 * (Date.parse(name) - first + width / 2)) / (last - first + width)}%`;
    return svg(
      "g",
      svg("title", `${name}: ${whole(good.rate)}, ${range(good)}, from ${count(good.n, "answer")}`),
      svg("line", { class: "reach", x1: x, x2: x, y1: y(good.low), y2: y(good.high) }),
      svg("circle", { cx: x, cy: y(good.rate), r: 4 }),
    );
  }

  const rules = [0, 0.5, 1].map((at) =>
    svg("line", { class: "rule", x1: 0, x2: "100%", y1: y(at), y2: y(at) }),
  );
  const ends = [...new Set([periods[0].name, periods.at(-1).name])];
  const label = `The share of good answers in each ${by}, with its 95% interval. The figures follow.`;
  return [
    h("div.estimates", plot(label, ["100%", "50%", "0%"], ends, rules, periods.map(point))),
    h("details", h("summary", "The figures"), groups(by, all)),
  ];
}

function groups(by, all) {
  const x = (share) => `${share * 100}%`;
  const bar = ({ rate, low, high }) =>
    svg(
      "svg",
      { class: "estimates interval", "aria-hidden": true },
      svg("line", { class: "rule", x1: 0, x2: "100%", y1: "50%", y2: "50%" }),
      svg("line", { class: "reach", x1: x(low), x2: x(high), y1: "50%", y2: "50%" }),
      svg("circle", { cx: x(rate), cy: "50%", r: 4 }),
    );
  const figure = (its) => (its.n ? [h("b", whole(its.rate)), " ", h("small", range(its))] : "–");
  const cells = ({ name, good, leaks }) => [
    h("bdi", name),
    [figure(good), good.n > 0 && bar(good)],
    number(good.n),
    figure(leaks),
  ];
  return table([sentence(by), "Good", "Answers", "Missed a value"], all.map(cells), "groups");
}

export function standing({ agreement, trusted }) {
  if (!trusted) return chip("bad", "Disagrees, so it trains nothing");
  return agreement.n < 30 ? chip("warn", `Unproven: ${agreement.n} of 30 reviews`) : chip("good", "Agrees");
}

function agreements(judges) {
  const cells = (judge) => {
    const { n, kappa, false_pass: passed, false_fail: failed } = judge.agreement;
    const counts = [n, passed, failed].map(number);
    return [h("bdi", judge.name), standing(judge), kappa == null ? "–" : decimal(kappa), ...counts];
  };
  const heads = ["Judge", "Standing", "Kappa", "Both judged", "Wrongly passed", "Wrongly failed"];
  const note =
    "Of all reviews, whatever the filters. Kappa is 0 for chance and 1 for full agreement; a judge needs 0.4.";
  return [table(heads, judges.map(cells)), h("small", note)];
}
