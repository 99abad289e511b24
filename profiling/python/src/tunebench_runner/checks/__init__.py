"""Whether a candidate computes what the baseline does, and whether its settings took effect."""
