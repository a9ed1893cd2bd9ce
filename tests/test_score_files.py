"""Files of predictions: which column is the model's, and which truth each row meets."""

import json
import tempfile
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vda.datasets.roles import NO_OPTIONS
from vda.project.score import score_vqa

from helpers import assert_refused, suggested, workbook

OPTIONS = ["oak", "ash", "elm", "yew", "fir", "box", "bay", "may", "lime", "pine", "teak", "palm"]
TEXTS = [
    *("yes", "No", "True", "0", "2.50", "-3", "1,200", "40%", "007", "NA", "null", "A+", "=1+1"),
    *(
        "dog",
        "a",
        "C",
        "left lung",
        "cats or dogs",
        "not sure",
        "猫",
        "café",
        "3:30",
        'the "big" one',
    ),
    *(
        "[1, 2, 3, 4]",
        "No, it is round.",
        "It is tall, thin, and, to me, plain.",
        "Answer: yes or no",
    ),
]


def save(path, rows):
    table = pd.DataFrame(rows, dtype=object)
    if path.suffix in (".json", ".jsonl"):
        lines = [*map(json.dumps, rows)]
        path.write_text("\n".join(lines) if path.suffix == ".jsonl" else f"[{','.join(lines)}]")
        return path
    table = table.map(lambda c: json.dumps(c) if isinstance(c, list) else "" if c != c else str(c))
    if path.suffix == ".xlsx":
        cells = table.map(lambda cell: f"'{cell}" if cell.startswith("=") else cell)
        path.write_bytes(workbook([[*table], *cells.to_numpy().tolist()]))
    elif path.suffix == ".parquet":
        table.to_parquet(path)
    else:
        table.to_csv(path, index=False, sep="\t" if path.suffix == ".tsv" else ",")
    return path


@st.composite
def truths(draw):
    """Rows, each with the answer that earns it most, and what that earns."""
    notation = draw(st.sampled_from(["letter", "text", "from 0", "from 1"]))
    several, in_columns = draw(st.sampled_from(["votes", "spellings"])), draw(st.booleans())
    found = []
    for n, kind in enumerate(
        ["option", *draw(st.lists(st.sampled_from(["option", "text", "list"])))]
    ):
        row, best = {"id": n, "question": "What is it?"}, 1
        if kind == "option":
            options = draw(st.permutations(OPTIONS))[: draw(st.integers(2, 12))]
            if n and draw(st.booleans()):
                options = [*map(str, draw(st.permutations(range(1, 5))))]
            telling = {"from 0": 0, "from 1": len(options) - 1}.get(notation, 1)
            place = draw(st.integers(0, len(options) - 1)) if n else telling
            spelt = {"letter": chr(65 + place), "text": options[place], "from 0": place}
            row["answer"] = said = spelt.get(notation, place + 1)
            row |= (
                {chr(65 + k): t for k, t in enumerate(options)}
                if in_columns
                else {"options": options}
            )
        elif kind == "text":
            row["answer"] = said = draw(st.sampled_from(TEXTS))
        elif several == "spellings":
            row["answer"] = draw(st.permutations(["1 kg", "1000 g", "a kilo"]))
            said = row["answer"][1]
        else:
            said, agreeing = "oak", draw(st.integers(2, 10))
            row["answer"], best = ([said] * agreeing + OPTIONS[1:])[:10], min(1, 0.3 * agreeing)
        found.append((row, said, best))
    return found


FORMATS = st.sampled_from([".csv", ".tsv", ".json", ".jsonl", ".xlsx", ".parquet"])


@settings(max_examples=150)
@given(truths(), FORMATS, FORMATS, st.randoms())
def test_the_truth_as_its_own_prediction_earns_all_that_it_can(found, one, other, random):
    rows, most = [row for row, _, _ in found], 100 * sum(best for *_, best in found) / len(found)
    said = [{"question_id": row["id"], "prediction": text} for row, text, _ in found]
    both = [row | {"prediction": text} for row, text, _ in found]
    for some in rows, said, both:
        random.shuffle(some)
    with tempfile.TemporaryDirectory() as folder:
        apart = save(Path(folder, f"p{one}"), said), save(Path(folder, f"t{other}"), rows)
        for files in apart, (save(Path(folder, f"both{one}"), both), None):
            scores, _ = score_vqa(*files, NO_OPTIONS, "auto")
            assert (scores["overall"], scores["unread"]) == (pytest.approx(most), 0)


