"""Writes the scenes as COCO, VQA v2 and VisDial v1.0 lay out their files."""

from pathlib import Path
from random import Random
from typing import Any

from vda.files import save_json
from vda.progress import track
from vda.scenes.dialogs import MEANINGS, ROUNDS, converse
from vda.scenes.questions import annotate, ask
from vda.scenes.world import CLASSES, SIDE, Scene, compose, paint


def generate(
    root: Path, *, seed: int, train_images: int, val_images: int, questions_per_image: int
) -> None:
    """Write the data set. Every image gets boxes, questions and a dialog."""
    for side, ids in (
        ("train", range(1, train_images + 1)),
        ("val", range(train_images + 1, train_images + val_images + 1)),
    ):
        random = Random(f"{seed} {side}")
        scenes = {image_id: compose(random) for image_id in ids}
        _write_pictures(root, side, scenes, random)
        _write_questions(root / "vqa", side, scenes, questions_per_image, random)
        _write_dialogs(root / "visdial", side, scenes, random)


def _write_pictures(root: Path, side: str, scenes: dict[int, Scene], random: Random) -> None:
    folder = root / f"images/{side}2014"
    folder.mkdir(parents=True)
    images = []
    boxes: list[dict[str, Any]] = []
    for image_id, scene in track(scenes.items(), f"paint {side}", len(scenes)):
        name = f"COCO_{side}2014_{image_id:012d}.png"
        paint(scene, random).save(folder / name)
        images.append({"id": image_id, "file_name": name, "width": SIDE, "height": SIDE})
        for thing in scene:
            category = CLASSES.index(f"{thing.color} {thing.shape}") + 1
            box = {"bbox": thing.box, "area": thing.box[2] * thing.box[3], "iscrowd": 0}
            boxes.append(
                {"id": len(boxes) + 1, "image_id": image_id, "category_id": category} | box
            )
    categories = [{"id": number, "name": name} for number, name in enumerate(CLASSES, 1)]
    content = {"images": images, "annotations": boxes, "categories": categories}
    save_json(root / f"annotations/instances_{side}2014.json", content)


def _write_questions(
    folder: Path, side: str, scenes: dict[int, Scene], per_image: int, random: Random
) -> None:
    questions, annotations = [], []
    for image_id, scene in scenes.items():
        for number, fact in enumerate(ask(scene, per_image, random)):
            ids = {"image_id": image_id, "question_id": 1000 * image_id + number}
            questions.append(ids | {"question": f"{fact.question.capitalize()}?"})
            annotations.append(ids | annotate(fact, random))
    header = {
        "info": {"description": "Generated scenes"},
        "license": {},
        "task_type": "Open-Ended",
        "data_type": "mscoco",
        "data_subtype": f"{side}2014",
    }
    name = f"mscoco_{side}2014"
    save_json(folder / f"v2_OpenEnded_{name}_questions.json", header | {"questions": questions})
    save_json(folder / f"v2_{name}_annotations.json", header | {"annotations": annotations})


def _write_dialogs(folder: Path, side: str, scenes: dict[int, Scene], random: Random) -> None:
    questions: dict[str, int] = {}
    answers = {text: number for number, text in enumerate(MEANINGS)}
    dialogs, relevance, references = [], [], []
    for image_id, scene in scenes.items():
        caption, turns = converse(scene, random)
        rounds = [
            {
                "question": questions.setdefault(turn.question, len(questions)),
                "answer": answers[turn.answer],
                "answer_options": [answers[option] for option in turn.options],
                "gt_index": turn.options.index(turn.answer),
            }
            for turn in turns
        ]
        dialogs.append({"image_id": image_id, "caption": caption, "dialog": rounds})
        places = [{"image_id": image_id, "round_id": r + 1} for r in range(ROUNDS)]
        references += [at | {"needs": turn.needs} for at, turn in zip(places, turns, strict=True)]
        dense = random.randrange(ROUNDS)
        relevance.append(places[dense] | {"gt_relevance": turns[dense].relevance})
    data = {"questions": list(questions), "answers": list(answers), "dialogs": dialogs}
    content = {"version": "1.0", "split": f"{side}2014", "data": data}
    save_json(folder / f"visdial_1.0_{side}.json", content)
    dense_name = "val_dense_annotations" if side == "val" else "train_dense_sample"
    save_json(folder / f"visdial_1.0_{dense_name}.json", relevance)
    save_json(folder / f"visdial_1.0_{side}_references.json", references)
