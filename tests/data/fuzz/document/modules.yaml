command: python train.py --batch 4
workload: {task: generation, new_tokens: 8}
candidates:
  a:
    generation: {cache: static}
    precision: {autocast: bfloat16}
    modules:
      "layers.*.rotary": {precision: {autocast: null}}
      "**.mlp": {compile: {enabled: true, mode: max-autotune}}
