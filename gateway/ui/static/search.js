// Where a text holds what was searched for. As on the server, case and accents don't count.

const PLAIN = { ø: "o", ł: "l", đ: "d", ħ: "h", ı: "i", æ: "ae", œ: "oe", ß: "ss", ς: "σ" };
const ACCENTED = new RegExp(`[\\u0300-\\u036f${Object.keys(PLAIN).join("")}]`, "g");
const BEYOND_ASCII = /[^\0-\x7f]/u;

const fold = (text) =>
  text
    .toLowerCase()
    .normalize("NFD")
    .replace(ACCENTED, (each) => PLAIN[each] ?? "");

export class Search {
  #pattern;

  /** It finds all of `typed` where that stands together, else its words and "phrases"; and any of `also`. */
  constructor(typed, also = []) {
    const terms = [...typed.matchAll(/["“„]([^"“”]+)["“”]|\S+/g)].map(([word, phrase]) => phrase ?? word);
    const literal = (term) => term.replace(/[.*+?^${}()|[\]\\]/g, "\\$&").replace(/\s+/g, "\\s+");
    const sought = [typed, ...terms, ...also].map(fold).filter((term) => term.trim());
    const longestFirst = sought.sort((one, other) => other.length - one.length);
    this.#pattern = new RegExp(longestFirst.map(literal).join("|") || "(?!)", "gu");
  }

  test(text) {
    return fold(text).search(this.#pattern) >= 0;
  }

  /** The start and end of each match. */
  ranges(text) {
    const extent = ({ 0: match, index }) => [index, index + match.length];
    const found = Array.from(fold(text).matchAll(this.#pattern), extent);
    if (!found.length || !BEYOND_ASCII.test(text)) return found;
    const origins = [];
    let at = 0;
    for (const character of text) {
      for (let n = character < "\x80" ? 1 : fold(character).length; n; n--) origins.push(at);
      at += character.length;
    }
    // A match that ends within a character, as "a" does in "æ", takes all of it.
    const after = (end) =>
      origins[end] === origins[end - 1] ? after(end + 1) : (origins[end] ?? text.length);
    let done = 0;
    return found.map(([start, end]) => [Math.max(origins[start], done), (done = after(end))]);
  }
}
