"""Fitting a new project's settings to the user's data."""

import re
import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from vda.datasets.dataset import Dataset
from vda.datasets.discovery import discover, discover_glove, discover_unlabelled
from vda.datasets.test_set import is_test_set_alone
from vda.datasets.words import words_in
from vda.errors import InputError
from vda.models.names import BLIND
from vda.project.check import describe
from vda.project.presets import merge, read_preset
from vda.project.survey import Choices, survey

# The files that no default job needs.
OPTIONAL = ("train_captions", "val_captions", "train_relevance", "train_references")
FEW = 2000  # training questions or rounds; with fewer, no word and no answer is too rare to keep
LONGEST = 100  # tokens; the highest value that text.max_tokens is raised to
# With the preset `small`, data in tables gets a trivial baseline, the trained baselines and the
# paper's model. The paper's claims are not tested.
FOR_TABLES = {
    "sweep": {
        "gammas": [0.5],
        "vqa_models": ["prior", "question-only", "updn", "vda-plus"],
        "from_scratch": ["lf-blind", "lf", "vda-plus"],
        "transferred": ["vda"],
    },
    "stages": {"splits": ["v2"], "vqa_figures": ["tsne", "priors"], "claims": []},
    "transfer": {"from": "v2/vda-0.5"},
}


def use_data(params: Any, root: Path, folder: Path, choices: Choices, preset: str) -> list[str]:
    """Point the settings at the files under `root`, and switch off the stages that lack data."""
    if folder.is_relative_to(root):
        raise InputError(
            f"{folder} is inside the data root, so its outputs would count as changed data. "
            "Choose a folder outside it."
        )
    if (outputs := (folder / "data").resolve()).is_relative_to(root):
        raise InputError(
            f"The pipeline fills {outputs}, which is inside the data root. Move your files to "
            f"another folder, such as {folder / 'inputs'}, and name that with --data."
        )
    layout = discover(root, choices.tables, choices.options)
    data = (found := survey(root, layout, choices)).data
    if layout.is_own and is_test_set_alone(root, data.tables):
        raise InputError(
            f"{root} holds a test set and nothing to train on. To score models on it, run "
            f"`vda test {shlex.quote(str(root))} --model MODEL`. To train, add a training set."
        )
    faulty = {
        role: path
        for role in OPTIONAL
        if (path := getattr(layout, role)) and (data.questions or data.dialogs)
        if any(problem.startswith(str(root / path)) for problem in data.problems)
    }
    if faulty:
        layout = replace(layout, **dict.fromkeys(faulty))
        data = (found := survey(root, layout, choices)).data
    data.require_sound()
    pictures, options = found.folders, choices.options
    name = re.sub(r"^\W+|[^\w .+-]", "", root.name) or "data"
    merge(
        params["data"], {"name": name, "root": str(root), "images": pictures, "files": vars(layout)}
    )
    merge(params["data"], {"columns": dict(options.columns), "test_where": options.test_where})
    if layout.is_own:
        merge(params, FOR_TABLES if preset == "small" else {})
        params["text"]["max_tokens"] = max(params["text"]["max_tokens"], _usual_length(data))
    merge(params["unlabelled"], discover_unlabelled(root))
    if params["regions"]["weights"] == "scenes":
        merge(params["regions"], read_preset("small")["regions"])
    merge(params["stages"], {"generate": [], "detector": []})
    if not pictures:
        merge(params, {"regions": {"extractor": "none"}, "stages": {"shards": []}})
        _leave_out(params["stages"]["dialog_figures"], "regions")
        _leave_out(params["sweep"]["vqa_models"], BLIND["vqa"])
        _leave_out(params["sweep"]["from_scratch"], BLIND["dialog"])
    is_blind_claims = preset == "claims" and not pictures
    if is_blind_claims and not data.dialogs:
        raise InputError(
            f"{root} has no images and no dialogs, so it can test none of the paper's claims. "
            "Add its images, or choose --preset small."
        )
    if not (layout.val_references or params["companions"]["pronouns"]):
        _leave_out(params["stages"]["dialog_tables"], "pronouns")
    if data.questions and len(data.questions["train"].questions) < FEW:
        merge(params, {"text": {"min_word_count": 1}, "split": {"min_answer_count": 1}})
    if data.dialogs and sum(len(dialog.rounds) for dialog in data.dialogs["train"].dialogs) < FEW:
        merge(params["text"], {"min_word_count": 1})
    if not data.questions or is_blind_claims:  # pretraining only teaches models to use images
        merge(params["stages"], {"splits": [], "vqa_tables": [], "vqa_figures": []})
        merge(params["sweep"], {"vqa_models": [], "restarted": []})
        _leave_out(params["sweep"]["from_scratch"], "vda-scratch")
        every = [*params["sweep"]["from_scratch"], *params["sweep"]["transferred"]]
        merge(params["sweep"], {"from_scratch": every, "transferred": []})
    if not data.dialogs:
        merge(params["stages"], {"noise": [], "dialog_tables": [], "dialog_figures": []})
        merge(params["sweep"], {"from_scratch": [], "transferred": [], "restarted": []})
    if data.parallel:
        params["stages"]["writing"].append("translation")
    if not (data.questions or data.dialogs) and layout.has_captions and pictures:
        params["stages"]["writing"].append("captions")
    if not (data.questions or data.dialogs):
        merge(
            params["stages"],
            {"claims": [], "pages": ["index"] if params["stages"]["writing"] else []},
        )
    left_out = [f"left out: {path}; `vda check` lists its problems" for path in faulty.values()]
    return [*describe(found), *left_out, *(f"warning: {line}" for line in data.warnings)]


def _leave_out(entries: list[str], name: str) -> None:
    if name in entries:
        entries.remove(name)


def _usual_length(data: Dataset) -> int:
    """The length in tokens that covers 99% of the training questions.

    Questions are long in languages where each character is a token.
    """
    texts = [t for splits in data.splits.values() for e in splits.train[:FEW] for t in e.questions]
    return min(LONGEST, round(np.quantile([len(words_in(text)) + 1 for text in texts], 0.99)))


def use_glove(params: Any, root: Path, *, expected: bool) -> list[str]:
    """Use the GloVe vectors that are as wide as model.embedding. Returns the lines to print."""
    found, width = discover_glove(root), params["model"]["embedding"]
    if width in found:
        params["data"]["files"]["word_vectors"] = found[width]
        return [f"word vectors: {found[width]}"]
    if expected:
        return [
            f"word vectors: none, so words start at random, where the paper's baselines start from "
            f"GloVe. Run `vda download {root} glove`, and in params.yaml set "
            "data.files.word_vectors to glove.6B/glove.6B.300d.txt."
        ]
    return [
        f"left out: {found[other]}, since model.embedding is {width}. To use it, set that to "
        f"{other}, and name the file in data.files.word_vectors."
        for other in sorted(found)[-1:]
    ]
