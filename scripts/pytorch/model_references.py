"""Saves what transformers makes of each type of model, for scripts/xla/check_models.py to compare with.

    model_references.py FOLDER

cases.json lists configurations with their parameter counts. A tiny dense one also has an .npz of random weights
and tokens, with its loss, gradients and logits.
"""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoConfig, AutoModelForCausalLM

Config = dict[str, Any]

BATCH, SEQUENCE = 4, 16
TINY: Config = {
    "vocab_size": 99,
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "pad_token_id": None,
    "bos_token_id": None,
    "eos_token_id": None,
}
GROUPED: Config = TINY | {"num_key_value_heads": 2}
SLIDING: Config = GROUPED | {"sliding_window": 8}
LLAMA3_ROTARY: Config = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
DENSE: list[tuple[str, Config]] = [
    ("llama", GROUPED | {"rope_scaling": LLAMA3_ROTARY, "rope_theta": 500.0}),
    ("llama", TINY | {"num_key_value_heads": 1, "attention_bias": True, "mlp_bias": True, "tie_word_embeddings": True}),
    ("mistral", SLIDING | {"head_dim": 12, "attention_bias": True}),
    ("qwen2", SLIDING | {"use_sliding_window": True, "max_window_layers": 1}),
    ("qwen3", GROUPED | {"head_dim": 16}),
    ("gemma2", SLIDING | {"head_dim": 8, "query_pre_attn_scalar": 4, "attn_logit_softcapping": 2.0}),
    ("gemma3_text", SLIDING | {"head_dim": 8, "sliding_window_pattern": 2, "final_logit_softcapping": 3.0}),
    ("phi3", TINY),
    ("phi3", SLIDING | {"partial_rotary_factor": 0.5}),
    ("gpt2", TINY | {"n_positions": 24, "scale_attn_by_inverse_layer_idx": True}),
    ("gpt_neox", TINY),
    ("gpt_neox", TINY | {"use_parallel_residual": False, "rotary_pct": 0.5, "attention_bias": False}),
    ("nemotron", GROUPED),
]
LATENT: Config = {"kv_lora_rank": 16, "qk_rope_head_dim": 4, "qk_nope_head_dim": 8, "v_head_dim": 6}
SPARSE: list[tuple[str, Config]] = [
    ("mixtral", GROUPED | {"num_local_experts": 4, "head_dim": 16}),
    ("qwen3_moe", GROUPED | {"num_hidden_layers": 6, "decoder_sparse_step": 2, "mlp_only_layers": [3]}),
    ("deepseek_v3", TINY | LATENT | {"first_k_dense_replace": 1, "q_lora_rank": None, "n_shared_experts": 2}),
    ("deepseek_v3", TINY | LATENT | {"first_k_dense_replace": 0, "attention_bias": True, "n_routed_experts": 16}),
]
# transformers cannot build Nemotron from its defaults alone.
NEEDED: dict[str, Config] = {"nemotron": {"num_key_value_heads": 48}}


def build(kind: str, config: Config) -> Any:
    settings = AutoConfig.for_model(kind, **json.loads(json.dumps(config)))
    return AutoModelForCausalLM.from_config(settings, attn_implementation="eager")


def count(kind: str, config: Config) -> int:
    with torch.device("meta"):
        return sum(weight.numel() for weight in build(kind, config).parameters())


def save_step(kind: str, config: Config, path: Path) -> None:
    torch.manual_seed(0)
    model = build(kind, config).eval()
    for weight in model.parameters():
        weight.data.normal_(std=0.3)
    tokens, labels = torch.randint(config["vocab_size"], (2, BATCH, SEQUENCE))
    logits = model(tokens).logits
    loss = torch.nn.functional.cross_entropy(logits.flatten(0, 1), labels.flatten())
    loss.backward()
    arrays = {"input_ids": tokens.int(), "labels": labels.int(), "loss": loss, "logits": logits[:, -1:]}
    for name, weight in model.named_parameters():
        # Checkpoints of GPT-NeoX have the older name.
        stored = name.replace("lm_head", "embed_out") if kind == "gpt_neox" else name
        arrays |= {stored: weight, f"{stored}.grad": weight.grad}
    np.savez(path, allow_pickle=False, **{name: array.detach().numpy() for name, array in arrays.items()})


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    defaults = [(kind, NEEDED.get(kind, {})) for kind in dict(DENSE + SPARSE)]
    cases = []
    for number, (kind, config) in enumerate(DENSE + SPARSE + defaults):
        # Each as typed, and as transformers saves it.
        saved = json.loads(AutoConfig.for_model(kind, **json.loads(json.dumps(config))).to_json_string())
        case = {"configs": [config | {"model_type": kind}, saved], "parameters": count(kind, config)}
        if number < len(DENSE):
            case["step"] = f"{kind}-{number}.npz"
            save_step(kind, config, folder / f"{kind}-{number}.npz")
        cases.append(case)
    (folder / "cases.json").write_text(json.dumps(cases))


if __name__ == "__main__":
    main()
