"""Several dialog models of one design, trained side by side, that rank by their mean score."""

from collections.abc import Mapping, Sequence
from inspect import Parameter
from typing import Any

import torch
from torch import Tensor, nn

from vda.errors import InputError
from vda.models.blueprint import Blueprint
from vda.nn import DialogBatch, DialogModel, Objective, Reading, Term, Text

MEMBERS = Parameter("members", Parameter.KEYWORD_ONLY, default=1, annotation=int)


class EnsembleBlueprint(Blueprint[DialogModel]):
    """A blueprint that also takes `members`. A generative model is never an ensemble."""

    @property
    def parameters(self) -> dict[str, Parameter]:
        return super().parameters | {MEMBERS.name: MEMBERS}

    def build(self, offered: Mapping[str, Any]) -> DialogModel:
        members, one = offered.get(MEMBERS.name, MEMBERS.default), super().build
        if members < 1:
            raise InputError(f"params.yaml: model.overrides asks for {members} members. Raise it.")
        if members == 1 or self.kind.generative:
            return one(offered)
        return Ensemble([one(offered) for _ in range(members)])


class Ensemble(DialogModel):
    """The members' vectors are concatenated, so one dot product sums their scores."""

    def __init__(self, members: Sequence[DialogModel]) -> None:
        super().__init__()
        self.members: Any = nn.ModuleList(members)
        self.candidate_encoder = Joined([member.candidate_encoder for member in members])

    def forward(self, batch: DialogBatch) -> Reading:
        """The attention and the region weights are averaged over the members."""
        readings = [member(batch) for member in self.members]
        return Reading(
            torch.cat([reading.output for reading in readings], dim=-1) / len(readings),
            _mean([reading.attention for reading in readings]),
            regions=_mean([reading.regions for reading in readings]),
        )

    def objective(self, batch: DialogBatch, progress: float) -> Objective:
        """The mean of the losses that the members would have alone."""
        each = [member.objective(batch, progress).terms for member in self.members]
        return Objective(
            {
                name: Term(_mean([terms[name].value for terms in each]), term.weight)
                for name, term in each[0].items()
            }
        )

    def prepare_sentences(self, sentences: Sequence[str]) -> Tensor | None:
        return self.members[0].prepare_sentences(sentences)

    def pretrained_fingerprint(self) -> str | None:
        return self.members[0].pretrained_fingerprint()

    def critic(self) -> nn.Module:
        return nn.ModuleList(member.critic() for member in self.members)


class Joined(nn.Module):
    def __init__(self, encoders: list[nn.Module]) -> None:
        super().__init__()
        self.encoders = encoders  # a plain list, since their weights belong to the members

    def forward(self, text: Text) -> Tensor:
        """(..., T) -> (..., members · D)."""
        return torch.cat([encoder(text) for encoder in self.encoders], dim=-1)


def _mean(values: list[Tensor]) -> Tensor:
    return torch.stack(values).mean(dim=0)
