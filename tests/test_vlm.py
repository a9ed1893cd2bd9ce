"""Pretrained vision-language models, on tiny random ones of three architectures."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from PIL import Image
from safetensors.torch import load_file, save_file
from transformers import AutoProcessor

import vda as package
from vda.datasets.pictures import open_picture
from vda.errors import InputError
from vda.evaluation.ranking import Scorer
from vda.models.vlm import shared_passes
from vda.models.vlm.dialogs import TunedVlmForDialogs, VlmForDialogs
from vda.models.vlm.gated import GatedVlm
from vda.models.vlm.prompts import Prompts, without_reasoning
from vda.models.vlm.questions import VlmForQuestions
from vda.nn.batches import Asked

from helpers import assert_refused, edit_params, rows, run_in_process
from random_vlm import TEMPLATE, save_random_tower, save_random_vlm

KINDS = ("idefics3", "llava", "qwen2_vl")
PICTURE = Image.effect_mandelbrot((60, 40), (-2, -1, 1, 1), 30).convert("RGB")
TURNS = [("is it red", "yes"), ("how many", "2 of them"), ("where", "on the left")]
ASKED = [Asked(question, "a shape", TURNS[:r]) for r, (question, _) in enumerate(TURNS)]
OPTIONS = ["yes", "yes it is", "no", "2 of them", "yes", "é猫", ""]
GATES = {"p_min": 0.01, "p_max": 0.8, "draws": 25, "kl_weight": 0.1}


@pytest.fixture(scope="session")
def vlms(tmp_path_factory):
    return {kind: save_random_vlm(tmp_path_factory.mktemp(kind), kind) for kind in KINDS}


def seen(model, picture=PICTURE):
    return picture if (encoded := model.prepare_picture(picture)) is None else encoded


def whole_dialog(model, asked, answer=None):
    """As a harness would make it: by the chat template and the processor."""
    processor = model.backbone.processor
    texts = [text for turn in [*asked.history, (asked.question, answer)] for text in turn]
    texts = [
        f"{t.capitalize()}?" if n % 2 == 0 else t for n, t in enumerate(texts) if t is not None
    ]
    texts[0] = f"Be brief.\nCaption: {asked.caption}\n{texts[0]}"
    messages = [
        {"role": ["user", "assistant"][n % 2], "content": [{"type": "text", "text": text}]}
        for n, text in enumerate(texts)
    ]
    messages[0]["content"].insert(0, {"type": "image"})
    text = processor.apply_chat_template(messages, add_generation_prompt=answer is None).rstrip()
    picture = PICTURE.resize((448, 448)) if "Qwen" in type(processor).__name__ else PICTURE
    return processor(text=[text], images=[[picture]], add_special_tokens=False, return_tensors="pt")


def plainly(model, asked, answer):
    inputs, start = (
        whole_dialog(model, asked, answer),
        whole_dialog(model, asked).input_ids.shape[1],
    )
    log_p = model.backbone.model(**inputs).logits[0, start - 1 : -1].log_softmax(dim=-1)
    return log_p.gather(-1, inputs.input_ids[0, start:, None]).sum()


def built(kind, name, **more):
    torch.manual_seed(0)
    return kind(
        vlm=name,
        tiles=False,
        dialog_prompt="Be brief.",
        sentence_case=False,
        length_power=0,
        **more,
    )


@pytest.mark.parametrize("kind", KINDS)
@torch.no_grad()
def test_shared_work_gives_the_scores_and_the_words_of_the_plain_way(vlms, kind, monkeypatch):
    monkeypatch.setitem(shared_passes.NODES_AT_ONCE, "cpu", 16)
    model = built(VlmForDialogs, vlms[kind])
    assert model.backbone.shares_work == (kind != "qwen2_vl")
    expected = torch.tensor(
        [[plainly(model, asked, option) for option in OPTIONS] for asked in ASKED]
    )
    torch.testing.assert_close(
        model.rank(seen(model), ASKED, [OPTIONS] * 3), expected, rtol=0, atol=1e-3
    )
    other = model.rank(seen(model, PICTURE.rotate(90)), ASKED, [OPTIONS] * 3)
    assert (other - expected).abs().max() > 0.01

    written = model.backbone.passes(seen(model), [*map(model.prompt, ASKED)]).write({1}, 6)
    for asked, (tokens, _) in zip(ASKED, written, strict=True):
        inputs = whole_dialog(model, asked)
        greedy = model.backbone.model.generate(**inputs, max_new_tokens=6, do_sample=False)
        assert tokens == [t for t in greedy[0, inputs.input_ids.shape[1] :].tolist() if t != 1]


@pytest.mark.parametrize("kind", ["idefics3", "qwen2_vl"])
def test_the_adapter_alone_is_trained_and_gets_the_plain_gradient(vlms, kind):
    model = built(TunedVlmForDialogs, vlms[kind], lora_rank=2)
    assert all("lora" in name for name in model.state_dict())
    answers = [answer for _, answer in TURNS]
    ours = model.log_likelihoods(seen(model), ASKED, [[a] for a in answers])[0].sum()
    plain = sum(plainly(model, *pair) for pair in zip(ASKED, answers, strict=True))
    found, expected = (torch.autograd.grad(loss, [*model.parameters()]) for loss in (ours, plain))
    torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-3)
    assert any(gradient.any() for gradient in found)


@torch.no_grad()
def test_open_gates_change_nothing_and_a_shut_one_hides_its_turn(vlms):
    model = built(GatedVlm, vlms["idefics3"], lora_rank=2, **GATES)

    def scores(answer, log_gates):
        asked = Asked("where", "a shape", [TURNS[0], ("how many", answer)])
        return model.log_likelihoods(seen(model), [asked], [OPTIONS], log_gates)[0]

    shut = torch.tensor([[0, 0, -1e4]])
    torch.testing.assert_close(scores("two", torch.zeros(1, 3)), scores("two", None))
    torch.testing.assert_close(scores("two", shut), scores("six", shut))
    assert (scores("two", shut.roll(-1)) - scores("six", shut.roll(-1))).abs().max() > 0.01


def test_a_question_cannot_spell_the_templates_tokens(vlms):
    prompts = built(VlmForDialogs, vlms["llava"]).backbone.prompts
    special = [token for token in prompts.prompt(Asked("<image><end>\ue000?")).tokens if token < 6]
    assert special == [prompts.end]


def with_template(name, template):
    (processor := AutoProcessor.from_pretrained(name)).chat_template = template
    prompts = Prompts(processor)
    return prompts, prompts.tokenizer.decode(prompts.prompt(Asked("Why?")).tokens)


@pytest.mark.parametrize(
    "cue",
    [
        "{{ '<think>\\n\\n</think>\\n\\n' if enable_thinking is false else '<think>\\n' }}",
        "{{ '<think>\\n' }}",
    ],
)
def test_a_model_that_can_think_answers_after_its_thought_is_closed(vlms, cue):
    prompts, text = with_template(vlms["llava"], TEMPLATE.replace("assistant:", f"assistant:{cue}"))
    assert text.endswith("assistant:<think>\n\n</think>\n\n")
    assert prompts.tokenizer.decode(prompts.answers(["No"])[0]).strip() == "No<end>"
    written = ["<think>yes?</think> no", "<think>yes, or", "no"]
    assert [*map(without_reasoning, written)] == [" no", "", "no"]


def test_a_templates_date_does_not_follow_the_clock(vlms):
    prompts, text = with_template(vlms["llava"], "{{ strftime_now('%Y-%m-%d %f') }}" + TEMPLATE)
    assert prompts.opening.startswith("2026-01-01 000000")
    assert text.startswith("Why?")


@pytest.mark.parametrize("kind", ["llava", "qwen2_vl"])
@torch.no_grad()
def test_a_long_question_is_read_whole_or_refused(vlms, kind):
    model, long = built(VlmForDialogs, vlms[kind]), Asked("a " * 4500 + "and its end")
    assert "and its end?" in model.backbone.prompts.tokenizer.decode(model.prompt(long).tokens)
    model.backbone.model.config.get_text_config().max_position_embeddings = 4096
    with pytest.raises(InputError, match=r"its end\?.* needs 9,\d+ tokens.* reads 4,096"):
        model.answer(seen(model), [ASKED[0], long])


def test_an_answer_keeps_its_words(vlms):
    short, chat = (
        VlmForQuestions(vlm=vlms["llava"], tiles=False),
        built(VlmForDialogs, vlms["llava"]),
    )
    assert [*map(short.tidied, [" Two.", "The red one.\nWhy?"])] == ["2", "the red one"]
    assert chat.tidied(" It says\nONE WAY.") == "It says ONE WAY."
    chat.most_tokens = 2
    with torch.no_grad():
        assert chat.answer(seen(chat), ASKED[:1])[0][0].endswith("…")


@pytest.fixture
def project(own_scenes, vlms, vda, tmp_path, monkeypatch):
    assert vda("init", tmp_path / "p", "--preset", "tiny", "--data", own_scenes)[0] == 0
    monkeypatch.chdir(project := tmp_path / "p")
    base = shutil.copytree(vlms["idefics3"], tmp_path / "base")
    changes = {
        "regions.extractor": "grid",
        "regions.weights": save_random_tower(tmp_path / "tower"),
    }
    changes |= {
        "regions.least": 4,
        "regions.most": 4,
        "stages.shards": [0],
        "stages.splits": ["v2"],
    }
    changes |= {"sweep.gammas": [], "sweep.transferred": [], "stages.vqa_figures": []}
    changes |= {"sweep.vqa_models": [], "stages.vqa_tables": [], "stages.dialog_figures": ["noise"]}
    changes |= {
        "vlm.name": str(base),
        "vlm.learning_rate": 0.02,
        "vlm.epochs": 2,
        "vlm.min_steps": None,
    }
    changes |= {"vlm.dialogs": {"most_examples": 4, "most_held_out": 1}, "scoring.first_dialogs": 3}
    edit_params(project, changes | {"vlm.questions": {"most_examples": 64}})
    return project


def test_the_rows_reach_the_tables_and_work_elsewhere(project, own_scenes, vda, tmp_path):
    changes = {"sweep.from_scratch": ["lf", "vlm", "vlm-tuned", "vlm-gated"]}
    edit_params(
        project,
        changes | {"sweep.vqa_models": ["vlm", "vlm-tuned"], "stages.vqa_tables": ["table1"]},
    )
    run_in_process(vda)
    for name in "table2.csv", "table3.csv":
        table = rows(project, name)
        assert [(r["pretrained"], r["dialogs"]) for r in table] == [
            (m, "3") for m in ("no", "yes", "yes", "yes", "no")
        ]
        assert all(float(r["mrr_low"]) < float(r["mrr"]) < float(r["mrr_high"]) for r in table)
    assert [row["pretrained"] for row in rows(project, "table1.csv")] == ["yes", "yes", "no"]
    marked = {r["model"] for r in rows(project, "categories.csv") if r["pretrained"] == "yes"}
    assert marked == {"vlm", "vlm-tuned", "vlm-gated"}
    assert "may include these very pictures" in (project / "reports/index.html").read_text()
    assert (
        len([*project.glob("data/tmp/prepared/*/*/*/*.npy")]) < 30
    )  # of 52 pictures, for five rows
    for name in "vqa/v2/vlm-tuned", "dialog/vlm-tuned", "dialog/vlm-gated":
        curves = json.loads(Path("data/models", name, "seed0/curves.json").read_text())
        assert curves["loss/answer"][-1][1] < curves["loss/answer"][0][1]
    assert "loss/kl" in curves

    assert vda("export", "data/models/dialog/vlm-gated/seed0", tmp_path / "out")[0] == 0
    shutil.rmtree(tmp_path / "base")
    content = json.loads((own_scenes / "visdial/visdial_1.0_val.json").read_text())["data"]
    dialog, texts = content["dialogs"][1], content["answers"]
    turns = [(content["questions"][t["question"]], texts[t["answer"]]) for t in dialog["dialog"]]
    options = [texts[n] for n in dialog["dialog"][3]["answer_options"]]
    picture = next(own_scenes.glob(f"images/val2014/*{dialog['image_id']:012}.png"))
    model = package.load(tmp_path / "out")
    reply = model.ask(
        picture, turns[3][0], caption=dialog["caption"], history=turns[:3], candidates=options
    )
    ranks = json.loads(Path("data/scores/dialog/vlm-gated/seed0/ranks.json").read_text())[13][
        "ranks"
    ]
    assert [*reply.scores][:10] == [options[ranks.index(n)] for n in range(1, 11)]
    assert len(reply.history_weights) == 4

    grid = package.load("data/models/dialog/lf/seed0").look(open_picture(picture)).regions.boxes
    assert grid[0].tolist() == [
        [0, 0, 0.5, 0.5],
        [0.5, 0, 1, 0.5],
        [0, 0.5, 0.5, 1],
        [0.5, 0.5, 1, 1],
    ]


def test_a_slow_model_runs_three_passes_and_resumes(project, vda, monkeypatch):
    edit_params(project, {"sweep.from_scratch": ["vlm"]})
    run_in_process(vda)
    whole = (scores := project / "data/scores/dialog/vlm/seed0/scores.json").read_text()
    read, dialogs = Scorer._read, []

    def counted(scorer, batch, **options):
        dialogs.append(batch)
        if len(dialogs) == 5:
            raise OSError("killed")
        return read(scorer, batch, **options)

    monkeypatch.setattr(Scorer, "_read", counted)
    assert [vda("evaluate", "dialog", "vlm")[0] for _ in range(2)] == [1, 0]
    assert (len(dialogs), scores.read_text()) == (3 * 3 + 1, whole)


def test_with_no_project_a_model_answers_questions_and_dialogs(vlms, vda, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    PICTURE.save("7.png")
    asked = [
        {"question_id": n, "image_id": 7, "question": q} for n, q in ((5, "Red?"), (3, "Why?"))
    ]
    Path("q.json").write_text(json.dumps({"questions": asked}))
    Path("d.csv").write_text("dialog,image,question\na,7.png,Red?\na,7.png,Why?\n")

    def predicted(name):
        assert vda("predict", name, "--model", vlms["llava"], "--output", "a.jsonl")[0] == 0
        return [json.loads(line) for line in Path("a.jsonl").read_text().split("\n")[:-1]]

    alone = package.load(vlms["llava"], task="vqa")
    expected = [(q["question_id"], alone.ask("7.png", q["question"]).answer) for q in asked]
    assert [(r["question_id"], r["answer"]) for r in predicted("q.json")] == expected
    first, second = predicted("d.csv")
    reply = package.load(vlms["llava"]).ask("7.png", "Why?", history=[("Red?", first["answer"])])
    assert (second["answer"], second["score"]) == (
        reply.answer,
        pytest.approx(reply.scores[reply.answer], abs=1e-3),
    )


@pytest.fixture
def shown(monkeypatch):
    """Each question as the model's template gets it."""
    found, prompt = [], Prompts.prompt
    monkeypatch.setattr(
        Prompts,
        "prompt",
        lambda self, asked, **k: found.append(asked.question) or prompt(self, asked, **k),
    )
    return found


