"""`loop-gateway grade`."""

import argparse
from collections import Counter

from gateway.cli import filters
from gateway.cli.progress import progress_line
from gateway.cli.shared import backend_from, command_line, report
from gateway.judging import grading, stored
from gateway.loop.ranks import FAILS_AT, PASSES_AT

_COUNTS = ("traces", "passed", "failed", "uncertain", "no_rule_applied", "changed")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    filters.add_arguments(parser)


def run(args: argparse.Namespace) -> None:
    counts = Counter(dict.fromkeys(_COUNTS, 0))
    with backend_from(args) as backend, progress_line() as show:
        for ids in stored.newest(backend, filters.query(args)):
            graded = grading.grade_stored(backend.store, list(ids))
            counts.update(_word(each.score) for each in graded.grades.values())
            counts.update(traces=len(graded.grades), changed=len(graded.signals))
            show(f"Graded: {counts['traces']:,}")
    said = " ".join(f"{name.replace('_', ' ').capitalize()}: {count:,}." for name, count in counts.items())
    hint = f"See the graders with: {command_line(args, 'grader list')}"
    report(args, counts, said, hint * (0 < counts["traces"] == counts["no_rule_applied"]))


def _word(score: float | None) -> str:
    if score is None:
        return "no_rule_applied"
    return "passed" if score >= PASSES_AT else "failed" if score <= FAILS_AT else "uncertain"
