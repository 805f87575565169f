"""Cut text into tokens and describe each by a few numbers. Training and tagging both use this.

A token is a word, a number, a mark, or one character of Chinese, Japanese or Korean. Everything works on
whole arrays, because a Python loop over the words would take longer than the network does.
"""

import unicodedata
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.intp]
Keys = NDArray[np.uint32]

SPACE, IGNORED, NEWLINE, DIGIT, MARK, LATIN, CYRILLIC, ARABIC, DEVANAGARI, LETTER = range(10)
HAN, HIRAGANA, KATAKANA, HANGUL, GAP = range(10, 15)
# Stands between the texts of a batch. Nothing looks further in one step, so no text sees another.
SEPARATOR = "\uffff" * 6
MAX_CHARACTERS = 1 << 15
# Each token gets this many rows of the lexicon, then this many rows of the table of spellings.
ENTRIES, SPELLINGS = 4, 7
SHAPES, _MATCHES, _FRAGMENTS = 15 * 5 * 3, 9**3, 1 << 15
SPELLING_ROWS = SHAPES + _MATCHES + 16 * 3 + _FRAGMENTS

_ROW_BITS = 18
LOW_BITS = np.uint32((1 << _ROW_BITS) - 1)

_SCRIPTS = {"LATIN": LATIN, "CYRILLIC": CYRILLIC, "ARABIC": ARABIC, "DEVANAGARI": DEVANAGARI}
_SCRIPTS |= {"HIRAGANA": HIRAGANA, "KATAKANA": KATAKANA, "KATAKANA-HIRAGANA": KATAKANA, "IDEOGRAPHIC": HAN}
_ALIKE = dict(zip("ىةیکłøđı’‘`“”„«»–—·•", 'يهيكlodi\'\'\'"""""--・・', strict=True))
_BASE = 0x9E3779B97F4A7C15
_INVERSE = pow(_BASE, -1, 1 << 64)
_MIXER = np.uint64(0xD6E8FEB86659FD93)
_CONTINUES = np.uint32(0x5BD1E995)
_PIECE_LENGTHS, _RUN_LENGTHS = np.arange(1, 13), np.arange(2, 9)
_FROM_BOTH_ENDS = np.concatenate((_PIECE_LENGTHS, -_PIECE_LENGTHS))
_ENDS_A_LINE = np.isin(np.arange(GAP + 1), (GAP, NEWLINE))
_IS_WORD = np.isin(np.arange(GAP + 1), range(LATIN, HAN))


def _classify(character: str) -> int:
    category = unicodedata.category(character)
    if character in "\n\r\u2028\u2029":
        return NEWLINE
    if category == "Zs":
        return SPACE
    if category == "Nd":
        return DIGIT
    script = _SCRIPTS.get(unicodedata.name(character, "").partition(" ")[0], LETTER)
    is_accent = category == "Mn" and not "\u0900" <= character < "\u1100"
    if is_accent or category == "Cf" or character in "\u0640\u093c":
        return IGNORED
    return script if category[0] in "LM" else MARK


@cache
def _alphabet() -> tuple[NDArray[np.uint8], NDArray[np.uint32], NDArray[np.bool_]]:
    """For each character: its class, 1 more than its form without case or accent, and if it is a capital."""
    classes, capitals = np.full(0x20001, MARK, np.uint8), np.zeros(0x20001, np.bool_)
    plain = np.arange(0x20001, dtype=np.uint32)
    for code in (*range(0x3400), *range(0xFB00, 0xFFFF)):
        character = chr(code)
        if len(usual := unicodedata.normalize("NFKC", character)) == 1:
            character = usual
        classes[code] = kind = _classify(character)
        capitals[code] = character.isupper()
        if LATIN <= kind <= LETTER:
            character = unicodedata.normalize("NFD", character.lower())[0]
        plain[code] = ord("0" if kind == DIGIT else _ALIKE.get(character, character)) & 0xFFFF
    # Past the basic plane lie mostly emoji, and from the last entry on, rare Chinese characters.
    plain[0x10000:], plain[-1] = 0x263A, 0x3400
    classes[0x3400:0xA000] = classes[0xF900:0xFB00] = classes[-1] = HAN
    classes[0xAC00:0xD7A4] = HANGUL
    classes[ord(SEPARATOR[0])] = GAP
    return classes, plain + 1, capitals


@cache
def _powers(base: int) -> NDArray[np.uint64]:
    return np.cumprod(np.full(MAX_CHARACTERS + 1, base, np.uint64), dtype=np.uint64)


