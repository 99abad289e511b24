"""What the probes of Trainer jobs share: a tiny model, and a look at the Trainer that a job is about to run."""

import json
import multiprocessing
from pathlib import Path
from unittest import mock

import peft
import tokenizers
import torch
import transformers
from dynamo_state import describe_compiling
from transformers import LlamaForCausalLM

WORDS = ["<pad>", "<s>", "</s>", "<unk>", "one", "two", "three", "four"]
OPTIMIZERS = {"adamw_torch_fused": "fused", "adamw_torch": "unfused"}


class Stopped(BaseException):
    """Carries the answer out of the framework's own entry point, before it saves anything."""


def prepare():
    """Writes the model `tiny` and the data set `rows`. The model is saved in bfloat16, so "as saved" shows."""
    torch.set_num_threads(1)  # a pool of threads would not survive a fork
    if Path("tiny").exists():
        return
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = transformers.LlamaConfig(vocab_size=len(WORDS), pad_token_id=0, max_position_embeddings=4096, **sizes)
    LlamaForCausalLM(config).bfloat16().save_pretrained("tiny")
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({word: n for n, word in enumerate(WORDS)}, "<unk>"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    special = dict(zip(("pad_token", "bos_token", "eos_token", "unk_token"), WORDS, strict=False))
    transformers.PreTrainedTokenizerFast(tokenizer_object=words, **special).save_pretrained("tiny")
    Path("rows").mkdir()
    Path("rows/train.jsonl").write_text((json.dumps({"text": "one two three four"}) + "\n") * 64)


def forked(answer):
    """Runs each job in a copy of this process: jobs leave variables and state behind, and imports are slow."""

    def child(job, pipe):
        torch.set_num_threads(1)  # makes torch's pool anew, which the loader's threads would race to do
        try:
            pipe.send(answer(job))
        except (Exception, SystemExit) as error:
            pipe.send(RuntimeError(f"{type(error).__name__}: {error}"))

    def run(job):
        ours, theirs = multiprocessing.Pipe()
        process = multiprocessing.get_context("fork").Process(target=child, args=(job, theirs))
        process.start()
        theirs.close()
        result = ours.recv()
        process.join()
        if isinstance(result, Exception):
            raise result
        return result

    return run


def name_of(dtype):
    return str(dtype).removeprefix("torch.")


def count_trainable(model):
    return sum(parameter.numel() for parameter in model.parameters() if parameter.requires_grad)


def count_described(adapter):
    """The trainable parameters of the tiny model under a study's workload.adapter."""
    model = LlamaForCausalLM.from_pretrained("tiny")
    if adapter:
        config = peft.LoraConfig(
            r=adapter["rank"],
            target_modules=adapter.get("targets"),
            modules_to_save=adapter.get("modules_to_save"),
            use_dora=adapter.get("use_dora", False),
        )
        model = peft.get_peft_model(model, config)
    return count_trainable(model)


def describe(trainer):
    """The Trainer's state, under the names that a study has for it."""
    arguments, model = trainer.args, trainer.model
    lora = getattr(model, "peft_config", {}).get("default")
    projection = next(module for name, module in model.named_modules() if name.endswith("0.mlp.up_proj"))
    return describe_compiling(trainer.accelerator.state.dynamo_plugin) | {
        "precision.autocast": {"bf16": "bfloat16", "fp16": "float16"}.get(trainer.accelerator.mixed_precision),
        "precision.weights": name_of(projection.weight.dtype),
        "attention.implementation": model.config._attn_implementation,
        "training.optimizer": OPTIMIZERS.get(arguments.optim.value),
        "training.activation_checkpointing": bool(arguments.gradient_checkpointing or model.is_gradient_checkpointing),
        "workload.batch_size": arguments.per_device_train_batch_size,
        "workload.accumulation": arguments.gradient_accumulation_steps,
        "workload.max_grad_norm": arguments.max_grad_norm or None,
        "workload.pad_to_multiple_of": getattr(trainer.data_collator, "pad_to_multiple_of", None) or 1,
        "workload.adapter.rank": lora and lora.r,
        "workload.adapter.alpha": lora and lora.lora_alpha,
        "workload.adapter.dropout": lora.lora_dropout if lora else 0,
        "workload.adapter.use_rslora": bool(lora and lora.use_rslora),
        "trainable": count_trainable(model),
    }


def watch_training(trainer, train):
    """Trains, and tells what a projection, torch.compile and the optimizer saw."""
    dtypes = []
    # Each layer has the hook, since layers that are compiled one by one share their code.
    projections = [module for name, module in trainer.model.named_modules() if name.endswith("mlp.up_proj")]
    for projection in projections:
        projection.register_forward_hook(lambda _module, _inputs, output: dtypes.append(output.dtype))
    with mock.patch("torch.compile", wraps=torch.compile) as spy:
        steps = train(trainer).global_step
    modules = [call for call in spy.call_args_list if call.args and isinstance(call.args[0], torch.nn.Module)]
    return {
        "steps": steps,
        "forwards_per_step": len(dtypes) / len(projections) / steps,  # checkpointing runs each layer again
        "computes_in": sorted({name_of(dtype) for dtype in dtypes}),
        "compiled_with": sorted({(call.kwargs["backend"], call.kwargs.get("fullgraph", False)) for call in modules}),
        "has_graphs": torch._dynamo.utils.counters["stats"]["unique_graphs"] > 0,
        "fused": bool(trainer.optimizer.param_groups[0]["fused"]),
    }


def intercept(start, job, more=lambda trainer: {}):
    """Calls the job's entry point, and answers when that calls Trainer.train. It trains only if the job has `train`."""
    train = transformers.Trainer.train

    def look(trainer, *_arguments, **_named):
        answer = {"resolved": describe(trainer) | more(trainer), "described": count_described(job.get("adapter"))}
        raise Stopped(answer | ({"seen": watch_training(trainer, train)} if job.get("train") else {}))

    try:
        with mock.patch.object(transformers.Trainer, "train", look):
            start()
    except Stopped as stopped:
        return stopped.args[0]
    raise RuntimeError("The job ended without training.")
