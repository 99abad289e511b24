"""Each task's models, from tiny configs: they bind, and their inputs give a loss that reaches the weights."""

import pytest
import torch
import transformers as tf

import tunebench
from tunebench._settings.study_schema import WorkloadSpec
from tunebench_runner.loading.models import describe_model, load_model
from tunebench_runner.protocol.failures import KnownError

BLOCK = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
TEXT = BLOCK | {"vocab_size": 50}
LLAMA = TEXT | {"num_key_value_heads": 1, "bos_token_id": 1, "eos_token_id": 2}
VISION = BLOCK | {"image_size": 16, "patch_size": 4}
PAIR = {"vocab_size": 50, "d_model": 16, "encoder_layers": 2, "decoder_layers": 2, "max_position_embeddings": 32}
PAIR |= {"encoder_attention_heads": 2, "decoder_attention_heads": 2, "encoder_ffn_dim": 16, "decoder_ffn_dim": 16}
TOKENS = {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2, "decoder_start_token_id": 1}
WAVE = TEXT | {"conv_dim": [4], "conv_stride": [800], "conv_kernel": [800], "num_conv_pos_embedding_groups": 2}
ROPE = {"rope_parameters": {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 1, 1]}}
QWEN_VISION = {"depth": 1, "hidden_size": 16, "out_hidden_size": 16, "num_heads": 2, "intermediate_size": 16}
QWEN_TOKENS = {"image_token_id": 49, "video_token_id": 48, "vision_start_token_id": 47, "vision_end_token_id": 46}
T5 = {"vocab_size": 50, "d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 2, "num_heads": 2} | TOKENS
WHISPER = PAIR | TOKENS | {"num_mel_bins": 8, "max_source_positions": 10, "max_target_positions": 12}
BOTH = {"text_config": LLAMA, "vision_config": VISION}

MODELS = {
    "GPT2LMHeadModel": ("causal_lm", {"n_embd": 16, "n_layer": 2, "n_head": 2, "vocab_size": 50} | TOKENS),
    "MixtralForCausalLM": ("causal_lm", LLAMA | {"num_local_experts": 4}),
    "BertForMaskedLM": ("masked_lm", TEXT),
    "BertForSequenceClassification": ("sequence_classification", TEXT),
    "LlamaForSequenceClassification": ("sequence_classification", LLAMA),
    "BartForSequenceClassification": ("sequence_classification", PAIR),
    "BertForTokenClassification": ("token_classification", TEXT),
    "BertForQuestionAnswering": ("question_answering", TEXT),
    "T5ForConditionalGeneration": ("seq2seq_lm", T5),
    "BartForConditionalGeneration": ("seq2seq_lm", PAIR),
    "WhisperForConditionalGeneration": ("speech_seq2seq", WHISPER),
    "Wav2Vec2ForCTC": ("speech_ctc", WAVE),
    "Wav2Vec2ForSequenceClassification": ("audio_classification", WAVE),
    "ViTForImageClassification": ("image_classification", VISION),
    "ResNetForImageClassification": ("image_classification", {"embedding_size": 4, "hidden_sizes": [8], "depths": [1]}),
    "LlavaForConditionalGeneration": ("image_text_to_text", BOTH | {"image_token_id": 49}),
    "PaliGemmaForConditionalGeneration": (
        "image_text_to_text",
        {
            "text_config": LLAMA | {"head_dim": 8},
            "vision_config": VISION,
            "image_token_index": 49,
            "projection_dim": 16,
        },
    ),
    "Gemma3ForConditionalGeneration": (
        "image_text_to_text",
        BOTH | {"image_token_index": 49, "mm_tokens_per_image": 4},
    ),
    "Idefics3ForConditionalGeneration": (
        "image_text_to_text",
        BOTH | {"image_token_id": 49, "pad_token_id": 0},
    ),
    "Qwen2_5_VLForConditionalGeneration": (
        "image_text_to_text",
        {"text_config": LLAMA | ROPE, "vision_config": QWEN_VISION} | QWEN_TOKENS,
    ),
    "BertModel": ("feature_extraction", TEXT),
    "T5Model": ("feature_extraction", T5),
    "CLIPModel": ("feature_extraction", {"text_config": TEXT | TOKENS, "vision_config": VISION}),
    "BertForPreTraining": ("custom", TEXT),
}


def load(folder, name, weights=True, config=None, **workload):
    getattr(tf, name).config_class(**MODELS[name][1] | (config or {}), architectures=[name]).save_pretrained(folder)
    source = {"kind": "hub", "location": str(folder), "trusted": False}
    return load_model(source, WorkloadSpec(**{"task": "training", "random_weights": True} | workload), weights=weights)


@pytest.mark.parametrize("name", MODELS)
def test_an_architecture_binds_to_its_task_and_trains(tmp_path, name):
    model = load(tmp_path, name, batch_size=3)
    assert (model.task, type(model.module).__name__, model.batch_size) == (MODELS[name][0], name, 3)
    outputs = model.module(**model.samples[0])
    if model.task in ("feature_extraction", "custom"):
        assert len(outputs[0]) == 3
        return
    outputs.loss.backward()
    gradients = {key for key, one in model.module.named_parameters() if one.grad is not None and one.grad.any()}
    assert outputs.loss.isfinite()
    # In a vision-language model, this shows that the image has reached the text.
    reached = [key for key in gradients if "vis" in key or "projector" in key]
    assert reached if model.task == "image_text_to_text" else gradients


def test_the_task_can_be_overridden(tmp_path):
    model = load(tmp_path, "BertForMaskedLM", model_task="token_classification")
    assert isinstance(model.module, tf.BertForTokenClassification)
    with pytest.raises(KnownError, match="can be causal_lm, masked_lm"):
        load(tmp_path, "BertForMaskedLM", model_task="speech_ctc")


@pytest.mark.parametrize("name", [name for name in MODELS if name.startswith(("GPT2", "T5For", "Whisper", "Gemma3"))])
def test_fewer_layers_give_a_smaller_model_that_runs(tmp_path, name):
    whole, cut = describe_model(load(tmp_path, name, weights=False)), load(tmp_path, name, layers=1)
    dropped = {one["name"] for one in whole["parameters"]} - dict(cut.module.named_parameters()).keys()
    second = {one["name"] for one in whole["parameters"] if one["name"].split(".")[2:4].count("1")}
    assert dropped
    assert dropped == {key for key in second if "vision" not in key}
    assert cut.full_layer_count == 2
    assert cut.module(**cut.samples[0]).loss.isfinite()


def test_a_description_lists_tied_weights_once_and_needs_no_memory(tmp_path):
    model = load(tmp_path, "GPT2LMHeadModel", weights=False)
    described = describe_model(model)
    assert all(parameter.is_meta for parameter in model.module.parameters())
    assert described["parameters"][0] == {
        "name": "transformer.wte.weight",
        "shape": [50, 16],
        "dtype": "float32",
        "trainable": True,
    }
    assert "lm_head.weight" not in [one["name"] for one in described["parameters"]]
    assert described["config"]["n_head"] == 2


def test_a_sequence_must_have_room_for_the_image(tmp_path):
    with pytest.raises(KnownError, match="an image alone takes 16 tokens"):
        load(tmp_path, "LlavaForConditionalGeneration", sequence_length=8)


def test_labels_follow_an_edited_input(tmp_path):
    samples = [[{"name": "input_ids", "shape": [2, length]}] for length in (5, 9)]
    model = load(tmp_path, "GPT2LMHeadModel", inputs=samples)
    assert [tuple(sample["labels"].shape) for sample in model.samples] == [(2, 5), (2, 9)]
    assert (model.batch_size, model.sequence_length) == (2, None)


def test_a_loss_of_the_users_replaces_the_models(tmp_path):
    (tmp_path / "own.py").write_text(
        "def loss(outputs, labels):\n    assert outputs.loss is None\n    return labels.mean()"
    )
    model = load(tmp_path, "BertForSequenceClassification", config={"num_labels": 1}, loss=str(tmp_path / "own.py"))
    assert model.module(**model.samples[0] | {"labels": torch.full((4, 1), 7.0)})["loss"] == 7


@pytest.mark.skipif(torch.__version__ < "2.12", reason="there, mse_loss has no backward pass for mixed dtypes")
def test_regression_targets_keep_their_precision_under_bfloat16_weights(tmp_path):
    model = load(tmp_path, "BertForSequenceClassification", config={"num_labels": 1})
    module = tunebench.apply(model.module.eval(), {"precision": {"weights": "bfloat16"}})
    labels = torch.full((4, 1), 1001.0)  # 1000 in bfloat16
    outputs = module(**model.samples[0] | {"labels": labels})
    outputs.loss.backward()
    assert outputs.loss.item() == pytest.approx((outputs.logits - labels).square().mean().item(), rel=1e-5)