class Tokens:
    """The tokens of a text of at most MAX_CHARACTERS. `starts` and `ends` are offsets into that text."""

    def __init__(self, text: str) -> None:
        classes, plain, capitals = _alphabet()
        codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32).astype(np.intp)
        kinds, kept = classes.take(codes, mode="clip"), None
        if IGNORED in kinds.tobytes():
            (kept,) = (kinds != IGNORED).nonzero()
            codes, kinds = codes[kept], kinds[kept]
        letters, edges = plain.take(codes, mode="clip"), np.ones(len(codes) + 1, np.bool_)
        rest = kinds[1:]
        edges[1:-1] = (rest != kinds[:-1]) | (rest >= HAN) | ((rest == MARK) & (letters[1:] != letters[:-1]))
        (bounds,) = edges.nonzero()
        (solid,) = kinds.take(bounds[:-1]).nonzero()
        # These two count the characters that were kept.
        self.starts, self.ends = self.left, self.right = bounds.take(solid), bounds[1:].take(solid)
        if kept is not None:
            self.starts, self.ends = kept[self.left], np.append(kept, len(text))[self.right]
        self.kinds = kinds.take(self.left).astype(np.intp)
        self._sums, counts = np.zeros(len(edges), np.uint64), np.zeros(len(edges), np.intp)
        (letters * _powers(_BASE)[: len(codes)]).cumsum(out=self._sums[1:])
        capitals.take(codes, mode="clip").cumsum(out=counts[1:])
        #: For each token, its first and its third row of spellings.
        self.looks = self._looks(counts)

    def keys(self, left: Ints, right: Ints, continues: bool | NDArray[np.bool_] = False) -> Keys:
        """A hash of each stretch of plain letters. A piece inside a word has another than a word's start."""
        sums = (self._sums.take(right) - self._sums.take(left)) * _powers(_INVERSE).take(left)
        keys: Keys = ((sums ^ (sums >> 29)) * _MIXER >> 32).astype(np.uint32)
        return keys if continues is False else keys ^ _CONTINUES * continues

    def _looks(self, capitals: Ints) -> Ints:
        left, right, looks = self.left, self.right, np.empty((len(self.left), 2), np.intp)
        before, lengths, spaces = capitals.take(left), right - left, left.copy()
        count, first = capitals.take(right) - before, capitals[1:].take(left) - before
        spaces[1:] -= right[:-1]
        # The script, the case (lower, Title, UPPER, MiXed, miXed) and the spaces before.
        case = np.where(count == first, first, np.where(count == lengths, 2, 4 - first))
        looks[:, 0] = (self.kinds * 5 + case) * 3 + np.minimum(spaces, 2)
        # The length, and how many other capitals the line has nearby. With none, lower case says little.
        lines = np.concatenate(([0], left[_ENDS_A_LINE.take(self.kinds)], [len(capitals) - 1]))
        line = lines[1:].searchsorted(left)
        low, high = np.maximum(left - 80, lines.take(line)), np.minimum(right + 80, lines[1:].take(line))
        near = np.minimum(np.maximum(capitals.take(high) - capitals.take(low) - count, 0), 2)
        looks[:, 1] = np.minimum(lengths, 15) * 3 + near + (SHAPES + _MATCHES)
        return looks


class Lexicon(NamedTuple):
    """A hash table from words, and pieces of words, to their rows in the table of meanings.

    A key's low bits choose a bucket. An entry there is the key, with the row in place of those bits.
    Row 0 is for the unknown. Up to `rich`, a row is one word's own. Later ones are shared by the rare words
    of which dictionaries say the same, such as "a family name".
    """

    buckets: Keys
    rich: int

    def find(self, keys: Keys) -> Keys:
        low = keys & LOW_BITS
        # A bucket's entries go first, because numpy is slow to reduce along a short axis.
        entries = np.bitwise_xor(self.buckets.take(low.ravel(), 0).T, (keys - low).ravel(), order="C")
        least: Keys = np.minimum.reduce(entries).reshape(keys.shape)
        return least * (least < LOW_BITS)

    def words(self, tokens: Tokens) -> Keys:
        return self.find(tokens.keys(tokens.left, tokens.right))


