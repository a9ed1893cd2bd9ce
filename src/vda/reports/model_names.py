"""What each model of a sweep is called in a paper, and what it is in a few words."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from vda.runs import ModelName, Run


class About(NamedTuple):
    name: str
    meaning: str


OF_QUESTIONS = {
    "prior": About("Prior", "a rule that gives each question type its best training answer"),
    "rarest-answer": About("Rarest answer", "a rule that gives the rarest training answer"),
    "question-only": About("Question only", "a baseline that is trained without images"),
    "updn": About("UpDn", "bottom-up and top-down attention (Anderson et al., 2018)"),
    "advreg": About("AdvReg", "UpDn with a question-only adversary (Ramakrishnan et al., 2018)"),
    "rubi": About("RUBi", "UpDn with a question-only mask in training (Cadene et al., 2019)"),
    "lmh": About("LMH", "UpDn trained in a product with the prior (Clark et al., 2019)"),
    "vda": About("VDA", "the paper's VQA model, with its regularizer"),
    "vda-noreg": About("VDA, no regularizer", "the paper's VQA model without its regularizer"),
    "vda-literal": About("VDA, literal Eq. 6", "the paper's VQA model, with Eq. 6 as written"),
    "vda-ssl": About("VDA-SSL", "the paper's network with the penalty of Zhu et al. (2020)"),
    "vda-plus": About("VDA+", "this project's own model for real photos"),
}
OF_DIALOGS = {
    "prior": About("Prior", "a rule that ranks answers by how often training gave them"),
    "lf-blind": About("LF, no image", "a baseline that is trained without images"),
    "lf": About("LF", "Late Fusion (Das et al., 2017)"),
    "rva": About("RvA", "Recursive Visual Attention (Niu et al., 2019)"),
    "mca-i-h": About("MCA-I-H", "co-attention over image and history (Agarwal et al., 2020)"),
    "mvan": About("MVAN", "the Multi-View Attention Network (Park et al., 2021)"),
    "vda": About("VDA", "the paper's dialog model, with a Bernoulli gate for each earlier turn"),
    "vda-soft": About("VDA, soft attention", "the paper's dialog model without its gates"),
    "vda-plus": About("VDA+", "this project's variant, which can ignore all earlier turns"),
    "vda-scratch": About("VDA, no pretraining", "the paper's dialog model without pretraining"),
    "vda-no-dis": About("VDA, no disentangling", "the paper's dialog model without that loss"),
    "vda-no-kl": About("VDA, no KL", "the paper's dialog model without its KL term"),
    "vda-one-draw": About("VDA, one sample", "the paper's dialog model, with one sample a gate"),
    "vda-no-history": About("VDA, no history", "the paper's dialog model without the history"),
}
ADAPTERS = {"tuned": "tuned with LoRA", "gated": "tuned with LoRA and gates"}


def about(run: Run, offered: Mapping[str, Any] | None = None) -> About:
    """`offered` has the model's settings, which name a pretrained one."""
    parts, offered = ModelName.of(run.model), offered or {}
    known = {"vqa": OF_QUESTIONS, "dialog": OF_DIALOGS}.get(run.task)
    if known is None:
        return About(run.model, "an LSTM language model; its name gives the kind of attention")
    name, meaning = known.get(parts.plain, (parts.plain, f"your model in models/{parts.plain}.py"))
    if parts.vlm and "vlm" in offered:
        name = str(offered["vlm"]).partition("@http")[0] + f" [{parts.vlm}]" * (parts.vlm != "vlm")
        meaning = "a pretrained vision-language model"
    notes = {
        f"γ = {run.gamma}": run.gamma is not None,
        ADAPTERS.get(str(parts.adapter), ""): parts.adapter,
        "history checked": offered.get("check_history"),
        "generative decoder": parts.is_generative,
        "tuned on dense relevance": parts.is_dense,
    }
    return About(", ".join([name, *(note for note, holds in notes.items() if holds)]), meaning)
