import json
import re
from collections import Counter

from vda.scenes.generate import generate


def test_the_same_seed_gives_the_same_bytes(scenes, tmp_path):
    generate(tmp_path, seed=0, train_images=40, val_images=12, questions_per_image=8)
    files = [path.relative_to(scenes) for path in scenes.rglob("*.*")]
    assert len(files) > 52
    assert all((scenes / name).read_bytes() == (tmp_path / name).read_bytes() for name in files)


def test_a_follow_up_is_answered_by_the_thing_that_its_recorded_turn_names(scenes, world):
    """Checked against the boxes, which the dialogs' own code never reads."""
    coco = json.loads((scenes / "annotations/instances_val2014.json").read_text())
    classes = {category["id"]: category["name"] for category in coco["categories"]}
    follow_ups = {
        place: entry for place, entry in world.data.references["val"].items() if entry >= 0
    }
    assert 0.2 < len(follow_ups) / 120 < 0.6
    for (d, r), entry in follow_ups.items():
        dialog = world.data.dialogs["val"].dialogs[d]
        history = [dialog.caption] + [turn.question for turn in dialog.rounds]
        name = re.search(r"(?:the|one) (\w+)", history[entry])[1]
        assert not any(" the " in later for later in history[entry + 1 : r + 1])
        boxes = [box for box in coco["annotations"] if box["image_id"] == dialog.image]
        [box] = [box for box in boxes if name in classes[box["category_id"]].split()]
        x, _, width, _ = box["bbox"]
        truths = classes[box["category_id"]].split()
        truths += ["left" if x + width / 2 < 32 else "right", "small" if width < 16 else "large"]
        assert set(truths) & set(dialog.rounds[r].answer.split())


def test_answer_priors_depend_on_the_wording(world):
    notes = [question.annotation for question in world.data.questions["train"].questions]
    said = Counter((note.question_type, note.consensus) for note in notes)
    assert said["is there a", "yes"] > said["is there a", "no"]
    assert said["are there any", "no"] > said["are there any", "yes"]
    assert {note.answer_type for note in notes} == {"yes/no", "number", "other"}
