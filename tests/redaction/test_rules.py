"""Runs the true and false examples that stand beside each rule."""

import re
import subprocess
import sys
import tomllib

import pytest

from redaction._rules import FOLDER, Parts, expand, rules
from redaction._scan import Scan
from tests.redaction.examples import check_example, proposed

RULES = [rule for path in sorted(FOLDER.glob("*.toml")) for rule in rules(path.stem)]
LANGUAGES = {
    path.stem: tomllib.loads(path.read_text(encoding="utf-8")) for path in FOLDER.glob("languages/*.toml")
}


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.title)
def test_a_rule_finds_its_true_examples_and_leaves_its_false_ones(rule):
    assert rule.finds
    assert rule.leaves
    if not rule.read and rule.file == "fields":
        picks = [rule in Scan(example).picked for example in (*rule.finds, *rule.leaves)]
        assert picks == [True] * len(rule.finds) + [False] * len(rule.leaves)
        return
    for example in rule.finds:
        case = example if "«" in example else f"see [«{example}»] there"
        check_example(case)
        # Otherwise another rule could be doing this one's work.
        by_rule = {each.rule.partition(": ")[2] for each in proposed(case)}
        assert (
            by_rule & {rule.name, "A label and its value" * (rule.file == "labels")} or "formats" in rule.name
        )
    for example in rule.leaves:
        check_example(example)


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.toml")), ids=lambda path: path.stem)
def test_every_part_that_code_names_is_a_pattern(path):
    """Patterns are compiled only when a text needs them, so a misspelt one could lie in wait."""
    sources = (each.read_text("utf-8") for each in FOLDER.parent.rglob("*.py"))
    for source in (each for each in sources if f'_P = Parts("{path.stem}")' in each):
        assert all(getattr(Parts(path.stem), name).pattern for name in re.findall(r"\b_P\.(\w+)", source))


def test_every_list_of_words_is_one_that_is_read():
    package = FOLDER.parent
    source = "".join(path.read_text("utf-8") for path in [*package.rglob("*.py"), *FOLDER.glob("*.toml")])
    named = set(re.findall(r"\w+", source))
    assert {name for lists in LANGUAGES.values() for name in lists} - named == set()


def test_the_class_of_capitals_holds_nothing_else():
    capital = re.compile(expand("[{UPPER}]", "addresses"))
    matched = "".join(capital.findall("".join(map(chr, range(0x3000)))))
    assert all(map(str.isupper, matched))
    assert set("AÉŘŁİΩЖ") <= set(matched)


def test_presidios_recognizers_work_without_spacy():
    program = """
import sys
from redaction import Redactor
counts = Redactor(names=False).redact("4111 1111 1111 1111 or 3c:22:fb:81:5e:07 or ana@example.org").counts
print(sorted(counts), {"spacy", "presidio_analyzer", "tldextract", "unittest.mock"} & set(sys.modules))
"""
    output = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert output == "['card', 'device', 'email'] set()\n"
