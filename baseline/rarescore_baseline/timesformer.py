"""Checkpoints in TimeSformer's original layout, as EndoFM-LV is published, for transformers."""

import math
import re
from pathlib import Path
from typing import Any

import transformers

from rarescore_baseline.checkpoints import read_state

_HEAD_WIDTH = 64
_NAMES = {
    "cls_token": "embeddings.cls_token",
    "pos_embed": "embeddings.position_embeddings",
    "time_embed": "embeddings.time_embeddings",
    "patch_embed.proj": "embeddings.patch_embeddings.projection",
    "norm": "layernorm",
}
_IN_BLOCK = {
    "norm1": "layernorm_before",
    "norm2": "layernorm_after",
    "attn.qkv": "attention.attention.qkv",
    "attn.proj": "attention.output.dense",
    "temporal_norm1": "temporal_layernorm",
    "temporal_attn.qkv": "temporal_attention.attention.qkv",
    "temporal_attn.proj": "temporal_attention.output.dense",
    "temporal_fc": "temporal_dense",
    "mlp.fc1": "intermediate.dense",
    "mlp.fc2": "output.dense",
}


def load_checkpoint(path: Path) -> Any:
    """The model, shaped after its weights."""
    weights = {name: value for key, value in read_state(path).items() if (name := _renamed(key))}
    if _NAMES["time_embed"] not in weights:
        raise ValueError(
            "it is no TimeSformer; for another state dict, use --model ARCHITECTURE --weights FILE"
        )
    width, _, patch, _ = weights[f"{_NAMES['patch_embed.proj']}.weight"].shape
    config = transformers.TimesformerConfig(
        hidden_size=width,
        patch_size=patch,
        image_size=patch * math.isqrt(weights[_NAMES["pos_embed"]].shape[1] - 1),
        num_frames=weights[_NAMES["time_embed"]].shape[1],
        num_hidden_layers=sum(name.endswith("temporal_dense.weight") for name in weights),
        num_attention_heads=width // _HEAD_WIDTH,
        intermediate_size=len(weights["encoder.layer.0.intermediate.dense.weight"]),
    )
    model = transformers.TimesformerModel(config)
    model.load_state_dict(weights)
    return model


def _renamed(key: str) -> str | None:
    """A weight's name in transformers. What served only pre-training, such as a head, has none."""
    parts = re.fullmatch(r"(?:blocks\.(\d+)\.)?(.+?)(\.weight|\.bias|)", key)
    if parts is None:
        return None
    block, name, kind = parts.groups()
    if block is None:
        return _NAMES[name] + kind if name in _NAMES else None
    return f"encoder.layer.{block}.{_IN_BLOCK.get(name, name)}{kind}"
