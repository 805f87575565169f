// The state of each stage between a call and the loop.

import { h } from "./dom.js";
import { count, duration, number, sum } from "./format.js";
import { card, prose } from "./widgets.js";

export function delivery({ loop, store, upstreams, outbox, processes, sources, names }) {
  const states = new Set(processes.flatMap((process) => process.workers.map((worker) => worker.redactor)));
  const ready = states.size && !states.has("loading");
  const redactor = states.has("unavailable") ? "Unavailable" : ready ? "Ready" : "Loading";
  const queued = sum(processes.map((process) => process.queue_exchanges));
  const dropped = count(sum(sources.flatMap((source) => Object.values(source.dropped))), "trace");
  const aside =
    outbox.set_aside > 0 &&
    prose(`; ${number(outbox.set_aside)} set aside, see \`loop-gateway outbox list\``);
  const stage = (name, value, ...note) => h("div", h("dt", name), h("dd", value, h("small", note)));
  const stages = [
    stage("Upstream", upstreams.join(", "), `${count(queued, "exchange")} queued in memory`),
    stage("Redactor", redactor, names ? "Names on" : "Names off"),
    outbox.waiting
      ? stage(
          "Outbox",
          `${number(outbox.waiting)} waiting`,
          `The oldest for ${duration(outbox.oldest_seconds)}`,
        )
      : stage("Outbox", "Empty", store === "sqlite" ? "In SQLite" : "In PostgreSQL"),
    stage("Loop", loop === "hosted" ? "Hosted" : "Embedded", `${dropped} dropped`, aside),
  ];
  return card("Delivery", h("dl.stages", stages));
}
