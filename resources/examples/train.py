"""An ordinary training script, for the tutorial. It knows nothing of tunebench, and downloads nothing."""

import argparse
import time

import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

CLASSES = 10
LENGTH = 512


class Tones(Dataset):
    """Noisy sine waves, labelled by their pitch."""

    def __len__(self) -> int:
        return 100_000

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        time.sleep(0.001)  # in place of reading a file from a network drive
        label = index % CLASSES
        noise = torch.randn(LENGTH, generator=torch.Generator().manual_seed(index))
        return torch.sin(torch.arange(LENGTH) * (label + 1) / 20) + 4 * noise, label


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=400)
    steps = parser.parse_args().steps

    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Linear(LENGTH, 1024), nn.GELU(), nn.Linear(1024, 1024), nn.GELU(), nn.Linear(1024, CLASSES)
    )
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
    loader = DataLoader(Tones(), batch_size=32, shuffle=True)

    start = time.perf_counter()
    for step, (waves, labels) in enumerate(loader, 1):
        loss = nn.functional.cross_entropy(model(waves), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 100 == 0:
            print(f"step {step}: loss {loss.item():.4f}")
        if step == steps:
            break
    print(f"{step} steps in {time.perf_counter() - start:.1f} s")
    torch.save(model.state_dict(), "model.pt")


if __name__ == "__main__":
    main()
