"""A generator and a critic, each with its own optimizer. The critic is called three times a step."""

import torch
from torch import nn
from torch.nn.functional import softplus


def mlp(inputs, outputs):
    return nn.Sequential(
        nn.Linear(inputs, 512), nn.LeakyReLU(), nn.Linear(512, 512), nn.LeakyReLU(), nn.Linear(512, outputs)
    )


generator, critic = mlp(32, 128), mlp(128, 1)
generator_optimizer = torch.optim.Adam(generator.parameters(), 2e-4, betas=(0.5, 0.999))
critic_optimizer = torch.optim.RMSprop(critic.parameters(), 2e-4)
for _ in range(1_000_000):
    real, fake = torch.randn(128, 128).tanh(), generator(torch.randn(128, 32))
    critic_optimizer.zero_grad()
    (softplus(-critic(real)).mean() + softplus(critic(fake.detach())).mean()).backward()
    critic_optimizer.step()
    generator_optimizer.zero_grad()
    softplus(-critic(fake)).mean().backward()
    generator_optimizer.step()
