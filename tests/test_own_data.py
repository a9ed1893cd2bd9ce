"""A folder of images and a spreadsheet, as people save them."""

import csv
import gzip
import io
import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from vda.datasets.dataset import read_dataset
from vda.datasets.dialogs import read_dialogs
from vda.datasets.discovery import discover
from vda.datasets.pictures import list_pictures, open_picture
from vda.datasets.records import MAX_BYTES
from vda.datasets.tables import open_table
from vda.datasets.vqa import questions_in
from vda.errors import InputError
from vda.settings.loading import load_settings

from helpers import assert_refused, edit_params, rows, run_in_process, workbook, write_official_cp

HEADER = ["image", "question", "answer"]
ROWS = [
    ["a.jpg", "Is it red, or; blue?", "NA"],
    ["b b.jpg", 'He said "où"?', "none"],
    ["c.jpg", "two\nlines", "null"],
    ["c.jpg", "", "007"],
]


def read_question_table(path):
    return questions_in(open_table(path))


def table(header=HEADER, records=ROWS, **dialect):
    csv.writer(text := io.StringIO(), **{"lineterminator": "\n"} | dialect).writerows(
        [header, *records]
    )
    return text.getvalue()


def as_lines(records=ROWS):
    return "\n".join(
        json.dumps(dict(zip(["Image", "Question ", "ANSWER"], r, strict=True))) for r in records
    )


