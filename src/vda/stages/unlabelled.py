"""`vda unlabelled`: extract and tokenize a challenge's test split."""

from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from vda.corpus.dialogs import tokenize_dialogs
from vda.errors import InputError
from vda.files import save_json
from vda.formats.picture_index import PictureIndex
from vda.formats.pictures import list_pictures
from vda.formats.unlabelled import Unlabelled, locate, read_unlabelled
from vda.formats.visdial import DialogFile
from vda.regions.store import RegionStore
from vda.stages.extract import extract
from vda.stages.plan import CORPUS
from vda.stages.runner import Work


def run(work: Work) -> None:
    settings, task = work.settings, work.job.folder.name
    root, extractor = Path(settings.data.root), settings.regions.extractor
    asked = read_unlabelled(root / str(settings.unlabelled.file(task)))
    file = _with_options(asked, task)

    pictures = [str(dialog.image) for dialog in file.dialogs]
    if extractor == "imported":
        pictures = locate(asked, PictureIndex(RegionStore(work.plan.imported_stores).keys))
    elif extractor != "none":
        pictures = locate(asked, PictureIndex(list_pictures(root, settings.unlabelled.images)))
    tokenizer = Tokenizer.from_file(str(CORPUS / "tokenizer.json"))
    tokenize_dialogs(file, pictures, tokenizer, {}, {}).save(work.out / "dialogs")
    save_json(work.out / "ids.json", asked.ids)
    if extractor not in ("imported", "none"):
        keys = sorted(set(pictures))
        extract(work, keys, keys, f"extract the {task} test split")


def _with_options(asked: Unlabelled, task: str) -> DialogFile:
    """Only a dialog's last round is ranked. The others borrow its options, to fill the arrays."""
    file, images = asked.file, set()
    if (task == "vqa") != bool(asked.ids):
        wanted = "VQA's questions, each with its question_id" if task == "vqa" else "dialogs"
        raise InputError(f"{file.path} does not hold {wanted}. Correct unlabelled in params.yaml.")
    dialogs, answers = [], [*file.answers, ""]
    for number, dialog in enumerate(file.dialogs, 1):
        options = np.zeros(1, np.int32) if asked.ids else dialog.rounds[-1].options
        if options is None or not (asked.ids or dialog.image not in images):
            fault = (
                "its last round has no answer_options" if options is None else "its image recurs"
            )
            raise InputError(f"{file.path}, dialog {number}: {fault}. Use the challenge's file.")
        images.add(dialog.image)
        rounds = [turn._replace(options=options, gt_index=0) for turn in dialog.rounds]
        answers += [turn.answer for turn in rounds if turn.answer]
        dialogs.append(dialog._replace(rounds=rounds))
    return file._replace(answers=answers, dialogs=dialogs)
