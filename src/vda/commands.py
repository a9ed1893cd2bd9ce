"""The commands of `vda`. Each one imports large libraries only when it runs, so --help is fast."""

import json
import sys
from contextlib import chdir
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option, Typer

from vda.datasets.roles import USUAL, Options
from vda.errors import InputError
from vda.pipeline.commands import PANEL, add_commands
from vda.pipeline.folders import MODELS, RECEIPT
from vda.pipeline.table import planned
from vda.progress import say
from vda.scoring.rules import Metric, explained
from vda.settings.loading import load_settings, params_text
from vda.versions import versions

app = Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
score = Typer(help="Score a file of predictions from any model.", no_args_is_help=True)
app.add_typer(score, name="score")

MODEL_HELP = (
    "A model's folder, a Hugging Face name, a server (NAME@http://HOST:PORT/v1), or a Python "
    "function (FILE.py:FUNCTION)."
)
Trained = Annotated[
    str | None,
    Option(
        help=f"{MODEL_HELP} The default is vda-plus or vda inside a project, and SmolVLM "
        "outside one."
    ),
]
Tiled = Annotated[
    bool | None,
    Option(
        "--tiles/--no-tiles",
        help="--tiles splits each image into tiles exactly as the model's processor does. "
        "--no-tiles uses one tile, which is faster. By default an image gets as many tiles as it "
        "can fill.",
    ),
]
Instruction = Annotated[
    str | None,
    Option(help="The prompt for a chat model. Write {question} where the question goes."),
]
MaxTokens = Annotated[
    int | None, Option(min=1, help="The most tokens in a chat model's answer. The default is 100.")
]
Parallel = Annotated[
    int | None,
    Option(min=1, max=256, help="How many requests to send to a server at once. The default is 8."),
]
CHECK_HISTORY_HELP = "Leave out the earlier dialog turns that the image contradicts."
Checked = Annotated[bool, Option("--check-history", help=CHECK_HISTORY_HELP)]
AsJson = Annotated[bool, Option("--json", help="Print JSON, with no rounding.")]
Tables = Annotated[
    list[str] | None,
    Option(
        "--table",
        metavar="FILE",
        help="Read this table instead of searching for tables. Repeat it for several.",
    ),
]
Named = Annotated[
    list[str] | None,
    Option(
        "--column",
        metavar="ROLE=NAME",
        help="Name the column (or nested path) that holds a role, as in image=scan. "
        f"The roles are {', '.join(USUAL)}.",
    ),
]
TestWhere = Annotated[
    str | None,
    Option(
        metavar="COLUMN=PATTERN",
        help="Select the test rows, as in fold=test*, where * matches any text.",
    ),
]
Folders = Annotated[
    list[str] | None,
    Option(
        "--images",
        metavar="FOLDER",
        help="Read only the images in this folder. Repeat it for several.",
    ),
]
Annotations = Annotated[
    Path | None,
    Option(
        help="The true answers: a table, or a VQA annotations file. By default they are read from "
        "the predictions file."
    ),
]
Rule = Annotated[
    Metric,
    Option(
        help="The scoring rule. auto means vqa for files in the official VQA format, and by-kind "
        "for all other files."
    ),
]


def _show_versions(asked: bool) -> None:
    if asked:
        print("\n".join(f"{name} {version}" for name, version in versions().items()))
        raise Exit


@app.callback()
def options(
    version: Annotated[
        bool,
        Option(
            "--version", callback=_show_versions, help="Show the versions of vda and its libraries."
        ),
    ] = False,
) -> None:
    """Variational Disentangled Attention for Regularized Visual Dialog."""


@app.command()
def example(
    folder: Annotated[Path, Argument(metavar="DIR", help="The folder to write to.")],
) -> None:
    """Write a small data set of generated images and questions, to try the other commands on."""
    from vda.scenes.example import write_example

    print(f"Wrote {write_example(folder)} questions to train.csv and test.csv in {folder}.")


