"""Writes the C++ for what is declared in Python: settings, the protocol's fields, and the `python` export."""
