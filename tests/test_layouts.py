"""Layouts that are read as they are, reached by a flag, or refused with the flag to add."""

import base64
import gzip
import io
import json
import os
import tracemalloc
from datetime import date, time

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from PIL import Image
from pyarrow import parquet
from scipy.ndimage import gaussian_filter

from vda.commands import _options
from vda.datasets.discovery import discover
from vda.datasets.features import read_features
from vda.datasets.formats import READERS
from vda.datasets.pictures import open_picture
from vda.datasets.tables import open_table, rows_of
from vda.errors import InputError
from vda.project.survey import Choices, survey

from helpers import assert_refused, suggested
from test_roots import ROWS, square, with_column, write

SINGLE = {(f"photos/{r['image']}", (r["question"], r["answer"])) for r in ROWS}
TWO_ROUNDS = {(*one, ("Sure?", "yes")) for one in SINGLE}
SIDES = ["train"] * 6 + ["test"] * 4


@pytest.fixture
def read(vda, tmp_path):
    """What is read by side, after following the advice of every refusal, and those flags."""

    def run(files, *flags, pictures="photos/{}.png"):
        root, flags = write(tmp_path, files, pictures), [*flags]
        while (result := vda("check", root, *flags))[0]:
            assert suggested(result[2])[-1] not in flags, result[2]
            flags += suggested(result[2])
        given = [*zip(flags[::2], flags[1::2], strict=True)]
        options = _options(
            [v for k, v in given if k == "--column"], dict(given).get("--test-where")
        )
        [sides] = survey(
            root, discover(root, (), options), Choices((), options)
        ).data.splits.values()

        def turns(record):
            if hasattr(record, "rounds"):
                return [turn[:2] for turn in record.rounds]
            return [(record.text, record.annotation.consensus)]

        found = [
            [(e.picture, *turns(e.record)) for e in getattr(sides, s)]
            for s in ("train", "val", "test")
        ]
        return found, flags

    return run


def every(sides):
    return {example for side in sides for example in side}


def each(change):
    return [change(**row) for row in ROWS]


def as_json(content):
    return json.dumps(content).encode()


def message(role, *parts):
    return {"role": role, "content": [{"type": kind, "value": value} for kind, value in parts]}


def labelled(image, question, answer):
    def result(name, text):
        return {"from_name": name, "value": {"text": [text]}}

    return {
        "data": {"image": f"/data/upload/3/{image}", "question": question},
        "annotations": [{"result": [result("note", "fine"), result("answer", answer)]}],
        "predictions": [{"result": [result("answer", "a guess")]}],
    }


FRAME = pd.DataFrame(ROWS)
PLAIN = {
    "placeholder": each(
        lambda image, question, answer: {
            "query": f"<image>{question}",
            "response": answer,
            "images": [image],
        }
    ),
    "parts with a value": each(
        lambda image, question, answer: {
            "messages": [
                message("user", ("image_url", image), ("text", question)),
                message("assistant", ("text", answer)),
            ]
        }
    ),
    "messages and an answer": each(
        lambda image, question, answer: {
            "messages": [message("user", ("image", image), ("text", question))],
            "answer": answer,
        }
    ),
    "another machine": each(lambda image, **rest: {"image": f"/data/upload/3/{image}"} | rest),
    "an object": each(lambda image, **rest: {"image": {"file_name": image, "width": 8}} | rest),
    "by id": as_json({f"q{n}": row for n, row in enumerate(ROWS)}),
    "one side": with_column("split", ["dev"] * 10),
    "beside text alone": [*ROWS, {"question": "Why?", "answer": "so"}],
}
FLAGGED = {
    "labelling tool": each(labelled),
    "lists": as_json([[row["question"], row["answer"], n] for n, row in enumerate(ROWS)]),
    "nested": each(
        lambda image, question, answer: {"task": {"text": question, "gold": answer, "scan": image}}
    ),
    "pandas' columns": FRAME.to_json().encode(),
    "pandas' lists": as_json(FRAME.to_dict("list")),
    "pandas' split": FRAME.to_json(orient="split").encode(),
    "ten in a cell": each(lambda answer, **rest: rest | {"answer": "|".join([answer] * 10)}),
}


