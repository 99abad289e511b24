# Candidate "bf16", exported by tunebench.
# Measured on net.py · inference · AMD EPYC · 1 thread · torch 2.14.1+cu130.
# Versions: python 3.11.2, torch 2.14.1+cu130, cuda 13.0, transformers 5.27.1.
# 16.6 µs a step, 308× the speed of "eager" (95% interval 304–311).
version: 1
precision:
  autocast: bfloat16
