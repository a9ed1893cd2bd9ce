"""A trained model outside its project: load, export, chat, predict and submit."""

import csv
import io
import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load, save

import vda as package
from vda.data.batches import DialogBatches
from vda.data.dialogs import Dialogs
from vda.datasets.unlabelled import read_unlabelled
from vda.errors import InputError, VdaError
from vda.evaluation.ranking import MAIN, candidate_scores
from vda.evaluation.submissions import require_complete
from vda.extractors.faster_rcnn import load_coco_detector, save_weights
from vda.extractors.store import RegionStore
from vda.files import load_json
from vda.inference.export import export
from vda.models import dialog
from vda.pipeline.receipts import sign
from vda.pipeline.table import planned
from vda.settings.loading import load_settings
from vda.training.model_folder import load_model

from helpers import (
    ENVIRONMENT,
    MINILM,
    assert_refused,
    copy_project,
    edit_params,
    jobs_run,
    run_in_process,
    serving,
    sh,
)

DIALOG, VQA = "dialog/vda/seed0", "vqa/v2/vda-0.5/seed0"
SCRIPT = "<script>window.ran = true</script><img src=x onerror='window.ran = true'>"


@pytest.fixture
def away(by_snakemake, tmp_path, monkeypatch):
    """A folder with copies of two models and an image, and no project."""
    for name, model in ("dialog", DIALOG), ("vqa", VQA):
        shutil.copytree(by_snakemake / "data/models" / model, tmp_path / name)
    with Image.open(next((by_snakemake / "data/scenes/images").rglob("*.*"))) as picture:
        picture.save(tmp_path / "new.png")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def assert_scores_as_the_pipeline(project, name, loaded, root):
    dialogs = Dialogs.load(project / "data/corpus/val_dialogs")
    store = RegionStore(sorted(project.glob("data/regions/*/regions.h5")))
    model = load_model(
        project / "data/models" / name, dialog.find(name.split("/")[1], project), store.extractor
    )
    batches = DialogBatches(np.arange(4), 4, dialogs, store, loaded.model.extras)
    expected, text = candidate_scores(model, batches)[MAIN], np.array(dialogs.texts)
    for d, r in (0, 0), (1, 4), (3, 9):
        options = text[dialogs.options[d, r]].tolist()
        reply = loaded.ask(
            root / dialogs.pictures[d],
            text[dialogs.question[d, r]],
            caption=text[dialogs.caption[d]],
            history=text[dialogs.turns[d, :r]].tolist(),
            candidates=options,
        )
        assert [reply.scores[o] for o in options] == pytest.approx(expected[d, r], abs=2e-3)
        assert reply.answer == options[expected[d, r].argmax()]
        assert (len(reply.history_weights), len(reply.region_weights)) == (r + 1, len(reply.boxes))


def test_a_copied_dialog_model_gives_the_pipelines_scores(by_snakemake, away):
    model = package.load("dialog")
    assert_scores_as_the_pipeline(by_snakemake, DIALOG, model, by_snakemake / "data/scenes")
    with Image.open("new.png") as picture:
        replies = [model.ask(x, "is there a circle") for x in ("new.png", model.look(picture))]
    assert replies[0] == replies[1]
    assert model.ask(Image.new("RGB", (3000, 20)), "why", caption="caf\udce9").answer


def test_predict_gives_the_pipelines_vqa_answers(by_snakemake, away, vda):
    scenes = by_snakemake / "data/scenes"
    questions = scenes / "vqa/v2_OpenEnded_mscoco_val2014_questions.json"
    assert (
        vda("predict", questions, "--model", "vqa", "--images", scenes, "--output", "a.jsonl")[0]
        == 0
    )
    found = map(json.loads, (away / "a.jsonl").read_text().splitlines())
    saved = json.loads((by_snakemake / "data/scores" / VQA / "predictions.json").read_text())
    assert [{key: record[key] for key in saved[0]} for record in found] == saved


