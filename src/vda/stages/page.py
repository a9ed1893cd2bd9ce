"""Write the report page, and the same results as LaTeX, as Markdown and for DVC."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from vda.datasets.layout import Layout
from vda.files import load_json, save_json, write_bytes
from vda.progress import say
from vda.reports.categories import ALL, breakdowns
from vda.reports.departures import departures
from vda.reports.display import TITLES, displays, metrics_of, of_histories, of_pronouns
from vda.reports.findings import limit_of
from vda.reports.for_papers import latex, markdown
from vda.reports.model_names import About, about
from vda.reports.page import render
from vda.reports.provenance import facts, from_earlier_code
from vda.reports.sanity_checks import sanity_warnings
from vda.reports.tables import load_table
from vda.reports.verdicts import verdict
from vda.runs import ModelName, Run

COUNTED = {
    "questions": "questions",
    "training dialogs": "train_dialogs",
    "validation dialogs": "val_dialogs",
}
FURTHER_TABLES = {"histories": of_histories, "pronouns": of_pronouns}
BUILT = " The candidate answers of those rounds were built by vda, and are not VisDial's own."
PLOTS = {"gamma": "gamma,in_domain,test\n", "noise": "noise,model,amount,mrr\n"}


def run(
    exports: tuple[Path, ...],
    params: str,
    corpus: Path,
    reports: Path,
    shown: dict[str, Any],
    models: dict[str, dict[str, Any]],
    exported: list[Path],
    links: dict[str, str],
    kept: dict[str, str],
    made_with: list[dict[str, str]],
) -> None:
    read = {path.stem: load_table(path) for path in exported if path.suffix == ".csv"}
    figures = {path.stem: path for path in exported if path.suffix == ".png"}
    tables = {name: table for name, table in read.items() if name in TITLES}
    data, seeds, warned = shown["data"]["name"], shown["sweep"]["seeds"], sanity_warnings(tables)
    categories = read["categories"]
    note = f"Data: {data}. " + (
        f"Each score is the mean over the seeds {', '.join(map(str, seeds))}, with its 95% "
        "interval over examples and seeds."
        if len(seeds) > 1
        else f"Each score is of seed {seeds[0]} alone, so its 95% interval covers the examples "
        "and not the variation between training runs."
    )
    files = {name: corpus / f"{stem}.json" for name, stem in COUNTED.items()}
    sizes = {name: len(load_json(p)["pictures"]) for name, p in files.items() if p.exists()}
    by_task = {(key.split("/")[0], key.split("/")[1]): values for key, values in models.items()}
    is_built = any("built" in {*table.get("candidates", ())} for table in tables.values())
    further = [d for name, show in FURTHER_TABLES.items() if name in read for d in show(read[name])]
    standings = {name: reports / name / "standings.json" for name in ("table1", "table2")}
    described = _described(tables, models)
    html = render(
        data=data,
        note=note,
        tables=tables,
        warnings=warned,
        claims=read.get("claims"),
        comparisons=read.get("claims-comparisons"),
        figures=figures,
        departures=departures(shown, by_task, sizes),
        facts=facts(shown, tables, reports, made_with),
        params=params,
        breakdowns=breakdowns(categories),
        is_own=Layout(**shown["data"]["files"]).is_own,
        further_tables=further,
        verdicts=[
            verdict(name, one, _pretrained_in(tables[name]))
            for name, path in standings.items()
            if name in tables
            for one in load_json(path)
        ],
        models=described,
        run=_what_was_run(data, sizes, categories, seeds)
        + BUILT * is_built
        + from_earlier_code(kept),
        limit=limit_of(
            shown["data"]["root"] == "data/scenes", shown["regions"]["extractor"] == "none"
        ),
        links=links,
    )
    page, tex, md, metrics, *plots = exports
    write_bytes(page, html.encode())
    printed = [*(d for named in tables.items() for d in displays(*named)), *further]
    for path, write in (tex, latex), (md, markdown):
        write_bytes(path, write(printed, note, {k: v.name for k, v in described.items()}).encode())
    save_json(metrics, {name: metrics_of(table) for name, table in tables.items()}, indent=1)
    for path in plots:
        plotted = reports / path.stem / "plot.csv"
        write_bytes(
            path, plotted.read_bytes() if path.stem in figures else PLOTS[path.stem].encode()
        )
    for warning in warned:
        say(warning)


def _described(
    tables: dict[str, pd.DataFrame], models: dict[str, dict[str, Any]]
) -> dict[str, About]:
    """A description of each model in the tables, by TASK/VARIANT."""
    found = {}
    for name, table in tables.items():
        task = {"table1": "vqa", "table2": "dialog", "table3": "dialog"}.get(name, name)
        for row in table.to_dict("records"):
            gamma = None if pd.isna(row.get("gamma")) else json.loads(row["gamma"])
            one = Run(task, row["model"], 0, None, gamma)
            offered = models.get(f"{task}/{ModelName.of(one.model).design}")
            found[f"{task}/{one.variant}"] = about(one, offered)
    return found


def _pretrained_in(table: pd.DataFrame) -> set[str]:
    return {*table.loc[table["pretrained"] == "yes", "model"]}


def _what_was_run(
    data: str, sizes: dict[str, int], categories: pd.DataFrame, seeds: list[int]
) -> str:
    counts = ", ".join(f"{count:,} {name}" for name, count in sizes.items())
    trained = f"with {len(seeds)} seeds" if len(seeds) > 1 else f"once, with seed {seeds[0]}"
    return (
        f"The data is {data}{f', which has {counts}' * bool(counts)}. Every model was run "
        f"{trained}{_scored_on(categories)}."
        + " So “noise” here does not include the variation between training runs."
        * (len(seeds) == 1)
    )


def _scored_on(categories: pd.DataFrame) -> str:
    totals = categories[categories["category"] == ALL].drop_duplicates("task").to_dict("records")
    sets = [
        f"{t['count']:,} {t['reported']} {'questions' if t['task'] == 'vqa' else 'rounds'}"
        for t in totals
    ]
    return f", and scored on its {' and '.join(sets)}" if sets else ""
