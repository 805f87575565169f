// The first screen: totals, why calls were not recorded, the sources, the chart and delivery.

import { api } from "./api.js";
import { chart } from "./chart.js";
import { delivery } from "./delivery.js";
import { diagnosis } from "./diagnosis.js";
import { fill, h } from "./dom.js";
import { number, percent, sum } from "./format.js";
import { sources } from "./sources.js";
import { failure, loading, options, pageTitle, tile } from "./widgets.js";

const PERIODS = [
  [24, "Last 24 hours"],
  [168, "Last 7 days"],
  [720, "Last 30 days"],
];
// Each refresh asks a hosted loop for its consent records.
const REFRESH_MS = { embedded: 3000, hosted: 15000 };

export function overview(leaving) {
  const period = h("select", { "aria-label": "Period", onchange: refresh }, options(PERIODS));
  const problem = h("div");
  const body = h("div.overview", loading());
  let latest = 0;
  let timer;
  let pause = REFRESH_MS.embedded;
  let parts = [];

  async function refresh() {
    clearTimeout(timer);
    if (leaving.aborted) return;
    const mine = ++latest;
    try {
      const status = await api.status(period.value);
      if (mine !== latest) return;
      pause = REFRESH_MS[status.loop];
      fill(problem);
      draw(status);
    } catch (error) {
      if (mine !== latest) return;
      if (!problem.hasChildNodes()) fill(problem, failure(error, refresh));
      if (!parts.length) fill(body);
    }
    timer = setTimeout(() => document.hidden || refresh(), pause);
  }

  /** A part is replaced only if it changed, so that a refresh takes nobody's selection or place. */
  function draw(status) {
    const totals = addUp(status.sources);
    const drawn = {
      totals: tiles(totals, status.outbox),
      why: diagnosis(status, totals, refresh),
      chart: chart(status),
      sources: sources(status, refresh),
      delivery: delivery(status),
    };
    if (!parts.length) {
      parts = Object.keys(drawn).map((name) => h(`div.area-${name}`));
      fill(body, parts);
    }
    Object.values(drawn).forEach((part, n) => part.isEqualNode(parts[n].firstChild) || fill(parts[n], part));
  }

  document.addEventListener("visibilitychange", () => document.hidden || refresh(), { signal: leaving });
  refresh();
  return [pageTitle("Overview", period), problem, body];
}

function addUp(all) {
  const total = (pick) => sum(all.flatMap(pick));
  const captured = total((source) => source.captured);
  const skipped = total((source) => Object.values(source.skipped));
  return { captured, skipped, calls: captured + skipped, delivered: total((source) => source.delivered) };
}

function tiles({ calls, captured, skipped, delivered }, outbox) {
  const share = (n) => calls > 0 && `${percent(n / calls)} of calls`;
  return h(
    "dl.tiles",
    tile("Calls", number(calls)),
    tile("Captured", number(captured), share(captured)),
    tile("Skipped", number(skipped), share(skipped)),
    tile("Delivered", number(delivered), outbox.waiting > 0 && `${number(outbox.waiting)} waiting`),
  );
}