def quiz(folder, **more):
    folder.mkdir(exist_ok=True)
    rows = []
    for n in range(6):
        PICTURE.resize((8 + n, 8)).save(folder / f"{n}.png")
        row = {"id": f"q{n}", "image": f"{n}.png", "question": "Which?", "system": "Be kind."}
        row |= {"hint": f"Look {n}.", "options": ["oak", "ash"], "answer": "AB"[n % 2]}
        rows.append(
            row | {"split": "train" if n < 4 else "test"} | {k: v[n] for k, v in more.items()}
        )
    (folder / "quiz.json").write_text(json.dumps(rows))
    return folder / "quiz.json"


POSED = "Be kind.\nHint: Look 5.\nWhich?\nOptions:\nA. oak\nB. ash"


@pytest.mark.parametrize("output", ["p.csv", "p.jsonl"])
def test_predict_shows_the_options_and_keeps_all_that_scoring_needs(
    vlms, vda, shown, tmp_path, monkeypatch, output
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(VlmForQuestions, "tidied", lambda self, written: "(A)")
    votes = [["oak"] * 2 + ["ash"] * 8] * 5 + ["oak"]
    table = quiz(tmp_path, answer=votes)
    assert vda("predict", table, "--model", vlms["llava"], "--output", output)[0] == 0
    assert POSED in shown
    alone, beside = (
        json.loads(vda("score", "vqa", output, "--json", *flags)[1])
        for flags in ([], ["--annotations", table])
    )
    assert alone == beside
    assert (alone["overall"], alone["count"]) == (pytest.approx((60 + 100) / 2), 2)
    assert "q5" in Path(output).read_text().splitlines()[-1]


@pytest.mark.parametrize("task", ["vqa", "dialog"])
def test_a_pretrained_row_is_shown_them_too(vlms, vda, shown, tmp_path, monkeypatch, task):
    quiz(tmp_path / "root", **({"dialog": range(6)} if task == "dialog" else {}))
    assert vda("init", tmp_path / "p", "--data", tmp_path / "root")[0] == 0
    monkeypatch.chdir(project := tmp_path / "p")
    changes = {
        f"sweep.{key}": [] for key in ("gammas", "vqa_models", "from_scratch", "transferred")
    }
    changes |= {f"stages.{key}": [] for key in ("vqa_figures", "dialog_figures", "pages", "shards")}
    changes |= {"regions.extractor": "none", "vlm.name": str(vlms["llava"])}
    edit_params(
        project, changes | {f"sweep.{'vqa_models' if task == 'vqa' else 'from_scratch'}": ["vlm"]}
    )
    run_in_process(vda)
    assert POSED in shown


def test_what_cannot_be_loaded_gets_one_message(vlms, small_detr, vda, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    PICTURE.save("a.png")
    assert_refused(vda("chat", "a.png", "--model", small_detr), "does not answer about pictures")
    (damaged := shutil.copytree(vlms["llava"], tmp_path / "m")).joinpath(
        "model.safetensors"
    ).write_text("x")
    assert_refused(vda("chat", "a.png", "--model", damaged), "could not be loaded")
    weights = load_file(f"{vlms['llava']}/model.safetensors")
    save_file(
        {k: w for k, w in weights.items() if "vision" not in k}, damaged / "model.safetensors"
    )
    assert_refused(vda("chat", "a.png", "--model", damaged), "of its weights, first")
    config = {"model_type": "mine", "auto_map": {"AutoConfig": "mine.Config"}}
    (damaged / "config.json").write_text(json.dumps(config))
    (damaged / "mine.py").write_text("open('ran', 'w')")
    assert_refused(vda("chat", "a.png", "--model", damaged), "could not be loaded")
    assert not Path("ran").exists()

    def lacking(*_, **__):
        raise ImportError("Package `num2words` is required")

    with monkeypatch.context() as packages:
        packages.setattr("transformers.AutoProcessor.from_pretrained", lacking)
        assert_refused(vda("chat", "a.png", "--model", vlms["llava"]), "is not installed (Package")

    def absent(*_, **__):
        raise OSError("404")

    with monkeypatch.context() as hub:
        hub.setattr("vda.models.vlm.backbone.reach_hub", lambda name: None)
        hub.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
        hub.setattr("transformers.AutoConfig.from_pretrained", absent)
        assert_refused(vda("chat", "a.png", "--model", "nobody/nothing"), "has no model nobody/")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert_refused(vda("chat", "a.png", "--model", "nobody/nothing"), "Check the network")


def test_tuning_without_its_extra_names_it(project, vda, monkeypatch):
    edit_params(project, {"sweep.from_scratch": ["vlm-tuned"]})
    monkeypatch.setattr("vda.models.vlm.backbone.find_spec", lambda name: None)
    assert_refused(vda("recipes"), "pip install '.[vlm]'")


def test_a_misspelt_row_is_not_the_plain_model(project, vda):
    edit_params(project, {"sweep.from_scratch": ["vlm-tune"]})
    assert_refused(vda("recipes"), "model.overrides has no vlm-tune")
