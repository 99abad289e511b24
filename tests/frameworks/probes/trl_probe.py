"""Runs a job through TRL's own SFT script, as far as its first step or through its steps."""

import dataclasses

import trl.trainer.sft_trainer  # noqa: F401 - before the forks
from exchange import serve
from trainer_jobs import forked, intercept, prepare
from trl.scripts import sft


def answer(job):
    parser = sft.make_parser()
    if job.get("fields"):
        return {"fields": [one.name for kind in parser.dataclass_types for one in dataclasses.fields(kind) if one.init]}
    arguments = parser.parse_args_and_config(["--config", job["file"], "--use_cpu"], fail_with_unknown_args=False)
    return intercept(
        lambda: sft.main(*arguments), job, lambda trainer: {"workload.sequence_length": trainer.args.max_length}
    )


prepare()
serve(forked(answer))
