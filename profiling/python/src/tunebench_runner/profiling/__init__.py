"""Traces, and the facts that are read from them."""
