"""Measures a user's command: the script runs as it is, and is held between its steps.

    server ── conductor ── the command, in a sandbox ──┬─ Python process, with an agent
                                                       └─ Python process, with an agent …

The conductor takes the place of a candidate's worker. An agent starts in each process that imports torch, and those
that reach a step connect to the conductor: one for each rank.
"""
