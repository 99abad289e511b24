"""Takes a file through Accelerate's launcher, and reads the variables that it sets as a job's Accelerator would."""

import dataclasses
import os
from unittest import mock

from accelerate.commands.config.config_args import ClusterConfig
from accelerate.commands.launch import _validate_launch_command, launch_command_parser
from accelerate.utils import TorchDynamoPlugin
from accelerate.utils.launch import prepare_multi_gpu_env, prepare_simple_launcher_cmd_env
from dynamo_state import describe_compiling
from exchange import serve


def answer(job):
    if job.get("fields"):
        return {"fields": [one.name for one in dataclasses.fields(ClusterConfig)]}
    arguments, _, _ = _validate_launch_command(
        launch_command_parser().parse_args(["--config_file", job["file"], "train.py"])
    )
    variables = (
        prepare_multi_gpu_env(arguments) if arguments.use_fsdp else prepare_simple_launcher_cmd_env(arguments)[1]
    )
    with mock.patch.dict(os.environ, variables):
        plugin = TorchDynamoPlugin()
    resolved = {
        "precision.autocast": {"bf16": "bfloat16", "fp16": "float16"}.get(variables["ACCELERATE_MIXED_PRECISION"]),
        "training.activation_checkpointing": variables.get("FSDP_ACTIVATION_CHECKPOINTING") == "true",
    }
    return {"resolved": describe_compiling(plugin) | resolved}


serve(answer)
