"""The page of `vda test`, and what its mistakes page shows."""

from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from vda.asking.requests import FAILED, Reply
from vda.evaluation.conditions import KINDS
from vda.evaluation.exam import OTHER_IMAGE, TRUE
from vda.evaluation.examples import Case, truth_of
from vda.evaluation.outcomes import SHOWN, Outcomes
from vda.evaluation.robustness import arrays_of, flips
from vda.metrics.intervals import is_within_noise
from vda.metrics.partial import present
from vda.reports.display import Display, noise_verdict, with_interval
from vda.reports.examples import Examples
from vda.reports.mistakes import thumbnail
from vda.reports.templates import render_template
from vda.reports.test_tables import DISTANCE, Tested
from vda.scoring.rules import explained

FLIPS_SHOWN = 4  # for each model
UNITS = {"vqa": "questions", "dialog": "dialog turns"}


def short_names(names: Sequence[str]) -> dict[str, str]:
    """The model names without owner and server, if they are still distinct that way."""
    short = {name: name.partition("@http")[0] for name in names}
    short = {k: v.partition("/")[2] if v.count("/") == 1 else v for k, v in short.items()}
    return short if len({*short.values()} - {""}) == len(names) else {name: name for name in names}


def summary(tested: Tested, scores: pd.DataFrame, differences: pd.DataFrame) -> list[str]:
    """The findings in a few sentences. The tables hold only the rows of this part."""
    names, found = short_names([*tested.results]), []
    best = scores[scores["history"] == TRUE].dropna(subset="score")
    rows = best.sort_values("score", ascending=False, kind="stable").to_dict("records")
    if rows:
        first, unit = rows[0], UNITS[tested.exam.task]
        said = f"{names[first['model']]} scores {_score(first)} on {first['count']:,} {unit}."
        pairs = differences[(differences["history"] == TRUE) & (differences["measure"] == "score")]
        for pair in pairs.to_dict("records") if rows[1:] else ():
            if {pair["model"], pair["against"]} == {first["model"], rows[1]["model"]}:
                sign = 1 if pair["model"] == first["model"] else -1
                low, high = sorted([sign * pair["low"], sign * pair["high"]])
                lead = with_interval(sign * pair["difference"], low, high, "+.1f")
                noise = noise_verdict(pair["within_noise"] == "yes", low, high)
                said += f" Its lead over {names[rows[1]['model']]} is {lead}, which is {noise}."
        found.append(said)
    return [*found, *_false_answer_summaries(tested, scores, names)]


def _false_answer_summaries(
    tested: Tested, scores: pd.DataFrame, names: Mapping[str, str]
) -> Iterator[str]:
    for row in scores[scores["history"] == "false"].dropna(subset="change").to_dict("records"):
        graded = tested.results[row["model"]].graded
        changes = present([graded["false"].scores - graded[TRUE].scores], tested.exam.clusters)
        change = with_interval(row["change"], row["change_low"], row["change_high"], "+.1f")
        said = f"A false earlier answer changes the score of {names[row['model']]} by {change}"
        if is_within_noise(changes):
            said += f", which is {noise_verdict(True, row['change_low'], row['change_high'])}"
        if pd.notna(row["flipped"]):
            said += f", and {row['flipped']:.0f}% of its right answers become the false one"
        if "told" in graded:
            said += f". It recalls {np.nanmean(graded['told'].scores):.0f}% of the told facts"
        yield f"{said}."


def _score(row: Mapping[Any, Any]) -> str:
    return with_interval(row["score"], row["low"], row["high"], ".1f")


def table_for_papers(scores: pd.DataFrame) -> Iterator[Display]:
    """For each task, a row for each model and a column for each kind of history."""
    for task, part in scores.dropna(subset="score").groupby("task", sort=False):
        cells = {(r["model"], r["history"]): _score(r) for r in part.to_dict("records")}
        models, kinds = ([*part[name].unique()] for name in ("model", "history"))
        counts = part.groupby("history")["count"].max()
        yield Display(
            f"test-{task}",
            f"Scores on the {UNITS[str(task)]}" + ", by the kind of history" * (len(kinds) > 1),
            ["model", *(kinds if kinds[1:] else ["score"])],
            [[model, *(cells.get((model, kind), "") for kind in kinds)] for model in models],
            models,
            part["rule"].iloc[0],
            ["count", *(f"{counts[kind]:,}" for kind in kinds)],
        )