@pytest.mark.parametrize("name", PLAIN | FLAGGED)
def test_each_layout_gives_the_same_questions(read, name):
    sides, flags = read({"t.json": (PLAIN | FLAGGED)[name]})
    assert (every(sides), bool(flags)) == (SINGLE, name in FLAGGED)


def rounds(question, answer):
    return [{"question": question, "answer": answer}, {"question": "Sure?", "answer": "yes"}]


def by_rows(column, labels):
    return [
        {"dialog": n, "image": row["image"], column: labels[k]}
        | rounds(row["question"], row["answer"])[k]
        for n, row in enumerate(ROWS)
        for k in (1, 0)
    ]


DIALOGS = {
    "history": each(
        lambda image, question, answer: {
            "query": "Sure?",
            "response": "yes",
            "history": [[f"<image>{question}", answer]],
            "images": [image],
        }
    ),
    "another history": each(
        lambda image, **first: {
            "question": "Sure?",
            "answer": "yes",
            "before": [first],
            "image": image,
        }
    ),
    "an image twice": each(
        lambda image, **first: {"dialog": rounds(**first), "images": [image, image]}
    ),
    "another name": each(lambda image, **first: {"qas": rounds(**first), "image": image}),
    "dialogs in a list": each(
        lambda image, **first: {"image": image, "talks": [{"exchange": rounds(**first)}]}
    ),
    "numbered within": each(
        lambda image, **first: {
            "image": image,
            "dialog": [x | {"turn": n} for n, x in enumerate(rounds(**first))][::-1],
        }
    ),
    "two lists": each(
        lambda image, question, answer: {
            "image": image,
            "questions": [question, "Sure?"],
            "answers": [answer, "yes"],
        }
    ),
    "floats": by_rows("round", [9.0, 10.0]),
    "labels": by_rows("turn_id", ["turn 9", "turn 10"]),
    "no id": [{k: v for k, v in row.items() if k != "dialog"} for row in by_rows("round", [1, 2])],
    "a column of steps": by_rows("k", [0, 1]),
    "times": by_rows("timestamp", ["2020-01-09 10:00", "2020-01-10 09:00"]),
}


@pytest.mark.parametrize("ending", [".json", ".csv"])
@pytest.mark.parametrize("name", DIALOGS)
def test_each_layout_gives_the_same_dialogs(read, name, ending):
    assert every(read({f"t{ending}": DIALOGS[name]})[0]) == TWO_ROUNDS


@pytest.mark.parametrize(
    ("column", "cells", "expected"),
    [
        ("partition", [0] * 6 + [1, 1, 2, 2], [6, 2, 2]),
        ("is_test", [False] * 6 + [True] * 4, [6, 0, 4]),
        ("is_valid", [0] * 6 + [1] * 4, [6, 0, 4]),
        ("part", ["Training set"] * 6 + ["Evaluation"] * 4, [6, 0, 4]),
        ("is_train", [1] * 6 + [0] * 4, [6, 0, 4]),
        ("kind", ["free"] * 6 + ["test_a", "test_b"] * 2, [6, 0, 4]),
        ("split", ["train"] + [""] * 5 + ["test"] + [""] * 3, [6, 0, 4]),
        ("part", ["Train set"] + [""] * 5 + ["Test set"] + [""] * 3, [6, 0, 4]),
        ("split", ["train2014"] * 6 + ["val2014"] * 4, [6, 0, 4]),
    ],
)
def test_what_may_be_a_split_is_refused_with_its_flag(read, column, cells, expected):
    sides, flags = read({"t.csv": with_column(column, cells)})
    assert ([*map(len, sides)], bool(flags)) == (expected, True)
    assert {picture for picture, _ in sides[0]} == {f"photos/{n}.png" for n in range(6)}


def test_a_split_is_found_within_a_record_and_above_the_rows(read):
    rows = with_column("meta", [{"split": side} for side in SIDES])
    assert [*map(len, read({"a.json": rows})[0])] == [6, 0, 4]
    files = {
        "a.json": {"split": "train", "data": ROWS[:6]},
        "b.json": {"split": "test", "data": ROWS[6:]},
    }
    assert [*map(len, read({name: as_json(of) for name, of in files.items()})[0])] == [6, 0, 4]


def test_a_second_question_in_a_row_has_its_own_answer(read):
    rows = with_column("question_2", ["Sure?"] * 10, with_column("answer_2", ["yes"] * 10))
    assert every(read({"t.csv": rows})[0]) == SINGLE | {(p, ("Sure?", "yes")) for p, _ in SINGLE}