@app.command()
def init(
    folder: Annotated[Path, Argument(metavar="DIR", help="The project's folder.")],
    preset: Annotated[
        Literal["demo", "tiny", "small", "paper", "claims"] | None,
        Option(help="The initial settings. The default is small with --data, and demo without it."),
    ] = None,
    data: Annotated[Path | None, Option(metavar="ROOT", help="The folder with your data.")] = None,
    tables: Tables = None,
    columns: Named = None,
    test_where: TestWhere = None,
    images: Folders = None,
    more_dialogs: Annotated[
        Path | None, Option(metavar="FILE", help="A larger set of dialogs to use as the test set.")
    ] = None,
    answers: Annotated[
        Path | None,
        Option(metavar="FILE", help="Answers from another source, to use as the dialog history."),
    ] = None,
    pronouns: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="VisPro's pronoun labels, to compare with the models' attention."
        ),
    ] = None,
) -> None:
    """Create a project. On an existing project, with no options, upgrade it to this version."""
    from vda.project.init import create_project
    from vda.project.survey import Choices
    from vda.project.upgrade import upgrade

    choices = Choices(tables or (), _options(columns, test_where), images or ())
    named = {"dialogs": more_dialogs, "answers": answers, "pronouns": pronouns}
    companions = {name: path for name, path in named.items() if path}
    if (
        (folder / "params.yaml").exists()
        and not (preset or data or companions)
        and choices == Choices()
    ):
        with chdir(folder):
            for line in upgrade():
                print(line)
        print(f"The project in {folder.resolve()} is up to date.")
        return
    preset = preset or ("small" if data else "demo")
    for line in create_project(folder, preset, data, choices, companions):
        print(line)
    print(f"Made {folder}. In that folder, run `snakemake --cores 8` or `dvc repro`.")


@app.command()
def check(
    root: Annotated[Path, Argument(help="A folder of data, or the file of a test set.")],
    tables: Tables = None,
    columns: Named = None,
    test_where: TestWhere = None,
    images: Folders = None,
    as_json: AsJson = False,
) -> None:
    """Show how vda reads the data under ROOT, and list every problem."""
    from vda.project.check import check
    from vda.project.survey import Choices

    lines, found = check(root, Choices(tables or (), _options(columns, test_where), images or ()))
    for line in (
        [json.dumps(found)] if as_json else lines + [f"warning: {w}" for w in found["warnings"]]
    ):
        print(line)
    if found["problems"]:
        _list_problems(InputError(*found["problems"]))
    if not as_json:
        print("No problems found.")


@app.command()
def download(
    root: Annotated[Path, Argument(help="The folder for the data.")],
    groups: Annotated[
        list[str] | None,
        Argument(
            help="The groups of files to download. The default is vqa, visdial, images and glove. "
            "The others are features, vqa-cp and test."
        ),
    ] = None,
    mirror: Annotated[
        str | None,
        Option(
            metavar="URL",
            help="Download from this folder, which has the files under their official names.",
        ),
    ] = None,
    address: Annotated[
        list[str] | None,
        Option(
            metavar="FILE=URL",
            help="Download one file from this URL, which may end in #sha256=HEX.",
        ),
    ] = None,
) -> None:
    """Download the official data sets. After an interruption, run it again to resume."""
    from vda.project.download import download

    try:
        download(root, groups or [], mirror, address or [])
    except InputError as error:
        _list_problems(error)


@app.command()
def import_features(
    file: Annotated[Path, Argument(help="A TSV, HDF5 or .npz file, or a folder of .npz files.")],
    name: Annotated[
        str | None, Option(help="A name for the imported features. The default is the file's name.")
    ] = None,
    detector: Annotated[
        str | None,
        Option(
            help="A label for the detector that made the features. Only feature files with the "
            "same label can be used together."
        ),
    ] = None,
    collection: Annotated[
        Literal["coco", "val2018", "test2018"] | None,
        Option(
            help="The image collection that the ids refer to. It is detected automatically for "
            "VisDial's published files."
        ),
    ] = None,
    ids: Annotated[
        Path | None, Option(help="The imgid2idx pickle, if it is not in the same folder as FILE.")
    ] = None,
) -> None:
    """Import another tool's region features as a feature file of this project."""
    from vda.project.imports import import_store

    for line in import_store(file, name, ids, collection, detector):
        print(line)


@app.command()
def chat(
    image: Annotated[Path | None, Argument(help="An image. With --web you can upload one.")] = None,
    model: Trained = None,
    caption: Annotated[
        str | None, Option(help="The image's caption. By default the model writes one.")
    ] = None,
    web: Annotated[
        bool, Option("--web", help="Chat in a browser. Only this machine can open the page.")
    ] = False,
    port: Annotated[
        int | None, Option(min=1, max=65535, help="The port of the web page. It implies --web.")
    ] = None,
    save: Annotated[Path, Option(metavar="FOLDER", help="The folder for saved dialogs.")] = Path(
        "saved-dialogs"
    ),
    tiles: Tiled = None,
    check_history: Checked = False,
) -> None:
    """Talk with a trained model about an image, and see which turns each answer used."""
    from vda.project.use import chat

    chat(model, image, caption, save, port or (7860 if web else None), tiles, check_history)


