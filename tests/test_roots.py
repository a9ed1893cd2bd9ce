"""How a root is understood: its tables, its sides and its images."""

import io
import json

import pandas as pd
import pytest
from PIL import Image

from vda.data.dialogs import Dialogs
from vda.data.questions import Questions
from vda.data.split import Split
from vda.datasets.discovery import discover
from vda.datasets.pictures import open_picture
from vda.project.survey import Choices, survey
from vda.settings.loading import load_settings

from helpers import assert_refused, workbook

COLOURS = ["red", "lime", "blue"]
ROWS = [
    {"image": f"{n}.png", "question": f"What colour is square {n}?", "answer": COLOURS[n % 3]}
    for n in range(10)
]


def square(n, kind="PNG"):
    picture = Image.new("RGB", (8 + n, 8), COLOURS[n % 3])
    picture.save(content := io.BytesIO(), kind)
    return content.getvalue()


def write(root, files, pictures="photos/{}.png"):
    """`files` holds bytes, or rows to be saved as their name says."""
    files = ({pictures.format(n): square(n) for n in range(10)} if pictures else {}) | files
    for name, content in files.items():
        (path := root / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, list):
            table = pd.DataFrame(content)
            content = {
                ".csv": lambda table=table: table.to_csv(index=False).encode(),
                ".json": lambda rows=content: json.dumps(rows).encode(),
                ".jsonl": lambda rows=content: "\n".join(map(json.dumps, rows)).encode(),
                ".parquet": table.to_parquet,
                ".xlsx": lambda table=table: workbook([[*table], *table.to_numpy().tolist()]),
            }[path.suffix]()
        path.write_bytes(content)
    return root


def renamed(**names):
    return [{names.get(key, key): cell for key, cell in row.items()} for row in ROWS]


def with_column(name, cells, rows=ROWS):
    return [row | {name: cell} for row, cell in zip(rows, cells, strict=True)]


@pytest.fixture
def check(vda):
    def run(root, *flags):
        status, out, _ = vda("check", root, "--json", *flags)
        found = json.loads(out)
        assert status == 2 * bool(found["problems"])
        return found

    return run


def counts(found, kind="questions"):
    assert not found["problems"]
    return [found[kind][side] for side in ("train", "val", "test")]


def read(root):
    (data := survey(root, discover(root), Choices()).data).require_sound()
    return data


@pytest.mark.parametrize(
    "files",
    [
        {"anywhere/my data.csv": ROWS},
        {"vqa/train.json": ROWS},
        {"questions.xlsx": renamed(image="Image Name", answer="ANSWER")},
        {"a.jsonl": ROWS[:4], "b.jsonl": ROWS[4:]},
        {"photos/metadata.jsonl": renamed(image="file_name")},
        {
            "t.csv": with_column(
                "image", [f"https://example.invalid/x/{n}.png?v=1" for n in range(10)]
            )
        },
        {"t.csv": with_column("image", [f"{n}.PNG" for n in range(10)])},
        {"vqa/train.csv": with_column("image", [f"../photos/{n}.png" for n in range(10)])},
        {
            "t.csv": with_column("image", range(10)),
            **{f"masks/mask_{n}.png": square(0) for n in range(10)},
        },
    ],
    ids=["anywhere", "json", "xlsx", "two", "imagefolder", "address", "case", "relative", "ids"],
)
def test_each_question_finds_its_own_picture(tmp_path, files):
    [sides] = read(write(tmp_path, files)).splits.values()
    found = {
        (e.picture, e.record.text, e.record.annotation.consensus) for e in sides.train + sides.val
    }
    assert found == {(f"photos/{r['image']}", r["question"], r["answer"]) for r in ROWS}


def test_pictures_inside_a_parquet_table(tmp_path):
    rows = with_column("image", [{"bytes": square(n % 5), "path": None} for n in range(10)])
    rows = [{"mask": square(9)} | row for row in rows]
    [sides] = read(
        write(tmp_path, {"data/train-00000-of-00001.parquet": rows}, None)
    ).splits.values()
    assert len({example.picture for example in sides.train + sides.val}) == 5
    for example in sides.train + sides.val:
        assert (
            open_picture(tmp_path / example.picture).width == 8 + int(example.record.text[-2]) % 5
        )


def said(speaker, text, style):
    if style == "llava":
        return {"from": {"user": "human", "assistant": "gpt"}[speaker], "value": text}
    return {"role": speaker, "content": [{"type": "text", "text": text}]}


@pytest.mark.parametrize("style", ["llava", "messages", "rows"])
def test_conversations_are_dialogs(tmp_path, style):
    def turns(row):
        return [(row["question"], row["answer"]), ("Sure?", "yes")]

    def whole(row):
        spoken = [
            said(s, t, style)
            for turn in turns(row)
            for s, t in zip(["user", "assistant"], turn, strict=True)
        ]
        if style == "llava":
            spoken[0]["value"] = f"<image>\n{spoken[0]['value']}"
        return {"image": row["image"], "conversations" if style == "llava" else "messages": spoken}

    rows = [
        {"dialogue_id": row["image"], "image": row["image"], "question": q, "answer": a}
        for row in ROWS
        for q, a in turns(row)
    ]
    data = read(write(tmp_path, {"talk.json": rows if style == "rows" else [*map(whole, ROWS)]}))
    found = {
        d.image: [r[:2] for r in d.rounds] for file in data.dialogs.values() for d in file.dialogs
    }
    assert found == {row["image"]: turns(row) for row in ROWS}