def test_an_exported_model_needs_no_project_and_no_network(
    own_scenes, small_detr, vda, tmp_path, monkeypatch
):
    shutil.rmtree(own_scenes / "vqa")
    detr = shutil.copytree(small_detr, tmp_path / "detr")
    assert vda("init", tmp_path / "p", "--preset", "tiny", "--data", own_scenes)[0] == 0
    monkeypatch.chdir(project := tmp_path / "p")
    changes = {
        "regions.extractor": "detr",
        "regions.weights": str(detr),
        "regions.short_side": 32,
        "regions.least": 6,
    }
    changes |= {"regions.most": 6, "model.text_encoder": MINILM, "sweep.writers": ["additive"]}
    changes |= {"model.overrides": {"vda-plus": {"echo": True, "negatives": 1, "members": 2}}}
    edit_params(
        project, changes | {"sweep.from_scratch": ["vda-plus"], "stages.writing": ["captions"]}
    )
    run_in_process(vda)
    curves = json.loads((project / "data/models/dialog/vda-plus/seed0/curves.json").read_text())
    assert curves["loss/answer"][0][1] < np.log(4)  # it chose between two candidates
    status, said, _ = vda("export", "data/models/dialog/vda-plus/seed0", tmp_path / "out")
    assert (status, "captioner, extractor, text_encoder" in said) == (0, True)
    shutil.rmtree(detr)
    assert_scores_as_the_pipeline(
        project, "dialog/vda-plus/seed0", package.load(tmp_path / "out"), own_scenes
    )

    shutil.move(project, tmp_path / "gone")
    done = subprocess.run(
        ["vda", "chat", next((own_scenes / "images").rglob("*.*")), "--model", "out"],
        input="what color is it\n",
        cwd=tmp_path,
        env=ENVIRONMENT | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "empty")},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith("The model's caption:")
    assert "  used " in done.stdout


def test_torchvisions_detector_is_rebuilt_as_it_builds_it(tmp_path, monkeypatch):
    from torchvision.models import WeightsEnum
    from torchvision.models.detection import fasterrcnn_resnet50_fpn

    from vda.extractors.faster_rcnn import coco_detector

    torch.manual_seed(0)
    random = fasterrcnn_resnet50_fpn(weights=None, weights_backbone=None).state_dict()
    monkeypatch.setattr(WeightsEnum, "get_state_dict", lambda *_, **__: dict(random))
    monkeypatch.setattr("vda.extractors.faster_rcnn.is_out_of_reach", lambda url: False)
    save_weights("coco", tmp_path)
    built, rebuilt = coco_detector(64), load_coco_detector(tmp_path, 64)
    assert repr(rebuilt) == repr(built)
    torch.testing.assert_close(rebuilt.state_dict(), built.state_dict())


def test_the_terminal_chat_says_that_it_has_no_captioner_and_shows_the_turns(
    away, vda, monkeypatch
):
    monkeypatch.setattr("sys.stdin", io.StringIO("where is the circle\nwhat color is it\n"))
    status, said, _ = vda("chat", "new.png", "--model", "dialog")
    assert (status, "no captioner" in said) == (0, True)
    assert "0.80  caption: (none)" in said  # round 1 gives it p_max
    assert said.count("> ") == 3


def test_the_terminal_chat_edits_and_saves_its_dialog(away, vda, monkeypatch):
    lines = [
        "is the zebra red",
        "where is it",
        "/fix 2 on top",
        "/save",
        "/add why = because",
        "/save",
        "/remove 1",
        "/remove 9",
        "/save",
    ]
    monkeypatch.setattr("sys.stdin", io.StringIO("\n".join(lines)))
    said = vda("chat", "new.png", "--model", "dialog")[1]
    assert all(
        text in said for text in ("trained on tiny-scenes", "these words: zebra.", "no turn 9")
    )
    before, saved = read_unlabelled(away / "saved-dialogs/dialogs.jsonl").file.dialogs
    assert len(before.rounds) == 3
    assert [turn[:2] for turn in saved.rounds] == [("where is it", "on top"), ("why", "because")]
    assert vda("predict", "saved-dialogs/dialogs.jsonl", "--model", "dialog")[0] == 0


def test_the_chat_page_shows_what_an_answer_used(away, browser_page):
    from playwright.sync_api import expect

    with serving(package.load("dialog"), None, away / "saved-dialogs") as address:
        (page := browser_page).goto(address)
        page.locator("input[type=file]").set_input_files("new.png")
        page.get_by_label("Caption").fill(SCRIPT)
        for question in SCRIPT, "what color is it?", "is the zebra big?":
            page.get_by_label("Question").fill(question)
            page.get_by_label("Question").press("Enter")
        expect(page.locator("#dialog")).to_contain_text("never seen these words: zebra")
        expect(page.locator(".turn .weight")).to_have_count(2)
        expect(page.locator("#caption-weight")).to_contain_text("attention 0.")
        expect(page.locator(".question").first).to_have_text(SCRIPT)
        expect(page.locator("#lit img")).to_have_js_property("naturalWidth", 448)
        assert page.evaluate("window.ran") is None
        page.get_by_role("button", name="Save the dialog").click()
        expect(page.locator("#notice")).to_contain_text("Saved in")
    [saved] = read_unlabelled(away / "saved-dialogs/dialogs.jsonl").file.dialogs
    assert (saved.caption, len(saved.rounds)) == (SCRIPT, 3)
    assert (away / "saved-dialogs" / saved.image).is_file()


