"""A figure is drawn although the sweep or the data lacks some of its curves."""

import numpy as np
import pytest

from vda.files import save_json
from vda.runs import Run
from vda.stages import dialog_figure, vqa_figure


@pytest.mark.parametrize("name", ["regularizer", "tsne"])
def test_without_a_shifted_set_probes_or_a_style(tmp_path, name):
    run, path = Run("vqa", "vda", 0, "v2", 0.5), tmp_path / "figure.png"
    save_json(tmp_path / run.name / "curves.json", {"loss/style_entropy": [[1, 0.0]]})
    save_json(tmp_path / run.name / "scores.json", {"held_out": 100.0})
    vqa_figure.run(tmp_path, (path,), *[tmp_path] * 4, name, "toy", [run])
    assert path.exists()


def test_the_gates_without_a_kl_term_or_a_context_free_round(tmp_path):
    run, path = Run("dialog", "vda-soft", 0), tmp_path / "figure.png"
    save_json(tmp_path / run.name / "curves.json", {})
    values = dict.fromkeys(["round", "kept", "share_by_chance"], np.arange(2))
    lacking = {"share": np.full(2, np.nan), "context_free": np.zeros(2, bool)}
    np.savez(tmp_path / run.name / "examples.npz", **values, **lacking)
    dialog_figure.run(tmp_path, (path,), tmp_path, tmp_path, "gates", "toy", [run])
    assert path.exists()