SPLIT = ["Train"] * 5 + ["dev"] * 2 + ["TEST"] * 3


@pytest.mark.parametrize(
    ("files", "flags", "expected"),
    [
        ({"t.csv": ROWS}, [], [8, 2, 0]),
        ({"vqa/train.csv": ROWS[:7], "vqa/test.csv": ROWS[7:]}, [], [7, 0, 3]),
        ({"vqa/train.csv": ROWS[:7], "vqa/dev.xlsx": ROWS[7:]}, [], [7, 3, 0]),
        ({"train.csv": ROWS[:5], "valid.csv": ROWS[5:7], "test.csv": ROWS[7:]}, [], [5, 2, 3]),
        ({"t.csv": with_column("Split", SPLIT)}, [], [5, 2, 3]),
        ({"t.csv": with_column("phase", SPLIT)}, [], [5, 2, 3]),
        (
            {"t.csv": with_column("split", SPLIT, with_column("question", ["Why?"] * 10))},
            [],
            [5, 2, 3],
        ),
        ({"train.csv": ROWS[:5], "eval.csv": ROWS[5:7], "test-dev.csv": ROWS[7:]}, [], [5, 2, 3]),
        ({"vqa/train.csv": ROWS, "junk/x.parquet": b"PAR1"}, [], [8, 2, 0]),
        ({"vqa/train.csv": ROWS, "old/x.gif": b"GIF"}, [], [8, 2, 0]),
        ({"t.csv": with_column("fold", "aaaaaabbbb")}, ["--test-where", "fold=b*"], [6, 0, 4]),
        ({"vqa/train.csv": ROWS, "old.csv": ROWS[:3]}, [], [8, 2, 0]),
        ({"a.csv": ROWS[:5], "a.json": ROWS}, ["--table", "a.json"], [8, 2, 0]),
        (
            {"t.csv": renamed(image="Bild", answer="Antwort")},
            ["--column=image=Bild", "--column=answer=Antwort"],
            [8, 2, 0],
        ),
    ],
)
def test_the_sides_that_the_data_names_are_honoured(tmp_path, check, files, flags, expected):
    assert counts(found := check(write(tmp_path, files), *flags)) == expected
    assert found["pictures"] == 10


def test_train_on_train_choose_on_val_report_test(tmp_path, vda, monkeypatch):
    rows = with_column("split", SPLIT)
    root = write(tmp_path / "root", {"vqa/train.csv": rows, "visdial/train.csv": rows}, None)
    assert vda("init", tmp_path / "p", "--data", root)[0] == 0
    monkeypatch.chdir(tmp_path / "p")
    for command in ["index"], ["tokenize"], ["split", "v2"]:
        assert vda(*command)[0] == 0
    corpus = tmp_path / "p/data/corpus"
    questions, split = (
        Questions.load(corpus / "questions"),
        Split.load(corpus / "../splits/v2/split"),
    )
    sides = [
        "".join(questions.texts[n][-2] for n in rows)
        for rows in (split.train, split.held_out, split.test)
    ]
    assert (sides, questions.reported) == (["01234", "56", "789"], "test")
    train, test = (Dialogs.load(corpus / f"{side}_dialogs") for side in ("train", "val"))
    assert train.chosen_on.tolist() == [False] * 5 + [True] * 2
    assert (test.images, test.side) == (["7.png", "8.png", "9.png"], "test")


def test_repeats_are_refused_above_a_twentieth_and_counted_below(tmp_path, check):
    others = [row | {"question": f"Is it {n}?"} for row in ROWS for n in range(4)]
    assert not check(write(tmp_path, {"vqa/train.csv": ROWS, "vqa/val.csv": others}))["warnings"]
    found = check(write(tmp_path, {"vqa/val.csv": others + ROWS[:2]}))
    assert counts(found) == [10, 42, 0]
    assert "2 of the 42 val questions are also trained on" in found["warnings"][0]
    shouted = [row | {"question": row["question"].upper()} for row in ROWS[:3]]
    [problem] = check(write(tmp_path, {"vqa/val.csv": others + shouted}))["problems"]
    assert all(text in problem for text in ("val.csv", "train.csv", "3 of the 43"))