def describe(
    tokens: Tokens, lexicon: Lexicon, words: Keys, chosen: Ints, forget: NDArray[np.bool_] | None = None
) -> Ints:
    """The network's input for the chosen tokens. Training passes `forget`, to treat some as unknown."""
    left, right, kinds = tokens.left.take(chosen), tokens.right.take(chosen), tokens.kinds.take(chosen)
    rows, is_word = np.zeros((len(left), ENTRIES + SPELLINGS), np.intp), _IS_WORD.take(kinds)
    rows[:, 0] = words = words.take(chosen) * (forget is None or ~(forget & is_word))
    limit, pieces = right.copy(), np.zeros((len(left), 3), np.intp)
    if len(rare := (is_word & ((words == 0) | (words > lexicon.rich) | (kinds == ARABIC))).nonzero()[0]):
        pieces[rare] = _pieces(tokens, lexicon, left.take(rare), right.take(rare), kinds.take(rare))
    if len(signs := ((kinds >= HAN) & (kinds < GAP)).nonzero()[0]):
        breaks = np.append(left[signs[1:]] != right[signs[:-1]], True)
        limit[signs] = right[signs[breaks]][np.cumsum(breaks) - breaks]
        starting = _look_up(tokens, lexicon, left[signs], _RUN_LENGTHS, limit[signs] - left[signs], False)
        pieces[signs] = _words_around(starting * (forget is None or ~forget[signs, None]))
    rows[:, 1:ENTRIES] = pieces & LOW_BITS
    rows[:, ENTRIES : ENTRIES + 3 : 2] = tokens.looks.take(chosen, 0)
    rows[:, ENTRIES + 1] = SHAPES + np.minimum(pieces >> _ROW_BITS, 8) @ (81, 9, 1)
    starts = np.array((left, left, np.maximum(right - 2, left), np.maximum(right - 4, left)))
    ends = np.array((np.minimum(left + 2, limit), np.minimum(left + 4, right), right, right))
    fragments = tokens.keys(starts, ends).T + np.arange(4)
    rows[:, ENTRIES + 3 :] = (fragments & (_FRAGMENTS - 1)) + (SPELLING_ROWS - _FRAGMENTS)
    return rows


def _look_up(tokens: Tokens, lexicon: Lexicon, edges: Ints, sizes: Ints, room: Ints, continues: Any) -> Ints:
    """Each known stretch of a size from an edge, as its length and its row in one number, or else 0."""
    near, sizes = edges.reshape(len(room), -1), sizes * (abs(sizes) <= room[:, None])
    far = near + sizes
    rows = lexicon.find(tokens.keys(np.minimum(near, far), np.maximum(near, far), continues))
    found: Ints = (abs(sizes) << _ROW_BITS | rows) * np.logical_and(rows, sizes)
    return found


def _pieces(tokens: Tokens, lexicon: Lexicon, left: Ints, right: Ints, kinds: Ints) -> Ints:
    """The longest known start of each word, its longest known end, and the piece after that start."""
    pieces, goes_back = np.empty((len(left), 3), np.intp), _FROM_BOTH_ENDS < 0
    edges = np.where(goes_back, right[:, None], left[:, None])
    ends = _look_up(tokens, lexicon, edges, _FROM_BOTH_ENDS, right - left - 1, goes_back)
    pieces[:, :2] = np.maximum.reduce(ends.reshape(len(left), 2, -1), 2)
    rest = left + (pieces[:, 0] >> _ROW_BITS)
    pieces[:, 2] = np.maximum.reduce(_look_up(tokens, lexicon, rest, _PIECE_LENGTHS, right - rest, True), 1)
    # Arabic writes "and", "to" and "with" onto the next word, so there the third is the word without them.
    if len(arabic := (kinds == ARABIC).nonzero()[0]):
        pieces[arabic, 2] = 0
        for cut in (3, 2, 1):
            rows = lexicon.find(tokens.keys(np.minimum(left + cut, right), right)) * (left + cut + 1 < right)
            known = arabic[rows[arabic] > 0]
            pieces[known, 2] = cut << _ROW_BITS | rows[known]
    return pieces


def _words_around(starting: Ints) -> Ints:
    """For each character, the longest known word that starts with it, ends with it, and holds it inside."""
    ending, first = np.zeros_like(starting), starting.max(1)
    for column, size in enumerate(_RUN_LENGTHS):
        ending[size - 1 :, column] = starting[: 1 - size, column]
    inside = np.zeros_like(first)
    for step in range(1, _RUN_LENGTHS[-1] - 1):
        holders = np.flatnonzero(
            first[:-step] >> _ROW_BITS > np.maximum(step + 1, inside[step:] >> _ROW_BITS)
        )
        inside[holders + step] = first[holders]
    return np.array((first, ending.max(1), inside)).T
