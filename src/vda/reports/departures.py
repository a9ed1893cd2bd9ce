"""Where a run departs from the paper's set-up.

The paper gives no settings. Those here are from its equations, or else from its authors' code.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any, NamedTuple

Values = Mapping[str, Any]


class Departure(NamedTuple):
    subject: str
    here: str
    paper: str


class Known(NamedTuple):
    """Settings of some models of one task, and the values that count as the paper's."""

    task: str
    models: tuple[str, ...]
    settings: dict[str, tuple[Any, ...]]  # the first value is the one shown


_VQA, _DIALOG = ("vda", "vda-noreg"), ("vda", "vda-soft")
_NETWORK: dict[str, tuple[Any, ...]] = {
    "text_encoder": ("google-bert/bert-base-uncased", "bert-base-uncased"),
    "fine_tune": (True,),
    "width": (512,),
    "keep_regions": (32,),
    "club_weight": (0.001,),
    "learning_rate": (1e-5,),
    "fine_tune_rate": (1e-5,),
}
_GATES: dict[str, tuple[Any, ...]] = {
    "p_min": (0.01, 0),  # the text asks for a small one, and the code has 0
    "p_max": (0.8,),
    "draws": (25,),
    "kl_weight": (1,),
}
KNOWN = (
    Known("vqa", _VQA, _NETWORK | {"beta": (1,)}),
    Known("vqa", ("updn", "advreg"), {"embedding": (300,), "width": (1024,)}),
    Known("dialog", _DIALOG, _NETWORK | {"beta": (0.5,), "history": (True,)}),
    Known("dialog", ("vda",), _GATES),
    Known("dialog", ("rva", "mca-i-h", "mvan"), {"embedding": (300,), "width": (512,)}),
    Known("dialog", ("rva", "mvan"), {"layers": (2,)}),
    Known("dialog", ("mca-i-h",), {"blocks": (6,), "heads": (8,)}),
)
SIZES = {"questions": 658_111, "training dialogs": 123_287, "validation dialogs": 2064}
GAMMAS, REGIONS, NOISE_AT_MOST, ALL_WRONG = [0.2, 0.4, 0.5], 36, 2, 99

# No setting changes these. Each holds for a run with a model of its task, or of any if that is "".
BUILT_IN = (
    (
        "",
        "Checkpoints",
        "The best epoch on a validation set taken from the training images",
        "Not stated",
    ),
    ("", "Baselines' training", "Adam, with one schedule for all", "That of their own papers"),
    ("", "Regions in the paper's models", "Projected to the model's width", "Projected to 1,024"),
    ("", "zc and zs", "Layer-normalized", "Not normalized"),
    ("vqa", "Choosing γ", "On a validation set with shifted priors", "On the test set"),
    ("vqa", "H in Eq. 6", "By pretrain.reading, with a gradient", "Without, in the authors' code"),
    ("dialog", "History", "Every earlier turn", "The last three, in the authors' code"),
    ("dialog", "Gates at evaluation", "The mean of transfer.draws draws", "One draw"),
    (
        "dialog",
        "The posterior's query",
        "It only chooses where to look",
        "The authors' code also adds it to the output",
    ),
)


def departures(
    params: Values, models: Mapping[tuple[str, str], Values], sizes: Mapping[str, int]
) -> list[Departure]:
    """`params` is params.yaml, `models` has each trained model's settings by its task and name,
    and `sizes` counts those of SIZES that the data has."""
    tasks = {task for task, _ in models}
    if not tasks:
        return []
    return [
        *_of_the_data(params, sizes),
        *_of_the_stages(params, models),
        *_of_the_models(models),
        *(Departure(*row) for task, *row in BUILT_IN if not task or task in tasks),
    ]


def _of_the_data(params: Values, sizes: Mapping[str, int]) -> Iterator[Departure]:
    files, regions = params["data"]["files"], params["regions"]
    for name, size in sizes.items():
        if size != SIZES[name]:
            yield Departure(name.capitalize(), f"{size:,}", f"{SIZES[name]:,}")
    if "cp" in params["stages"]["splits"] and not files["cp_test_questions"]:
        yield Departure("VQA-CP split", "Rebuilt from its description", "The official one")
    vectors = PurePosixPath(files["word_vectors"] or "").name
    if not vectors.lower().startswith("glove"):
        yield Departure("Word vectors", vectors or "Random", "GloVe's, in the baselines")
    detector = {
        "none": "None: the models are blind",
        "imported": f"Unknown: the regions are imported, as {', '.join(regions['stores'])}",
    }.get(regions["extractor"], f"{regions['extractor']}, with the weights {regions['weights']}")
    yield Departure("Detector", detector, "Faster R-CNN, trained on Visual Genome")
    counts = sorted({regions["least"], regions["most"]})
    if regions["extractor"] not in ("none", "imported") and counts != [REGIONS]:
        yield Departure("Regions of an image", " to ".join(map(str, counts)), str(REGIONS))


def _of_the_stages(params: Values, models: Mapping[tuple[str, str], Values]) -> Iterator[Departure]:
    sweep, tasks = params["sweep"], {task for task, _ in models}
    if "vqa" in tasks and sorted(sweep["gammas"]) != GAMMAS:
        yield Departure("sweep.gammas", str(sweep["gammas"]), str(GAMMAS))
    for task, stage in ("vqa", "pretrain"), ("dialog", "transfer"):
        if task in tasks and (steps := params[stage]["max_steps"]):
            yield Departure(f"{stage}.max_steps", f"At most {steps:,} steps", "Full training")
    if scratch := [name for name in _DIALOG if name in sweep["from_scratch"]]:
        yield Departure(f"Pretraining of {', '.join(scratch)}", "None", "On VQA")
    sampled = defaultdict(list)
    for (task, name), settings in models.items():
        if task == "dialog" and (settings["negatives"] or ALL_WRONG) < ALL_WRONG:
            sampled[settings["negatives"]].append(name)
    for count, names in sampled.items():
        subject = f"Wrong candidates in training, for {', '.join(names)}"
        yield Departure(subject, f"A sample of {count}", f"All {ALL_WRONG}")
    for key in ("max_rounds", "max_words"):
        if "dialog" in tasks and params["noise"][key] != NOISE_AT_MOST:
            yield Departure(f"noise.{key}", str(params["noise"][key]), str(NOISE_AT_MOST))


def _of_the_models(models: Mapping[tuple[str, str], Values]) -> Iterator[Departure]:
    """The models' departures. Equal ones share a row. Constructor defaults are as published."""
    alike = defaultdict(list)
    for known in KNOWN:
        for name in known.models:
            settings = models.get((known.task, name), {})
            for key, published in known.settings.items():
                if (value := settings.get(key, published[0])) not in published:
                    alike[known.task, key, _as_yaml(value), _as_yaml(published[0])].append(name)
    for (task, key, here, paper), names in alike.items():
        stage = "VQA" if task == "vqa" else task
        yield Departure(f"{key} of {', '.join(names)} ({stage})", here, paper)


def _as_yaml(value: object) -> str:
    """The value as it is written in params.yaml."""
    if value is None:
        return "null"
    return str(value).lower() if isinstance(value, bool) else str(value)
