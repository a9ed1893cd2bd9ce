"""The choice of the pretrained model's prompts, on training data of coco-mini.

python benchmarks/vlm_prompts.py DATA
"""

import sys
from collections import defaultdict
from functools import partial
from pathlib import Path
from statistics import fmean

import torch

from vda.asking.requests import Asked, Request, Shown
from vda.asking.wording import Wording
from vda.datasets.dataset import Dataset, read_dataset
from vda.datasets.discovery import discover
from vda.datasets.pictures import list_pictures, open_picture
from vda.metrics.vqa import accuracy

from vlm import default_model

PHOTOS, QUESTIONS_EACH, DIALOGS, ROUNDS_EACH = 40, 8, 24, 3
PROMPTS = (
    Wording.question_prompt,
    "Answer briefly.",
    "Answer the question using a single word or phrase.",
)
POWERS = (0, 0.25, 0.5, 0.75, 1)

Scores = dict[str, list[float]]


def of_questions(root: Path, data: Dataset) -> Scores:
    """On the photos with the most questions, since a photo is what costs the most."""
    model, about = default_model(), defaultdict(list)
    pictures, found = data.pictures["questions", "train"], defaultdict(list)
    for question, key in zip(data.questions["train"].questions, pictures, strict=True):
        about[key] = [*about[key], question][:QUESTIONS_EACH]
    for key in sorted(about, key=lambda key: (-len(about[key]), key))[:PHOTOS]:
        images = (Shown.of(partial(open_picture, root / key)),)
        requests = [Request(images, Asked(question.text, task="vqa")) for question in about[key]]
        for prompt in PROMPTS:
            model.wording = Wording(question_prompt=prompt)
            for n, reply in model.reply(requests):
                found[prompt].append(accuracy(reply.answer, about[key][n].annotation.answers))
    return found


def of_dialogs(root: Path, data: Dataset) -> Scores:
    model, file = default_model(), data.dialogs["train"]
    pictures, found = data.pictures["dialogs", "train"], defaultdict(list)
    for n, dialog in enumerate(file.dialogs[:DIALOGS]):
        images = (Shown.of(partial(open_picture, root / pictures[n])),)
        turns, rounds = [turn[:2] for turn in dialog.rounds], range(n % 3, 10, 3)[:ROUNDS_EACH]
        asked = [Asked(turns[r][0], dialog.caption, turns[:r]) for r in rounds]
        options = [[file.answers[row] for row in dialog.rounds[r].options] for r in rounds]
        requests = [Request(images, *pair) for pair in zip(asked, options, strict=True)]
        true = torch.tensor([[dialog.rounds[r].gt_index] for r in rounds])
        for sentence_case in (True, False):
            model.wording = Wording(sentence_case=sentence_case)
            log_p, lengths = model.log_likelihoods(requests)
            for power in POWERS:
                scores = log_p / lengths**power
                ranks = 1 + (scores > scores.gather(1, true)).sum(dim=1)
                name = f"sentence_case {sentence_case}, length_power {power}"
                found[name] += (1 / ranks).tolist()
    return found


@torch.no_grad()
def main(root: Path) -> None:
    data = read_dataset(root, discover(root), list_pictures(root, ["images"]))
    for name, scores in (of_questions(root, data) | of_dialogs(root, data)).items():
        print(f"{100 * fmean(scores):5.1f} on {len(scores)}: {name}")


if __name__ == "__main__":
    main(Path(sys.argv[1], "coco-mini"))
