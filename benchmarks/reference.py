"""Late Fusion and UpDn, computed the way the public code computes them.

All 100 candidates of each round are encoded, the joined history is encoded again for each round,
everything is float32, and Python pads each sample. The weights are those of our own models, so the
two must give the same scores.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, dropout, normalize
from torch.nn.utils.rnn import pack_padded_sequence, pad_sequence

from vda.data.batches import DialogBatches, QuestionBatches
from vda.extractors.store import RegionSource
from vda.models.dialog.late_fusion import LateFusion
from vda.models.vqa.updn import UpDn
from vda.nn import TextEncoder

Batch = dict[str, Tensor]
Encode = Callable[[TextEncoder, Tensor], Tensor]  # tokens (N, T) -> (N, D)

QUESTION_TOKENS = 14  # of UpDn
BUCKETS = 20


def packed(encoder: TextEncoder, tokens: Tensor) -> Tensor:
    lengths, words = (tokens != 0).sum(dim=-1).cpu(), encoder.embedding(tokens)
    sequences = pack_padded_sequence(words, lengths, batch_first=True, enforce_sorted=False)
    return encoder.rnn(sequences)[1][0][-1]


def bucketed(encoder: TextEncoder, tokens: Tensor) -> Tensor:
    """The tuned reference: sentences run beside others of about their length, with no packing."""
    lengths, order = (tokens != 0).sum(dim=-1).sort()
    step = math.ceil(int(lengths[-1]) / BUCKETS)
    edges = ((lengths + step - 1) // step * step).unique()
    found, start = [], 0
    for longest in edges.tolist():
        end = int((lengths <= longest).sum())
        states, _ = encoder.rnn(encoder.embedding(tokens[order[start:end], :longest]))
        found.append(states[torch.arange(end - start), lengths[start:end] - 1])
        start = end
    return torch.cat(found)[order.argsort()]


def padded(encoder: TextEncoder, tokens: Tensor) -> Tensor:
    """As UpDn's code does, every question runs for 14 steps."""
    states, _ = encoder.rnn(encoder.embedding(tokens))
    return states[torch.arange(len(tokens)), (tokens != 0).sum(dim=-1) - 1]


def dialog_batch(batches: DialogBatches, rows: Sequence[int], device: torch.device) -> Batch:
    dialogs, longest = batches.dialogs, batches.dialogs.tokens.shape[1]

    def words(sentence: int) -> list[int]:
        return [word for word in dialogs.tokens[sentence].tolist() if word]

    def sample(row: int) -> Batch:
        histories = [words(dialogs.caption[row])]
        for question, answer in dialogs.turns[row, :-1]:
            histories.append(histories[-1] + words(question) + words(answer))
        options = [_pad([*map(words, offered)], longest) for offered in dialogs.options[row]]
        return {
            "question": _pad([*map(words, dialogs.question[row])], longest),
            "history": _pad(histories, 2 * longest * len(histories)),
            "options": torch.stack(options),
            "target": torch.tensor(dialogs.target[row].tolist()),
        } | _picture(batches.store, batches.pictures.ids[row])

    return _collate([sample(row) for row in rows], device)


def question_batch(batches: QuestionBatches, rows: Sequence[int], device: torch.device) -> Batch:
    targets = batches.targets(np.asarray(rows))
    samples = [
        {
            "question": _pad([batches.questions.tokens[row].tolist()], QUESTION_TOKENS)[0],
            "targets": target,
        }
        | _picture(batches.store, batches.pictures.ids[row])
        for row, target in zip(rows, targets, strict=True)
    ]
    return _collate(samples, device)


def late_fusion_scores(model: LateFusion, batch: Batch, encode: Encode) -> Tensor:
    """(B, R, C)."""
    size, rounds, options, _ = batch["options"].shape
    p, training = model.fuse[0].p, model.training
    question = encode(model.question_encoder, batch["question"].flatten(0, 1))
    history = encode(model.history_encoder, batch["history"].flatten(0, 1))
    keys = model.project(batch["regions"]).repeat_interleave(rounds, dim=0)
    logits = model.attend[1](dropout(keys * question[:, None], p, training))
    weights = logits.masked_fill(batch["padding"].repeat_interleave(rounds, dim=0), -torch.inf)
    seen = (weights.softmax(dim=1) * batch["regions"].repeat_interleave(rounds, dim=0)).sum(dim=1)
    output = model.fuse[1](dropout(torch.cat([seen, question, history], 1), p, training)).tanh()
    candidates = encode(model.candidate_encoder, batch["options"].flatten(0, 2))
    scores = (candidates * output.repeat_interleave(options, dim=0)).sum(dim=-1)
    return scores.view(size, rounds, options)


def late_fusion_loss(model: LateFusion, batch: Batch, encode: Encode) -> Tensor:
    scores = late_fusion_scores(model, batch, encode)
    return cross_entropy(scores.flatten(0, 1), batch["target"].flatten())


def updn_logits(model: UpDn, batch: Batch, encode: Encode) -> Tensor:
    """(B, A)."""
    p, training = model.attend[0].p, model.training
    q, v = encode(model.encoder, batch["question"]), batch["regions"]
    joint = dropout(model.region_key(v) * model.question_key(q)[:, None], p, training)
    weights = model.attend[1](joint).masked_fill(batch["padding"], -torch.inf).softmax(dim=1)
    hidden = model.classifier[0](
        model.region_value((weights * v).sum(dim=1)) * model.question_value(q)
    )
    return model.classifier[2](dropout(hidden, p, training))


def updn_loss(model: UpDn, batch: Batch, encode: Encode) -> Tensor:
    logits = updn_logits(model, batch, encode)
    return binary_cross_entropy_with_logits(logits, batch["targets"]) * logits.shape[1]


def descend(model: nn.Module, optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
    optimizer.zero_grad()
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), 5.0)
    optimizer.step()


def _pad(sentences: list[list[int]], length: int) -> Tensor:
    tokens = pad_sequence([torch.tensor(words[:length]) for words in sentences], batch_first=True)
    return nn.functional.pad(tokens, (0, length - tokens.shape[1]))


def _picture(store: RegionSource, row: int) -> Batch:
    regions = store.read(np.array([row]))
    features, (near, far) = regions.features[0].float(), regions.boxes[0].float().split(2, dim=-1)
    scaled = normalize(features, dim=-1) * store.width**0.5
    return {
        "regions": torch.cat([scaled, 4 * (near + far - 1), 4 * (far - near)], dim=-1),
        "padding": ~regions.mask[0, :, None],
    }


def _collate(samples: list[Batch], device: torch.device) -> Batch:
    return {key: torch.stack([one[key] for one in samples]).to(device) for key in samples[0]}
