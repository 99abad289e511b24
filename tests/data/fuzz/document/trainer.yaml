base_model: org/model
adapter: lora
lora_r: 8
lora_target_modules: [q_proj, v_proj]
micro_batch_size: 2
sequence_len: 512
bf16: auto
flash_attention: true
torch_compile: auto
datasets: [{path: data.jsonl, type: alpaca}]