SAVED = {
    "clean.csv": table().encode(),
    "bom.csv": table().encode("utf-8-sig"),
    "unicode-text.tsv": table(delimiter="\t", lineterminator="\r\n").encode("utf-16"),
    "pasted.csv": table().replace("ù", "u\u0300").replace("He said", "He\xa0said").encode(),
    "notes.csv": table([*HEADER, "size (w,h),\nor so"], delimiter=";").encode(),
    "spaced.csv": table(quoting=csv.QUOTE_ALL).replace('g","', 'g" , "').encode(),
    "mac.csv": table(lineterminator="\r", quoting=csv.QUOTE_ALL).encode(),
    "semicolons.csv": ("sep=;\n" + table(delimiter=";")).encode(),
    "pipes.tsv": table(delimiter="|", quoting=csv.QUOTE_ALL).encode(),
    "header.csv": table([" Image", "QUESTION ", " Answer "]).encode(),
    "title.csv": ("My question, and its answer,\n,,\n\n" + table() + ",,\n\n").encode(),
    "gaps.csv": table(records=[ROWS[0], [], ["", "", ""], HEADER, *ROWS[1:]]).encode(),
    "index.csv": table(["", *HEADER, ""], [[n, *r, ""] for n, r in enumerate(ROWS)]).encode(),
    "packed.csv.gz": gzip.compress(table().encode("utf-8-sig")),
    "windows.csv": table(delimiter=";", lineterminator="\r\n").encode("cp1252"),
    "list.json": json.dumps([dict(zip(HEADER, row, strict=True)) for row in ROWS]).encode(),
    "nested.json": f'{{"version": 1, "data": [{",".join(as_lines().splitlines())}]}}'.encode(),
    "clean.parquet": pd.DataFrame(ROWS, columns=HEADER).to_parquet(),
    "upper.parquet": pd.DataFrame(
        [*ROWS, [None] * 3], columns=[*map(str.upper, HEADER)]
    ).to_parquet(),
    "clean.xlsx": workbook([HEADER, *ROWS]),
    "title.xlsx": workbook(
        [["My questions"], [], ["Image", "Question", "ANSWER"], ROWS[0], [], *ROWS[1:]]
    ),
    "rows.jsonl": (as_lines() + "\r\n\r\n").encode("utf-8-sig"),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, name):
    (path := tmp_path / name).write_bytes(SAVED[name])
    questions, dialogs = read_question_table(path).questions, read_dialogs(path).dialogs
    assert [[q.image, q.text, *q.annotation.answers] for q in questions] == ROWS
    assert [[d.image, *turn[:2]] for d in dialogs for turn in d.rounds] == ROWS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,Frage,Antwort\na,b,c", "Its columns are image, Frage, Antwort.*--column question="),
        ("image,question,answer\na,red, or blue,red", "line 2: more cells than the header"),
        ('image,question,answer\na,b,c\na,"open,c\na,b,c', "line 3: unexpected end of data"),
        ("Title\nimage,question,answer\n\na,b,", "line 4: it has no answer"),
        ("image,question,answer,Answer\na,b,c,d", 'two columns are named "answer"'),
        ("image,question,answer\na,b," + "|".join("x" * 10), "seems to hold ten answers"),
        ("query,prompt,answer\na,b,c", "could have the question in query or in prompt"),
        ("question,answer,split\na,b,spare\nc,d,train", "its column split holds 'spare'"),
        ("image,question,answer,,\na,q,red, white,", "line 2: more cells than the header"),
        ('question,answer\nq,"' + ",".join("x" * 10) + '"', "seems to hold ten answers"),
        ("question,answer\nq,['a' b]", "starts like a list"),
        ("image,question,answer\n", "has no list of rows"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_faulty_table_names_the_place_and_the_cure(tmp_path, text, message):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_question_table(tmp_path / "t.csv")


TEN = ["2"] * 6 + ["two"] * 4


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "t.csv",
            table(["question", *(f"Answer {n}" for n in range(1, 11))], [["How many?", *TEN]]),
        ),
        ("t.csv", table(["question", "answer"], [["How many?", json.dumps(TEN)]])),
        ("t.csv", table(["question", "answer", "answers"], [["How many?", "2", TEN]])),
        ("t.csv", table(["question", "answer"], [["How many?", np.array(TEN)]])),
        ("t.csv", table(["question", "answer"], [["How many?", [2] * 6 + TEN[6:]]])),
        ("t.csv", table(["question", "answers"], [["How many?", [{"answer": a} for a in TEN]]])),
        (
            "t.csv",
            table(
                ["question", "answer", *(f"answer{n}" for n in range(2, 11))], [["How many?", *TEN]]
            ),
        ),
        ("t.jsonl", json.dumps({"question": "How many?", "answer": [2] * 6 + TEN[6:]})),
    ],
    ids=["columns", "json", "pandas", "numpy", "numbers", "records", "second on", "lines"],
)
def test_ten_answers(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    [question] = read_question_table(tmp_path / name).questions
    assert question.annotation[:4] == ("how many", "number", "2", tuple(TEN))


def test_quotes_in_unquoted_tabs_swallow_no_row(tmp_path):
    for answers in (['"stop', "x", '12"'], ['"stop" sign']):
        (tmp_path / "t.tsv").write_text(
            "question\tanswer\n" + "".join(f"q\t{a}\n" for a in answers)
        )
        found = read_question_table(tmp_path / "t.tsv").questions
        assert [question.annotation.consensus for question in found] == answers


def test_pictures_of_an_unread_kind_do_not_pass_for_none(tmp_path, vda):
    (tmp_path / "vqa").mkdir()
    (tmp_path / "vqa/train.csv").write_text(table().replace(".jpg", ".CR2"))
    (tmp_path / "a.CR2").touch()
    assert_refused(vda("check", tmp_path), "a.CR2 is not in a format that Pillow reads")


@pytest.mark.parametrize(
    ("text", "answers"),
    [
        ("question,answer_1,answer_2,answer_3,answer\nq,cat,dog,cow,dog", ["dog"]),
        ("question,A,B,C,answer\nq,cat,dog,cow,B", ["dog"]),
        ('question,choices,label\nq,"[""cat"", ""dog""]",0\nq,"[""cat"", ""dog""]",1', ["cat"]),
        ('question,answer\nq,"[10, 20, 30, 40]"', ["[10, 20, 30, 40]"]),
        ('question,answers\nq,"[2, 2, 3]"', ["2", "2", "3"]),
        ("question,answer\nq,\"['2', '2', '3', '4']\"", ["2", "2", "3", "4"]),
        ('question,answers\nq,"[0, 0, 50, 50]"', ["[0, 0, 50, 50]"]),
        ("question,answer_1,answer_2,answer\nq,cat,dog,dog\nq,Cat,cat,cat\nq,cat,,cat", ["dog"]),
    ],
)
def test_options_and_boxes_are_no_votes(tmp_path, text, answers):
    (tmp_path / "t.csv").write_text(text)
    assert [*read_question_table(tmp_path / "t.csv").questions[0].annotation.answers] == answers


def test_a_dialog_id_groups_rows_in_order(tmp_path):
    records = [["7", "a.jpg", "a cat", "q1", "a"], ["8", "a.jpg", "", "p1", "a"]]
    records += [
        ["7", "", "", "q2", "a"],
        ["", "a.jpg", "", "q3", "a"],
        ["", "b.jpg", "", "alone", "a"],
    ]
    (tmp_path / "t.csv").write_text(table(["Dialog", "image", "caption", *HEADER[1:]], records))
    found = read_dialogs(tmp_path / "t.csv").dialogs
    assert [(d.image, d.caption, [r.question for r in d.rounds]) for d in found] == [
        ("a.jpg", "a cat", ["q1", "q2", "q3"]),
        ("a.jpg", "", ["p1"]),
        ("b.jpg", "", ["alone"]),
    ]


def test_input_past_a_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("w") as file:
        file.write("question,answer\n")
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(InputError, match="past the limit of 2,000,000,000 bytes"):
        read_dialogs(tmp_path / "huge.csv")
    with pytest.raises(InputError, match="past the limit of 100,000 bytes"):
        load_settings(tmp_path / "huge.csv")
    (tmp_path / "long.csv").write_text("dialog,question,answer\n" + "1,q,a\n" * 51)
    with pytest.raises(InputError, match="line 2: the dialog has 51 rounds"):
        read_dialogs(tmp_path / "long.csv")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_params_as_windows_saves_them(vda, tmp_path, encoding):
    vda("init", tmp_path)
    clean = load_settings(path := tmp_path / "params.yaml")
    path.write_bytes(("\n\n" + path.read_text()).replace("\n", "\r\n").encode(encoding))
    assert load_settings(path) == clean


def write_pictures(folder, *, distinct=False):
    """Each is 24 wide and 16 high when upright, with its left half dark."""
    folder.mkdir(parents=True)
    pixels = np.full((16, 24), 255, np.uint8)
    pixels[:, :12] = 64
    grey = Image.fromarray(pixels)
    see_through = Image.new("RGBA", grey.size, (0, 255, 0, 0))
    see_through.paste((64, 64, 64, 255), (0, 0, 12, 16))
    (turned := Image.Exif())[0x0112] = 6
    grey.save(folder / "grey.png")
    grey.convert("CMYK").save(folder / "print.jpg", quality=95)
    see_through.save(folder / "alpha.png")
    grey.save(folder / "we\u0301b 1.webp", lossless=True)
    grey.rotate(90, expand=True).save(folder / "phone.jpeg", exif=turned, quality=95)
    grey.convert("RGB").save(folder / "IMG_0001.JPG", "JPEG", quality=95)
    Image.fromarray(pixels.astype(np.uint16) * 257).save(folder / "deep.png")
    for n, path in enumerate(sorted(folder.iterdir()) if distinct else []):
        with Image.open(path) as picture:
            (marked := picture.copy()).paste(0, (2 * n, 2 * n, 2 * n + 4, 2 * n + 4))
            marked.save(path, picture.format, exif=picture.getexif())
    return sorted(path.name for path in folder.iterdir()), pixels


def test_scans_and_animations_look_the_same(tmp_path):
    ramp = np.tile(np.linspace(0, 1, 64), (8, 1))
    Image.fromarray((255 * ramp).astype(np.uint8)).save(tmp_path / "a.gif")
    Image.fromarray(ramp.astype(np.float32)).save(tmp_path / "float.tiff")
    for bits, ending in (10, "png"), (12, "TIF"), (16, "tif"):
        Image.fromarray(((2**bits - 1) * ramp).astype(np.uint16)).save(
            tmp_path / f"{bits}.{ending}"
        )
    names = list_pictures(tmp_path, ["."])
    assert len(names) == 5
    for name in names:
        assert np.abs(np.array(open_picture(tmp_path / name)) - 255 * ramp[..., None]).max() < 2, (
            name
        )


def test_every_kind_of_picture_looks_the_same(tmp_path):
    names, pixels = write_pictures(tmp_path / "p")
    assert len(list_pictures(tmp_path, ["p"])) == len(names) == 7
    for name in names:
        seen = np.array(open_picture(tmp_path / "p" / name), int)
        assert np.abs(seen - pixels[..., None]).max() < 12, name


@pytest.fixture
def student(tmp_path):
    """42 questions and 7 dialogs, with every awkward kind of text, and no file for validation."""
    root = tmp_path / "student"
    names, _ = write_pictures(root / "my photos", distinct=True)
    asked = ["", "Zzyzx qwv?", "这是什么？", "Что это?", "why " * 500, "Is it red?"]
    answers = ["NA", "none", "null", "007", "Yes", "猫"]
    questions = [
        [name if n % 2 else f"my photos/{name}", question, answers[(n + k) % 6]]
        for n, name in enumerate(names)
        for k, question in enumerate(asked)
    ]
    dialogs = [
        [n, name, asked[r % 6], answers[(n + r) % 6]]
        for n, name in enumerate(names)
        for r in range(1 if n % 2 else 15)
    ]
    for path, text in (
        ("vqa/train.csv", table(records=questions)),
        ("visdial/train.tsv", table(["dialog", *HEADER], dialogs, delimiter="\t")),
    ):
        (root / path).parent.mkdir()
        (root / path).write_text(text)
    return root


def test_validation_is_held_out_by_picture(student, vda):
    data = read_dataset(student, discover(student), list_pictures(student, ["."]))
    sides = {key: set(pictures) for key, pictures in data.pictures.items()}
    assert sides["questions", "val"] == sides["dialogs", "val"] != set()
    assert not sides["questions", "val"] & (sides["questions", "train"] | sides["dialogs", "train"])
    status, out, _ = vda("check", student)
    assert status == 0
    assert "train questions: 36 about 6 images, in vqa/train.csv" in out
    assert "val questions: 6 about 1 images, held out of vqa/train.csv" in out
    assert sum(len(d.rounds) for file in data.dialogs.values() for d in file.dialogs) == 63


@pytest.fixture
def students_project(student, small_detr, vda, tmp_path, monkeypatch):
    assert vda("init", tmp_path / "p", "--preset", "tiny", "--data", student)[0] == 0
    monkeypatch.chdir(project := tmp_path / "p")
    changes = {
        "regions.extractor": "detr",
        "regions.weights": str(small_detr),
        "regions.short_side": 32,
        "regions.least": 2,
    }
    edit_params(project, changes | {"stages.shards": [0, 1], "sweep.transferred": ["vda"]})
    return project


def test_a_folder_and_two_spreadsheets_reach_every_table(students_project, vda):
    errors = run_in_process(vda)
    assert "sentences reach text.max_tokens" in errors
    corpus = json.loads((students_project / "data/corpus/questions.json").read_text())
    assert len(corpus["texts"]) == 42
    assert {"NA", "none", "null", "007"} < set(corpus["answer_texts"])
    ranks = json.loads((students_project / "data/scores/dialog/vda/seed0/ranks.json").read_text())
    assert all(sorted(record["ranks"]) == [1, 2, 3, 4, 5, 6] for record in ranks)
    assert len(ranks) in (1, 15)
    assert rows(students_project, "table1.csv")[0]["cp_split"] == "rebuilt"
    assert float(rows(students_project, "table3.csv")[0]["mrr"]) > 0


def test_all_corrupt_pictures_are_named_together(student, students_project, vda):
    (student / "my photos/grey.png").write_text("")
    (student / "my photos/phone.jpeg").write_bytes(
        (student / "my photos/print.jpg").read_bytes()[:-40]
    )
    assert vda("index")[0] == 0
    for command in (["check", student], ["extract", 0], ["extract", 1]):
        assert_refused(result := vda(*command), "grey.png cannot be read")
        assert "phone.jpeg cannot be read" in result[2]
    assert not list(students_project.glob("data/regions/*/*"))


def test_the_official_cp_files_decide_the_split(own_scenes, vda, tmp_path, monkeypatch):
    sides = write_official_cp(own_scenes)
    vda("init", tmp_path / "p", "--preset", "tiny", "--data", own_scenes)
    monkeypatch.chdir(project := tmp_path / "p")
    changes = {"regions.extractor": "none", "stages.splits": ["cp"], "stages.vqa_figures": []}
    changes |= {"sweep.gammas": [], "sweep.transferred": [], "stages.dialog_tables": []}
    edit_params(project, changes | {"stages.dialog_figures": []})
    run_in_process(vda)
    answered = json.loads((project / "data/scores/vqa/cp/updn/seed0/predictions.json").read_text())
    assert {a["question_id"] for a in answered} == {q["question_id"] for q in sides["test"]}
    assert rows(project, "table1.csv")[0]["cp_split"] == "official"

    (own_scenes / "vqacp_v2_test_questions.json").write_text(json.dumps(sides["test"][1:]))
    assert_refused(vda("check", own_scenes), "1 questions, first 1000, are in both or in neither")
