"""The chat page in a browser: nothing is lost by a slip, and every problem is explained."""

import json
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import vda as package
from vda.datasets.pictures import open_picture
from vda.inference.web import application

from helpers import ENVIRONMENT, free_port, sh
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
    port = free_port()
    command = ["vda", "chat", "--model", "model", "--port", str(port), *arguments]
    environment, faults = ENVIRONMENT | {"TMPDIR": str(Path("temporary").absolute())}, []
    page.on("pageerror", lambda error: faults.append(error))
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            page.goto(server.stdout.readline().split()[1].rstrip("."))
            yield server
        finally:
            server.kill()
    assert not faults


def upload(page, name):
    page.locator("input[type=file]").set_input_files(name)


def send(page, question):
    page.get_by_label("Question").fill(question)
    page.get_by_label("Question").press("Enter")


def shows(page, *texts):
    """Each question and each answer, in order."""
    expect(page.locator("#dialog .question, #dialog .answer")).to_have_text([*texts])


def press(page, name, turn=None):
    within = page if turn is None else page.locator(".turn").nth(turn)
    within.get_by_role("button", name=name, exact=True).click()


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
    """The saved caption, turns and image."""
    press(page, "Save the dialog")
    expect(page.locator("#notice")).to_contain_text("Saved in")
    line = json.loads(Path("saved-dialogs/dialogs.jsonl").read_text().splitlines()[-1])
    turns = [text for turn in line["dialog"] for text in turn.values()]
    return line["caption"], turns, open_picture(Path("saved-dialogs", line["image"])).tobytes()


def test_uploads_are_read_as_files_are_and_a_bad_one_is_explained(browser_page):
    drawing = Image.new("RGBA", (40, 30))
    drawing.paste("black", (5, 5, 10, 10))
    drawing.save("drawing.png")
    Image.fromarray(np.arange(1200, dtype=np.uint16).reshape(30, 40) + 300).save("scan.png")
    Path("notes.pdf").write_text("no image")
    with chatting(page := browser_page) as server:
        for name, answer in ("drawing.png", "light"), ("scan.png", "dark"):
            upload(page, name)
            send(page, "how is it")
            shows(page, "how is it", answer)
            assert save(page)[2] == open_picture(Path(name)).tobytes()
        upload(page, "notes.pdf")
        expect(page.locator("#problem")).to_contain_text("notes.pdf cannot be read (not a")
        page.get_by_label("Question").fill("and now")
        press(page, "Send")
        shows(page, "how is it", "dark", "and now", "dark")
        assert not [path for path in Path("temporary").rglob("*") if path.is_file()]
        server.send_signal(signal.SIGINT)
        assert server.wait(30) == 0
    sh(".", "git", "init")
    assert "saved-dialogs" not in sh(".", "git", "status", "--short")


def test_a_reload_a_break_a_new_caption_and_impatience_lose_nothing(browser_page):
    with chatting(page := browser_page):
        send(page, "one")
        expect(page.locator("#dialog")).to_contain_text("Give it one")
        upload(page, "black.png")
        shows(page, "one", "dark")
        page.get_by_label("Caption").press_sequentially("night")
        send_and_hold(page, "two")
        send(page, "three")
        page.get_by_label("Question").fill("fo")
        page.reload()
        Path("hold").unlink()
        shows(page, "one", "dark", "two", "dark", "three", "dark")
        expect(page.get_by_label("Question")).to_have_value("fo")
        expect(page.get_by_alt_text("Your image")).to_have_js_property("naturalWidth", 40)

        page.context.set_offline(True)
        send(page, "four")
        expect(page.locator("#problem")).to_contain_text("Your dialog is kept")
        page.context.set_offline(False)
        turns = [text for asked in ("one", "two", "three", "four") for text in (asked, "dark")]
        shows(page, *turns)
        expect(page.locator("#problem")).to_be_empty()
        assert save(page)[:2] == ("night", turns)
        page.get_by_label("Caption").press_sequentially("fall")
        press(page, "Undo")
        expect(page.get_by_label("Caption")).to_have_value("night")
        shows(page, *turns)


def test_a_turn_is_edited_where_it_stands_and_every_change_can_be_undone(browser_page):
    with chatting(page := browser_page, "black.png", "--caption", "night"):
        for question in "one", "two":
            send(page, question)
        shows(page, "one", "dark", "two", "dark")
        for answer in "grey", "<b>blue</b>":
            press(page, "Edit", 0)
            page.get_by_label("What was answered").fill(answer)
            press(page, "Keep")
            shows(page, "one", answer, "two", "dark")
        press(page, "Remove", 0)
        shows(page, "two", "dark")
        press(page, "Undo")
        press(page, "New dialog")
        shows(page)
        press(page, "Undo")
        upload(page, "white.png")
        shows(page)
        expect(page.get_by_label("Caption")).to_have_value("")
        press(page, "Undo")
        black = open_picture(Path("black.png")).tobytes()
        assert save(page) == ("night", ["one", "<b>blue</b>", "two", "dark"], black)

        send_and_hold(page, "three")  # whose answer is about the image that then goes
        upload(page, "white.png")
        send(page, "four")
        Path("hold").unlink()
        shows(page, "four", "light")

        page.set_viewport_size({"width": 360, "height": 640})
        for n in range(8):
            send(page, f"more {n}")
        expect(page.locator(".answer")).to_have_count(9)
        expect(page.locator(".answer").last).to_be_in_viewport()
        expect(page.get_by_role("button", name="Send")).to_be_in_viewport(ratio=1)


def test_another_site_can_neither_read_the_page_nor_save():
    client = application(package.load("model"), None, None, Path("saved")).test_client()
    assert client.get("/").status_code == 200
    assert client.get("/", headers={"Host": "elsewhere.invalid"}).status_code == 400
    assert client.post("/save", json={}).status_code == 403
