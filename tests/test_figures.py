"""A figure is drawn although the sweep or the data lacks some of its curves."""

import os
import subprocess
import warnings
from dataclasses import replace

import numpy as np
import pytest

from vda.files import save_json
from vda.reports import vqa_figures
from vda.reports.drawing import is_empty, new_figure
from vda.reports.fonts import add_missing_fonts
from vda.runs import Run
from vda.stages import dialog_figure, vqa_figure


@pytest.mark.parametrize("name", ["regularizer", "tsne"])
def test_without_a_shifted_set_probes_or_a_style(tmp_path, name):
    run, path = Run("vqa", "vda", 0, "v2", 0.5), tmp_path / "figure.png"
    save_json(tmp_path / run.name / "curves.json", {"loss/style_entropy": [[1, 0.0]]})
    save_json(tmp_path / run.name / "scores.json", {"held_out": 100.0})
    vqa_figure.run(tmp_path, (path,), *[tmp_path] * 4, name, "toy", [run])
    assert is_empty(path) == (name == "tsne") and path.with_suffix(".pdf").exists()


def test_the_gates_without_a_kl_term_or_a_context_free_round(tmp_path):
    run, path = Run("dialog", "vda-soft", 0), tmp_path / "figure.png"
    save_json(tmp_path / run.name / "curves.json", {})
    values = dict.fromkeys(["round", "kept", "share_by_chance"], np.arange(2))
    lacking = {"share": np.full(2, np.nan), "context_free": np.zeros(2, bool)}
    np.savez(tmp_path / run.name / "examples.npz", **values, **lacking)
    dialog_figure.run(tmp_path, (path,), tmp_path, tmp_path, "gates", "toy", [run])
    assert path.exists()


def test_the_priors_count_yes_in_any_spelling_as_one_answer(world, tmp_path, monkeypatch):
    texts = world.questions.answer_texts
    spelt = [{"no": "Yes.", "red": "YES"}.get(text, text) for text in texts]
    replace(world.questions, answer_texts=spelt).save(tmp_path / "questions")
    monkeypatch.setattr(vqa_figures.Split, "of_seed", lambda *_: world.split)
    monkeypatch.setattr(vqa_figures, "draw_priors", lambda table, *_: drawn.append(table))
    drawn, run = [], Run("vqa", "vda", 0, "v2", 0.5)
    vqa_figure.run(tmp_path, (tmp_path / "a.png",), *[tmp_path] * 4, "priors", "toy", [run])
    assert [answer for answer in {*drawn[0]["answer"]} if "yes" in answer.lower()] == ["yes"]


def test_chinese_japanese_and_korean_are_drawn_with_an_installed_font(tmp_path):
    if not subprocess.getoutput("fc-list :lang=ko 2>/dev/null"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no font has these letters")
    (figure := new_figure(7, 1)).subplots().set_yticks([0, 1], ["猫です", "고양이"])
    add_missing_fonts(figure)
    with warnings.catch_warnings(action="error"):  # as matplotlib gives for each box
        figure.savefig(tmp_path / "a.png")
