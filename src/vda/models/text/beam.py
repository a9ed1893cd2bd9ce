"""Beam search, for a whole batch at once."""

from collections.abc import Callable

import torch
from torch import Tensor

from vda.nn.batches import PAD, UNKNOWN

# (last words (N,), state (N, ...)) -> (log-probabilities (N, words), the next state)
Step = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]


def beam_search(
    step: Step, state: Tensor, *, beam: int, max_tokens: int, length_penalty: float
) -> Tensor:
    """The best sentence for each row of `state`: (B, ...) -> (B, T), padded at the end.

    `step` sees each row `beam` times in a row. Padding starts and ends a sentence, and an ended one
    keeps its place in the beam. The winner has the highest log p / length ** `length_penalty`,
    where the end counts as a token. The unknown word is never written.
    """
    size, device = len(state), state.device
    state = state.repeat_interleave(beam, dim=0)
    tokens = torch.full((size * beam, 1), PAD, device=device)
    ended = torch.zeros(size * beam, dtype=torch.bool, device=device)
    scores = torch.full((size, beam), -torch.inf, device=device)
    scores[:, 0] = 0
    first = torch.arange(size, device=device)[:, None] * beam

    for length in range(max_tokens + 1):
        log_p, state = step(tokens[:, -1], state)
        words = torch.arange(log_p.shape[-1], device=device)
        must_end = ended[:, None] | (length == max_tokens)
        log_p = log_p.masked_fill(ended[:, None], 0)
        log_p = log_p.masked_fill((must_end & (words != PAD)) | (words == UNKNOWN), -torch.inf)
        scores, best = (scores.view(-1, 1) + log_p).view(size, -1).topk(beam)
        parent, word = (first + best // len(words)).flatten(), (best % len(words)).flatten()
        state, tokens = state[parent], torch.cat([tokens[parent], word[:, None]], dim=1)
        if (ended := word == PAD).all():
            break

    lengths = 1 + (tokens != PAD).sum(dim=-1).view(size, beam)
    winner = (scores / lengths**length_penalty).argmax(dim=-1)
    return tokens[first[:, 0] + winner, 1:]
