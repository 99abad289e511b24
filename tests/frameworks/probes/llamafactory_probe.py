"""Runs a job through LLaMA-Factory's own entry point as far as its first step, as if the GPU had bfloat16."""

import dataclasses
import json
import sys
from pathlib import Path
from unittest import mock

from exchange import serve
from llamafactory.hparams import parser
from llamafactory.train import tuner
from trainer_jobs import forked, intercept, prepare


def answer(job):
    if job.get("fields"):
        return {"fields": [one.name for kind in parser._TRAIN_ARGS for one in dataclasses.fields(kind) if one.init]}
    sys.argv = ["llamafactory-cli", job["file"], "use_cpu=true"]
    with (
        mock.patch.object(parser, "is_torch_bf16_gpu_available", return_value=True),
        mock.patch.object(tuner, "get_train_args", wraps=tuner.get_train_args) as parse,
    ):

        def length(_trainer):
            return {"workload.sequence_length": parser.get_train_args(*parse.call_args.args)[1].cutoff_len}

        return intercept(tuner.run_exp, job, length)


prepare()
Path("data").mkdir(exist_ok=True)
rows = {"file_name": "../rows/train.jsonl", "columns": {"prompt": "text", "query": None, "response": "text"}}
Path("data/dataset_info.json").write_text(json.dumps({"rows": rows}))
serve(forked(answer))
