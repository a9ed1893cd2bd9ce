"""A model's results on a test split, in the formats of the challenge servers."""

from collections import Counter
from typing import Any

import numpy as np

from vda.asking.requests import Asked, Request
from vda.data.batches import DialogBatches
from vda.datasets.unlabelled import Unlabelled
from vda.errors import VdaError
from vda.evaluation.ranking import MAIN, rank
from vda.evaluation.written import images_of, replies_to, store_for
from vda.nn import DialogModel, QuestionBatch, VqaModel
from vda.progress import track
from vda.training.precision import predicting

Records = list[dict[str, Any]]


def answer_records(
    model: VqaModel, batches: DialogBatches, answers: list[str], ids: list[int]
) -> Records:
    said, dialogs = [], batches.dialogs
    if chat := model.responder:
        texts, images = dialogs.posed_texts, images_of(batches.pictures, batches.rows)
        asked = (Asked(texts[row], task="vqa") for row in dialogs.question[batches.rows, 0])
        requests = [Request((image,), one) for image, one in zip(images, asked, strict=True)]
        replies = replies_to(chat, requests, store_for(chat, batches.extras, None))
        said = [reply.answer for reply in replies]
    else:
        with predicting(model) as device:
            for batch in track(batches, "answer", len(batches)):
                first = QuestionBatch.of_first_rounds(batch, answers)
                said += model.write_answers(first.to(device))
    return [{"question_id": i, "answer": text} for i, text in zip(ids, said, strict=True)]


def rank_records(model: DialogModel, batches: DialogBatches) -> Records:
    asked = batches.dialogs.asked
    last = np.arange(asked.shape[1]) == asked.sum(axis=1, keepdims=True) - 1
    return batches.dialogs.records(last, ranks=rank(model, batches)[MAIN].ranks[last].tolist())


def require_complete(records: Records, asked: Unlabelled) -> None:
    """Check the ids against the input file. A server rejects missing or repeated ids."""
    wanted: Counter[Any] = Counter(
        asked.ids or ((d.image, len(d.rounds)) for d in asked.file.dialogs)
    )
    found = Counter(
        r["question_id"] if asked.ids else (r.get("image_id", r.get("image")), r["round_id"])
        for r in records
    )
    if mismatched := list((wanted - found) + (found - wanted)):
        raise VdaError(
            f"The results differ from {asked.file.path} in {len(mismatched):,} ids, "
            f"first {mismatched[0]}. Run the pipeline again, so that it reads the file again."
        )
