"""Testing on one batch whether a model reads the labels that it should predict."""

from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any
from zlib import crc32

import torch
from torch import Tensor

from vda.data.batches import Batches
from vda.errors import InputError
from vda.nn import DialogBatch, DialogModel, QuestionBatch, Text, VqaModel
from vda.nn.batches import UNKNOWN
from vda.nn.model import Model
from vda.ops.devices import device_of, same_draws

TOLERANCE = 1e-4  # relative to the largest output


def refuse_peeking(own: Path | None, model: Model[Any], batches: Batches[Any]) -> None:
    """Reject a user's model, from the file `own`, if it reads labels. Tests check our models."""
    if own and (seen := peeks_at(model, next(iter(batches.over(batches.rows[:8], 8))))):
        raise InputError(
            f"{own}: the model's scores change with {seen}. So it would be scored on answers that "
            "it has read. Fix it."
        )


def peeks_at(model: Model[Any], batch: QuestionBatch | DialogBatch) -> str | None:
    """Describe the input that leaks into the scores, if any. `batch` is on the host."""
    original = _outputs(model, batch)
    if isinstance(batch, QuestionBatch):
        other = _outputs(model, replace(batch, targets=1 - batch.targets, truths=None))
        return "batch.targets, the true answers" if _differ(original, other) else None
    moved = (batch.target + 1) % batch.options.shape[-1]
    if _differ(original, _outputs(model, replace(batch, target=moved))):
        return "batch.target, the true answer's place"
    for later in range(1, batch.target.shape[1]):
        other, earlier = _outputs(model, _reworded_from(later, batch)), batch.asked[:, :later]
        if _differ(original[:, :later][earlier], other[:, :later][earlier]):
            return f"round {later}'s own answer or a later round, which batch.visible would hide"
    return None


def _outputs(model: Model[Any], batch: QuestionBatch | DialogBatch) -> Tensor:
    """The model's outputs in float32, whose rounding errors are too small to look like a leak.

    cuDNN is switched off, since it would multiply in TF32.
    """
    with torch.no_grad(), same_draws(model), torch.backends.cudnn.flags(enabled=False):
        batch = batch.to(device_of(model))
        if isinstance(model, VqaModel) and model.generative:
            assert isinstance(batch, QuestionBatch)
            return torch.tensor(
                [crc32(t.encode()) % 997.0 for t in model.eval().write_answers(batch)]
            )
        found = model.eval()(batch)
        if isinstance(batch, QuestionBatch):
            return found.logits.cpu()
        assert isinstance(model, DialogModel)
        outputs = [found.output, *found.variants.values()]
        if type(model).score_candidates is not DialogModel.score_candidates:
            candidates = model.candidate_table(batch.candidates)
            outputs.append(model.score_candidates(found.output, candidates, batch))
    return torch.cat(outputs, dim=-1).cpu()


def _differ(before: Tensor, after: Tensor) -> bool:
    scale = float(before.nan_to_num(0, 0, 0).abs().max())
    return not torch.allclose(before, after, rtol=0, atol=TOLERANCE * scale, equal_nan=True)


def _reworded_from(first: int, batch: DialogBatch) -> DialogBatch:
    """The batch with other words, lengths and options in the rounds from `first` on."""
    random, words = torch.Generator().manual_seed(0), int(batch.question.tokens.max()) + 1

    def reworded(text: Text) -> Text:
        other = torch.randint(UNKNOWN, words, text.tokens.shape, generator=random)
        tokens, longest = text.tokens.clone(), text.tokens.shape[-1]
        last = torch.randint(longest, (*tokens.shape[:-1], 1), generator=random)
        kept = (torch.arange(longest) <= last) & text.mask[..., :1]  # an empty text stays empty
        tokens[:, first:] = (other * kept)[:, first:]
        prepared, strings = deepcopy(text.prepared), deepcopy(text.strings)
        if prepared is not None:
            prepared[:, first:] = prepared[:, :1]
        if strings is not None:
            strings[:, first:] = strings[:, :1]
        return Text(tokens, prepared, strings)

    names = "question", "history", "earlier_questions", "earlier_answers"
    changes: dict[str, Any] = {name: reworded(getattr(batch, name)) for name in names}
    options = batch.options.clone()
    options[:, first:] = batch.options[:, :1]
    return replace(batch, options=options, **changes)