def test_such_a_column_can_be_declared_harmless(read):
    rows = with_column("history", ["smoker"] * 10, with_column("fold", [1, 2] * 5))
    sides, _ = read({"t.csv": rows}, "--column", "split=", "--column", "history=")
    assert [*map(len, sides)] == [8, 2, 0]


@pytest.mark.parametrize(
    ("pictures", "files"),
    [
        ("{side}/images/{k}.png", lambda rows: {"train/q.json": rows[:6], "test/q.json": rows[6:]}),
        ("{side}_images/{k}.png", lambda rows: {"train.csv": rows[:6], "test.csv": rows[6:]}),
        ("images/{side}/{k}.png", lambda rows: {"q.csv": with_column("split", SIDES, rows)}),
        ("all/{n}/image.png", lambda rows: {"q.csv": with_column("split", SIDES, rows)}),
    ],
)
def test_pictures_of_one_name_go_to_their_own_rows(read, pictures, files):
    keys = [pictures.format(side=side, k=n % 6, n=n) for n, side in enumerate(SIDES)]
    rows = with_column("id", range(10), with_column("image", [k.split("/")[-1] for k in keys]))
    (train, _, test), flags = read(
        files(rows) | {k: square(n) for n, k in enumerate(keys)}, pictures=None
    )
    assert ([picture for picture, _ in train + test], flags) == (keys, [])


def test_one_sides_folder_cannot_serve_the_other(tmp_path, vda):
    files = {f"{side}/{n % 6}.png": square(n) for n, side in enumerate(SIDES)}
    rows = with_column("image", [n % 6 for n in range(10)])
    write(tmp_path, files | {"train/q.csv": rows[:6], "test/q.csv": rows[6:]}, None)
    assert_refused(vda("check", tmp_path, "--images", "train"), "would get the training image")


@pytest.mark.parametrize("name", ["t.tsv", "t.jsonl", "t.xlsx", "t.parquet", "messages.json"])
@pytest.mark.parametrize("start", ["", "data:image/png;base64,"])
def test_pictures_in_base64(read, tmp_path, name, start):
    cells = [
        start + base64.b64encode(square(n, "PNG" if n % 2 else "JPEG")).decode() for n in range(10)
    ]
    content = with_column("image", cells)
    if name == "t.tsv":
        content = pd.DataFrame(content).to_csv(sep="\t", index=False).encode()
    elif name == "messages.json":
        content = [
            {
                "messages": [message("user", ("image", r["image"]), ("text", r["question"]))],
                "answer": "a",
            }
            for r in content
        ]
    found = every(read({name: content}, pictures=None)[0])
    assert {(open_picture(tmp_path / key).width - 8, int(q[-2])) for key, (q, _) in found} == {
        (n, n) for n in range(10)
    }


def test_a_cell_may_be_long(tmp_path):
    (tmp_path / "t.csv").write_text(f"question,answer\nq,{'x' * 200_000}")
    assert len(rows_of(open_table(tmp_path / "t.csv"))[0].consensus) == 200_000


def test_heic_is_read(read, tmp_path):
    from pillow_heif import from_pillow

    from_pillow(Image.new("RGB", (64, 48), "blue")).save(content := io.BytesIO())
    rows = with_column("image", ["IMG_1.HEIC"] + [row["image"] for row in ROWS[1:]])
    assert "IMG_1.HEIC" in dict(every(read({"t.csv": rows, "IMG_1.HEIC": content.getvalue()})[0]))
    assert open_picture(tmp_path / "IMG_1.HEIC").getpixel((9, 9)) == pytest.approx(
        (0, 0, 255), abs=4
    )


def test_class_labels_have_their_names_and_minus_one_is_none(read):
    def table(rows, labels):
        features = {"label": {"_type": "ClassLabel", "names": ["red", "lime", "blue"]}}
        columns = {key: [row[key] for row in rows] for key in ("image", "question")} | {
            "label": labels
        }
        metadata = {"huggingface": json.dumps({"info": {"features": features}})}
        parquet.write_table(pa.table(columns, metadata=metadata), content := io.BytesIO())
        return content.getvalue()

    labels = [n % 3 for n in range(10)]
    files = {
        "train.parquet": table(ROWS[:7], labels[:7]),
        "val.parquet": table(ROWS[7:], labels[7:]),
    }
    sides, _ = read(files | {"test.parquet": table(ROWS[:2], [-1, -1])})
    assert ([*map(len, sides)], every(sides)) == ([7, 3, 0], SINGLE)


