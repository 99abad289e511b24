"""Proves the GPU path on this machine. It judges in Python, so that it runs where only torch is installed."""
