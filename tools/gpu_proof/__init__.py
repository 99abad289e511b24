"""The proof that `./dev gpu-proof` packs. It drives the real command line, and imports nothing of tunebench."""
