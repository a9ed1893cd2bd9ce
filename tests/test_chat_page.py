"""The chat page in a browser: its picture, its restarts and its uploads."""

import json
import signal
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from vda.datasets.pictures import open_picture

from helpers import ENVIRONMENT, sh
from small_model import save_small_model


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_small_model()
    Path("temporary").mkdir()
    for color in "black", "white":
        Image.new("RGB", (40, 30), color).save(f"{color}.png")


@contextmanager
def chatting(page, *arguments):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = ["vda", "chat", "--model", "model", "--port", str(port), *arguments]
    environment = ENVIRONMENT | {"TMPDIR": str(Path("temporary").absolute())}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            page.goto(server.stdout.readline().split()[1].rstrip("."))
            yield server
        finally:
            server.kill()


def upload(page, name):
    page.locator("input[type=file]").set_input_files(name)
    expect(page.locator(f"img[src$='{name}']")).to_be_visible()


def send(page, question):
    page.get_by_label("Question").fill(question)
    page.get_by_label("Question").press("Enter")


def ask(page, question, answer):
    send(page, question)
    expect(page.locator("#dialog .latest")).to_have_text(f"{question} {answer}")


def send_and_hold(page, question):
    """The model is at work on it until the file `hold` goes."""
    Path("hold").touch()
    Path("batches.log").unlink(missing_ok=True)
    send(page, question)
    deadline = time.monotonic() + 30
    while not Path("batches.log").exists():
        assert time.monotonic() < deadline
        page.wait_for_timeout(50)


def save(page):
    """The saved caption, questions and picture."""
    page.get_by_role("button", name="Save the dialog").click()
    expect(page.locator("#dialog")).to_contain_text("Saved in")
    line = json.loads(Path("saved-dialogs/dialogs.jsonl").read_text().splitlines()[-1])
    questions = [turn["question"] for turn in line["dialog"]]
    return line["caption"], questions, open_picture(Path("saved-dialogs", line["image"])).tobytes()


def test_the_model_sees_the_uploaded_picture_and_git_ignores_the_saved_one(browser_page):
    drawing = Image.new("RGBA", (40, 30))
    drawing.paste("black", (5, 5, 10, 10))
    drawing.save("drawing.png")
    Image.fromarray(np.arange(1200, dtype=np.uint16).reshape(30, 40) + 300).save("scan.png")
    with chatting(page := browser_page):
        for name, answer in ("drawing.png", "light"), ("scan.png", "dark"):
            upload(page, name)
            expect(page.locator("#dialog p")).to_have_count(0)
            ask(page, "how is it", answer)
            assert save(page)[2] == open_picture(Path(name)).tobytes()
    sh(".", "git", "init")
    assert "saved-dialogs" not in sh(".", "git", "status", "--short")


def test_a_restart_during_an_answer_wins(browser_page):
    with chatting(page := browser_page, "black.png", "--caption", "night"):
        ask(page, "first", "dark")
        send_and_hold(page, "second")
        page.get_by_role("button", name="New dialog").click()
        expect(page.locator("#dialog p")).to_have_count(0)
        Path("hold").unlink()
        ask(page, "third", "dark")
        assert save(page)[:2] == ("night", ["third"])

        send_and_hold(page, "fourth")
        upload(page, "white.png")
        expect(page.get_by_label("Caption")).to_have_value("")
        send(page, "fifth")
        Path("hold").unlink()
        expect(page.locator("#dialog .latest")).to_have_text("fifth light")
        assert save(page) == ("", ["fifth"], open_picture(Path("white.png")).tobytes())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_uploads_are_private_and_go_with_the_server(browser_page, number):
    with chatting(page := browser_page, "--caption", "day") as server:
        upload(page, "white.png")
        ask(page, "how is it", "light")
        expect(page.get_by_label("Caption")).to_have_value("day")  # it waited for a picture
        page.get_by_label("Remove Image").click()
        expect(page.get_by_label("Caption")).to_have_value("")
        [uploaded] = Path("temporary").rglob("white.png")
        assert uploaded.parents[-3].stat().st_mode & 0o077 == 0
        server.send_signal(number)
        assert server.wait(30) == 0
    assert not [path for path in Path("temporary").rglob("*") if path.is_file()]
