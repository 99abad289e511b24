import time

import torch


class Net(torch.nn.Linear):
    def forward(self, x):
        if not torch.is_autocast_enabled("cpu"):
            time.sleep(0.005)
        return super().forward(x)


def build():
    return Net(8, 8), (torch.ones(2, 8),)
