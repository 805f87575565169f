"""`loop-gateway benchmark`."""

import argparse
import shlex
from collections.abc import Iterator

from gateway.benchmarks import pinning, records, report
from gateway.benchmarks.results import SIDES
from gateway.benchmarks.running import BenchmarkRun, Contest
from gateway.cli import asking, filters, shared
from gateway.cli.shared import backend_from, between, command_line, counted, name, operator, table
from gateway.core.errors import UserError
from gateway.core.values import Json
from gateway.datasets.built import OUTLIVES_RETENTION
from gateway.delivery.backend import Backend
from gateway.models.client import Model

_WORSE_SHOWN, _LONGEST_TEXT = 5, 200
_TRAINED = (
    "Warning: a built set trains on {} of its rows, which would flatter a model trained on that set. "
    "Build a new one, which leaves them out."
)
_CUT = "Answers that were empty or cut short: {}. If they need more room, create one with more --max-tokens."
_NO_GAIN = "Accepted answers are the right ones here, so no model beats them. Add --against the old model."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    create = actions.add_parser("create", help="freeze judged questions, which then stay out of training")
    running = actions.add_parser("run", help="compare a model with another, or with the recorded answers")
    actions.add_parser("list", help="list the benchmarks")
    show = actions.add_parser("show", help="show a benchmark and its runs")
    retire = actions.add_parser("retire", help="free its name and its conversations; its runs stay")
    for each in (create, running, show, retire):
        each.add_argument("name", metavar="NAME", type=name)
    add, rows = create.add_argument, between(int, pinning.FEWEST_ROWS, pinning.MOST_ROWS)
    add("--check", choices=("exact", "judge"), default="judge", help="what scores an answer; default: judge")
    add("--judge", metavar="NAME", type=name, help="the judge to freeze; default: a built-in rubric")
    add("--size", metavar="N", type=rows, help="the most rows; default: %(default)s")
    add("--max-tokens", metavar="N", type=between(int, 1, 10**6), help="default: %(default)s")
    create.set_defaults(**pinning.Wanted._field_defaults)
    filters.add_arguments(create)
    add = running.add_argument
    add("--model", metavar="M", type=name, required=True, help="the candidate")
    add("--against", metavar="M2", type=name, help="the incumbent; default: the recorded answers")
    add("--against-upstream", metavar="U2", type=name)
    add("--system", metavar="FILE", help="a new system prompt, for the candidate alone")
    add("--judge-model", metavar="M", type=name, help="default: the judge's own, else M2 or the candidate")
    add("--judge-upstream", metavar="U", type=name)
    add("--fail-if-worse", action="store_true", help="exit with 1 if the candidate is worse beyond chance")
    asking.add_arguments(running)


def run(args: argparse.Namespace) -> int:
    with backend_from(args) as backend:
        backend.embedded()
        if args.action == "run":
            return _run(args, backend)
        actions = {"create": _create, "list": _list, "show": _show, "retire": _retire}
        shared.report(args, *actions[args.action](args, backend))
    return 0


def _create(args: argparse.Namespace, backend: Backend) -> tuple[Json, str]:
    if args.judge and args.check == "exact":
        raise UserError("An exact check asks no judge. Leave out --judge or --check.")
    options = (args.check, None, filters.query(args), args.size, args.judge, args.max_tokens)
    made = pinning.create(backend, pinning.Wanted(args.name, *options), operator())
    command = command_line(args, f"benchmark run {shlex.quote(made['name'])} --model M")
    said = f"{_heading(made)} Its conversations now stay out of training exports.\n{OUTLIVES_RETENTION}"
    said += f"\n{_TRAINED.format(trained)}" if (trained := made["rows_in_built_sets"]) else ""
    return made, f"{said}\nCompare a model with: {command}"


def _list(args: argparse.Namespace, backend: Backend) -> tuple[Json, str]:
    with backend.store.read() as db:
        found = [records.shown(db, each) for each in records.listed(db, records.BENCHMARK)]
    rows = [(e["name"], e["check"], e["item_count"], e["status"], e["created_at"][:10]) for e in found]
    none = f"No benchmarks. Make one with: {command_line(args, 'benchmark create NAME')}"
    said = table(("NAME", "CHECK", "ROWS", "STATUS", "MADE"), rows) if found else none
    return {"benchmarks": found, "total": len(found)}, said


def _show(args: argparse.Namespace, backend: Backend) -> tuple[Json, str]:
    with backend.store.read() as db:
        found = records.shown(db, records.find(db, records.BENCHMARK, args.name))
        points = report.history(db, found["id"])
    runs = (f"{e['created_at'][:16].replace('T', ' ')}  {e['verdict'] or e['status_reason']}" for e in points)
    return found | {"points": points}, "\n".join([_heading(found), f"Digest: {found['items_digest']}", *runs])


def _retire(args: argparse.Namespace, backend: Backend) -> tuple[Json, str]:
    retired = records.retire(backend.store, args.name, operator())
    return retired, "Retired. Its conversations may be trained on again."


