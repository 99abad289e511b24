import torch

from tunebench_runner.loading.attention_calls import attention_calls


class Attending(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.project = torch.nn.Linear(8, 12)

    def forward(self, x):
        heads = self.project(x)
        attend = torch.nn.functional.scaled_dot_product_attention
        for _ in range(2):
            attend(heads, heads, x, torch.ones(5, 5, dtype=torch.bool), 0.1 if self.training else 0)
        attend(heads[:, :, :2], heads, heads, is_causal=True)
        return heads.sum().item()


def test_each_distinct_call_is_reported_until_the_model_needs_a_value():
    model = Attending()
    calls = attention_calls(model, (torch.ones(1, 2, 5, 8),), with_dropout=True)
    assert [list(call.values()) for call in calls] == [[12, 8, 0.1, True, False], [12, 12, 0.0, False, True]]
    assert not model.project.weight.is_meta
