"""The `vda` command. Each command imports what it needs when it runs, so that help is quick."""

import atexit
import gc
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option, Typer

from vda.errors import InputError, VdaError
from vda.progress import say

if TYPE_CHECKING:
    from vda.stages.plan import Plan

STAGES = "Stages, run in a project's root by Snakemake, by DVC or by hand"

app = Typer(
    help="Variational Disentangled Attention for Regularized Visual Dialog.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
score = Typer(help="Score anyone's output by the official metrics.", no_args_is_help=True)
evaluate = Typer(help="Score a trained model.", no_args_is_help=True)
app.add_typer(score, name="score")
app.add_typer(evaluate, name="evaluate", rich_help_panel=STAGES)

Model = Annotated[str, Argument(help="A model of the sweep in params.yaml.")]
Seed = Annotated[int, Option(help="One of sweep.seeds.")]
Split = Annotated[Literal["v2", "cp"], Option(help="The ordinary split, or changing priors.")]
Gamma = Annotated[float | None, Option(help="One of sweep.gammas, for the model vda.")]
Writing = Annotated[Literal["captions", "translation"], Argument(help="One of stages.writing.")]
Trained = Annotated[
    Path | None,
    Option(metavar="FOLDER", help="A trained model. In a project, by default its vda-plus or vda."),
]
AsJson = Annotated[bool, Option("--json", help="Print JSON, unrounded.")]


def main() -> None:
    # Searching torch's and MLflow's modules for garbage would take a third of a short job's time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    try:
        app()
    except VdaError as error:
        say(f"error: {error}")
        sys.exit(error.exit_status)
    except OSError as error:  # a full disk, or a folder that cannot be written
        say(f"error: {error}")
        sys.exit(1)


@app.command()
def init(
    folder: Annotated[Path, Argument(metavar="DIR")],
    preset: Annotated[
        Literal["demo", "tiny", "small", "paper"] | None,
        Option(help="By default small with --data, and demo without."),
    ] = None,
    data: Annotated[Path | None, Option(metavar="ROOT", help="A folder of your data.")] = None,
) -> None:
    """Make a project. Given an existing one and no option, link it to this installation."""
    from vda.stages.project import create_project, link_package

    if (folder / "params.yaml").exists() and not (preset or data):
        link_package(folder)
        print(f"{folder} uses this installation of vda.")
        return
    for line in create_project(folder, preset or ("small" if data else "demo"), data):
        print(line)
    print(f"Made {folder}. There, run `snakemake --cores 8` or `dvc repro`.")


@app.command()
def check(root: Annotated[Path, Argument(help="A folder of data.")]) -> None:
    """Count the text and the pictures under ROOT, and list every problem."""
    from vda.formats.layout import discover
    from vda.formats.pictures import list_pictures
    from vda.stages.check import decode_pictures, describe, survey

    try:
        data, folders = survey(root, discover(root))
        decode_pictures(root, list_pictures(root, folders), data)
        for line in describe(root, data, folders):
            print(line)
        data.require_sound()
    except InputError as error:
        _list_problems(error)
    print("No problems found.")


@app.command()
def download(
    root: Annotated[Path, Argument(help="The folder for the data.")],
    groups: Annotated[
        list[str] | None,
        Argument(help="By default vqa, visdial, images and glove. Also features, vqa-cp and test."),
    ] = None,
    mirror: Annotated[
        str | None, Option(metavar="URL", help="A folder that has the files by their own names.")
    ] = None,
    address: Annotated[
        list[str] | None,
        Option(metavar="FILE=URL", help="One file's address, which may end in #sha256=HEX."),
    ] = None,
) -> None:
    """Download the official files. After an interruption, the same command goes on."""
    from vda.stages.download import download

    try:
        download(root, groups or [], mirror, address or [])
    except InputError as error:
        _list_problems(error)


@app.command()
def import_features(
    file: Annotated[Path, Argument(help="A TSV, HDF5 or .npz file, or a folder of .npz files.")],
    name: Annotated[str | None, Option(help="Of the store. By default the file's.")] = None,
    detector: Annotated[
        str | None, Option(help="A label. Only stores with the same one can be used together.")
    ] = None,
    collection: Annotated[
        Literal["coco", "val2018", "test2018"] | None,
        Option(help="Whose pictures the ids mean. VisDial's published files say so themselves."),
    ] = None,
    ids: Annotated[
        Path | None, Option(help="The imgid2idx pickle, if it is not beside the file.")
    ] = None,
) -> None:
    """Turn another tool's region features into a store of this project."""
    from vda.stages.imports import import_store

    for line in import_store(file, name, ids, collection, detector):
        print(line)


@app.command()
def chat(
    image: Annotated[
        Path | None, Argument(help="A picture. With --web you can upload one.")
    ] = None,
    model: Trained = None,
    caption: Annotated[str | None, Option(help="By default the model writes one.")] = None,
    web: Annotated[bool, Option("--web", help="In a browser, on this machine alone.")] = False,
    port: Annotated[int, Option(min=1, max=65535, help="Of the page.")] = 7860,
) -> None:
    """Talk with a trained model about a picture, and see which turns each answer used."""
    from vda.stages.use import chat

    chat(model, image, caption, port if web else None)


@app.command()
def predict(
    file: Annotated[Path, Argument(help="Questions or dialogs: a table, or an official file.")],
    model: Trained = None,
    images: Annotated[
        Path | None, Option(help="The pictures' folder. By default the file's.")
    ] = None,
    output: Annotated[
        Path, Option(help="A .csv or .jsonl file: a new one, or an earlier output.")
    ] = Path("predictions.csv"),
) -> None:
    """Answer a file of questions or dialogs."""
    from vda.stages.use import predict

    print(f"Wrote {predict(model, file, images or file.parent, output):,} answers to {output}.")


@app.command()
def export(
    model: Annotated[Path, Argument(help="A folder under data/models.")],
    destination: Annotated[Path, Argument(metavar="DIR")],
) -> None:
    """Copy a model with its extractor, text encoder and captioner, to use anywhere, offline."""
    from vda.inference.export import export

    parts = export(model, destination)
    print(f"Made {destination}" + (f", with its {', '.join(parts)}." if parts else "."))


@score.command("vqa")
def score_vqa(
    predictions: Annotated[Path, Argument(help="A list of question_id and answer.")],
    annotations: Annotated[Path, Option(help="The VQA annotations of the same questions.")],
    as_json: AsJson = False,
) -> None:
    """VQA accuracy in percent, overall and by answer type."""
    from vda.stages.score import score_vqa

    _print_scores(score_vqa(predictions, annotations), as_json)


@score.command("visdial")
def score_visdial(
    ranks: Annotated[Path, Argument(help="A list of image_id, round_id and ranks.")],
    dialogs: Annotated[Path, Option(help="The dialogs, with their candidates.")],
    dense: Annotated[Path | None, Option(help="Dense annotations, for NDCG.")] = None,
    as_json: AsJson = False,
) -> None:
    """NDCG, MRR and recall in percent, and the mean rank."""
    from vda.stages.score import score_visdial

    _print_scores(score_visdial(ranks, dialogs, dense), as_json)


@app.command()
def track() -> None:
    """Enter into MLflow the trained models that it lacks, as after `dvc pull`."""
    from vda.stages.tracking import Tracker

    plan = _plan()
    tracker = Tracker(plan)
    runs = plan.runs()
    trained = [run for run in runs if (run.model_folder / "receipt.json").exists()]
    for run in trained:
        tracker.enter(run)
    if tracker.failed:
        sys.exit(1)
    print(f"MLflow has the {len(trained)} trained models.")


@app.command(rich_help_panel=STAGES)
def digest() -> None:
    """Hash the pretrained weights, so that DVC sees when they change under the same name."""
    from vda.stages.receipts import Ledger

    Ledger(_plan()).write_digests()


@app.command(rich_help_panel=STAGES)
def generate() -> None:
    """Generate the scenes."""
    _run("data/scenes")


@app.command(rich_help_panel=STAGES)
def detector() -> None:
    """Train the scenes' Faster R-CNN."""
    _run("data/detectors/scenes")


@app.command(rich_help_panel=STAGES)
def index() -> None:
    """List the pictures."""
    _run("data/pictures")


@app.command(rich_help_panel=STAGES)
def extract(shard: Annotated[int, Argument(help="One of stages.shards.")]) -> None:
    """Extract the region features of one shard of the pictures."""
    _run(f"data/regions/{shard}")


@app.command(rich_help_panel=STAGES)
def tokenize() -> None:
    """Check the questions and dialogs, and turn them into arrays."""
    _run("data/corpus")


@app.command(rich_help_panel=STAGES)
def split(name: Literal["v2", "cp"]) -> None:
    """Split the questions as their files do, or with changing priors."""
    _run(f"data/splits/{name}")


@app.command(rich_help_panel=STAGES)
def resolve(task: Literal["vqa", "dialog"], model: Model) -> None:
    """Note the state of models/MODEL.py, so that an edit reruns that model alone."""
    _run(f"data/resolved/{task}/{model}")


@app.command(rich_help_panel=STAGES)
def pretrain(model: Model, split: Split, seed: Seed = 0, gamma: Gamma = None) -> None:
    """Train a VQA model."""
    _run_model("models", "vqa", model, seed, split, gamma)


@app.command(rich_help_panel=STAGES)
def noise(kind: Annotated[Literal["words", "turns"], Argument()] = "words") -> None:
    """Corrupt the history of the validation dialogs."""
    _run(f"data/noise/{kind}")


@app.command(rich_help_panel=STAGES)
def transfer(model: Model, seed: Seed = 0) -> None:
    """Train a dialog model."""
    _run_model("models", "dialog", model, seed)


@app.command(rich_help_panel=STAGES)
def dense(model: Model, seed: Seed = 0) -> None:
    """Fine-tune a trained dialog model on dense relevance."""
    _run_model("models", "dialog", f"{model}-dense", seed)


@app.command(rich_help_panel=STAGES)
def pair(task: Writing) -> None:
    """Turn captions or parallel text into arrays."""
    _run(f"data/pairs/{task}")


@app.command(rich_help_panel=STAGES)
def train(task: Writing, model: Model, seed: Seed = 0) -> None:
    """Train a captioner or a translator."""
    _run_model("models", task, model, seed)


@evaluate.command("vqa")
def evaluate_vqa(model: Model, split: Split, seed: Seed = 0, gamma: Gamma = None) -> None:
    """Score a VQA model on the test side of its split."""
    _run_model("scores", "vqa", model, seed, split, gamma)


@evaluate.command("dialog")
def evaluate_dialog(model: Model, seed: Seed = 0) -> None:
    """Score a dialog model, with a clean and a noisy history."""
    _run_model("scores", "dialog", model, seed)


@evaluate.command("writer")
def evaluate_writer(task: Writing, model: Model, seed: Seed = 0) -> None:
    """Score a captioner or a translator by BLEU."""
    _run_model("scores", task, model, seed)


@app.command(rich_help_panel=STAGES)
def report(name: Annotated[str, Argument(help="One that `stages` in params.yaml lists.")]) -> None:
    """Write a table, a figure, the claims or the page (index) into reports/."""
    _run("data/page" if name == "index" else f"data/reports/{name}")


@app.command(rich_help_panel=STAGES)
def unlabelled(task: Literal["vqa", "dialog"]) -> None:
    """Extract and tokenize a challenge's test split."""
    _run(f"data/tests/{task}")


@app.command(rich_help_panel=STAGES)
def submit(
    model: Annotated[str, Argument(help="One of stages.submissions, such as dialog/vda/seed0.")],
) -> None:
    """Write a model's results for the VQA or the VisDial challenge server."""
    _run(f"data/submissions/{model.removeprefix('data/models/')}")


def _list_problems(error: InputError) -> None:
    for problem in error.problems:
        say(f"error: {problem}")
    sys.exit(error.exit_status)


def _plan() -> "Plan":
    from vda.settings import load_settings
    from vda.stages.plan import Plan

    return Plan(load_settings())


def _run(folder: str) -> None:
    from vda.stages.runner import run_job

    plan = _plan()
    run_job(plan, plan.job(folder))


def _run_model(
    output: str,
    task: str,
    model: str,
    seed: int,
    split: str | None = None,
    gamma: float | None = None,
) -> None:
    from vda.stages.plan import Run
    from vda.stages.runner import run_job

    plan = _plan()
    as_written = next((g for g in plan.settings.sweep.gammas if g == gamma), gamma)  # 1, not 1.0
    run = Run(task, model, seed, split, as_written)
    run_job(plan, plan.job(f"data/{output}/{run.task}/{run.name}"))


def _print_scores(scores: dict[str, float | None], as_json: bool) -> None:
    if as_json:
        print(json.dumps(scores))
        return
    for name, value in scores.items():
        print(f"{name:<10}{'-' if value is None else f'{value:.2f}':>7}")
