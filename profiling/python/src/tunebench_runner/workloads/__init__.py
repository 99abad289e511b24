"""What a step is, and how steps are timed."""
