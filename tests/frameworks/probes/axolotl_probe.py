"""Takes a job through Axolotl's own loader, adapter and builder of trainers, as if on a GPU with bfloat16.

Its loader of models needs a GPU, so the model is loaded here, with the dtype and attention that it resolved.
"""

from unittest import mock

import datasets
import torch
from axolotl.cli import config
from axolotl.core.builders import HFCausalTrainerBuilder
from axolotl.loaders.adapter import load_adapter
from axolotl.utils.schemas.config import AxolotlInputConfig
from exchange import serve
from trainer_jobs import count_described, describe, forked, prepare
from transformers import AutoTokenizer, LlamaForCausalLM

GPU = {"bf16": True, "fp8": False, "tf32": True, "n_gpu": 1, "compute_capability": "sm_80"}
CHECKS = [
    "axolotl.utils.config.is_torch_bf16_gpu_available",
    "axolotl.utils.trainer.is_torch_bf16_gpu_available",
    "transformers.training_args.is_torch_bf16_gpu_available",
    "transformers.training_args.is_torch_tf32_available",
]


def answer(job):
    if job.get("fields"):
        return {"fields": [field.alias or name for name, field in AxolotlInputConfig.model_fields.items()]}
    for check in CHECKS:
        mock.patch(check, return_value=True).start()
    with mock.patch.object(config, "gpu_capabilities", return_value=(GPU, {"torch_version": "2.14.1"})):
        cfg = config.load_cfg(job["file"])
    model = LlamaForCausalLM.from_pretrained("tiny", dtype=cfg.torch_dtype)
    model, _ = load_adapter(model, cfg, cfg.adapter)
    builder = HFCausalTrainerBuilder(cfg, model, AutoTokenizer.from_pretrained("tiny"))
    row = {"input_ids": [4, 5, 6], "labels": [4, 5, 6], "attention_mask": [1, 1, 1]}
    builder.train_dataset = datasets.Dataset.from_list([row] * 8)
    trainer = builder.build(1)
    resolved = describe(trainer) | {
        "attention.implementation": cfg.attn_implementation or "sdpa",
        "workload.sequence_length": cfg.sequence_len,
        "workload.adapter.quantization": "int8" if cfg.load_in_8bit else "nf4" if cfg.load_in_4bit else None,
    }
    if cfg.pad_to_sequence_len or cfg.sample_packing:  # its multiple is then the whole length
        del resolved["workload.pad_to_multiple_of"]
    inductor = {name: getattr(torch._inductor.config, name) for name in job.get("options", [])}
    return {
        "resolved": resolved,
        "described": count_described(job.get("adapter")),
        "tf32": trainer.args.tf32,
        "inductor": inductor,
    }


prepare()
serve(forked(answer))