def test_options_a_hint_a_system_prompt_and_an_input_are_kept(tmp_path):
    row = {"system": "Be kind.", "instruction": "Choose.", "input": "Which?", "hint": "Look."}
    for options in (
        {"A": "oak", "B": "ash"},
        {"choices": ["(A) oak", "(B) ash"]},
        {"options": {"B": "ash", "A": "oak"}},
        {"options": "A. oak B. ash"},
    ):
        (tmp_path / "t.json").write_text(json.dumps([row | options | {"output": "B"}]))
        [found] = rows_of(open_table(tmp_path / "t.json"))
        assert found.answers == ("ash",)
        assert found.posed == "Be kind.\nHint: Look.\nChoose.\nWhich?\nOptions:\nA. oak\nB. ash"


def test_check_lists_what_it_did_not_use_and_counts_what_has_no_picture(tmp_path, vda):
    rows = [
        {"image": row["image"], "note": f"n{n}", "size": n, "meta": {"by": f"p{n}"}}
        | {"dialog": [{"question": "q", "answer": "a", "reason": "so"}]}
        for n, row in enumerate(ROWS)
    ]
    del rows[0]["image"]
    found = json.loads(vda("check", write(tmp_path, {"t.json": rows}), "--json")[1])
    assert found["unused"] == {"t.json": ["note", "meta.by", "dialog[].reason"]}
    assert (found["without_picture"], sum(found["dialogs"].values())) == (1, 9)
    assert "not used: 'note', 'meta.by', 'dialog[].reason'" in vda("check", tmp_path)[1]


@pytest.mark.parametrize(
    ("files", "text"),
    [
        ({"t.json": with_column("Answer", "x" * 10)}, "as answer and Answer"),
        ({"t.jsonl": b'{"question": "q", "answer": "a", "answer": "b"}'}, 'named "answer"'),
        ({"t.csv": with_column("ground_truth", "x" * 10)}, "--column answer=ground_truth"),
        ({"t.xlsx": with_column("answer", ["#N/A", "=A1"] + ["a"] * 8)}, "#N/A in row 2 (C2), =A1"),
        ({"t.csv": with_column("answer", ["#REF!"] + ["a"] * 9)}, "#REF! in line 2"),
        ({"t.csv": by_rows("round", [1, 1])}, "has the rounds '1', '1'"),
        ({"t.csv": by_rows("round", ["first", "second"])}, "a number of its own"),
        ({"vqa/train.csv": by_rows("round", [1, 2])}, "holds dialogs"),
        ({"t.json": with_column("image", [["0.png", "1.png"]] * 10)}, "it has 2 images"),
    ],
)
def test_what_is_unclear_is_refused(tmp_path, vda, files, text):
    assert_refused(vda("check", write(tmp_path, files)), text)


def test_a_sentence_with_nine_commas_is_one_answer(read):
    sentence = "Well, it is, I think, red, flat, round, and, yes, well, plain."
    assert {
        turn[1] for _, turn in every(read({"t.csv": with_column("answer", [sentence] * 10)})[0])
    } == {sentence}


def test_check_parses_a_table_once_and_walks_the_root_once(tmp_path, vda, monkeypatch):
    reads, walks, read, walk = [], [], READERS[".csv"], os.walk
    monkeypatch.setitem(READERS, ".csv", lambda *a: reads.append(a) or read(*a))
    monkeypatch.setattr(os, "walk", lambda *a, **k: walks.append(a) or walk(*a, **k))
    assert vda("check", write(tmp_path, {"t.csv": ROWS}))[0] == 0
    assert (len(reads), len(walks)) == (1, 1)


def test_equal_tables_count_once(read):
    assert sum(map(len, read({"a/t.csv": ROWS, "b/t.csv": ROWS})[0])) == 10


def test_equal_official_files_count_once(own_scenes, vda):
    before = json.loads(vda("check", own_scenes, "--json")[1])
    write(
        own_scenes, {f"spare/deep/{p.name}": p.read_bytes() for p in own_scenes.glob("vqa/*")}, None
    )
    assert json.loads(vda("check", own_scenes, "--json")[1])["questions"] == before["questions"]


