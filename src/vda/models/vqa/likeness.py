"""How much each region looks like each answer, by the image-text model that made the regions."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from vda.extractors.grid import pretrained_tower
from vda.models.pretrained import from_hub
from vda.nn import QuestionBatch, Regions
from vda.progress import say, track

FITTED_ON = 20_000  # regions, approximately the maximum
RIDGE = 0.01
ANSWERS_AT_ONCE = 64


class Likeness(nn.Module):
    """SigLIP's cosine between a region and an answer, standardized for each answer.

    SigLIP's pooling head would cost more than all the rest of a training step. So a ridge
    regression imitates it, and a trained model needs neither that head nor the text tower.
    """

    templates: Tensor  # (D, A)
    centre: Tensor  # (D,)

    def __init__(self, region_width: int, answers: int) -> None:
        super().__init__()
        self.register_buffer("templates", torch.zeros(region_width, answers))
        self.register_buffer("centre", torch.zeros(region_width))

    def forward(self, regions: Regions) -> Tensor:
        """(B, K, D) -> (B, K, A)."""
        return (normalize(regions.features.float(), dim=-1) - self.centre) @ self.templates

    @torch.no_grad()
    def fit(self, name: str, batches: Iterable[QuestionBatch]) -> None:
        """Fit on training images. If the encoder is not like SigLIP, every likeness stays 0."""
        model, device = pretrained_tower(name)[0], self.centre.device
        head = getattr(getattr(model, "vision_model", None), "head", None)
        if head is None or not hasattr(model, "text_model"):
            return say(f"{name} cannot compare regions with text, so vda-plus does without that")
        model.eval().to(device, torch.float32)
        features, pooled = [], []
        for batch in batches:
            features.append(batch.regions.features[batch.regions.mask].float().to(device))
            pooled.append(head(features[-1][:, None]))  # each region alone, as if it were an image
            if sum(map(len, features)) >= FITTED_ON:
                break
        assert batch.answers
        cosines = normalize(torch.cat(pooled), dim=-1) @ _as_captions(model, name, batch.answers).T
        y = (cosines - cosines.mean(dim=0)) / cosines.std(dim=0, correction=0).clamp(min=1e-6)
        x = normalize(torch.cat(features), dim=-1)
        self.centre.copy_(x.mean(dim=0))
        x = x - self.centre
        ridge = RIDGE * torch.eye(len(self.centre), device=device)
        self.templates.copy_(torch.linalg.solve(x.T @ x + ridge, x.T @ y))


def _as_captions(model: Any, name: str, answers: Sequence[str]) -> Tensor:
    """Each answer's text embedding as a unit vector: (A, D).

    SigLIP reads its last token, so texts are padded as in its training.
    """
    tokenizer, length = (
        from_hub("AutoTokenizer", name),
        model.config.text_config.max_position_embeddings,
    )
    texts = [f"a photo of a {answer.replace('_', ' ')}.".lower() for answer in answers]
    pieces = tokenizer(texts, padding="max_length", truncation=True, max_length=length).input_ids
    chunks = torch.tensor(pieces, device=model.device).split(ANSWERS_AT_ONCE)
    vectors = [
        model.text_model(chunk).pooler_output
        for chunk in track(chunks, "encode the answers", len(chunks))
    ]
    return normalize(torch.cat(vectors), dim=-1)
