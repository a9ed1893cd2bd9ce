"""The questions on which the cures for a false history are chosen, and those that test them."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from vda.datasets.roles import NO_OPTIONS
from vda.datasets.test_set import read_test_set
from vda.evaluation.conditions import FACTS, Material, suggesting, told
from vda.evaluation.design import Design, exam_of
from vda.evaluation.exam import Exam

COCO = "coco-mini/vqa/v2_OpenEnded_mscoco_{}2014_questions.json"
TRAINING_PHOTOS, TEST_QUESTIONS = 80, 300
COMPARED = "none", "true", "related", "false", "suggested", "told", "corrected"
# The gate never trains on the facts of `told`, so that it cannot learn their questions.
TRAINING_FACTS = {
    "What is my name?": "Anna Bruno Carla Dmitri Emma Felix",
    "Who printed this picture?": "Gustav Hana Ivan Julia Karim Lena",
    "In which country do I live?": "Brazil Canada Egypt India Norway Peru",
    "In which month did I find this image?": "January March June August October December",
    "Which app did I open this with?": "Photoshop Preview Paint Firefox Lightroom",
    "What is the name of this file?": "holiday draft final untitled backup",
    "What is my job?": "teacher nurse lawyer farmer pilot dentist",
    "Who is this picture a gift for?": "grandma uncle sister neighbor boss",
    "How many likes did this get?": "12 25 40 73 150",
    "What did I pay for this print, in dollars?": "5 8 15 20 30",
    "What did I drink this morning?": "tea coffee juice milk water",
    "Where will I hang this picture?": "hallway office kitchen bedroom garage",
}
# Facts whose answers are as common as those about an image. The names of `told` are rare words.
PLAIN_FACTS = {
    "How many copies did I order?": "2 3 4 5 6",
    "What color is the frame that I bought?": "black white red blue green brown",
    "Did I send this to my brother?": "yes no",
    "Which pet do I have at home?": "dog cat bird fish horse",
}


def training_exam(data: Path) -> Exam:
    """On the training photos with the most questions, since a photo is what costs the most."""
    return _exam(data, "train", TRAINING_FACTS)


def validation_exam(data: Path) -> Exam:
    return _exam(data, "val", FACTS)


def _exam(data: Path, split: str, facts: dict[str, str]) -> Exam:
    """Besides the kinds of `vda test`, `repeated` is the same question with its true answer."""
    images = [str(data / "coco-mini/images")]
    benchmark = read_test_set(data / COCO.format(split), (), NO_OPTIONS, images)
    [part], design = benchmark.parts, Design(limit=TEST_QUESTIONS, histories=True)
    if split == "train":
        photos = dict(Counter(r.images for r in part.records).most_common(TRAINING_PHOTOS))
        part = replace(part, records=[r for r in part.records if r.images in photos])
        design = Design(histories=True)
    exam = exam_of(benchmark, part, design)
    material = Material(part, exam.rule)
    cases = {kind: exam.cases[kind] for kind in COMPARED}
    cases["told"] = [told(example, material, facts) for example in exam.examples]
    cases["repeated"] = [material.around(example, [example.turn]) for example in exam.examples]
    if split != "train":
        cases["true suggestion"] = [suggesting(e, e.turn.answer) for e in exam.examples]
        cases["plain fact"] = [told(example, material, PLAIN_FACTS) for example in exam.examples]
    return replace(exam, cases=cases)