@pytest.mark.parametrize(
    "table",
    [
        "image,question,dialog\nnew.png,=1+1,a\nnew.png,what color is it,a\n",
        "My questions\n\nDialog; Image; Question; Answer\na;new.png;=1+1;\n;;what color is it;\n",
    ],
)
def test_predict_continues_a_dialog_and_keeps_formulas_as_text(away, vda, table):
    card = json.loads((away / "dialog/model.json").read_text())
    (away / "dialog/model.json").write_text(json.dumps(card | {"answers": ["=SUM(A1:A9)"]}))
    (away / "asked.csv").write_text(table)
    assert vda("predict", "asked.csv", "--model", "dialog")[0] == 0
    found = list(csv.DictReader((away / "predictions.csv").read_text("utf-8-sig").splitlines()))
    assert [(r["round"], r["question"], r["answer"]) for r in found] == [
        ("1", "'=1+1", "'=SUM(A1:A9)"),
        ("2", "what color is it", "'=SUM(A1:A9)"),
    ]
    assert {r["dialog"] for r in found} == {"a"}
    second = package.load("dialog").ask(
        "new.png", "what color is it", history=[("=1+1", "=SUM(A1:A9)")]
    )
    assert float(found[1]["score"]) == pytest.approx(second.scores["=SUM(A1:A9)"], abs=1e-4)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("chat new.png --model .", "is not a model folder"),
        ("chat --model dialog", "Give it one"),
        ("chat lost.png --model dialog", "lost.png is missing"),
        ("predict new.png --model dialog", "Save it as one of .csv"),
        ("predict options.csv --model dialog", 'line 2: "answer_options" is read only in'),
        ("predict asked.csv --model dialog", "name its folder with --images"),
        ("chat asked.csv --model dialog", "not an image"),
        ("predict asked.csv --model dialog", "asked.csv, line 2: image lost.png is absent"),
        ("predict asked.csv --model dialog --output asked.csv", "is the input"),
        ("predict asked.csv --model dialog --output a.xlsx", "ends in .csv"),
        ("predict asked.csv --model dialog --output new.png/a.csv", "new.png is a file"),
        ("export dialog vqa", "exists already"),
    ],
)
def test_bad_input_gets_one_message(away, vda, command, message):
    (away / "asked.csv").write_text("image,question\nlost.png,why\n")
    (away / "options.csv").write_text("image,question,answer_options\nnew.png,why,a b\n")
    assert_refused(vda(*command.split()), message)


def test_ask_refuses_what_is_not_text_or_pairs(away):
    model = package.load("dialog")
    for wrong in (
        {"history": [{"question": "why", "answer": "no"}]},
        {"history": ["is", "no"]},
        {"history": [("how many", 2)]},
        {"candidates": [1, 2]},
        {"question": None},
    ):
        with pytest.raises(InputError, match="Pass "):
            model.ask("new.png", **{"question": "why"} | wrong)


def test_question_ids_join_no_rows_and_pictures_may_lie_elsewhere(away, vda):
    (away / "own").mkdir()
    lines = ["question_id,image,question", f"7,{away}/new.png,why", ",../new.png,why"]
    (away / "own/asked.csv").write_text("\n".join([*lines, lines[1]]))
    assert vda("predict", "own/asked.csv", "--model", "dialog", "--output", "a.jsonl")[0] == 0
    found = [json.loads(line) for line in (away / "a.jsonl").read_text().splitlines()]
    assert [(row["dialog"], row["round"]) for row in found] == [("7", 1), (2, 1), ("7", 1)]
    assert len({row["score"] for row in found}) == 1


@pytest.mark.parametrize(
    "part",
    ["weights.safetensors", "model.json", "tokenizer.json", "extractor/detector.safetensors"],
)
def test_a_damaged_model_folder_is_refused(away, part):
    (away / "dialog" / part).write_bytes((away / "dialog" / part).read_bytes()[:50])
    with pytest.raises(InputError, match="incomplete or damaged"):
        package.load("dialog")
    with pytest.raises(InputError, match="incomplete or damaged"):
        export(away / "dialog", away / "out")
    assert not (away / "out").exists()