@app.command()
def predict(
    file: Annotated[Path, Argument(help="Questions or dialogs: a table, or an official file.")],
    model: Trained = None,
    images: Annotated[
        Path | None,
        Option(help="The folder with the images. The default is the data root, or FILE's folder."),
    ] = None,
    output: Annotated[
        Path, Option(help="The .csv or .jsonl file to write: a new file, or an earlier output.")
    ] = Path("predictions.csv"),
    columns: Named = None,
    test_where: TestWhere = None,
    prompt: Instruction = None,
    max_tokens: MaxTokens = None,
    tiles: Tiled = None,
    parallel: Parallel = None,
    check_history: Checked = False,
) -> None:
    """Answer a file of questions or dialogs."""
    from vda.inference.loading import ChatOptions
    from vda.project.use import predict

    chat_options = ChatOptions(prompt, max_tokens, tiles, parallel, check_history=check_history)
    count = predict(model, file, images, output, _options(columns, test_where), chat_options)
    print(f"Wrote {count:,} answers to {output}.")


@app.command()
def test(
    data: Annotated[Path, Argument(help="A file or a folder of questions or dialogs.")],
    models: Annotated[
        list[str] | None, Option("--model", help=f"{MODEL_HELP} Repeat it to compare several.")
    ] = None,
    output: Annotated[Path, Option(metavar="FOLDER", help="The folder for the results.")] = Path(
        "results"
    ),
    histories: Annotated[
        bool, Option("--histories", help="Also test with false, noisy and other dialog histories.")
    ] = False,
    check_history: Annotated[
        bool,
        Option(
            "--check-history",
            help=f"{CHECK_HISTORY_HELP} Each model is tested with and without this check.",
        ),
    ] = False,
    answers: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Answers from another source, to use as the history called `given`.",
        ),
    ] = None,
    judge: Annotated[
        str | None,
        Option(metavar="MODEL", help="Also let this model judge which answers are right."),
    ] = None,
    metric: Rule = "auto",
    limit: Annotated[
        int | None,
        Option(min=1, help="Test only a sample of this many questions, or of this many dialogs."),
    ] = None,
    seed: Annotated[int, Option(help="The random seed for --limit and for the histories.")] = 0,
    prompt: Instruction = None,
    max_tokens: MaxTokens = None,
    tiles: Tiled = None,
    parallel: Parallel = None,
    device: Annotated[
        Literal["auto", "cpu", "cuda", "mps"], Option(help="The device that runs the models.")
    ] = "auto",
    precision: Annotated[
        Literal["float32", "bfloat16"] | None,
        Option(help="The number format. The default is 16 bits if the hardware supports it."),
    ] = None,
    tables: Tables = None,
    columns: Named = None,
    test_where: TestWhere = None,
    images: Folders = None,
) -> None:
    """Score and compare any models on a test set. It needs no project."""
    from vda.evaluation.design import Design
    from vda.inference.loading import ChatOptions
    from vda.models.names import DEFAULT_VLM
    from vda.project.survey import Choices
    from vda.project.testing import run_test

    run_test(
        data,
        Choices(tables or (), _options(columns, test_where), images or ()),
        Design(metric, limit, seed, histories, answers),
        models or [DEFAULT_VLM],
        judge,
        ChatOptions(prompt, max_tokens, tiles, parallel, precision, check_history),
        device,
        output,
    )


@app.command()
def export(
    model: Annotated[Path, Argument(help="A trained model's folder under data/models.")],
    destination: Annotated[Path, Argument(metavar="DIR", help="The folder to create.")],
) -> None:
    """Copy a model with its extractor, text encoder and captioner, to use anywhere, offline."""
    from vda.inference.export import export

    parts = export(model, destination)
    print(f"Made {destination}" + (f", with its {', '.join(parts)}." if parts else "."))


@score.command("vqa")
def score_vqa(
    predictions: Annotated[
        Path, Argument(help="A file of answers, each with its question or its question_id.")
    ],
    annotations: Annotations = None,
    columns: Named = None,
    test_where: TestWhere = None,
    metric: Rule = "auto",
    as_json: AsJson = False,
) -> None:
    """Score written answers in percent, overall and by answer type."""
    from vda.project.naming import options_for
    from vda.project.score import score_vqa

    options = options_for(annotations, _options(columns, test_where))
    scores, rule = score_vqa(predictions, annotations, options, metric)
    _print_scores(scores, as_json, str(rule))


