"""The findings that a busy machine can give any sound candidate."""

FROM_NOISE = ("lead_not_confirmed", "disturbed", "uneven_steps", "slows_down")
