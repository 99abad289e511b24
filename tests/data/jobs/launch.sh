#!/bin/bash
EXPERTS=8
ARGS=(
  --num-layers 4  # small
  --num-experts $EXPERTS
  --moe-layer-freq 2
)
torchrun pretrain_gpt.py "${ARGS[@]}" \
    --external-cuda-graph \
    --lr 1e-4 2>&1 | tee "log $USER.txt"