@pytest.mark.parametrize(
    ("files", "text"),
    [
        (
            {"t.csv": with_column("image", [f"x{n}.png" for n in range(10)])},
            "10 records have this fault",
        ),
        (
            {"t.csv": ROWS} | {f"small/{n}.png": square(n) for n in range(10)},
            "photos and small with --images",
        ),
        ({"t.csv": renamed(image="Bild")}, "Probably this reads it: --column image=Bild"),
        ({"t.csv": ROWS, "t.xlsx": ROWS}, "t.csv and t.xlsx could each be the data"),
        (
            {"t.csv": with_column("image", ["a.dcm"] * 10), "a.dcm": b"DICM"},
            "a.dcm is not in a format",
        ),
        ({"train.xlsx": workbook([["question"]])[:200]}, "is not a complete workbook"),
        ({"t.csv": ROWS, "t (1).csv": ROWS[1:]}, "could each be the data"),
        (
            {"a/t.csv": ROWS} | {f"a/{n}.png": square(n) for n in range(1, 10)},
            "0.png would be photos/0.png, where the others are like a/1.png",
        ),
        (
            {"t.csv": with_column("image", range(1, 11)), "masks/mask_10.png": square(0)},
            "10 would be masks/mask_10.png",
        ),
        (
            {"photos/train.csv": ROWS, "test/t.csv": ROWS}
            | {f"test/{n}.png": square(n) for n in range(10)},
            "10 of the 10 test questions are also trained on",
        ),
        ({"train.parquet": b"PAR1"}, "is not a complete Parquet file"),
    ],
)
def test_one_cause_gives_one_message(tmp_path, vda, files, text):
    assert_refused(vda("check", write(tmp_path, files)), text)


@pytest.mark.parametrize(
    ("files", "pictures", "text"),
    [
        ({"t.csv": ROWS}, None, "the models train blind"),
        (
            {"train.csv": ROWS, "test.csv": renamed(answer="Antwort")},
            "{}.png",
            "test.csv is not read",
        ),
        ({"t.csv": with_column("label", range(10))}, "{}.png", "label is not read as the answer"),
        (
            {"train.csv": ROWS, "val.csv": with_column("question", ["Welche Farbe?"] * 10)},
            "{}.png",
            "100% of the words",
        ),
    ],
)
def test_what_may_be_meant_otherwise_is_said(tmp_path, check, files, pictures, text):
    [warning] = check(write(tmp_path, files, pictures))["warnings"]
    assert text in warning


def test_the_flags_of_init_are_stored(tmp_path, vda, monkeypatch):
    rows = with_column("fold", "aaaaaabbbb", renamed(answer="Antwort"))
    root = write(
        tmp_path / "root",
        {"t.csv": rows, "t.json": rows} | {f"small/{n}.png": square(n) for n in range(10)},
    )
    flags = [
        "--table",
        "t.json",
        "--column",
        "answer=Antwort",
        "--test-where",
        "fold=b",
        "--images",
        "small",
    ]
    assert vda("init", tmp_path / "p", "--data", root, *flags)[0] == 0
    monkeypatch.chdir(tmp_path / "p")
    assert (vda("index")[0], vda("tokenize")[0]) == (0, 0)
    questions = Questions.load(tmp_path / "p/data/corpus/questions")
    assert questions.pictures[questions.in_train_file.sum() :] == [
        f"small/{n}.png" for n in range(6, 10)
    ]
    assert [*load_settings().sweep.vqa_variants] == [
        "prior",
        "question-only",
        "updn",
        "vda-plus",
        "vda-0.5",
    ]


def test_a_new_folder_is_found_and_a_new_question_changes_no_picture(tmp_path, vda, monkeypatch):
    root = write(tmp_path / "root", {"t.csv": ROWS})
    vda("init", tmp_path / "p", "--data", root)
    monkeypatch.chdir(tmp_path / "p")

    def indexed(rows, files):
        write(root, {"t.csv": ROWS + rows} | files)
        assert (vda("index")[0], vda("tokenize")[0]) == (0, 0)
        return (tmp_path / "p/data/pictures/receipt.json").read_text()

    assert indexed([], {}) == indexed([ROWS[0] | {"question": "Why?"}], {})
    indexed([ROWS[0] | {"image": "more/new.png"}], {"more/new.png": square(0)})
    assert "more/new.png" in Questions.load(tmp_path / "p/data/corpus/questions").pictures


@pytest.mark.parametrize("text", ["这个方块是什么颜色", "この四角は何色ですか", "สี่เหลี่ยมนี้สีอะไร"])
def test_scripts_without_spaces_are_read_by_character(tmp_path, vda, monkeypatch, text):
    rows = with_column("question", [f"{text}{text[n % 9] * (15 + n)}？" for n in range(10)])
    vda("init", tmp_path / "p", "--data", write(tmp_path / "root", {"t.csv": rows}))
    monkeypatch.chdir(tmp_path / "p")
    assert (vda("index")[0], vda("tokenize")[0]) == (0, 0)
    questions = Questions.load(tmp_path / "p/data/corpus/questions")
    assert len(set(questions.question_types)) == 1
    assert not (questions.tokens == 1).any()
    assert (questions.tokens[0] > 0).sum() == len(questions.texts[0]) - 1 > 20


@pytest.mark.parametrize(
    "flags",
    [
        ["--table", "VQA_RAD Dataset Public.json", "--test-where", "phrase_type=test_*"],
        ["--table", "VQA_RAD Dataset Public.xlsx", "--test-where", "QID_para=test_*"],
    ],
)
def test_vqa_rad_as_its_authors_ship_it(real_data, check, flags):
    assert counts(check(real_data / "vqa-rad", *flags)) == [1797, 0, 451]
