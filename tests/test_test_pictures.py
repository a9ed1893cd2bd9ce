"""A model that may be transferred never meets an image that the dialog tables report."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from vda.data.dialogs import Dialogs
from vda.data.questions import Questions
from vda.data.split import Split, groups_of

from helpers import assert_refused, write_official_cp


@pytest.fixture
def prepare(vda, tmp_path, monkeypatch):
    def run(root):
        assert vda("init", tmp_path / "p", "--preset", "tiny", "--data", root)[0] == 0
        monkeypatch.chdir(tmp_path / "p")
        for command in ("index", "tokenize"):
            assert vda(command)[0] == 0

    return run


def assert_unseen(vda, root):
    """Images are told apart by their bytes, and by their ids where there are no files."""

    def identities(keys):
        return {(root / key).read_bytes() if (root / key).is_file() else key for key in keys}

    questions = Questions.load(Path("data/corpus/questions"))
    reported = identities(Dialogs.load(Path("data/corpus/val_dialogs")).pictures)
    assert reported & identities(questions.pictures)  # or there would be nothing to leak
    for name in ("v2", "cp"):
        assert vda("split", name)[0] == 0
        split = Split.load(Path(f"data/splits/{name}/split"))
        met = [*split.train, *split.held_out, *split.shifted]
        assert len(split.train) > 0
        assert not reported & identities(questions.pictures[row] for row in met)
    return questions, split


@pytest.mark.parametrize("blind", [False, True])
def test_on_the_scenes(own_scenes, prepare, vda, blind):
    if blind:
        shutil.rmtree(own_scenes / "images")
    prepare(own_scenes)
    assert_unseen(vda, own_scenes)


def test_with_the_official_cp_files_whose_test_set_stays_whole(own_scenes, prepare, vda):
    sides = write_official_cp(own_scenes)
    prepare(own_scenes)
    questions, split = assert_unseen(vda, own_scenes)
    assert {questions.ids[row] for row in split.test} == {q["question_id"] for q in sides["test"]}
    groups = groups_of(questions)
    shifted = {groups[row] for row in split.shifted}
    assert shifted
    assert not shifted & {groups[row] for row in [*split.train, *split.held_out]}


def write_tables(root, asked, validated=None):
    """Images 0 to 19, of which 19 is a copy of 0."""
    for folder in ("images", "vqa", "visdial"):
        (root / folder).mkdir(parents=True)
    for n in range(20):
        Image.fromarray(np.full((8, 8, 3), n % 19, np.uint8)).save(root / f"images/{n}.png")
    tables = {"vqa/train.csv": asked, "visdial/train.csv": range(5, 19)}
    for name, pictures in (tables | ({"visdial/val.csv": validated} if validated else {})).items():
        lines = [
            f"{n}.png,{opening} it {n},{'abcdefg'[(n + k) % 7]}x\n"
            for n in pictures
            for k, opening in enumerate(["is", "what is", "why is", "how is"])
        ]
        (root / name).write_text("".join(["image,question,answer\n", *lines]))
    return root


@pytest.mark.parametrize("validated", [None, range(5)])
def test_on_own_tables(tmp_path, prepare, vda, validated):
    prepare(root := write_tables(tmp_path / "own", range(20), validated))
    assert_unseen(vda, root)


def test_with_no_other_picture_to_pretrain_on_the_split_is_refused(tmp_path, prepare, vda):
    prepare(write_tables(tmp_path / "own", range(5), range(5)))
    assert_refused(vda("split", "cp"), "Add questions about other images")
