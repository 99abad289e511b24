"""A plain loop over generate(), as a yardstick. Prints the time to the first token and for each later one as JSON."""

from __future__ import annotations

import argparse
import json
import statistics
import time

import torch
import transformers


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("model")
    for name in ("batch_size", "sequence_length", "new_tokens"):
        parser.add_argument(name, type=int)
    parser.add_argument("--settings")
    options = parser.parse_args()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    config = transformers.AutoConfig.from_pretrained(options.model)
    with torch.device(device):
        model = transformers.AutoModelForCausalLM.from_config(config).eval()
        prompt = torch.randint(config.vocab_size, (options.batch_size, options.sequence_length))
    if options.settings:
        import tunebench

        tunebench.apply(model, options.settings)

    def milliseconds(tokens: int) -> float:
        start = time.perf_counter()
        model.generate(
            prompt, attention_mask=torch.ones_like(prompt), max_new_tokens=tokens, min_new_tokens=tokens
        ).cpu()
        return (time.perf_counter() - start) * 1000

    whole, first = (
        statistics.median([milliseconds(tokens) for _ in range(9)][3:]) for tokens in (options.new_tokens, 1)
    )
    print(json.dumps({"first_token_ms": first, "token_ms": (whole - first) / (options.new_tokens - 1)}))


if __name__ == "__main__":
    main()
