// Saves that failed, or met a colleague's. They stay on screen, in every section, until sent again or discarded.

import { fill, h } from "./dom.js";
import { opinion } from "./opinions.js";
import { Overtaken, saves } from "./saves.js";
import { button, prose } from "./widgets.js";

const WHAT = { accepted: "Good", rejected: "Bad", edited: "A correction", withdrawn: "A withdrawal" };

export function unsavedNotices(box) {
  saves.addEventListener("change", () => fill(box, [...saves.failed()].map(notice)));
  addEventListener("beforeunload", (event) => saves.anyUnsaved() && event.preventDefault());
}

function notice([id, { body, link, problem }]) {
  const overtaken = problem instanceof Overtaken;
  const what = [h("b", "Not saved: "), `${WHAT[body.verdict]} for `, h("a", { href: link }, "this answer")];
  const again = () => saves.send(id, body);
  return h(
    "div.failure",
    { role: "alert" },
    h("p", what, overtaken ? ". It was judged meanwhile:" : prose(`. ${problem.message}`)),
    overtaken && opinion(problem.signal),
    button(overtaken ? "Save mine anyway" : "Try again", again, { "data-key": `again ${id}` }),
    button("Discard", () => saves.giveUp(id), { "data-key": `discard ${id}` }),
  );
}
