// Trace text with its placeholders and search matches highlighted. It stays text throughout.

import { h } from "./dom.js";

const PLACEHOLDER = /\[redacted:([\w.-]+):([a-z]+)\]/g;

export function marked(text, search) {
  const pieces = [];
  let done = 0;
  for (const found of text.matchAll(PLACEHOLDER)) {
    pieces.push(matches(text.slice(done, found.index), search), placeholder(found, search));
    done = found.index + found[0].length;
  }
  return [pieces, matches(text.slice(done), search)];
}

/** Spelt out in full, so that what is read and copied is exactly what is stored. */
const placeholder = ([whole, kind, suffix], search) =>
  h(
    "mark.redacted",
    { "data-kind": kind, dir: "ltr" },
    search?.test(whole) ? matches(whole, search) : ["[redacted:", h("b", kind), `:${suffix}]`],
  );

function matches(text, search) {
  let done = 0;
  const pieces = (search?.ranges(text) ?? []).map(([start, end]) => [
    text.slice(done, start),
    h("mark.match", text.slice(start, (done = end))),
  ]);
  return [pieces, text.slice(done)];
}

/** The longest match in the text that shows most of what was searched for. */
export function bestMatch(parent) {
  const marksIn = (text) => [...text.querySelectorAll(".match")];
  const covered = (text) =>
    [...new Set(marksIn(text).map((mark) => mark.textContent.toLowerCase()))].join("");
  const most = (items, size) =>
    items.reduce((best, each) => (size(each) > size(best) ? each : best), items[0]);
  const text = most([...parent.querySelectorAll(":has(> .match)")], (each) => covered(each).length);
  return text && most(marksIn(text), (mark) => mark.textContent.length);
}
