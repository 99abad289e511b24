"""Tests the GPU path on this machine. Its checks are in Python, so that it runs where only torch is installed."""
