"""The folder that `vda test` fills, what it prints, and its runs in MLflow."""

import json
import os
import re
import shlex
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from vda.datasets.test_set import Benchmark, Part
from vda.errors import InputError
from vda.evaluation import judging
from vda.evaluation.exam import TRUE, Exam
from vda.files import hash_of, hash_of_file
from vda.pipeline.test_runs import track_test
from vda.progress import say
from vda.reports import mistakes, test_page
from vda.reports.for_papers import latex, markdown
from vda.reports.robustness import draw_histories
from vda.reports.tables import as_csv
from vda.reports.test_tables import (
    Tested,
    answer_records,
    categories_table,
    differences_table,
    scores_table,
)
from vda.sealed import remove_sealed, require_replaceable, write_sealed
from vda.settings.loading import PARAMS
from vda.versions import versions

COMMAND = "vda test"
FIGURES = "histories.png", "histories.pdf"
FILES = (
    "tables.tex",
    "tables.md",
    "scores.csv",
    "differences.csv",
    "categories.csv",
    "index.html",
    "mistakes.html",
    "run.json",
)
ANSWERS = {"answers": True, "histories": False}  # whether the folder is for the true history
Facts = Mapping[str, Mapping[str, str]]  # by the model's name


class Results:
    def __init__(self, folder: Path) -> None:
        if os.path.lexists(folder) and not folder.is_dir():
            raise InputError(f"{folder} is not a folder. Name another with --output.")
        self._folder = folder
        self.require_free([])

    def require_free(self, models: Sequence[str]) -> None:
        answers = [f"{f}/{file}" for f in ANSWERS for file in _answer_files(models).values()]
        for name in *FILES, *FIGURES, *answers:
            require_replaceable(self._folder / name, COMMAND)

    @staticmethod
    def described(part: Part, exam: Exam) -> str:
        """Describe a test set, as in "200 test questions with 130 images, from test.csv"."""
        count, records = len(exam.examples), len({example.number for example in exam.examples})
        unit = f"{part.side} {'questions' if exam.task == 'vqa' else 'dialogs'}".strip()
        sample = f" of the {len(part.records):,}" * (records < len(part.records))
        turns = f"{count:,} turns of " * (exam.task == "dialog")
        files = ", ".join(path.name for path in part.files)
        return f"{turns}{records:,}{sample} {unit} with {len(exam.images):,} images, from {files}"

    def write(
        self,
        path: Path,
        benchmark: Benchmark,
        tested: Sequence[Tested],
        seed: int,
        notes: Sequence[str],
        facts: Facts,
        judge: Facts,
    ) -> None:
        data = path.resolve().name
        tables = {
            "scores": scores_table(tested, data),
            "differences": differences_table(tested),
            "categories": categories_table(tested),
        }
        notes = [*notes, *_without_verdict(tested)]
        tasks = {one.exam.task for one in tested}
        facts = {name: _in_use(found, tasks) for name, found in facts.items()}
        judge = {n: _in_use(f, set()) | {"prompt": judging.PROMPT} for n, f in judge.items()}
        run = {
            "command": shlex.join(["vda", *sys.argv[1:]]),
            "tested": "; ".join(self.described(one.part, one.exam) for one in tested),
            "hash of the files": hash_of(
                [hash_of_file(p) for one in tested for p in one.part.files]
            ),
            "seed": str(seed),
            "versions": ", ".join(f"{name} {version}" for name, version in versions().items()),
        }
        record = {"This run": run, **facts, **judge}
        has_kinds = any(len(one.exam.cases) > 1 for one in tested)
        title = f"Scores on {data} by the kind of history before the question"
        figures = draw_histories(tables["scores"], title) if has_kinds else (b"", b"")
        root, shown = (
            benchmark.root,
            (e for t in tested for e in test_page.for_the_mistakes_page(t)),
        )
        page = test_page.render(
            tested, tables, data=data, root=root, notes=notes, figure=figures[0], facts=record
        )
        texts = {f"{name}.csv": as_csv(table) for name, table in tables.items()}
        texts |= {"index.html": page, "mistakes.html": mistakes.render([*shown], root, data)}
        printed = [*test_page.table_for_papers(tables["scores"])]
        note = f"Data: {run['tested']}. Scores are in percent, with 95% intervals."
        texts |= {"tables.tex": latex(printed, note, {}), "tables.md": markdown(printed, note, {})}
        texts["run.json"] = json.dumps(record, indent=1, ensure_ascii=False) + "\n"
        for (model, file), (folder, true) in product(
            _answer_files([*facts]).items(), ANSWERS.items()
        ):
            rows = answer_records(tested, model, true=true)
            lines = (f"{json.dumps(row, ensure_ascii=False)}\n" for row in rows)
            texts[f"{folder}/{file}"] = "".join(lines)
        files = {name: text.encode(errors="replace") for name, text in texts.items()}
        for name, content in (files | dict(zip(FIGURES, figures, strict=True))).items():
            if content:
                write_sealed(self._folder / name, content, COMMAND)
            else:
                remove_sealed(self._folder / name, COMMAND)
        self._remove_answers_of_other_models({*files})
        if PARAMS.exists() or os.getenv("MLFLOW_TRACKING_URI"):
            track_test(tables["scores"], run, facts)
        self._print(tested, tables, notes)

    def _remove_answers_of_other_models(self, written: set[str]) -> None:
        """Remove the answer files of other models, which would look like results of this run.

        Their replies stay in the cache. A file that the user has edited is not removed.
        """
        for folder in ANSWERS:
            for path in (self._folder / folder).glob("*.jsonl"):
                with suppress(InputError):
                    if f"{folder}/{path.name}" not in written:
                        remove_sealed(path, COMMAND)

    def _print(
        self, tested: Sequence[Tested], tables: Mapping[str, pd.DataFrame], notes: Sequence[str]
    ) -> None:
        for one in tested:
            scores, differences = (
                tables[name][tables[name]["task"] == one.exam.task]
                for name in ("scores", "differences")
            )
            columns = ["model", "history", "score", "low", "high", "count", "change", "flipped"]
            columns += ["other_image", "mrr", "ndcg", "judged"]
            table = scores[columns].dropna(axis=1, how="all")
            table = table.drop(columns=["history"] * (len(one.exam.cases) == 1))
            table = table.assign(model=table["model"].map(test_page.short_names([*one.results])))
            print(table.to_string(index=False, float_format="{:.1f}".format, na_rep=""))
            print("\n".join(test_page.summary(one, scores, differences)))
        for note in notes:
            say(f"warning: {note}")
        print(f"The page is {self._folder / 'index.html'}.")


