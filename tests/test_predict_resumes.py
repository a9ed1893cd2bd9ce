"""`vda predict` goes on where it stopped."""

import json
import signal
from pathlib import Path

import pytest
from PIL import Image

from helpers import sh
from random_vlm import save_random_vlm
from small_model import save_small_model

COMMAND = "predict", "asked.jsonl", "--model", "model", "--output", "out.jsonl"
JOURNAL = Path(".out.jsonl.vda-replies")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Ten dialogs of two rounds about one image: batches of 8, 2, 8 and 2 questions."""
    monkeypatch.chdir(tmp_path)
    Image.new("RGB", (40, 30), "white").save("a.png")
    with Path("asked.jsonl").open("w") as file:
        for n in range(10):
            rounds = [{"question": q, "answer_options": ["yes", "no"]} for q in (f"is {n}", "why")]
            print(json.dumps({"image": "a.png", "caption": "plain", "dialog": rounds}), file=file)


def questions_asked():
    """Since the last call."""
    count = sum(map(int, Path("batches.log").read_text().split()))
    Path("batches.log").write_text("")
    return count


def interrupt(vda, monkeypatch, batch):
    with monkeypatch.context() as patch:
        patch.setenv("STOP_AT", str(batch))
        assert vda(*COMMAND)[0] == 130
    questions_asked()


def assert_as_if_uninterrupted(vda):
    assert not JOURNAL.exists()
    assert vda(*COMMAND[:-1], "whole.jsonl")[0] == 0
    assert Path("out.jsonl").read_bytes() == Path("whole.jsonl").read_bytes()


@pytest.mark.parametrize(
    ("number", "status", "lines"), [(signal.SIGINT, 130, 1), (signal.SIGKILL, -9, 0)]
)
def test_it_goes_on_after_a_signal(vda, number, status, lines):
    save_small_model()
    said = sh(".", "vda", *COMMAND, status=status, STOP_AT="4", STOP_BY=str(number.value))
    assert len(said.splitlines()) == lines
    questions_asked()
    assert "18 of 20 answers are kept" in vda(*COMMAND)[2]
    assert questions_asked() == 2
    assert_as_if_uninterrupted(vda)


def test_a_half_written_line_does_no_harm_to_a_blind_model(vda, monkeypatch):
    save_small_model(blind=True)
    interrupt(vda, monkeypatch, 3)
    JOURNAL.write_bytes(JOURNAL.read_bytes()[:-9])
    interrupt(vda, monkeypatch, 2)
    assert "17 of 20 answers are kept" in vda(*COMMAND)[2]
    assert_as_if_uninterrupted(vda)


@pytest.mark.parametrize(
    ("file", "old", "new", "again"),
    [
        ("model/model.json", '"light"', '"bright"', 20),
        ("models/echo.py", "128", "127", 20),
        ("models/echo_helper.py", "1", "2", 20),
        ("notes.txt", "notes", "other", 20),
        ("a.png", None, None, 20),
        ("asked.jsonl", "is 0", "is it", 4),
        ("asked.jsonl", "plain", "blank", 4),
        ("asked.jsonl", '"no"', '"never"', 4),
        ("asked.jsonl", "why", "how", 3),
        ("asked.jsonl", "is 9", "is it", 3),
    ],
)
def test_no_answer_outlives_a_change(vda, monkeypatch, file, old, new, again):
    save_small_model()
    interrupt(vda, monkeypatch, 4)
    if old:
        Path(file).write_text(Path(file).read_text().replace(old, new, 1))
    else:
        Image.new("RGB", (40, 30), "black").save(file)
    assert ("starts again" in vda(*COMMAND)[2]) == (again == 20)
    assert questions_asked() == again
    assert_as_if_uninterrupted(vda)


def test_a_pretrained_model_goes_on_unless_one_of_its_files_has_changed(vda, monkeypatch):
    Path("model").mkdir()
    save_random_vlm(Path("model"), "llava")
    with monkeypatch.context() as patch:  # as if it were killed just before its end
        patch.setattr("vda.project.identity.Identity.remove_store", lambda _: None)
        assert vda(*COMMAND)[0] == 0
        assert "20 of 20 answers are kept" in vda(*COMMAND)[2]
    with Path("model/tokenizer_config.json").open("a") as file:
        file.write("\n")
    assert "starts again" in vda(*COMMAND)[2]
