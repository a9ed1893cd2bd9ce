"""Vision-language models with random weights, for work that has to do without a network."""

from pathlib import Path
from typing import Any

import torch
import transformers as hf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

SPECIAL = ("<s>", "<end>", "<pad>", "<image>", "<video>", "<fake_token_around_image>")
TEMPLATE = (
    "<s>{% for m in messages %}{{ m.role }}: {% if m.content is string %}{{ m.content }}{% else %}"
    "{% for part in m.content %}{{ part.text if part.type == 'text' else '<image>' }}{% endfor %}"
    "{% endif %}<end>\n\n{% endfor %}"
    "{% if add_generation_prompt %}assistant:{% endif %}"
)
TINY = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2}
TINY |= {"num_attention_heads": 2}
# The language model of SmolVLM-256M.
SMOL = {"hidden_size": 576, "intermediate_size": 1536, "num_hidden_layers": 30}
SMOL |= {"num_attention_heads": 9}
TOWER = TINY | {"image_size": 32, "patch_size": 8}


def save_random_vlm(folder: Path, kind: str, sizes: dict[str, int] = TINY) -> str:
    """`kind` is idefics3, llava or qwen2_vl, whose positions have three axes. A byte is a token."""
    hf.logging.disable_progress_bar()
    torch.manual_seed(0)
    tokenizer = _tokenizer()
    ids = {"image_token_id": SPECIAL.index("<image>")}
    text: dict[str, Any] = sizes | {"vocab_size": 300, "num_key_value_heads": 1}
    text |= {"bos_token_id": 0, "eos_token_id": 1, "pad_token_id": 2}
    text["initializer_range"] = sizes["hidden_size"] ** -0.5
    if kind == "idefics3":
        config = hf.Idefics3Config(text_config=text, vision_config=TOWER, pad_token_id=2, **ids)
        edge = {"longest_edge": 32}
        images = hf.Idefics3ImageProcessor(size={"longest_edge": 64}, max_image_size=edge)
        processor = hf.Idefics3Processor(images, tokenizer, image_seq_len=4, chat_template=TEMPLATE)
    elif kind == "llava":
        config = hf.LlavaConfig(text_config=text, vision_config=TOWER, **ids)
        images = hf.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=32)
        patches = {"patch_size": 8, "num_additional_image_tokens": 1, "chat_template": TEMPLATE}
        processor = hf.LlavaProcessor(
            images, tokenizer, vision_feature_select_strategy="default", **patches
        )
    else:
        text["rope_parameters"] = {"rope_type": "default", "mrope_section": [2, 3, 3]}
        tower = {"depth": 1, "embed_dim": 32, "hidden_size": 32, "num_heads": 2}
        config = hf.Qwen2VLConfig(text_config=text, vision_config=tower, video_token_id=4, **ids)
        images = hf.Qwen2VLImageProcessor(size={"shortest_edge": 56**2, "longest_edge": 112**2})
        videos = hf.Qwen2VLVideoProcessor()
        apart = TEMPLATE.replace("<image>", "<image> ")  # it tells images apart by what is between
        processor = hf.Qwen2VLProcessor(images, tokenizer, videos, chat_template=apart)
    hf.AutoModelForImageTextToText.from_config(config).save_pretrained(folder)
    processor.save_pretrained(folder)
    return str(folder)


def save_random_tower(folder: Path) -> str:
    torch.manual_seed(0)
    hf.SiglipVisionModel(hf.SiglipVisionConfig(**TOWER)).save_pretrained(folder)
    hf.SiglipImageProcessor(size={"height": 32, "width": 32}).save_pretrained(folder)
    return str(folder)


def _tokenizer() -> Any:
    pieces = [*SPECIAL, *sorted(pre_tokenizers.ByteLevel.alphabet())]
    tokenizer = Tokenizer(models.BPE({piece: n for n, piece in enumerate(pieces)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens([*SPECIAL, "<global-img>"])
    named = {"image_token": "<image>", "video_token": "<video>"}
    return hf.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        bos_token="<s>",
        eos_token="<end>",
        pad_token="<pad>",
        extra_special_tokens=named,
    )
