"""A model in one file that reads strings and images, prepares them once, and is not trained."""

import csv
import json
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import vda as package
from vda.data.dialogs import Dialogs
from vda.data.prepared import Extras, PictureFiles, cached_extras
from vda.nn import DialogModel

from helpers import CHECKOUT, assert_refused, copy_project, edit_params, rows, run_in_process

[PALETTE] = re.findall(
    r"# models/palette.py\n(.*?)```", (CHECKOUT / "docs/how-to/own-model.md").read_text(), re.S
)
COUNTING = """
def counted(prepare, names):
    def counting(self, subject):
        with open("prepared.log", "a") as log:
            log.writelines(f"{name!r}\\n" for name in names(subject))
        return prepare(self, subject)

    return counting

Palette.prepare_sentences = counted(Palette.prepare_sentences, list)
Palette.prepare_picture = counted(Palette.prepare_picture, lambda p: [hash(p.tobytes())])
"""
LOOKS = """
import numpy as np
import torch
from torch import nn

from vda.nn import Answers, VqaModel

class Looks(VqaModel):
    asks_for = ("strings", "pictures")

    def __init__(self, answers):
        super().__init__()
        self.classifier = nn.Linear(4, answers)

    def forward(self, batch):
        colors = torch.tensor(np.array([np.mean(image, (0, 1)) for image in batch.pictures.images]))
        lengths = torch.tensor([[len(question)] for question in batch.question.strings])
        assert len(batch.answers) == self.classifier.out_features
        return Answers(self.classifier(torch.cat([colors[batch.picture], lengths], 1).float() / 50))
"""
MODEL = "data/models/dialog/palette/seed0"


def test_it_is_in_the_tables_and_answers_in_predict_and_chat(
    by_snakemake, vda, tmp_path, monkeypatch
):
    monkeypatch.chdir(project := copy_project(by_snakemake, tmp_path))
    Path("models/palette.py").write_text(PALETTE + COUNTING)
    Path("models/looks.py").write_text(LOOKS)
    changes = {"sweep.from_scratch": ["palette"], "sweep.transferred": [], "sweep.seeds": [0, 1]}
    changes |= {"sweep.gammas": [], "sweep.vqa_models": ["looks"], "stages.splits": ["v2"]}
    edit_params(project, changes | {"stages.vqa_figures": []})
    run_in_process(vda)

    clean, noisy, looks = (rows(project, f"table{n}.csv")[0] for n in (2, 3, 1))
    assert (clean["model"], noisy["model"], clean["mrr_sd"]) == ("palette", "palette", "0.00")
    assert float(clean["mrr"]) > float(clean["mrr_shuffled_regions"]) + 1  # it uses the image
    assert (looks["model"], bool(looks["v2_shuffled_regions"])) == ("looks", True)
    times = Counter(Path("prepared.log").read_text().splitlines())
    assert sum(name.lstrip("-").isdigit() for name in times) == 120 + 30 + 1
    assert sorted(times.values())[-3:] == [1, 4, 4]  # but for the two samples, in each of four jobs

    dialogs = Dialogs.load(Path("data/corpus/val_dialogs"))
    picture, text = Path("data/scenes", dialogs.pictures[0]), np.array(dialogs.texts)
    ranks = json.loads(Path("data/scores/dialog/palette/seed0/ranks.json").read_text())
    model = package.load(MODEL)
    for r in range(10):
        options = text[dialogs.options[0, r]].tolist()
        history = text[dialogs.turns[0, :r]].tolist()
        reply = model.ask(
            picture, text[dialogs.question[0, r]], history=history, candidates=options
        )
        assert reply.answer == options[ranks[r]["ranks"].index(1)]

    for color in ("red", "blue"):
        Image.new("RGB", (40, 30), color).save(f"{color}.png")
    Path("ask.csv").write_text(
        "image,question\nred.png,what color is it\nblue.png,what color is it\n"
    )
    assert vda("predict", "ask.csv", "--model", MODEL)[0] == 0
    red, blue = csv.DictReader(Path("predictions.csv").read_text("utf-8-sig").splitlines())
    assert ("red" in red["answer"], "blue" in blue["answer"]) == (True, True)
    assert vda("predict", "ask.csv", "--model", "data/models/vqa/v2/looks/seed0")[0] == 0
    questions = iter(["what color is it", ""])
    monkeypatch.setattr("builtins.input", lambda _: next(questions))
    status, said, _ = vda("chat", "blue.png", "--model", MODEL)
    assert (status, said.splitlines()[-1]) == (0, blue["answer"])


