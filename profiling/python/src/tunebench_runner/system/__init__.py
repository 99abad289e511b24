"""The machine: its processes, memory and devices, and the other ranks."""