def _answer_files(models: Sequence[str]) -> dict[str, str]:
    """The file name for each model's answers. A hash is added if it clashes or is too long."""
    stems = {name: re.sub(r"[^\w.]+", "-", name).strip(".-") for name in models}
    folded = [stem.lower() for stem in stems.values()]
    return {
        name: f"{stem}.jsonl"
        if folded.count(stem.lower()) == 1 and len(stem.encode()) <= 100
        else f"{stem[-50:]}-{hash_of(name):.8}.jsonl"
        for name, stem in stems.items()
    }


def _in_use(facts: Mapping[str, str], tasks: set[str]) -> dict[str, str]:
    """A model's facts, without the prompt for a task that the data does not have."""
    unused = {"question_prompt"} if "vqa" not in tasks else set()
    unused |= {"dialog_prompt", "length_power"} if "dialog" not in tasks else set()
    return {name: value for name, value in facts.items() if name not in unused}


def _without_verdict(tested: Sequence[Tested]) -> list[str]:
    results = [r for one in tested for r in one.results.values() if "judged" in r.extras]
    count = sum(
        (np.isnan(r.extras["judged"]) > np.isnan(r.graded[TRUE].scores)).sum() for r in results
    )
    return [
        f"The judge said neither yes nor no to {count:,} answers. Its score omits them."
    ] * bool(count)
