version: 1 # a comment
model: "a/b"
workload: {task: training, batch_size: 4, ranks: 2, inputs: [{name: x, shape: [2, 3], dtype: float32}]}
candidates:
  eager: &base {}
  compiled: &fast
    <<: *base
    compile: {enabled: yes, options: {triton.cudagraphs: true}}
    sharding: {axis_dims: [1, -1, 1, 1, 1]}
    attention:
      backends:
        - flash
        - >-
          math
  again: *fast