@score.command("visdial")
def score_visdial(
    ranks: Annotated[
        Path, Argument(help="A file that lists image_id, round_id and ranks for each round.")
    ],
    dialogs: Annotated[Path, Option(help="The dialogs, with their candidate answers.")],
    dense: Annotated[Path | None, Option(help="The dense annotations, which NDCG needs.")] = None,
    as_json: AsJson = False,
) -> None:
    """Score ranked candidate answers: NDCG, MRR and recall in percent, and the mean rank."""
    from vda.project.score import score_visdial

    _print_scores(score_visdial(ranks, dialogs, dense), as_json)


@app.command()
def compare(
    a: Annotated[
        str, Argument(help="A model of the project, such as updn, or a file of predictions.")
    ],
    b: Annotated[str, Argument(help="The model or file to compare it with.")],
    annotations: Annotations = None,
    dialogs: Annotated[
        Path | None,
        Option(help="The dialogs with their candidate answers, to compare files of ranks."),
    ] = None,
    columns: Named = None,
    test_where: TestWhere = None,
    metric: Rule = "auto",
    as_json: AsJson = False,
) -> None:
    """Show the paired difference A − B, its 95% interval, and whether it is within the noise."""
    from vda.project.compare import compare
    from vda.project.naming import options_for

    found = compare(
        a, b, annotations, dialogs, options_for(annotations, _options(columns, test_where)), metric
    )
    print(json.dumps(asdict(found)) if as_json else "\n".join(found.lines(a, b)))


@app.command()
def tune(
    model: Annotated[str, Argument(help="A model of the sweep, such as updn or dialog/vda.")],
    setting: Annotated[str, Argument(help="The setting to tune, such as learning_rate.")],
    values: Annotated[list[str], Argument(help="The values to try.")],
) -> None:
    """Train a model with each value of a setting, and choose the best on the validation set."""
    from vda.project.tune import tune

    for line in tune(model, setting, values):
        print(line)


@app.command()
def keep() -> None:
    """Keep the trained models when only vda's own code has changed, such as after an upgrade."""
    from vda.project.keep import keep

    for line in keep(planned(load_settings())):
        print(line)


@app.command()
def status() -> None:
    """List the jobs that are out of date. The exit status is 1 if there are any."""
    from vda.pipeline.receipts import stale_jobs

    stale = stale_jobs(plan := planned(load_settings()))
    lines = [f"vda {job.command}" for job in plan.jobs if job in stale]
    print("\n".join(lines) or "Everything is up to date.")
    raise Exit(bool(stale))


@app.command()
def track() -> None:
    """Log the trained models that MLflow does not have yet, such as after `dvc pull`."""
    from vda.pipeline.tracking import Tracker

    plan = planned(load_settings())
    (tracker := Tracker(plan)).track(plan.jobs)
    if tracker.failed:
        sys.exit(1)
    trained = [job for job in plan.within(MODELS) if (job.folder / RECEIPT).exists()]
    print(f"MLflow has the {len(trained)} trained models.")


@app.command(rich_help_panel=PANEL)
def recipes() -> None:
    """Check the project, and write each job's recipe (its settings and code hashes) for DVC."""
    from vda.pipeline.preflight import write_recipes

    write_recipes(planned(load_settings(text=(params := params_text()))), params)


add_commands(app)


def _options(columns: list[str] | None, test_where: str | None) -> Options:
    if faulty := [column for column in columns or [] if "=" not in column]:
        raise InputError(f"--column is {faulty[0]!r}. Write ROLE=NAME, as in image=scan.")
    pairs = (column.split("=", 1) for column in columns or [])
    return Options({role.strip().lower(): name for role, name in pairs}, test_where)


def _list_problems(error: InputError) -> None:
    for problem in error.problems:
        say(f"error: {problem}")
    sys.exit(error.exit_status)


def _print_scores(scores: dict[str, float | None], as_json: bool, rule: str = "") -> None:
    if as_json:
        print(json.dumps(scores | ({"rule": rule, "about": explained(rule)} if rule else {})))
        return
    for name, value in scores.items():
        shown = "-" if value is None else f"{value:,}" if type(value) is int else f"{value:.2f}"
        print(f"{name:<10}{shown:>7}")
    if rule:
        print(explained(rule))
