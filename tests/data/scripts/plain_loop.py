"""An image classifier's training loop, with the logs and checkpoints that such scripts write."""

import argparse
import pathlib
import time

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

parser = argparse.ArgumentParser()
parser.add_argument("--steps", type=int, default=100_000)
parser.add_argument("--batch", type=int, default=16)
parser.add_argument("--out", type=pathlib.Path, default=pathlib.Path("runs"))
args = parser.parse_args()


def block(inputs, outputs):
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1), nn.GroupNorm(4, outputs), nn.GELU())


torch.manual_seed(0)
model = nn.Sequential(
    block(3, 32), block(32, 32), block(32, 32), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, 10)
)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, args.steps)
loader = DataLoader(TensorDataset(torch.randn(512, 3, 32, 32), torch.randint(10, (512,))), args.batch, shuffle=True)

args.out.mkdir(exist_ok=True)
for stale in args.out.glob("step_*.pt"):
    stale.unlink()
torch.save(model.state_dict(), args.out / "last.pt")

times, step = [], 0
with (args.out / "train.log").open("w") as log:
    while step < args.steps:
        for images, labels in loader:
            start = time.perf_counter()
            loss = nn.functional.cross_entropy(model(images), labels, label_smoothing=0.1)
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            schedule.step()
            print(f"{step} {loss.item():.4f}", file=log, flush=True)
            times.append(time.perf_counter() - start)
            step += 1
            if step % 4 == 0:
                torch.save(model.state_dict(), args.out / "last.pt")
            if step == args.steps:
                break
print(f"loss {loss.item():.4f} median_step_ms {sorted(times)[len(times) // 2] * 1000:.2f}")
