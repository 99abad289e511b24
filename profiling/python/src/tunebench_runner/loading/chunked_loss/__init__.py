"""A language model's head and loss, tile by tile, so that the logits are never held whole: the step of TRL's SFT."""