@pytest.fixture
def score(vda, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(predicted, truth=None, *flags, follow=False):
        files = []
        for stem, content in ("p", predicted), ("t", truth):
            if content is not None:
                files.append(f"{stem}.csv" if isinstance(content, str) else f"{stem}.json")
                Path(files[-1]).write_text(
                    content if isinstance(content, str) else json.dumps(content)
                )
        command = [
            "score",
            "vqa",
            files[0],
            *["--annotations"] * len(files[1:]),
            *files[1:],
            *flags,
        ]
        while (result := vda(*command, "--json"))[0] and follow:
            command += suggested(result[2])
        return result if result[0] else json.loads(result[1])

    return run


TWO = "id,question,answer\n1,q,oak\n2,r,ash"
TALK = [{"role": "user", "content": "q"}, {"role": "assistant", "content": "oak"}]


@pytest.mark.parametrize(
    ("predicted", "truth"),
    [
        ("index,prediction\n8,ash\n7,elm", "index,question,answer\n7,q,oak\n8,q,ash"),
        ("id,prediction\n2.0,ash\n1.0,elm", TWO),
        ("id,prompt,text\n2,r Be brief.,ash\n1,q Be brief.,elm", TWO),
        ({"2": "ash", "1": "elm"}, {"1": {"ground_truth": "oak"}, "2": {"ground_truth": "ash"}}),
        (
            [{"target": "oak", "filtered_resps": ["oak"]}, {"target": "a", "filtered_resps": [""]}],
            None,
        ),
        ([{"label": "oak\n", "predict": "oak"}, {"label": "ash\n", "predict": None}], None),
        ("question,A,B,answer,prediction\nq,oak,ash,B,ash\nq,oak,ash,A,B", None),
        ("gt,prediction,correct\na,a,True\nb,a,False", None),
        ("answer,prediction,split\n?,b,test\na,a,val\nb,a,val", None),
        ("a0,a1,answer,prediction\nx,y,0,x\nx,y,1,A", None),
        ([{"doc": {"options": ["x", "y"]}, "target": t, "pred": "x"} for t in "AB"], None),
        ([{"messages": TALK, "response": "oak", "labels": t} for t in ("oak", "ash")], None),
        ("id,A,B,prediction\n1,y,x,B\n2,x,y,B", "id,A,B,answer\n1,x,y,A\n2,x,y,A"),
        (
            "id,image_id,question,pred\n1,8,q,b\n2,7,q,x",
            "id,image_id,question,answer\n1,7,q,a\n2,8,q,b",
        ),
        ("answer,prediction,split\na,b,train\na,a,test\nb,a,test", None),
        (
            "id,prediction\n1,B\n2,1",
            [{"id": n, "choices": ["oak", "ash"], "answer": 2 - n} for n in (1, 2)],
        ),
        (
            "dialog,round,prediction\n5,2,elm\n5,1,oak",
            [{"id": 5, "messages": [*TALK, TALK[0], TALK[1] | {"content": "ash"}]}],
        ),
        (
            "id,prediction\n1,ash\n2,elm",
            [{"id": n, "history": [["q", "oak"]], "query": "r", "response": "ash"} for n in (1, 2)],
        ),
        (
            [{"messages": [*TALK, TALK[0]], "answer": "ash", "pred": p} for p in ("ash", "elm")],
            None,
        ),
    ],
)
def test_one_of_two_is_right(score, predicted, truth):
    found = score(predicted, truth)
    assert (found["overall"], found["count"]) == (50, 2)


@pytest.mark.parametrize(
    ("predicted", "truth", "message"),
    [
        ("id,prediction\n1,a\n1,b", "id,question,answer\n1,q,a\n1,r,b", "question 1 occurs twice"),
        ("id,prediction\n1,oak\n1,oak\n2,ash", TWO, "question 1 occurs twice"),
        ("question,prediction\nq,a\nq,c", "question,answer\nq,a\nq,b", "an id of its own"),
        ("index,prediction\n1,oak\n2,ash", TWO, "does not say which question"),
        ("id,prediction\n1,a\n2,b", "question,answer\nq,a\nr,b", "does not say which question"),
        ("id,answer,llava\n1,oak,elm\n2,ash,yew", TWO, "--column prediction=llava"),
        ("id,response,prediction\n1,a,b\n2,a,b", TWO, "--column prediction=response or"),
        ("id,answer,llava\n1,oak,3\n2,ash,3", TWO, "--column prediction=llava"),
        ("gt,answer,response\na,b,c", None, "--column answer=gt"),
        ("id,answer,prediction\n1,a,a\n1,a,a", None, "question 1 occurs twice"),
        ("A,B,C,answer,prediction\n2,1,0,0,A\n2,0,1,2,A", None, "If it holds their texts"),
        ("id,prediction\n1,oak", TWO, "lacks 1 of the annotated questions"),
        ("answer,prediction\n-1,yes\n-1,no", None, "it has no true answer"),
        ("A,B,C,answer,prediction\nx,y,z,1,A\nx,y,z,2,A", None, "--column answer_from_0=answer"),
        ("A,B,answer,prediction\nx,y,C,A", None, "its answer is option C, which it lacks"),
        ("answer,prediction,fold\na,a,1\na,b,2", None, "--test-where"),
    ],
)
def test_what_would_be_a_guess_is_refused(score, predicted, truth, message):
    assert_refused(score(predicted, truth), message)


def test_daquar_scores_in_full_against_itself(real_data, score):
    """It has no ids, and asks some questions twice with different answers."""
    table = pd.read_csv(real_data / "daquar/test.csv", dtype=str, keep_default_na=False)
    shuffled = table.sample(frac=1, random_state=0).rename(columns={"answer": "prediction"})
    assert score(shuffled.to_csv(index=False), table.to_csv(index=False))["overall"] == 100


def test_the_flag_that_a_refusal_prints_settles_it(score):
    predicted = {"x": {"chosen": "ash", "written": "elm"}, "y": {"chosen": "ash", "written": "elm"}}
    truth = [
        {
            "question_id": name,
            "choices": ["oak", "ash", "elm"],
            "correct_idx": n,
            "free_answers": ["a"],
        }
        for n, name in enumerate("xy", 1)
    ]
    assert score(predicted, truth, follow=True)["overall"] == 50
    numbered = "A,B,C,answer,prediction\nx,y,z,1,A\nx,y,z,2,B"
    scores = [score(numbered, None, "--column", f"answer_from_{n}=answer") for n in (0, 1)]
    assert [found["overall"] for found in scores] == [0, 100]
    nested = [
        {"id": 1, "out": {"choices": [{"text": "oak"}]}},
        {"id": 2, "out": {"choices": [{"text": "x"}]}},
    ]
    assert score(nested, TWO, "--column", "prediction=out.choices[0].text")["overall"] == 50


def test_every_output_names_its_rule_and_the_others_flag(score, vda):
    truth = [{"id": n, "answers": [f"{n} m", f"{n}00 cm"]} for n in (1, 2)]
    found = score("id,prediction\n1,It is 1 m.\n2,", truth)
    assert [found[k] for k in ("overall", "exact", "unread", "rule")] == [50, 0, 1, "by-kind (any)"]
    for command in ["score", "vqa", "p.csv"], ["compare", "p.csv", "p.csv"]:
        said = vda(*command, "--annotations", "t.json")[1]
        assert all(text in said for text in ("by-kind (any)", "--metric vqa", "exact"))
        said = vda(*command, "--annotations", "t.json", "--metric", "vqa")[1]
        assert all(text in said for text in ("The rule is vqa", "--metric any"))


def test_compare_sees_no_difference_between_two_wordings(score, vda):
    letters = "ABBABAAB"
    Path("t.csv").write_text(
        "id,A,B,answer\n" + "".join(f"{n},oak,ash,{x}\n" for n, x in enumerate(letters))
    )
    for name, form in ("a.csv", "{}"), ("b.csv", "Answer: **{}**"):
        Path(name).write_text(
            "id,prediction\n" + "".join(f"{n},{form.format('A')}\n" for n in range(8))
        )
    found = json.loads(vda("compare", "a.csv", "b.csv", "--annotations", "t.csv", "--json")[1])
    assert (found["a"], found["b"], found["exact"], found["within_noise"]) == (
        50,
        50,
        [50, 0],
        True,
    )
