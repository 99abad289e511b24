# The example: a small GPT with random weights.
version: 1
model: tiny_gpt.py
workload:
  task: inference
  batch_size: 8
  sequence_length: 128
measure:
  budget_s: 20
baseline: eager
candidates:
  eager: {}  # PyTorch's defaults
  math-attention:
    attention:
      backends: [math]  # what runs when no fused kernel fits
  bf16:
    precision:
      autocast: bfloat16
  compiled:
    compile:
      enabled: true
  compiled-bf16:
    compile:
      enabled: true
    precision:
      autocast: bfloat16
