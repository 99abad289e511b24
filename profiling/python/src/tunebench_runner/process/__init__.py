"""The server, its workers, and the processes of a candidate on several ranks.

    server ── conductor ──┬─ node ── torchrun ──┬─ rank server ── worker
                          └─ srun ── node …     └─ rank server ── worker

The conductor takes the place of the candidate's worker: it gives each call to every rank, and answers for them all.
A node relays between its standard streams and the ranks on one machine. torchrun puts what it starts in sessions of
their own, out of the server's reach, so each rank has a server of its own, which suspends its worker and sees it die.
Each of these ends, with all that it started, when its input closes.
"""
