"""What the proof runs on, and the sizes that suit it."""

from __future__ import annotations

import json
import subprocess
import sys
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]

# In another process, so that this one holds nothing of the GPU.
_PROBE = """
import json, torch
gpus = [torch.cuda.get_device_properties(index) for index in range(torch.cuda.device_count())]
print(json.dumps([torch.__version__, [gpu.name for gpu in gpus], gpus[0].total_memory if gpus else 0]))
"""
_TRAINING_BYTES = 16  # for each weight: itself, its gradient and AdamW's moments
_LARGE_SHARE = 0.52  # of the card, before activations and temporaries


@dataclass(frozen=True)
class Llama:
    width: int
    layers: int
    batch_size: int
    sequence_length: int

    def config(self) -> Json:
        heads = max(4, self.width // 128)
        return {
            "model_type": "llama",
            "architectures": ["LlamaForCausalLM"],
            "hidden_size": self.width,
            "intermediate_size": self.width * 11 // 4,
            "num_hidden_layers": self.layers,
            "num_attention_heads": heads,
            "num_key_value_heads": heads // 2,
            "vocab_size": 4 * self.width,
            "max_position_embeddings": 4096,
        }


@dataclass(frozen=True)
class Machine:
    torch_version: str
    gpus: list[str]
    gpu_bytes: int

    @classmethod
    def probe(cls) -> Machine:
        done = subprocess.run([sys.executable, "-c", _PROBE], capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise OSError(f"{sys.executable} cannot use torch. Name another in TUNEBENCH_PYTHON.\n{done.stderr}")
        return cls(*json.loads(done.stdout.splitlines()[-1]))

    def describe(self) -> str:
        return f"torch {self.torch_version} on {', '.join(self.gpus) or 'a CPU, at small sizes'}"

    def llama(self) -> Llama:
        """On a GPU, large enough for the host to run ahead."""
        return Llama(1024, 4, 8, 1024) if self.gpus else Llama(64, 2, 2, 16)

    def launch_bound_llama(self) -> Llama:
        """Where a tracer's cost shows most."""
        return Llama(1024, 4, 1, 64) if self.gpus else self.llama()

    def large_llama(self) -> Llama:
        if not self.gpus:
            return Llama(128, 4, 1, 16)
        width = 4096 if self.gpu_bytes > 60 << 30 else 2048
        layer_weights = (3 + 3 * 11 / 4) * width**2
        return Llama(width, round(_LARGE_SHARE * self.gpu_bytes / _TRAINING_BYTES / layer_weights), 1, 512)
