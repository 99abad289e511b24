"""What a launched job does after its first steps, such as evaluating, saving and resuming, works as it does alone."""

import json
import subprocess
import sys

import pytest

START = """
import copy, json, sys, torch
from torch import nn
from torch.utils.data import DataLoader, get_worker_info
torch.manual_seed(0)
model = nn.Sequential(nn.Conv2d(3, 4, 3), nn.Tanh(), nn.Conv2d(4, 2, 3))
images = torch.randn(2, 3, 8, 8)

def train(optimizer, steps=10):
    for _ in range(steps):
        optimizer.zero_grad()
        model(images).square().mean().backward()
        optimizer.step()

def weights():
    return torch.cat([one.flatten() for one in model.parameters()]).tolist()
"""
RESUMING = """
from safetensors.torch import save_file
optimizer = torch.optim.Adam(model.parameters(), 0.01, fused="fused" in sys.argv or None)
if "resume" in sys.argv:
    for part, state in zip((model, optimizer), torch.load("first.pt")):
        part.load_state_dict(state)
train(optimizer)
torch.save([model.state_dict(), optimizer.state_dict()], "second.pt" if "resume" in sys.argv else "first.pt")
save_file(model.state_dict(), "model.safetensors")
print(json.dumps([optimizer.state_dict()["param_groups"][0]["fused"], weights()]))
"""
FUSED = {"training": {"optimizer": "fused"}}


def output_of(cli, code, settings=None, *arguments):
    command = [sys.executable, cli.write("job.py", START + code), *arguments]
    if settings:
        command = [cli.program, "launch", cli.write("settings.json", settings), "--", *command]
    done = subprocess.run(command, cwd=cli.folder, env=cli.environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_a_checkpoint_resumes_the_same_with_and_without_the_settings(cli):
    settings = FUSED | {"memory_format": "channels_last"}
    output_of(cli, RESUMING, None, "fused")
    expected = pytest.approx(output_of(cli, RESUMING, None, "resume")[1], abs=1e-4)
    assert output_of(cli, RESUMING, {"memory_format": "channels_last"}, "resume")[1] == expected
    assert output_of(cli, RESUMING, settings)[0] is None
    assert output_of(cli, RESUMING, None, "resume")[1] == expected
    assert output_of(cli, RESUMING, settings, "resume") == [None, expected]


def test_weights_may_be_unfrozen_and_optimizers_added(cli):
    code = """
model[0].requires_grad_(False)
optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9, weight_decay=0.1)
train(optimizer)
model.requires_grad_()
train(optimizer)
table = nn.Embedding(4, 2, sparse=True)
table(torch.tensor([1])).sum().backward()
torch.optim.SGD(table.parameters(), 0.1).step()
print(json.dumps([optimizer.param_groups[0]["fused"], weights()]))
"""
    assert output_of(cli, code, FUSED) == [True, pytest.approx(output_of(cli, code)[1], abs=1e-5)]


def test_a_compiled_optimizer_follows_its_schedule_and_its_rate_stays_a_number(cli):
    code = """
torch.compiler.set_stance(force_backend="eager")
optimizer = torch.optim.Adam(model.parameters(), 0.01)
schedule = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)
for _ in range(10):
    train(optimizer, 1)
    schedule.step()
print(json.dumps([optimizer.param_groups[0]["lr"], *weights()]))
"""
    launched = output_of(cli, code, {"training": {"optimizer": "compiled"}})
    assert launched == pytest.approx(output_of(cli, code), abs=1e-5)


def test_each_epochs_loader_has_the_workers_and_bfloat16_reaches_numpy(cli):
    code = """
optimizer, seen = torch.optim.SGD(model.parameters(), 0.1), []
for epoch in range(2):
    seen += DataLoader([0], collate_fn=lambda _: get_worker_info() is not None)
    train(optimizer)
with torch.no_grad(), torch.autocast("cpu", torch.float16):
    outputs = model(images) @ torch.ones(4, 4)
print(json.dumps([seen, str(outputs.dtype), outputs.numpy().tolist() == outputs.tolist()]))
"""
    settings = {"data": {"workers": 1}, "precision": {"autocast": "bfloat16"}}
    assert output_of(cli, code, settings) == [[True, True], "torch.bfloat16", True]


def test_accelerates_autocast_survives_a_graph_break_and_its_model_can_be_unwrapped(cli):
    code = """
from accelerate import Accelerator
model[1].register_forward_hook(lambda *_: torch._dynamo.graph_break())
accelerator = Accelerator(mixed_precision="bf16", cpu=True)
model, optimizer = accelerator.prepare(model, torch.optim.SGD(model.parameters(), 0.1))
train(optimizer)
print(json.dumps(accelerator.unwrap_model(model, keep_fp32_wrapper=False)(images).shape))
"""
    assert output_of(cli, code, {"compile": {"enabled": True, "backend": "eager"}}) == [2, 2, 4, 4]


def test_outputs_can_be_collected_although_a_cuda_graph_would_reuse_their_memory(cli):
    code = """
static = torch.zeros(2, 2, 4, 4)
def reusing(graph, _, **__):
    return lambda *inputs: [static.copy_(graph(*inputs)[0])]
torch.compiler.set_stance(force_backend=reusing)
with torch.no_grad():
    first, second = model(images), model(-images)
print(json.dumps(torch.equal(first, second)))
"""
    assert not output_of(cli, code, {"compile": {"enabled": True, "mode": "reduce-overhead"}})


def test_an_evaluation_may_need_another_attention_kernel(cli):
    code = """
class Attention(nn.Linear):
    def forward(self, values):  # A CPU's flash kernel has no dropout.
        values = super().forward(values)
        return nn.functional.scaled_dot_product_attention(values, values, values, dropout_p=0.5 - self.training / 2)
model = Attention(8, 8)
train(torch.optim.SGD(model.parameters(), 0.1))
with torch.no_grad():
    print(json.dumps(model.eval()(images).shape))
"""
    assert output_of(cli, code, {"attention": {"backends": ["flash"]}}) == [2, 3, 8, 8]
