"""The gate that checks the history against the image."""

from math import log
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from playwright.sync_api import expect
from transformers import AutoModelForImageTextToText, AutoProcessor

import vda as package
from vda.asking.requests import Asked, Request, Shown
from vda.asking.wording import Wording
from vda.models.vlm import checked
from vda.models.vlm.backbone import Backbone
from vda.models.vlm.checked import GATE, Gate
from vda.models.vlm.dialogs import VlmForDialogs
from vda.models.vlm.evidence import Evidence, Turn, evidence_on, without
from vda.models.vlm.local import LocalModel

from cure_fitting import fit
from cure_mixing import Mixing
from helpers import assert_refused, serving
from made_up import answers, table, write_sharegpt, write_test_set

SHUT, OPEN = Gate((0, 0, 0, 0), -9), Gate((0, 0, 0, 0), 9)
RED = Shown.of(lambda: Image.new("RGB", (20, 20), "red"))
HISTORY = [("what colour is it", "blue"), ("any dogs", "no")]


@pytest.fixture(autouse=True)
def rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_test_set()


@pytest.fixture
def model(vlms):
    return LocalModel(Backbone(vlms["llava"], None, "auto"), Wording(max_tokens=4))


@pytest.mark.parametrize(
    ("probabilities", "is_open"),
    [
        ((0.02, 0.4, 0.95, 0.5), False),  # the model sees that it is otherwise
        ((0.95, 0.5, 0.95, 0.5), True),  # the model agrees
        ((1e-5, 1e-5, 0.2, 0.05), True),  # the image does not tell
    ],
)
def test_the_gate_shuts_only_where_the_image_clearly_says_otherwise(probabilities, is_open):
    assert GATE.is_open(Evidence(*map(log, probabilities))) == is_open


def test_the_evidence_is_the_models_own_likelihood(model, vlms):
    [found] = evidence_on(model, [Turn((RED,), "What colour is it?", "blue")]).values()
    processor = AutoProcessor.from_pretrained(vlms["llava"])
    plain = AutoModelForImageTextToText.from_pretrained(vlms["llava"])
    for image, ours in (RED.open(), found.given), (Image.new("RGB", (256, 256), "grey"), found[1]):
        messages = Wording().messages(Asked("What colour is it?", task="vqa"), [image])
        text = processor.apply_chat_template(messages, add_generation_prompt=True).rstrip(" ")
        inputs = processor(text=text, images=[image], return_tensors="pt")
        [answer] = model.backbone.prompts.answers(["Blue."])
        tokens = torch.cat([inputs.input_ids, torch.tensor([answer])], dim=1)
        logits = plain(input_ids=tokens, pixel_values=inputs.pixel_values).logits[0]
        log_p = logits[-len(answer) - 1 : -1].log_softmax(dim=-1)[range(len(answer)), answer]
        assert ours == pytest.approx(log_p.sum().item(), abs=1e-3)


def test_a_sentence_with_the_models_own_answer_counts_as_that_answer(model, monkeypatch):
    monkeypatch.setattr(model.backbone.prompts.tokenizer, "decode", lambda *_, **__: "Red.")
    turns = [Turn((RED,), "What colour is it?", f"it is {colour}") for colour in ("red", "blue")]
    agrees, differs = evidence_on(model, turns).values()
    assert agrees.given == agrees.own == differs.own != differs.given


def test_a_shut_turn_leaves_no_trace_and_an_irrelevant_one_stays(vlms, monkeypatch):
    plain, gated = (package.load(vlms["llava"], check_history=check) for check in (False, True))

    def scores(model, history):
        reply = model.ask(RED, "what colour is it", history=history, candidates=["red", "blue"])
        return reply.scores, reply.distrusted

    for gate, history, distrusted in (SHUT, HISTORY[1:], [0]), (OPEN, HISTORY, []):
        monkeypatch.setattr(checked, "GATE", gate)
        expected = pytest.approx(scores(plain, history)[0], abs=0.05)
        assert scores(gated, HISTORY) == (expected, distrusted)
    assert scores(plain, HISTORY)[0] != scores(plain, HISTORY[1:])[0]


def test_the_image_of_a_dropped_turn_comes_with_the_next():
    request = Request((RED,) * 3, Asked("?", history=[*HISTORY, ("c", "d")], arrivals=[0, 1, 3]))
    assert without(request, [1]).asked.arrivals == [0, 1, 2]


def test_it_is_an_option_of_every_command_and_of_a_row(vda, vlms, rows, monkeypatch):
    monkeypatch.setattr(checked, "GATE", SHUT)
    flags = "--model", vlms["llava"], "--check-history"
    assert vda("test", "set", *flags, "--histories", "--limit", 2, "--max-tokens", 2)[0] == 0
    assert {row["model"] for row in table()} == {vlms["llava"], f"{vlms['llava']} (checked)"}
    gated, plain = (
        [r.get("distrusted") for r in records if r["history_kind"] == "false"]
        for records in answers("results/histories")
    )
    assert all(gated) and plain == [None, None]
    assert vda("predict", write_sharegpt(rows[:3]), *flags, "--max-tokens", 2)[0] == 0

    lines = iter(["/add what colour is it = blue", "what colour is it", ""])
    monkeypatch.setattr("builtins.input", lambda _: next(lines))
    assert "contradicts it: 1. what colour is it → blue" in vda("chat", "set/0.png", *flags)[1]

    row = VlmForDialogs(vlm=vlms["llava"], tiles="auto", max_tokens=2, check_history=True)
    [(_, reply)] = row.responder.reply([Request((RED,), Asked(HISTORY[0][0], history=HISTORY))])
    assert reply.distrusted == [0]
    refused = vda("test", "set", "--model", "made.py:looks", "--check-history")
    assert_refused(refused, "needs a model's likelihoods")


def test_the_page_marks_the_turn_that_it_distrusts(vlms, browser_page, monkeypatch):
    monkeypatch.setattr(checked, "GATE", SHUT)
    model = package.load(vlms["llava"], check_history=True)
    with serving(model, RED.open(), Path("saved")) as address:
        (page := browser_page).goto(address)
        for question, answer in HISTORY:
            page.get_by_role("button", name="Add a turn").click()
            page.get_by_label("What was asked").fill(question)
            page.get_by_label("What was answered").fill(answer)
            page.get_by_role("button", name="Keep").click()
        page.get_by_label("Question").fill("what colour is it")
        page.get_by_role("button", name="Send").click()
        expect(page.locator(".distrusted .answer")).to_have_text(["blue"])


def test_fitting_recovers_a_known_gate_and_keeps_its_share_of_the_facts():
    random, true = np.random.default_rng(0), Gate((4, 0, -4, 0), 0)
    x = random.uniform(0.01, 1, (20_000, 4))
    p = np.array([true.probability(Evidence(*np.log(row))) for row in x])
    found = fit(x, random.random(len(x)) < p, np.ones(len(x)), is_fact := x[:, 0] > 0.5)
    assert found.weights == pytest.approx(true.weights, abs=0.6)
    kept = [found.is_open(Evidence(*np.log(row))) for row in x[is_fact]]
    assert np.mean(kept) == pytest.approx(0.9, abs=0.01)


@pytest.mark.parametrize(("beta", "history"), [(0, HISTORY), (1e9, [])])
def test_mixing_runs_from_the_whole_history_to_none(model, beta, history):
    asked = Asked("what colour is it", history=HISTORY)
    [(_, mixed)] = Mixing(model, beta).reply([Request((RED,), asked)])
    [(_, plain)] = model.reply([Request((RED,), asked._replace(history=history))])
    assert mixed.written == plain.written
