"""Small transformers models with seeded weights, large enough that a fault in a cache shows."""

import torch
import transformers

SIZES = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 4, "num_key_value_heads": 2}
SIZES |= {"num_hidden_layers": 2, "vocab_size": 96, "initializer_range": 0.2}


def built(kind, config):
    torch.manual_seed(0)
    model = kind.from_config(config).eval()
    model.config.architectures = [type(model).__name__]
    return model


def llama(**sizes):
    return built(transformers.AutoModelForCausalLM, transformers.LlamaConfig(**SIZES | sizes))


def mixtral():
    return built(transformers.AutoModelForCausalLM, transformers.MixtralConfig(**SIZES, num_local_experts=4))


def mamba():
    config = transformers.MambaConfig(hidden_size=32, num_hidden_layers=2, vocab_size=96, state_size=4)
    return built(transformers.AutoModelForCausalLM, config)


def t5():
    config = transformers.T5Config(
        d_model=32, d_kv=8, d_ff=64, num_layers=2, num_heads=4, vocab_size=96, decoder_start_token_id=0
    )
    return built(transformers.AutoModelForSeq2SeqLM, config)


def whisper():
    layers = {f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in PARTS.items()}
    tokens = {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2, "decoder_start_token_id": 1}
    config = transformers.WhisperConfig(
        d_model=32,
        vocab_size=96,
        max_source_positions=20,
        num_mel_bins=8,
        begin_suppress_tokens=None,
        **layers,
        **tokens,
    )
    return built(transformers.AutoModelForSpeechSeq2Seq, config)


PARTS = {"layers": 1, "attention_heads": 2, "ffn_dim": 32}
