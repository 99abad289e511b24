"""What torch.compile does in a worker, and how workers compile side by side."""
