// Calls over time, stacked by what became of them. The legend holds the same totals as text.

import { h, svg } from "./dom.js";
import { count, moment, number, sentence, sum } from "./format.js";
import { card, empty } from "./widgets.js";

const HOURS_PER_BAR = { 24: 1, 168: 6, 720: 24 };
const SKIP_COLOURS = 6;

export function chart({ series, since, hours }) {
  const title = "Captured and skipped";
  if (!series.length) return card(title, empty("Nothing to chart yet", "Calls appear here within seconds."));
  const width = HOURS_PER_BAR[hours] * 3600;
  const bars = Array.from({ length: hours / HOURS_PER_BAR[hours] }, () => new Map());
  const totals = new Map([["captured", 0]]);
  for (const { hour, name, count: n } of series) {
    const bar = bars[Math.min(Math.floor((hour - since) / width), bars.length - 1)];
    for (const tally of [bar, totals]) tally.set(name, (tally.get(name) ?? 0) + n);
  }
  const names = ["captured", ...[...totals.keys()].slice(1).sort((a, b) => totals.get(b) - totals.get(a))];
  const colour = (name) => `series-${Math.min(names.indexOf(name), SKIP_COLOURS)}`;
  const top = roundUp(Math.max(...bars.map((bar) => sum([...bar.values()]))));

  function column(bar, place) {
    const slot = 100 / bars.length;
    const across = { x: `${(place + 0.14) * slot}%`, width: `${0.72 * slot}%` };
    let y = 100;

    function piece(name) {
      const height = (100 * bar.get(name)) / top;
      const tip = `From ${moment((since + place * width) * 1000)}. ${sentence(name)}: ${count(bar.get(name), "call")}`;
      y -= height;
      return svg(
        "rect",
        { ...across, y: `${y}%`, height: `${height}%`, class: colour(name) },
        svg("title", tip),
      );
    }

    const pieces = names.filter((name) => bar.has(name)).map(piece);
    return [svg("rect", { ...across, y: 0, height: "100%", class: "slot" }), pieces];
  }

  const label = `Calls in bars of ${count(HOURS_PER_BAR[hours], "hour")}. The totals follow.`;
  const entry = (name) => h("li", h(`i.${colour(name)}`), sentence(name), h("b", number(totals.get(name))));
  const drawn = plot(label, [top, top / 2, 0].map(number), [moment(since * 1000), "Now"], bars.map(column));
  return card(title, [drawn, h("ul.legend", names.map(entry))]);
}

/** The frame of a chart. `scale` runs from the top down. */
export function plot(label, scale, times, ...shapes) {
  const tick = (text) => h("span", text);
  const ticks = (name, texts) => h(name, { "aria-hidden": true }, texts.map(tick));
  const picture = svg("svg", { role: "img", "aria-label": label }, shapes);
  return h("div.chart", ticks("div.scale", scale), picture, ticks("div.times", times));
}

/** To a number whose half is also whole and round. */
function roundUp(n) {
  const step = 2 * 10 ** Math.max(Math.floor(Math.log10(n / 2)), 0);
  return Math.ceil(n / step) * step;
}
