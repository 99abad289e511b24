"""The process that runs models for the tunebench programs. Not a public interface: see docs/architecture.md.

It reports facts and decides nothing. `server` and what it imports must load without torch.
"""
