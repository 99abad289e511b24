version: 1
model: net.py
workload: {task: inference, threads: 1}
measure: {budget_s: 0.1}
baseline: eager
candidates:
  eager: {}
  bf16: {precision: {autocast: bfloat16}}
