"""A real LoRA job, which prints its mean step or peak memory: lora_job.py trainer|trl JOB.yaml SHORTEST time|memory"""

import itertools
import json
import sys
import time

import datasets
import peft
import tokenizers
import torch
import transformers
import yaml

ROWS = 96


class Meter(transformers.TrainerCallback):
    """Passes over the first epoch, and measures the second."""

    def __init__(self, wants_memory):
        self.profiler = torch.profiler.profile(profile_memory=True) if wants_memory else None

    def on_epoch_begin(self, args, state, control, model, optimizer, **_):
        kept = [
            *model.parameters(),
            *model.buffers(),
            *(one for own in optimizer.state.values() for one in own.values()),
        ]
        self.kept_bytes = sum(one.nbytes for one in kept)
        self.first_step, self.start = state.global_step, time.perf_counter()
        if self.profiler and state.global_step:
            self.profiler.start()

    def on_epoch_end(self, args, state, control, **_):
        self.figure = (time.perf_counter() - self.start) * 1000 / (state.global_step - self.first_step)
        if self.profiler and self.first_step:
            self.profiler.stop()
            events = sorted(self.profiler.profiler.kineto_results.events(), key=lambda one: one.start_ns())
            sizes = (one.nbytes() for one in events if one.name() == "[memory]")
            self.figure = self.kept_bytes + max(itertools.accumulate(sizes))


def main(kind, file, shortest, wanted):
    with open(file) as stream:  # noqa: PTH123
        job = yaml.safe_load(stream)
    lengths = torch.linspace(int(shortest), job["max_length"], ROWS).round().int().tolist()
    data = datasets.Dataset.from_dict({"input_ids": [torch.randint(2, 1000, (one,)).tolist() for one in lengths]})
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({"pad": 0, "end": 1}, unk_token="pad"))
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, pad_token="pad", eos_token="end")
    meter = Meter(wanted == "memory")
    common = {"train_dataset": data, "processing_class": tokenizer, "callbacks": [meter]}
    if kind == "trl":
        import trl

        arguments, own = trl.TrlParser((trl.SFTConfig, trl.ModelConfig)).parse_args_and_config(["--config", file])
        model = transformers.AutoModelForCausalLM.from_pretrained(own.model_name_or_path, dtype=own.dtype)
        trainer = trl.SFTTrainer(model, arguments, peft_config=trl.get_peft_config(own), **common)
    else:
        (arguments,) = transformers.HfArgumentParser(transformers.TrainingArguments).parse_dict(job, True)
        lora = {"r": job["lora_r"], "lora_dropout": job["lora_dropout"], "target_modules": job["lora_target_modules"]}
        model = transformers.AutoModelForCausalLM.from_pretrained(job["model_name_or_path"])
        model = peft.get_peft_model(model, peft.LoraConfig(task_type="CAUSAL_LM", **lora))
        collator = transformers.DataCollatorForLanguageModeling(tokenizer, mlm=False)
        trainer = transformers.Trainer(model, arguments, collator, **common)
    trainer.train()
    print("\n" + json.dumps(meter.figure))


if __name__ == "__main__":
    main(*sys.argv[1:])