def test_it_is_refused_where_there_are_no_picture_files(own_scenes, vda, tmp_path, monkeypatch):
    (own_scenes / "images").rename(tmp_path / "images")
    vda("init", tmp_path / "p", "--preset", "tiny", "--data", own_scenes)
    monkeypatch.chdir(tmp_path / "p")
    Path("models/palette.py").write_text(PALETTE)
    edit_params(Path(), {"sweep.from_scratch": ["palette"]})
    assert_refused(vda("recipes"), "models/palette.py asks for images")


def test_strings_say_what_the_tokens_say(world, scenes):
    extras = Extras(strings=True, pictures=PictureFiles(scenes, None))
    batch = replace(world.dialog_batches, extras=extras).batch(
        np.array([5, 2]), np.random.default_rng(0)
    )
    dialog = world.data.dialogs["val"].dialogs[2]
    turns = [f"{turn.question} {turn.answer}" for turn in dialog.rounds[:-1]]
    assert batch.history.strings[1].tolist() == [dialog.caption, *turns]
    assert batch.question.strings[1].tolist() == [turn.question for turn in dialog.rounds]
    assert batch.candidates[batch.answer].strings[1].tolist() == [
        turn.answer for turn in dialog.rounds
    ]
    with Image.open(scenes / world.dialogs.pictures[2]) as picture:
        assert batch.pictures.images[1].tobytes() == picture.convert("RGB").tobytes()


class Scaled(DialogModel):
    asks_for = ("pictures",)

    def __init__(self, scale):
        super().__init__()
        self.scale, self.dropout = scale, torch.nn.Dropout()

    def prepare_picture(self, picture):
        return self.dropout(torch.full((9,), float(self.scale * picture.width)))


@pytest.mark.parametrize("changed", ["weights", "picture"])
def test_the_cache_gives_nothing_that_was_made_from_something_else(tmp_path, changed):
    def prepared(scale, width):
        Image.new("RGB", (width, 1)).save(tmp_path / "a.png")
        source = cached_extras(
            Scaled(scale), "same", lambda: tmp_path / "cache", list, tmp_path
        ).pictures
        source.prepare(["a.png"])
        return set(source.read(["a.png"]).prepared[0].tolist())

    assert prepared(1, 2) == {2}
    assert (prepared(3, 2) if changed == "weights" else prepared(1, 6)) == {6}


LEXICON = """
import json
from pathlib import Path

import torch

from vda.nn import DialogModel

class Lexicon(DialogModel):
    asks_for, depends_on = ("strings",), ("lexicon.json",)

    def prepare_sentences(self, sentences):
        known = json.loads(Path("lexicon.json").read_text())
        return torch.tensor([[known.get(text, 0.0)] for text in sentences])

    def score_candidates(self, output, candidates, batch):
        return candidates.prepared[batch.options, 0]
"""


def test_a_file_that_a_model_depends_on_is_watched(by_snakemake, vda, tmp_path, monkeypatch):
    monkeypatch.chdir(project := copy_project(by_snakemake, tmp_path))
    Path("models/lexicon.py").write_text(LEXICON)
    changes = {"sweep.from_scratch": ["lexicon"], "sweep.transferred": []}
    edit_params(project, changes | {"stages.dialog_figures": [], "stages.pages": []})
    recalls = []
    for worth in (1.0, -1.0):
        Path("lexicon.json").write_text(json.dumps({"yes": worth}))
        run_in_process(vda)
        recalls.append(float(rows(project, "table2.csv")[0]["r1"]))
    assert recalls[0] > recalls[1]

    Path("models/lexicon.py").write_text(LEXICON.replace("0.0)]", "0.0)] * len(sentences)"))
    assert_refused(vda("transfer", "lexicon"), "Pad its results to one fixed shape")
