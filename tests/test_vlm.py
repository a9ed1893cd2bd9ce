"""Pretrained vision-language models, on tiny random ones of three architectures."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from PIL import Image
from safetensors.torch import load_file, save_file
from transformers import AutoProcessor

import vda as package
from vda.asking.requests import Asked, Request, Shown
from vda.asking.wording import Wording
from vda.datasets.pictures import open_picture
from vda.errors import InputError, VdaError
from vda.evaluation.ranking import Scorer
from vda.models.vlm import encodings, forest, local, memory
from vda.models.vlm.dialogs import TunedVlmForDialogs, VlmForDialogs
from vda.models.vlm.gated import GatedVlm
from vda.models.vlm.prompts import Prompts
from vda.ops.devices import dtype_for

from helpers import assert_refused, edit_params, rows, run_in_process
from random_vlm import TEMPLATE, save_random_tower

KINDS = ("idefics3", "llava", "qwen2_vl")
PICTURE = Image.effect_mandelbrot((60, 40), (-2, -1, 1, 1), 30).convert("RGB")
TURNS = [("is it red", "yes"), ("how many", "2 of them"), ("where", "on the left")]
ASKED = [Asked(question, "a shape", TURNS[:r]) for r, (question, _) in enumerate(TURNS)]
OPTIONS = ["yes", "yes it is", "no", "2 of them", "yes", "é猫", ""]
GATES = {"p_min": 0.01, "p_max": 0.8, "draws": 25, "kl_weight": 0.1}


def requests(asked=ASKED, candidates=None, picture=PICTURE):
    return [Request((Shown.of(picture.copy),), one, candidates) for one in asked]


def replies(model, some):
    found = dict(model.reply(some))
    return [found[n] for n in range(len(some))]


def harness_inputs(model, request, answer=None, **options):
    """As a harness would make them: by the chat template and the processor."""
    processor, images = model.backbone.processor, [image.open() for image in request.images]
    messages = model.wording.messages(request.asked, images)
    if answer is not None:
        messages.append({"role": "assistant", "content": [{"type": "text", "text": answer}]})
    text = processor.apply_chat_template(messages, add_generation_prompt=answer is None).rstrip()
    options |= {"images": [images]} if images else {}
    return processor(text=[text], add_special_tokens=False, return_tensors="pt", **options)


def plainly(model, request, answer):
    inputs = harness_inputs(model, request, answer)
    start = harness_inputs(model, request).input_ids.shape[1]
    log_p = model.backbone.model(**inputs).logits[0, start - 1 : -1].log_softmax(dim=-1)
    return log_p.gather(-1, inputs.input_ids[0, start:, None]).sum()


def generated(model, request):
    inputs = harness_inputs(model, request)
    model.backbone.model.model.rope_deltas = None
    found = model.backbone.model.generate(**inputs, max_new_tokens=6, do_sample=False)
    return model.backbone.processor.decode(found[0, inputs.input_ids.shape[1] :], True).strip()


def built(kind, name, **more):
    torch.manual_seed(0)
    settings = {
        "tiles": True,
        "dialog_prompt": "Be brief.",
        "sentence_case": False,
        "max_tokens": 6,
    }
    return kind(vlm=name, **settings | more)


def test_a_round_is_worded_as_the_docs_say():
    def texts(asked, **wording):
        found = Wording(**wording).messages(asked, ["a", "b"])
        return [(m["role"], *(p.get("text") or p["image"] for p in m["content"])) for m in found]

    assert texts(ASKED[1]._replace(system="Be kind.", arrivals=[0, 1])) == [
        ("system", "Be kind."),
        ("user", "a", "Answer each question briefly.\nCaption: a shape\nIs it red?"),
        ("assistant", "Yes."),
        ("user", "b", "How many?"),
    ]
    single = Asked("why", task="vqa")
    assert texts(single) == [("user", "a", "b", "why\nGive a very brief answer.")]
    assert texts(single, question_prompt="Q: {question} {x}")[0][-1] == "Q: why {x}"
    assert texts(single, question_prompt="")[0][-1] == "why"


@pytest.mark.parametrize("kind", KINDS)
@torch.no_grad()
def test_shared_work_gives_the_scores_of_the_plain_way(vlms, kind, monkeypatch):
    monkeypatch.setitem(forest.NODES_AT_ONCE, "cpu", 16)
    model, some = built(VlmForDialogs, vlms[kind]).local, requests(candidates=OPTIONS)
    assert model.backbone.shares_work == (kind != "qwen2_vl")
    expected = torch.tensor([[plainly(model, one, option) for option in OPTIONS] for one in some])
    found = torch.tensor([[reply.scores[o] for o in OPTIONS] for reply in replies(model, some)])
    torch.testing.assert_close(found, expected, rtol=0, atol=1e-3)
    other, _ = model.log_likelihoods(requests(candidates=OPTIONS, picture=PICTURE.rotate(90)))
    assert (other - expected).abs().max() > 0.01


@torch.no_grad()
def test_no_pass_meets_the_fault_of_older_gpu_kernels(vlms, monkeypatch):
    """`faulty` does on a CPU what torch 2.11 does on a GPU."""
    fused, lengths = torch.nn.functional.scaled_dot_product_attention, set()

    def faulty(query, key, value, attn_mask=None, **options):
        if attn_mask is not None and key.stride(1) == 0 and query.shape[2] % 32 == 1:
            lengths.add(query.shape[2])
            if torch.backends.cuda.mem_efficient_sdp_enabled():
                attn_mask = torch.cat([attn_mask[:, :, :-1], attn_mask[:, :, :1]], dim=2)
        return fused(query, key, value, attn_mask=attn_mask, **options)

    model = built(VlmForDialogs, vlms["llava"]).local
    some = [requests([Asked("a" * n)], ["yes"]) for n in range(1, 33)]
    expected = [plainly(model, request, "yes") for [request] in some]
    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", faulty)
    found = [model.log_likelihoods(one)[0][0, 0] for one in some]
    assert max(lengths) > 1
    torch.testing.assert_close(found, expected, rtol=0, atol=1e-3)


@pytest.mark.parametrize(("kind", "at_once"), [*((kind, 1) for kind in KINDS), ("idefics3", 8)])
def test_it_writes_what_generate_writes_with_any_images(vlms, kind, at_once, monkeypatch):
    """With several images at once, as on a GPU."""
    monkeypatch.setitem(local.IMAGES_AT_ONCE, "cpu", at_once)
    model = built(VlmForDialogs, vlms[kind]).local
    one, other = Shown.of(PICTURE.copy), Shown.of(PICTURE.resize((30, 200)).copy)
    some = [
        *requests(),
        Request((), ASKED[2]),
        Request((other,), ASKED[0]._replace(system="Be kind.")),
        Request((one, other), ASKED[1]),
        Request((other, one), ASKED[2]._replace(arrivals=[0, 1])),
    ]
    expected = [generated(model, request) for request in some]
    assert len({*expected}) > 3
    assert [reply.written for reply in replies(model, some)] == expected
    assert [replies(model, [request])[0].written for request in some] == expected


@pytest.mark.parametrize("kind", KINDS)
def test_a_dialog_round_by_round_encodes_its_image_and_its_turns_once(vlms, kind):
    model, seen, tokens = built(VlmForDialogs, vlms[kind], max_tokens=1).local, [], []
    assert model.backbone.shares_work in (True, False)  # whose trial is not counted
    whole = model.backbone.model
    tower = next(m for n, m in whole.model.named_children() if n.startswith(("vis", "vision")))
    tower.register_forward_hook(lambda *_: seen.append(1))
    whole.get_decoder().layers[0].register_forward_hook(
        lambda _, x, y: tokens.append(x[0].shape[1])
    )
    for request in requests():
        replies(model, [request])
    assert len(seen) == 1
    assert sum(tokens) <= harness_inputs(model, request).input_ids.shape[1] + len(ASKED)


@pytest.mark.parametrize("kind", ["idefics3", "qwen2_vl"])
@pytest.mark.parametrize("limit", [0, 2**30])
def test_the_adapter_alone_is_trained_and_gets_the_plain_gradient(vlms, kind, limit, monkeypatch):
    """Accumulated round by round, and with and without gradient checkpointing."""
    model = built(TunedVlmForDialogs, vlms[kind], lora_rank=2)
    assert all("lora" in name for name in model.state_dict())
    answered = [replace(r, candidates=[a]) for r, (_, a) in zip(requests(), TURNS, strict=True)]
    plain = -sum(plainly(model.local, request, *request.candidates) for request in answered)
    plain = plain / sum(len(answer) + 2 for _, answer in TURNS)  # a space, the bytes and the end
    expected = torch.autograd.grad(plain, [*model.parameters()])
    monkeypatch.setattr(memory, "KEPT_AT_MOST", limit)
    loss, calls = model.new_loss(), []
    layer = model.local.backbone.model.get_decoder().layers[0]
    assert model.local.backbone.shares_work in (True, False)
    layer.self_attn.register_forward_hook(lambda *_: calls.append(1))
    for request in answered:
        loss.add(*model.local.log_likelihoods([request]))
    assert len(calls) == (3 if limit else 6)
    torch.testing.assert_close(loss.mean(), plain, rtol=1e-4, atol=0)
    found = torch.autograd.grad(loss.mean(), [*model.parameters()])
    torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-4)
    assert any(gradient.any() for gradient in found)


def test_a_gradient_in_float16_neither_vanishes_nor_overflows():
    for size in 1e-9, 1e3:
        weights = torch.ones(1, requires_grad=True)
        loss = memory.AccumulatedLoss([weights], torch.float16)
        loss.add(-size * weights.half().float(), torch.ones(1))
        assert float(*torch.autograd.grad(loss.mean(), weights)) == pytest.approx(size, rel=0.05)


def test_a_gpu_without_bfloat16_runs_a_large_model_in_float16(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: False)
    gpu, large = torch.device("cuda"), VlmForDialogs.runs_in_float16
    found = dtype_for("auto", gpu, large), dtype_for("auto", gpu), dtype_for("float32", gpu, large)
    assert found == (torch.float16, torch.float32, torch.float32)


def test_lack_of_memory_and_overflow_get_their_cures(vlms):
    model = built(VlmForDialogs, vlms["llava"]).local
    replies(model, requests())
    head = model.backbone.model.get_output_embeddings()
    for hook, message in (
        (lambda *_: torch.empty(2**60, dtype=torch.uint8), "out of memory.*--no-tiles"),
        (lambda _, __, logits: logits * torch.inf, "not finite"),
    ):
        with head.register_forward_hook(hook), pytest.raises(VdaError, match=message):
            replies(model, requests())


def test_the_encoded_images_stay_within_their_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(encodings, "IN_MEMORY", 9000)
    monkeypatch.setattr(encodings, "ON_DISK", 13_000)
    (kept := encodings.Encodings()).folder, made = tmp_path, []
    for n in [*range(10), *range(10), 9]:
        assert (
            kept.get(f"{n:03}", lambda n=n: made.append(n) or torch.full((1000,), 1.0 * n))[0] == n
        )
    assert made == [*range(10), *range(3, 10)]
    assert len([*tmp_path.rglob("*.safetensors")]) == 3


@pytest.mark.parametrize(
    ("kind", "size", "tokens"),
    [
        ("idefics3", (20, 20), {"auto": 4, True: 20, False: 4}),  # a tile has 32 pixels, 4 tokens
        ("idefics3", (60, 20), {"auto": 12, True: 12, False: 4}),
        ("idefics3", (900, 900), {"auto": 20, True: 20, False: 4}),
        ("qwen2_vl", (224, 28), {"auto": 8, True: 8, False: 16}),  # a token has 28 pixels
    ],
)
def test_an_image_keeps_its_shape_and_is_not_enlarged_to_be_cut_up(vlms, kind, size, tokens):
    for tiles, expected in tokens.items():
        model = built(VlmForDialogs, vlms[kind], tiles=tiles).local
        opening = model.prompt(requests(picture=PICTURE.resize(size))[0]).opening
        assert (model.backbone.inputs(opening).input_ids == 3).sum() == expected


@torch.no_grad()
def test_open_gates_change_nothing_and_a_shut_one_hides_its_turn(vlms):
    model = built(GatedVlm, vlms["idefics3"], lora_rank=2, **GATES).local

    def scores(answer, log_gates):
        asked = Asked("where", "a shape", [TURNS[0], ("how many", answer)])
        return model.log_likelihoods(requests([asked], OPTIONS), log_gates)[0]

    shut = torch.tensor([[0, 0, -1e4]])
    torch.testing.assert_close(scores("two", torch.zeros(1, 3)), scores("two", None))
    torch.testing.assert_close(scores("two", shut), scores("six", shut))
    assert (scores("two", shut.roll(-1)) - scores("six", shut.roll(-1))).abs().max() > 0.01


def test_a_question_cannot_spell_the_templates_tokens(vlms):
    model = built(VlmForDialogs, vlms["llava"]).local
    tokens = model.prompt(*requests([Asked("<image><end>\ue000?")])).tokens
    assert [token for token in tokens if token < 6] == [model.backbone.prompts.end]


def with_template(name, template, asked=ASKED[0]):
    (processor := AutoProcessor.from_pretrained(name)).chat_template = template
    prompt = (prompts := Prompts(processor)).prompt(Wording(), asked, [Shown.of(PICTURE.copy)])
    return prompts, prompt.opening.text + prompts.tokenizer.decode(prompt.tokens)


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
    assert Wording().reply(ASKED[0], "<think>yes?</think> no").answer == "no"
    assert Wording().reply(ASKED[0], "<think>yes, or", "cut off").fault == "failed"


def test_a_templates_date_does_not_follow_the_clock(vlms):
    _, text = with_template(vlms["llava"], "{{ strftime_now('%Y-%m-%d %f') }}" + TEMPLATE)
    assert text.startswith("2026-01-01 000000")


@pytest.mark.parametrize(
    "template",
    [
        TEMPLATE.replace("in messages", "in messages if m.role != 'system'"),
        "{{ raise_exception('no') if messages[0].role == 'system' else '' }}" + TEMPLATE,
    ],
)
def test_a_template_with_no_system_role_still_shows_the_system_prompt(vlms, template):
    _, text = with_template(vlms["llava"], template, Asked("Why?", system="Be kind.", task="vqa"))
    assert text.startswith("<s>user: <image>Be kind.\nWhy?")


@pytest.mark.parametrize("kind", ["llava", "qwen2_vl"])
def test_a_long_question_is_read_whole_or_refused(vlms, kind):
    model = built(VlmForDialogs, vlms[kind]).local
    short, long = requests([ASKED[0], Asked("a " * 4500 + "and its end")])
    assert "and its end?" in model.backbone.prompts.tokenizer.decode(model.prompt(long).tokens)
    model.backbone.model.config.get_text_config().max_position_embeddings = 4096
    with pytest.raises(InputError, match=r"its end\?.* needs 9,\d+ tokens.* reads 4,096"):
        replies(model, [short, long])


@pytest.mark.parametrize(
    ("question", "task", "written", "answer"),
    [
        ("How many?", "vqa", " Two.", "2"),
        ("Which?", "vqa", "The red one.", "the red one"),
        ("How many?", "vqa", "Let me count.\nAnswer: 3", "Let me count.\nAnswer: 3"),
        ("Which?\nA. oak\nB. ash", "vqa", "It is A.", "It is A."),
        ("What?", "dialog", " It says\nONE WAY.", "It says ONE WAY."),
    ],
)
def test_an_answer_keeps_its_words(question, task, written, answer):
    assert Wording().reply(Asked(question, task=task), written).answer == answer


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
    changes |= {"model.overrides": {"vlm": {"max_tokens": 3}}, "scoring.metric": "exact"}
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
    assert "may include these very images" in (project / "reports/index.html").read_text()
    encoded = [*project.glob("data/tmp/prepared/*/*/*.safetensors")]
    assert 10 < len(encoded) < 30  # of 52 images, for five rows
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
    # In bfloat16, ties would turn.
    monkeypatch.setattr("vda.inference.loading.dtype_for", lambda *_, **__: torch.float32)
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

    def noted(self, wording, asked, images):
        found.append(f"{asked.system}\n{asked.question}".strip())
        return prompt(self, wording, asked, images)

    monkeypatch.setattr(Prompts, "prompt", noted)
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
    read = Wording.reply
    monkeypatch.setattr(Wording, "reply", lambda self, asked, *_: read(self, asked, "(A)"))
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
    assert_refused(vda("chat", "a.png", "--model", small_detr), "does not answer about images")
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
        hub.setattr("vda.models.vlm.hub.reach_hub", lambda name: None)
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
