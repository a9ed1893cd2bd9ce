"""Users' files: the forms that are read alike, and one clear message for each fault."""

import gzip
import json
import shutil

import pytest

from vda.datasets.dialogs import read_dialogs
from vda.datasets.picture_index import PictureIndex
from vda.datasets.records import Fault

from helpers import assert_refused, edit_params, sh

QUESTIONS = "vqa/v2_OpenEnded_mscoco_train2014_questions.json"
ANNOTATIONS = "vqa/v2_mscoco_train2014_annotations.json"
DIALOGS = "visdial/visdial_1.0_train.json"
PICTURE = "images/train2014/COCO_train2014_000000000003.png"


def truncate(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def rewrite(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


def in_round(**changes):
    def change(content):
        content["data"]["dialogs"][1]["dialog"][2].update(changes)

    return lambda root: rewrite(root / DIALOGS, change)


def in_question(**changes):
    return lambda root: rewrite(root / QUESTIONS, lambda c: c["questions"][0].update(changes))


FAULTS = {
    "missing": (
        lambda root: (root / ANNOTATIONS).unlink(),
        "train2014_annotations.json is missing",
    ),
    "truncated": (lambda root: truncate(root / DIALOGS), "train.json, line 1, column"),
    "absent image": (in_question(image_id=999), "question 1000: image 999 is absent"),
    "gt_index": (in_round(gt_index=100), 'dialog 2: in round 3 of image 2, "gt_index" is 100'),
    "truncated image": (lambda root: truncate(root / PICTURE), "0003.png cannot be read"),
}
RECORD_FAULTS = {
    "negative gt_index": (in_round(gt_index=-1), "Use 0 to 99"),
    "ragged options": (in_round(answer_options=[1, [2]]), '"answer_options" is wrong'),
    "unknown option": (in_round(answer_options=[10**12]), '"answer_options" is wrong'),
    "text for an index": (in_round(question="why"), "Make it a whole number"),
    "no annotation": (in_question(question_id=5), "question 5 is not in"),
    "broken text": (in_question(question="\ud83d"), "half of a character"),
    "wrong file": (lambda root: (root / DIALOGS).write_text("[]"), "not in the VisDial layout"),
}


@pytest.mark.parametrize("fault", FAULTS | RECORD_FAULTS)
def test_check_gives_one_message_for_a_fault(own_scenes, vda, fault):
    damage, text = (FAULTS | RECORD_FAULTS)[fault]
    damage(own_scenes)
    assert_refused(vda("check", own_scenes), text)


@pytest.mark.parametrize("fault", FAULTS)
def test_snakemake_refuses_bad_data_before_any_job(own_scenes, vda, tmp_path, fault):
    damage, text = FAULTS[fault]
    assert vda("init", tmp_path / "p", "--data", own_scenes)[0] == 0
    damage(own_scenes)
    output = sh(tmp_path / "p", "snakemake", "--cores", 2, status=2)
    assert output.count("error:") == 1
    assert text in output
    assert "Traceback" not in output
    assert not list((tmp_path / "p").glob("logs/*"))


def test_the_stage_that_dvc_runs_refuses_bad_data(own_scenes, vda, tmp_path, monkeypatch):
    vda("init", tmp_path / "p", "--data", own_scenes)
    monkeypatch.chdir(tmp_path / "p")
    damage, text = FAULTS["gt_index"]
    damage(own_scenes)
    assert_refused(vda("tokenize"), "Run `vda index` first")
    assert vda("index")[0] == 0
    assert_refused(vda("tokenize"), text)
    assert_refused(vda("init", tmp_path / "q", "--data", own_scenes), text)
    assert not (tmp_path / "q").exists()


def test_check_counts_and_lists_every_problem(own_scenes, vda):
    status, out, _ = vda("check", own_scenes)
    assert status == 0
    assert "train dialogs: 40 with 400 rounds" in out
    assert "images: 12 in images/val2014" in out
    for fault in ("absent image", "gt_index", "truncated image"):
        FAULTS[fault][0](own_scenes)
    assert len(vda("check", own_scenes)[2].splitlines()) == 3


def test_gzipped_files_in_any_folder_count_the_same(own_scenes, vda):
    before = vda("check", own_scenes)[1]
    for path in list(own_scenes.glob("v*/*.json")):
        (own_scenes / "images" / f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()
    after = vda("check", own_scenes)[1]
    assert (
        after.replace("in images/v2", "in vqa/v2")
        .replace("images/visdial", "visdial/visdial")
        .replace(".gz", "")
        == before
    )
    truncate(own_scenes / "images/visdial_1.0_val.json.gz")
    assert_refused(vda("check", own_scenes), "val.json.gz is truncated")


def test_json_lines_as_windows_saves_them(tmp_path):
    turn = {"question": "où\u2028?", "answer": "007"}
    lines = [{"image": "a.jpg", "caption": "", "dialog": [turn]}] * 2
    text = "\r\n\r\n".join(json.dumps(line, ensure_ascii=False) for line in lines)
    (tmp_path / "train.jsonl").write_bytes(text.encode("utf-8-sig"))
    dialogs = read_dialogs(tmp_path / "train.jsonl").dialogs
    assert [(d.image, *d.rounds[0][:2]) for d in dialogs] == [("a.jpg", *turn.values())] * 2


def test_a_number_means_a_picture_of_the_files_own_collection():
    coco, visdial = "a/COCO_val2014_000000000007.jpg", "b/VisualDialog_val2018_000000000007.jpg"
    index = PictureIndex([coco, visdial, "c/COCO_val2014_000000000008.jpg", "c/x.png", "d/x.png"])
    assert index.find(7, "val2018") == visdial
    assert index.find(7, "train") == index.find(7, "val2014") == coco
    assert index.find("d\\x.png", "") == "d/x.png"
    with pytest.raises(Fault, match="absent"):
        index.find(8, "val2018")
    with pytest.raises(Fault, match=r"could be c/x\.png or d/x\.png"):
        index.find("x.png", "")


@pytest.mark.parametrize(
    ("old", "new", "text"),
    [
        ("  gammas:", "  gamas:", 'sweep.gamas is not a setting. Did you mean "gammas"?'),
        ("val_dialogs:", "val_dialog:", 'Did you mean "val_dialogs"?'),
        ("dropout: 0.1", "dropout: 1.5", "model.dropout is 1.5"),
        ("seeds: [0]", "seeds: 0", "sweep.seeds is 0"),
        ("seeds: [0]", "seeds: [0, 0]", "occurs twice"),
        ("seeds: [0]", "seeds: [0", "not valid YAML"),
        ("[0.2, 0.4, 0.5]", "[0.2]", "transfer.from is cp/vda-0.5, which the sweep does not train"),
        (" lf,", " fl,", "names the model 'fl'. Choose from lf-blind, lf, rva"),
        (" lf,", " lf; ls,", "sweep.from_scratch is 'lf; ls'"),
        ("[vda-soft, vda, vda-plus]", "[lf-gen]", "Move it to sweep.from_scratch"),
        ("dense: []", "dense: [vda-no-kl]", "sweep.dense lists a model that is not trained"),
        ("blocks: 1", "block: 1", "mca-i-h.block is not a setting. Choose from blocks,"),
        ("blocks: 1", "blocks: one", "mca-i-h.blocks is 'one'"),
        ("dropout: 0,", "dropout: 2,", "mca-i-h.dropout is 2"),
        ("blocks: 1", "negatives: 0", "mca-i-h.negatives is 0"),
        ("mvan: {width: 64}", "lmh: {negatives: 9}", "lmh.negatives is not a setting"),
        ("mvan: {width: 64}", "vda-plus: {members: 2}", "an ensemble starts from random"),
        ("mca-i-h: {", "mca: {", "model.overrides.mca is not a model"),
        ("mvan: {width", "vda-soft: {width", "different values of width"),
        ("writing: []", "writing: [translation]", "translation needs parallel text"),
        ("from: cp/vda-0.5", "from: cp/updn", "transfer.from names updn"),
    ],
)
def test_a_bad_setting_stops_the_first_job(vda, tmp_path, monkeypatch, old, new, text):
    vda("init", tmp_path)
    monkeypatch.chdir(tmp_path)
    params = (tmp_path / "params.yaml").read_text()
    (tmp_path / "params.yaml").write_text(params.replace(old, new))
    assert_refused(vda("detector"), text)


def test_snakemake_refuses_a_misspelt_setting_and_config(vda, tmp_path):
    vda("init", tmp_path)
    assert "params.yaml" in sh(tmp_path, "snakemake", "--cores", 1, "--config", "gamma=1", status=2)
    edit_params(tmp_path, {"pretrain.epoch": 3})
    assert "pretrain.epoch is not a setting" in sh(tmp_path, "snakemake", "--cores", 1, status=2)


def test_a_report_that_the_data_cannot_serve_says_what_is_missing(own_scenes, vda, tmp_path):
    shutil.rmtree(own_scenes / "vqa")
    vda("init", tmp_path / "p", "--data", own_scenes)
    output = sh(tmp_path / "p", "snakemake", "--cores", 1, "reports/table1.csv", status=2)
    assert output.endswith("error: table1 needs VQA questions, and data.files names none.\n")


def test_init_overwrites_nothing(vda, tmp_path):
    (tmp_path / "Snakefile").write_text("mine")
    assert_refused(vda("init", tmp_path, "--preset", "tiny"), "Snakefile exists already")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_score_refuses_an_incomplete_or_malformed_submission(scenes, vda, tmp_path):
    path = tmp_path / "mine.json"
    path.write_text('[{"question_id": 1000, "answer": "yes"}]')
    assert_refused(vda("score", "vqa", path, "--annotations", scenes / ANNOTATIONS), "lacks 319")
    for ranks, text in ([1] * 100, "each of 1 to 100 once"), ([*range(1, 101)], "lacks 399 rounds"):
        path.write_text(json.dumps([{"image_id": 1, "round_id": 1, "ranks": ranks}]))
        assert_refused(vda("score", "visdial", path, "--dialogs", scenes / DIALOGS), text)