@pytest.mark.parametrize("stored", ["now", "earlier", "earlier, with no receipt"])
def test_another_models_tokenizer_is_refused(by_snakemake, tmp_path, monkeypatch, stored):
    monkeypatch.chdir(copy_project(by_snakemake, tmp_path))
    for folder in Path("data/models", VQA), Path("data/models", DIALOG):
        if stored != "now":  # the weights named no tokenizer
            weights, plan = folder / "weights.safetensors", planned(load_settings())
            weights.write_bytes(save(load(weights.read_bytes())))
            sign(plan, plan.job(folder), load_json(folder / "receipt.json")["recipe"])
        copy = shutil.copytree(folder, tmp_path / folder.parent.name)
        (copy / "notes.txt").touch()
        content = load_json(copy / "tokenizer.json")
        words = content["model"]["vocab"]
        if stored == "earlier":
            words["red"], words["circle"] = words["circle"], words["red"]
        else:
            (copy / "receipt.json").unlink()
            words["zebra"] = words.pop("circle") if stored == "now" else len(words)
        package.load(copy)
        (copy / "tokenizer.json").write_text(json.dumps(content))
        with pytest.raises(InputError, match=r"tokenizer\.json.* is not the"):
            package.load(copy)


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_predict_replaces_only_its_own_output(away, vda, name):
    (away / "asked.csv").write_text("image,question\nnew.png,why\n")
    command = "predict", "asked.csv", "--model", "vqa", "--output", name
    lookalike = "\ufeffdialog,image,round,question,answer,score\r\n1,a.png,1,why,yes,-0.25\r\n"
    for text in lookalike, "my own line\n", "":
        (away / name).write_bytes(text.encode())
        assert_refused(vda(*command), f"{name} exists")
        assert (away / name).read_bytes() == text.encode()
    (away / name).unlink()
    assert [vda(*command)[0] for _ in range(2)] == [0, 0]
    assert "new.png" in (away / name).read_text()
    (away / name).write_bytes((away / name).read_bytes().replace(b"why", b"corrected"))
    assert_refused(vda(*command), f"{name} exists")


def test_no_code_is_run_from_a_model_folder(away):
    card = json.loads((away / "dialog/model.json").read_text())
    (away / "dialog/own.py").write_text("raise SystemExit")
    for name in ("own", "../dialog/own"):
        (away / "dialog/model.json").write_text(json.dumps(card | {"model": name}))
        with pytest.raises(InputError):
            package.load("dialog")


def test_submissions_hold_every_id_and_rank_only_the_last_round(by_snakemake, tmp_path):
    """The test splits here are the validation ones, less their answers and cut short."""
    project = copy_project(by_snakemake, tmp_path)
    scenes = project / "data/scenes"
    edit_params(project, {"stages.generate": []})
    content = json.loads((scenes / "visdial/visdial_1.0_val.json").read_text())
    for n, record in enumerate(content["data"]["dialogs"]):
        *earlier, last = record["dialog"][: 1 + n % 10]
        record["dialog"] = [{key: turn[key] for key in ("question", "answer")} for turn in earlier]
        record["dialog"].append({key: last[key] for key in ("question", "answer_options")})
    (scenes / "test.json").write_text(json.dumps(content))
    unlabelled = {"dialogs": "test.json", "images": ["images"]}
    unlabelled["questions"] = "vqa/v2_OpenEnded_mscoco_val2014_questions.json"
    changes = {"stages.tests": ["vqa", "dialog"], "stages.submissions": [VQA, DIALOG]}
    edit_params(project, changes | {"unlabelled": unlabelled})
    targets = [f"reports/submissions/{name}.json" for name in (VQA, DIALOG)]
    said = sh(project, "snakemake", "--cores", 8, *targets)
    assert jobs_run(said) == {*targets, "data/tests/vqa", "data/tests/dialog"}

    answers, ranks = (json.loads((project / target).read_text()) for target in targets)
    assert answers == json.loads((project / "data/scores" / VQA / "predictions.json").read_text())
    every = json.loads((project / "data/scores" / DIALOG / "ranks.json").read_text())
    expected = [every[10 * n + n % 10] for n in range(len(every) // 10)]
    assert [r | {"ranks": 0} for r in ranks] == [r | {"ranks": 0} for r in expected]
    same = np.equal(*([r["ranks"] for r in found] for found in (ranks, expected)))
    assert same.mean() > 0.99  # near ties may fall either way
    with pytest.raises(VdaError, match="in 1 ids"):
        require_complete(ranks[1:], read_unlabelled(scenes / "test.json"))
