"""Applies settings to a script that knows nothing of them, through hooks in torch. `session.py` is the entry."""
