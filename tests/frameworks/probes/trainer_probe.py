"""A user's script for the plain Trainer with peft. A job with `accelerate` is started by the real launcher."""

import dataclasses
import json
import subprocess
import sys
from pathlib import Path

import peft
from exchange import serve
from trainer_jobs import forked, intercept, prepare
from transformers import HfArgumentParser, LlamaForCausalLM, Trainer, TrainingArguments


@dataclasses.dataclass
class Script:
    model_name_or_path: str
    torch_dtype: str
    block_size: int
    lora_r: int
    lora_target_modules: list[str]


def main(file):
    script, arguments = HfArgumentParser((Script, TrainingArguments)).parse_yaml_file(file)
    model = LlamaForCausalLM.from_pretrained(script.model_name_or_path, dtype=script.torch_dtype)
    lora = peft.LoraConfig(task_type="CAUSAL_LM", r=script.lora_r, target_modules=script.lora_target_modules)
    tokens = [4] * script.block_size
    rows = [{"input_ids": tokens, "labels": tokens}] * 16
    Trainer(peft.get_peft_model(model, lora), arguments, train_dataset=rows).train()


def answer(job):
    if "accelerate" not in job:
        return intercept(lambda: main(job["file"]), job)
    launcher = [Path(sys.executable).with_name("accelerate"), "launch", "--config_file", job.pop("accelerate")]
    Path("launched.json").write_text(json.dumps([job]))
    subprocess.run([*launcher, __file__, "launched.json", "launched-answer.json"], check=True)
    return json.loads(Path("launched-answer.json").read_text())[0]


prepare()
serve(forked(answer))
