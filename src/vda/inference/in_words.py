"""Replies from a model that reads and writes free text, picture by picture."""

from collections.abc import Sequence
from typing import Any

from vda.inference.replies import Reply, Request, best_first, in_groups
from vda.training.precision import predicting

AT_ONCE = 32  # questions about one picture


class InWords:
    """The model has the methods `answer`, `rank` and `gates` of `models.vlm.base.Vlm`."""

    def __init__(self, model: Any, name: str) -> None:
        self.model, self.name = model, name

    def knowledge(self) -> str:
        return f"The pretrained {self.name} answers in its own words, and can be wrong."

    def unknown_words(self, text: str) -> list[str]:
        return []

    def __call__(self, requests: Sequence[Request]) -> list[Reply]:
        return in_groups(requests, lambda request: id(request.seen), AT_ONCE, self._about_one)

    def _about_one(self, requests: list[Request]) -> list[Reply]:
        assert requests[0].seen.picture
        seen, asked = requests[0].seen.picture.best(0), [request.asked for request in requests]
        with predicting(self.model):
            if offered := [request.candidates for request in requests if request.candidates]:
                scores = [*map(best_first, offered, self.model.rank(seen, asked, offered))]
            else:
                scores = [{text: log_p} for text, log_p in self.model.answer(seen, asked)]
            gates = self.model.gates(asked)
        return [Reply.to(r, scores[n], gates and gates[0][n]) for n, r in enumerate(requests)]
