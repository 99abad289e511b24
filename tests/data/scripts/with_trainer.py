"""The Hugging Face Trainer, on padded batches whose length varies. It needs no download."""

import torch
import transformers

config = transformers.LlamaConfig(
    vocab_size=1000, hidden_size=128, intermediate_size=256, num_hidden_layers=2, num_attention_heads=4, pad_token_id=0
)
torch.manual_seed(0)
rows = [torch.randint(1, 1000, (int(length),)) for length in torch.randint(16, 96, (4000,))]


def collate(batch):
    tokens = torch.nn.utils.rnn.pad_sequence(batch, batch_first=True)
    return {
        "input_ids": tokens,
        "attention_mask": (tokens != 0).long(),
        "labels": tokens.masked_fill(tokens == 0, -100),
    }


arguments = transformers.TrainingArguments(
    "output", per_device_train_batch_size=4, num_train_epochs=50, save_steps=5, save_total_limit=1, report_to=[]
)
transformers.Trainer(transformers.LlamaForCausalLM(config), arguments, collate, rows).train()
