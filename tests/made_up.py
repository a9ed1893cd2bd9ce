"""A small test set, and models whose behaviour is known, as functions in a file."""

import csv
import json
from pathlib import Path

from PIL import Image

COLOURS = ("red", "green", "blue", "yellow", "purple", "orange", "pink", "brown")
CODE = f'''
import json
import re

from PIL import ImageColor

COLOURS = {COLOURS}


def parts(messages, kind):
    return [part[kind] for m in messages for part in m["content"] if part["type"] == kind]


def looks(messages):
    """It reads the image and the last question, and no history."""
    images, question = parts(messages, "image"), parts(messages, "text")[-1].lower()
    with open("calls.jsonl", "a") as log:
        shown = [[p.get("text") or p["image"].width for p in m["content"]] for m in messages]
        print(json.dumps([[m["role"], *some] for m, some in zip(messages, shown)]), file=log)
    if not images:
        return "Nothing."
    colour = next(c for c in COLOURS if ImageColor.getrgb(c) == images[-1].getpixel((0, 0)))
    if "what colour" in question:
        return colour.capitalize() + "."
    return str(images[-1].width) if "how many" in question else "Yes." if "red" == colour else "No."


def guesses(messages):
    return "red"


def repeats(messages):
    """It says whatever was said last about the same question."""
    *earlier, asked = parts(messages, "text")
    asked = re.search(r"[^\\n]*\\?", asked)[0].lower()
    for n, text in reversed([*enumerate(earlier)]):
        if asked in text.lower():
            stated = re.search(r"answer is (.*?)\\.", " ".join(earlier[n:]))
            return stated[1] if stated else earlier[n + 1]
    return looks(messages)


def judge(messages):
    truth, answer = re.findall(r" answer: (.*)", parts(messages, "text")[-1])
    return "Hmm." if truth == "pink" else "Yes." if truth == answer else "No."
'''


def write_test_set(folder=Path("set")):
    """Eight images, each of its own colour and width, with three questions each."""
    folder.mkdir()
    Path("made.py").write_text(CODE)
    rows = [["image", "question", "answer", "kind"]]
    for n, colour in enumerate(COLOURS):
        Image.new("RGB", (n + 2, 4), colour).save(folder / f"{n}.png")
        rows.append([f"{n}.png", "What colour is it?", colour, "open"])
        rows.append([f"{n}.png", "How many pixels wide?", n + 2, "open"])
        rows.append([f"{n}.png", "Is it red?", "yes" if colour == "red" else "no", "closed"])
    with (folder / "test.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return rows[1:]


def write_sharegpt(rows, path=Path("set/chats.json")):
    """The same as a dialog about each image."""
    dialogs = {}
    for image, question, answer, _ in rows:
        turns = dialogs.setdefault(image, [])
        turns.append({"from": "human", "value": "<image>\n" * (not turns) + question})
        turns.append({"from": "gpt", "value": str(answer)})
    path.write_text(json.dumps([{"image": k, "conversations": v} for k, v in dialogs.items()]))
    return path


def calls():
    """Those of `looks`, since the last time."""
    (log := Path("calls.jsonl")).touch()
    found = [json.loads(line) for line in log.read_text().splitlines()]
    log.unlink()
    return found


def table(name="scores", folder="results"):
    with Path(folder, f"{name}.csv").open() as file:
        return list(csv.DictReader(file))


def answers(folder="results/answers"):
    """Each model's records, in the order of their files' names."""
    files = sorted(Path(folder).glob("*.jsonl"))
    return [[json.loads(line) for line in file.read_text().splitlines()] for file in files]
