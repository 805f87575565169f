// Small parts that every section uses.

import { fill, h } from "./dom.js";
import { sentence } from "./format.js";

/** The gateway's messages put commands and settings in backticks. */
export const prose = (text) => text.split("`").map((part, n) => (n % 2 ? h("code", part) : part));

export const button = (label, onclick, attributes) =>
  h("button", { type: "button", onclick, ...attributes }, label);

export const field = (label, control, hint) =>
  h("label.field", h("span", label), control, hint && h("small", prose(hint)));

export const checkbox = (label, control) => h("label.check", control, label);

export const chip = (tone, text = sentence(tone)) => h("span", { class: `chip ${tone}` }, text);

export const notice = ({ tone = "", text }) => h("p", { class: `notice ${tone}` }, prose(text));

/** From names to values. One without a value is left out. */
export function facts(named) {
  const fact = ([name, value]) => value && h("div", h("dt", name), h("dd", value));
  return h("dl.facts", Object.entries(named).map(fact));
}

export const tile = (label, value, note) =>
  h("div.card", h("dt", label), h("dd", h("b", value), h("small", note)));

/** On a narrow screen each row becomes a block, whose cells carry their headings. */
export function table(heads, rows, name = "") {
  const heading = (text) => h("th", { scope: "col" }, text);
  const cell = (content, n) => h("td", { "data-label": heads[n] }, content);
  const row = (cells) => h("tr", cells.map(cell));
  return h(
    "table",
    { class: `rows ${name}` },
    h("thead", h("tr", heads.map(heading))),
    h("tbody", rows.map(row)),
  );
}

export const item = (content) => h("li", content);

export const pageTitle = (text, ...beside) => h("div.title", h("h1", text), beside);

/** Each is a value and its label, or a value that is its own. */
export const options = (choices) =>
  choices.map((each) => [each].flat()).map(([value, label = value]) => h("option", { value }, label));

/** `beside` stands next to the title. */
export const card = (title, body, beside) =>
  h("section.card", { "aria-label": title }, h("header", h("h2", title), beside), body);

export const loading = (text = "Loading…") => h("p.state.loading", { role: "status" }, text);

export const empty = (title, text, action) => h("div.state", h("strong", title), h("p", prose(text)), action);

export const failure = (error, retry) =>
  h("div.failure", { role: "alert" }, h("p", prose(error.message)), retry && button("Try again", retry));

/** Shows what `read` gives, or its failure. `refresh` passes its arguments on, and the latest call wins. */
export function live(read, waiting) {
  const element = h("div.live", loading(waiting));
  let latest = 0;

  async function refresh(...given) {
    const mine = ++latest;
    element.ariaBusy = true;
    const shown = await read(...given).catch((error) => failure(error, () => refresh(...given)));
    if (mine !== latest) return;
    element.ariaBusy = null;
    fill(element, shown);
  }

  refresh();
  return { element, refresh };
}

/** The name gains the time, so that no two files share one. */
export function download(blob, name, extension) {
  const stamp = new Date().toISOString().replace(/[-:]|\..*/g, "");
  const href = URL.createObjectURL(blob);
  const plain = name.replace(/[^\p{L}\p{N}@_-]+/gu, "-").slice(0, 80);
  h("a", { href, download: `${plain}-${stamp}.${extension}` }).click();
  URL.revokeObjectURL(href);
}

let toastTimer;

export function toast(text) {
  const box = document.getElementById("toast");
  box.replaceChildren(h("p", prose(text)));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => box.replaceChildren(), 6000);
}
