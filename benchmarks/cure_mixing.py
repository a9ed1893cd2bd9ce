"""Mixing the logits with and without the history, after Zhong et al. (2024, MMHalSnowball).

logits = α logits(y | v, q) + (1 − α) logits(y | v, h, q)
α = min(β JSD(p(y | v, q) ‖ p(y | q)), 1), at each token, with the divergence in bits
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import log

import torch
from torch import Tensor

from vda.asking.requests import CUT_OFF, Reply, Request, Responder
from vda.models.vlm.local import LocalModel
from vda.models.vlm.shared_passes import SharedPasses


class Mixing(Responder):
    def __init__(self, model: LocalModel, beta: float) -> None:
        self.model, self.beta, self.name = model, beta, f"mixing with β = {beta}"

    @torch.no_grad()
    def reply(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        model, backbone = self.model, self.model.backbone
        passes, tips = SharedPasses(backbone.model, backbone.encode), {}
        forest, tokens = passes._forest, [list[int]() for _ in requests]
        for n, request in enumerate(requests):
            alone = replace(request, asked=request.asked._replace(history=[]))
            views = request, alone, replace(alone, images=())
            tips[n] = [passes._tip(model.prompt(view)) for view in views]
        while tips:
            forest.run()
            log_p = passes._log_p([node for three in tips.values() for node in three])
            whole, alone, blind = log_p.unflatten(0, (-1, 3)).unbind(dim=1)
            alpha = (self.beta * _jensen_shannon(alone, blind)).clamp(max=1)[:, None]
            best = (alpha * alone + (1 - alpha) * whole).argmax(dim=-1).tolist()
            for n, token in zip([*tips], best, strict=True):
                tokens[n].append(token)
                if token not in backbone.ends and len(tokens[n]) < model.wording.max_tokens:
                    tips[n] = [forest.grow(node, [token])[-1] for node in tips[n]]
                    continue
                del tips[n]
                text = backbone.prompts.tokenizer.decode(tokens[n], skip_special_tokens=True)
                fault = "" if token in backbone.ends else CUT_OFF
                yield n, model.wording.reply(requests[n].asked, text, fault)


def _jensen_shannon(log_p: Tensor, log_q: Tensor) -> Tensor:
    log_m = torch.logaddexp(log_p, log_q) - log(2)
    return sum((one.exp() * (one - log_m)).sum(dim=-1) for one in (log_p, log_q)) / (2 * log(2))
