"""Loads a model, its weights and its inputs from any source."""