def test_a_cell_is_what_the_sheet_shows_and_a_merged_one_fills_its_range(tmp_path):
    shown = {
        "50%": (0.5, "0%"),
        "3:30": (time(3, 30), "h:mm"),
        "007": (7, "000"),
        "$1,204.50": (1204.5, '"$"#,##0.00'),
        "Mar-20": (date(2020, 3, 1), "mmm-yy"),
        "2020-03-01": (date(2020, 3, 1), "mm-dd-yy"),
        "0.3": (0.1 + 0.2, "General"),
        "123456789012": (123456789012, "General"),
        "0": (0, '#,##0;(#,##0);"-"'),
        "TRUE": (True, "General"),
    }
    sheet = (book := openpyxl.Workbook()).active
    sheet.append(["split", "question", "answer"])
    for n, (value, code) in enumerate(shown.values(), 2):
        sheet.append([{2: "train", 6: "test"}.get(n), "q", value])
        sheet.cell(n, 3).number_format = code
    sheet.merge_cells("A2:A5")
    sheet.merge_cells("A6:A1000")
    book.save(tmp_path / "t.xlsx")
    found = rows_of(open_table(tmp_path / "t.xlsx"))
    assert [row.consensus for row in found] == [*shown]
    assert [row.side for row in found] == ["train"] * 4 + ["test"] * 6


@pytest.mark.parametrize("name", ["wide.xlsx", "blank.csv.gz"])
def test_memory_follows_the_cells_that_hold_something(tmp_path, name):
    if name == "wide.xlsx":
        sheet = (book := openpyxl.Workbook()).active
        sheet.append(["question", "answer"])
        sheet.append(["q", "a"])
        for n in range(1, 2000):
            sheet.cell(n, 16_384).number_format = "0%"
        book.save(tmp_path / name)
    else:
        (tmp_path / name).write_bytes(gzip.compress(b"question,answer\nq,a\n" + b",\n" * 300_000))
    assert peak_of_reading(tmp_path / name) < 30 * 2**20


def test_a_small_zipped_file_takes_little_memory(tmp_path):
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(b"question,answer\nq,a"))
    assert peak_of_reading(tmp_path / "t.csv.gz") < 30 * 2**20


def peak_of_reading(path):
    tracemalloc.start()
    try:
        assert len(open_table(path).sheet.records) == 1
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_features_of_another_type_are_refused_by_its_name(tmp_path):
    with h5py.File(tmp_path / "f.h5", "w") as file:
        file["features"], file["image_id"] = np.ones((1, 2, 3), np.uint8), [7]
    with pytest.raises(InputError, match="uint8"):
        [*read_features(tmp_path / "f.h5")]


def photo(n, size=(96, 72), kind="PNG"):
    noise = gaussian_filter(np.random.default_rng(n).normal(size=(72, 96, 3)), (4, 4, 0))
    picture = Image.fromarray((128 + 600 * noise).clip(0, 255).astype(np.uint8)).resize(size)
    picture.save(content := io.BytesIO(), kind)
    return content.getvalue()


PHOTOS = {f"{n}.png": photo(n) for n in range(10)}
COPIES = {f"x{n}.jpg": photo(n, (64, 48), "JPEG") for n in range(10)}


def test_a_resized_copy_under_another_name_is_a_leak(tmp_path, vda):
    files = PHOTOS | COPIES | {"train.csv": ROWS, "test.csv": with_column("image", COPIES)}
    assert_refused(vda("check", write(tmp_path, files, None)), "x0.jpg is a copy of 0.png")


def test_a_training_dialog_about_a_test_picture_is_a_leak(tmp_path, vda):
    train = DIALOGS["an image twice"]
    test = [{"image": name, "dialog": [{"question": "New?", "answer": "no"}]} for name in COPIES]
    files = PHOTOS | COPIES | {"train.json": train, "test.json": test}
    assert_refused(vda("check", write(tmp_path, files, None)), "10 of the 10 test dialogs")


def test_copies_are_held_out_together(read):
    files = PHOTOS | COPIES | {"t.csv": ROWS + with_column("image", COPIES)}
    (train, val, _), _ = read(files, pictures=None)
    assert (len(val), {turn for _, turn in train} & {turn for _, turn in val}) == (4, set())