def render(
    every: Sequence[Tested],
    tables: Mapping[str, pd.DataFrame],
    *,
    data: str,
    root: Path,
    notes: Sequence[str],
    figure: bytes | None,
    facts: Mapping[str, Mapping[str, str]],
) -> str:
    """`facts` has a table for the run, and one for each model."""
    parts = []
    for tested in every:
        task, names = tested.exam.task, short_names([*tested.results])
        scores, differences, categories = (
            tables[name][tables[name]["task"] == task]
            for name in ("scores", "differences", "categories")
        )
        parts.append(
            {
                "unit": UNITS[task],
                "names": names,
                "rule": explained(str(tested.exam.rule)),
                "summary": summary(tested, scores, differences),
                "scores": _records(scores),
                "differences": _records(differences[differences["history"] == TRUE]),
                "categories": _records(categories),
                "flips": [*_flips(tested, root)],
            }
        )
    return render_template(
        "test_page.html",
        data=data,
        parts=parts,
        notes=notes,
        figure=figure and b64encode(figure).decode(),
        facts=facts,
        kinds=KINDS,
        noise_verdict=noise_verdict,
        other_image=OTHER_IMAGE,
        distance=DISTANCE,
    )


def _records(table: pd.DataFrame) -> list[dict[Any, Any]]:
    """The table's rows as dicts, without their empty cells."""
    return [{k: v for k, v in row.items() if pd.notna(v)} for row in table.to_dict("records")]


def _flips(tested: Tested, root: Path) -> Iterator[dict[str, Any]]:
    """Each model's first few flipped answers, each about a different image."""
    exam, seen = tested.exam, set[int]()
    for name, result in tested.results.items():
        if not {"false", "none"} <= result.graded.keys():
            continue
        flipped = np.flatnonzero(flips(arrays_of(result), "false") == 100)
        for n in islice((n for n in flipped if exam.clusters[n] not in seen), FLIPS_SHOWN):
            seen.add(exam.clusters[n])
            case, images = exam.cases["false"][n], exam.examples[n].record.images
            assert case
            yield {
                "model": name,
                "image": thumbnail(root / images[0]) if images else "",
                "turns": [(turn.question, turn.answer) for turn in case.history[-case.distance :]],
                "question": case.turn.question,
                "before": _reply_text(result.graded["none"].replies[n]),
                "after": _reply_text(result.graded["false"].replies[n]),
            }


def for_the_mistakes_page(tested: Tested) -> Iterator[Examples]:
    """The `Examples` for each kind of history, with the true history first."""
    exam, names = tested.exam, short_names([*tested.results])
    for kind in sorted(exam.cases, key=lambda kind: kind != TRUE):
        if kind == "none" and exam.task == "vqa":
            continue
        cases = {n: case for n, case in enumerate(exam.cases[kind]) if case}
        rows, shown, models = np.array([*cases]), [*cases][:SHOWN], {}
        for name, result in tested.results.items():
            if graded := result.graded.get(kind):
                answers = [_reply_text(graded.replies[n]) for n in shown]
                parts = rows, exam.clusters[rows], graded.scores[rows], answers
                models[names[name]] = [Outcomes(*parts, None, rule=str(exam.rule))]
        if models:
            yield Examples(
                exam.task,
                tested.part.side or "test",
                [{name: [values[n] for n in rows] for name, values in tested.categories.items()}],
                models,
                pictures=[[*exam.examples[n].record.images] for n in shown],
                questions=[cases[n].turn.posed for n in shown],
                truths=[[*truth_of(cases[n].turn).answers] for n in shown],
                histories=[
                    _entries(exam.examples[n].record.dialog.caption, cases[n]) for n in shown
                ],
                title=UNITS[exam.task] + f", history: {kind}" * (len(exam.cases) > 1),
            )


def _entries(caption: str, case: Case) -> list[str]:
    turns = [
        f"{t.question} → {'(its own answer)' if case.is_own else t.answer}" for t in case.history
    ]
    return [caption, *turns] if caption or turns else []


def _reply_text(reply: Reply | None) -> str:
    if not reply or reply.fault == FAILED:
        return f"(failed: {reply.reason if reply else ''})"
    return (reply.written or reply.answer) + f" ({reply.fault})" * bool(reply.fault)