def _heading(benchmark: Json) -> str:
    how = "the exact check" if benchmark["check"] == "exact" else f"the {benchmark['judge_name']} judge"
    retired = " It is retired." * (benchmark["status"] == "retired")
    return f"{benchmark['name']} has {counted(benchmark['item_count'], 'row')}, scored by {how}.{retired}"


def _run(args: argparse.Namespace, backend: Backend) -> int:
    """Exits with 1 if there is no score."""
    with backend.store.read() as db:
        benchmark = records.find(db, records.BENCHMARK, args.name)
    if benchmark["status"] == "retired":
        raise UserError("That benchmark is retired. Create another.")
    contest = _contest(args, backend, benchmark)
    work = BenchmarkRun(backend, benchmark, contest)
    judged = f", judged by {contest.judge}" if contest.judge else ""
    against = contest.incumbent or report.RECORDED
    asked = f"{counted(work.calls, 'call')}: {contest.candidate} against {against}{judged}"
    asked += ", to finish a run that was cut short" * bool(work.resumed)
    done = asking.carry_out(args, backend, work, asked, *contest.models)
    shared.report(args, done, "\n\n".join(_describe(backend, done)))
    if done["status"] != "done":
        shared.say(done["status_reason"])
        return 1
    return int(args.fail_if_worse and done["delta_interval"][1] < 0)


def _contest(args: argparse.Namespace, backend: Backend, benchmark: Json) -> Contest:
    if args.against_upstream and not args.against:
        raise UserError("--against-upstream needs a model. Add --against M2.")
    if (system := args.system and shared.read_text(args.system)) is not None and not system.strip():
        raise UserError("The file for --system is empty. Write the prompt into it.")
    upstreams = {args.model: args.upstream} | ({args.against: args.against_upstream} if args.against else {})
    named = args.judge_model or benchmark["judge_model"] or args.against or args.model
    judge = Model(backend.config, named, args.judge_upstream or upstreams.get(named))
    return Contest(
        Model(backend.config, args.model, args.upstream),
        Model(backend.config, args.against, args.against_upstream) if args.against else None,
        judge if benchmark["check"] == "judge" else None,
        system and system.strip(),
    )


def _describe(backend: Backend, run: Json) -> Iterator[str]:
    def figure(value: float | None, form: str, otherwise: str = "") -> str:
        return otherwise if value is None else form.format(value)

    def row(side: str, model: str) -> tuple[object, ...]:
        used = run["usage"][side]
        scores = figure(run.get(f"{side}_score"), "{:.3f}"), figure(run.get(f"{side}_pass_rate"), "{:.0%}")
        bill = figure(used["cost"], "${:,.4f}", "unknown"), figure(used["latency_ms"], "{:,} ms")
        return side, model, *scores, f"{used['prompt_tokens'] + used['completion_tokens']:,}", *bill

    if run["verdict"]:
        yield "{verdict}\nRows better: {wins}. Worse: {losses}. The same: {ties}.".format_map(run)
    models = {side: run[f"{side}_ref"]["name"] for side in SIDES} | {"judge": run["judge_model"]}
    heads = ("", "MODEL", "SCORE", "PASSED", "TOKENS", "COST", "MEAN LATENCY")
    yield table(heads, (row(side, model) for side, model in models.items() if model))
    if run["answers_cut"]:
        yield _CUT.format(run["answers_cut"])
    if run["incumbent_score"] == 1 and models["incumbent"] == report.RECORDED and not run["judge_model"]:
        yield _NO_GAIN
    if run["verdict"] and models["judge"] == models["candidate"] != models["incumbent"]:
        yield "The candidate judged its own answers, which models tend to favour. See --judge-model."
    if run["by_label"]:
        yield table(("LABEL", "ROWS", "DIFFERENCE", "95% INTERVAL"), map(_label, run["by_label"]))
    if worse := run["worse"][:_WORSE_SHOWN]:
        with backend.store.read() as db:
            items = {each["ordinal"]: each for each in report.run_items(db, run)}
        yield f"Rows that got worse ({len(worse)} of {run['losses']}; --json numbers them all):"
        yield from (_worse(items[each]) for each in worse if each in items)


def _label(its: Json) -> tuple[object, ...]:
    low, high = its["delta_interval"]
    return its["label"], its["rows"], f"{its['score_delta']:+.3f}", f"{low:+.3f} to {high:+.3f}"


def _worse(item: Json) -> str:
    texts = {
        "question": next((each["content"] for each in item["prompt"][::-1] if each["role"] == "user"), ""),
        **{side: report.as_text(item[side]) for side in SIDES},
        "why": item["candidate"]["judge"]["reason"] or "",
    }
    rows = ((name, text[:_LONGEST_TEXT] + "…" * (len(text) > _LONGEST_TEXT)) for name, text in texts.items())
    return table((f"ROW {item['ordinal']}", item["source_trace_id"] or ""), rows)
