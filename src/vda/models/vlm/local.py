"""Replies from a pretrained model that runs on this machine."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from importlib.metadata import version
from math import isfinite
from pathlib import Path

import torch
from torch import Tensor

from vda.asking.requests import CUT_OFF, Asked, Reply, Request, Responder, best_first
from vda.asking.wording import Wording
from vda.errors import VdaError
from vda.models.vlm.backbone import Backbone
from vda.models.vlm.cached_prefix import CachedPrefix
from vda.models.vlm.memory import within_memory
from vda.models.vlm.prompts import Prompt
from vda.models.vlm.shared_passes import SharedPasses, Written

Passes = SharedPasses | CachedPrefix
# Each history entry's probability, and the logarithm of its weight: both (N, H).
Gates = Callable[[Sequence[Asked]], tuple[Tensor, Tensor]]

REQUESTS_AT_ONCE = 64
IMAGES_AT_ONCE = {"cuda": 32}  # a CPU gains nothing from more than one
TOKENS_AT_ONCE = 4096  # whose keys and values are held before they make room for others


class LocalModel(Responder):
    """Decodes greedily. A candidate's score is its log-likelihood over length^`length_power`."""

    can_rank = True

    def __init__(self, backbone: Backbone, wording: Wording, length_power: float = 0.0) -> None:
        self.name, self.backbone, self.wording = backbone.name, backbone, wording
        self.length_power = length_power
        self.gates: Gates | None = None
        self._kept: Passes | None = None  # so that a dialog's next round shares this one's work

    @property
    def images_at_once(self) -> int:  # type: ignore[override]
        is_batched = self.backbone.device.type in IMAGES_AT_ONCE and self.backbone.shares_work
        return IMAGES_AT_ONCE[self.backbone.device.type] if is_batched else 1

    def reply(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        prompts = [*map(self.prompt, requests)]
        with within_memory(self.name):
            for rows in self._groups(prompts):
                found = self._reply_to_group(
                    [requests[n] for n in rows], [prompts[n] for n in rows]
                )
                yield from zip(rows, found, strict=True)

    def facts(self) -> dict[str, str]:
        backbone = self.backbone
        found = {"base model": backbone.name if self.folder else "", "revision": backbone.revision}
        found |= self.wording.facts() | {"length_power": str(self.length_power)}
        found["tiles"] = str(backbone.tiles).lower()
        found["run as"] = f"{str(backbone.dtype).removeprefix('torch.')} on {backbone.device.type}"
        found |= {name: version(name) for name in ("torch", "transformers")}
        return {name: value for name, value in found.items() if value or "prompt" in name}  # type: ignore[misc]

    def files(self) -> list[Path]:
        base = Path(self.backbone.name)
        return [*filter(None, [self.folder]), *[base] * base.is_dir()]

    def modules(self) -> list[str]:
        return [__name__, *([self.gates.__module__] if self.gates else [])]

    def about(self) -> str:
        return f"The pretrained {self.backbone.name} answers in its own words, and can be wrong."

    def place(self, device: torch.device, dtype: torch.dtype) -> None:
        if (self.backbone.device, self.backbone.dtype) != (device, dtype):
            self.backbone.device, self.backbone.dtype, self._kept = device, dtype, None

    def load(self) -> None:
        self.backbone.load()

    def forget(self) -> None:
        """Drop the cached passes. Call this when the weights change."""
        self._kept = None

    def release(self) -> None:
        self.forget()
        self.backbone.release()

    def prompt(self, request: Request) -> Prompt:
        return self.backbone.prompts.prompt(self.wording, request.asked, request.images)

    def log_likelihoods(
        self, requests: Sequence[Request], log_gates: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """The log-likelihoods and the lengths of N requests' C candidates: both (N, C)."""
        with within_memory(self.name):
            passes, prompts = self._prepared([*map(self.prompt, requests)], log_gates)
            log_p, lengths = self._likelihoods(passes, prompts, requests)
        return torch.stack(log_p), torch.stack(lengths)

    def _groups(self, prompts: Sequence[Prompt]) -> Iterator[list[int]]:
        """The prompts that run together. On a GPU, they are about several images."""
        by_opening = defaultdict(list)
        for n, prompt in enumerate(prompts):
            by_opening[prompt.opening].append(n)
        group, room = list[int](), 0
        for opening, rows in by_opening.items():
            for start in range(0, len(rows), REQUESTS_AT_ONCE):
                some = rows[start : start + REQUESTS_AT_ONCE]
                if self.images_at_once == 1:
                    yield some
                    continue
                tokens = self.backbone.length(opening) + sum(len(prompts[n].tokens) for n in some)
                if group and tokens > room:
                    yield group
                    group = []
                group, room = group + some, (room if group else TOKENS_AT_ONCE) - tokens
        yield from filter(None, [group])

    @torch.no_grad()
    def _reply_to_group(self, requests: list[Request], prompts: list[Prompt]) -> list[Reply]:
        gates = self.gates([request.asked for request in requests]) if self.gates else None
        passes, prompts = self._prepared(prompts, gates and gates[1])
        self._kept, found = None, dict[int, Reply]()  # an interrupted pass is not used again
        if ranked := [n for n, request in enumerate(requests) if request.candidates]:
            some = [requests[n] for n in ranked]
            scored = self._likelihoods(passes, [prompts[n] for n in ranked], some)
            for n, log_p, lengths in zip(ranked, *scored, strict=True):
                values = (log_p / lengths**self.length_power).cpu().numpy()
                scores = best_first(requests[n].candidates or (), values)
                found[n] = Reply(next(iter(scores)), scores)
        if free := [n for n in range(len(requests)) if n not in found]:
            most = self.wording.max_tokens
            written = passes.write([prompts[n] for n in free], self.backbone.ends, most)
            found |= {n: self._read(requests[n], w) for n, w in zip(free, written, strict=True)}
        if not all(isfinite(score) for reply in found.values() for score in reply.scores.values()):
            raise VdaError(
                f"The scores of {self.name} are not finite in {self.backbone.dtype}. Run it on a "
                "GPU that has bfloat16, or choose float32 with --precision or runtime.precision."
            )
        if not gates:
            self._kept = passes
            return [found[n] for n in range(len(requests))]
        return [
            replace(found[n], history_weights=gates[0][n, : len(r.asked.history) + 1].tolist())
            for n, r in enumerate(requests)
        ]

    def _prepared(
        self, prompts: list[Prompt], log_gates: Tensor | None
    ) -> tuple[Passes, list[Prompt]]:
        self.backbone.require_room(prompts, self.wording.max_tokens)
        if log_gates is not None:
            gated = [prompt._replace(gate=n) for n, prompt in enumerate(prompts)]
            return self.backbone.passes(log_gates), gated
        kept = None if torch.is_grad_enabled() else self._kept
        if kept and kept.size < TOKENS_AT_ONCE and prompts[0].opening in kept.openings:
            return kept, prompts
        self._kept = None
        return self.backbone.passes(), prompts

    def _likelihoods(
        self, passes: Passes, prompts: Sequence[Prompt], requests: Sequence[Request]
    ) -> tuple[list[Tensor], list[Tensor]]:
        def tokens_of(request: Request) -> list[tuple[int, ...]]:
            style = self.wording.in_style if request.asked.task == "dialog" else str
            return self.backbone.prompts.answers([*map(style, request.candidates or ())])

        found = passes.log_likelihoods(prompts, tokens := [*map(tokens_of, requests)])
        return found, [found[0].new_tensor([*map(len, some)]) for some in tokens]

    def _read(self, request: Request, written: Written) -> Reply:
        text = self.backbone.prompts.tokenizer.decode(written.tokens, skip_special_tokens=True)
        fault = CUT_OFF if len(written.tokens) >= self.wording.max_tokens else ""
        reply = self.wording.reply(request.asked, text, fault)
        return replace(reply, scores={reply.answer: written.log_p})
