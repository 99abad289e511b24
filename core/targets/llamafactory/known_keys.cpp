#include "core/targets/llamafactory/known_keys.h"

#include "core/targets/transformers/known_keys.h"

namespace tb::llamafactory {

const KeyRules& keyRules() {
  using namespace trainer;
  using enum KeyRule::Effect;
  static const KeyRules kRules = withTrainerRules(
      {// Data, logs, generation and export.
       {"cache_dir use_fast_tokenizer split_special_tokens init_special_tokens low_cpu_mem_usage infer_backend "
        "offload_folder use_kv_cache infer_dtype hf_hub_token ms_hub_token om_hub_token print_param_status "
        "trust_remote_code export_* vllm_* sglang_* template dataset eval_dataset dataset_dir media_dir "
        "train_on_prompt "
        "mask_history streaming buffer_size mix_strategy interleave_probs overwrite_cache preprocessing_batch_size "
        "preprocessing_num_workers max_samples eval_num_beams ignore_pad_token_for_loss val_size eval_on_each_dataset "
        "tool_format default_system enable_thinking preserve_thinking tokenized_path data_shared_file_system "
        "use_swanlab "
        "swanlab_* compute_accuracy disable_shuffling early_stopping_steps plot_loss "
        "include_effective_tokens_per_second do_sample temperature top_p top_k num_beams max_length max_new_tokens "
        "repetition_penalty length_penalty skip_special_tokens ray_* enable_torch_profiler profiler_* profile_modules "
        "loraplus_lr_ratio loraplus_lr_embedding pissa_init pissa_iter pissa_convert"},
       // These count only beside a key that is read or listed.
       {"adapter_folder quantization_bit adapter_name_or_path quantization_method quantization_type "
        "double_quantization quantization_device_map kt_* "
        "freeze_trainable_layers freeze_trainable_modules freeze_extra_modules additional_target lora_alpha "
        "lora_dropout lora_rank lora_target use_rslora use_dora create_new_adapter module_dropout oft_* pref_* "
        "dpo_label_smoothing kto_* simpo_gamma ppo_* ref_model* reward_model* ld_alpha galore_* apollo_* badam_* "
        "hyper_parallel_args asft_alpha eaft_alpha fp8_backend fp8_enable_fsdp_float8_all_gather"},
       {"image_* video_* crop_to_patches use_audio_in_video audio_sampling_rate", Listed,
        "The sizes of images, video and audio are tunebench's own. Give the job's in workload.inputs."},
       {"resize_vocab add_tokens add_special_tokens new_special_tokens_config rope_scaling moe_aux_loss_coef "
        "upcast_layernorm upcast_lmhead_output",
        Listed, "It changes the model a little, which is measured without it."},
       {"use_reentrant_gc", Listed, "Checkpointing is measured for each whole layer, and not reentrant."},
       {"use_unsloth enable_liger_kernel use_v1_kernels use_kt shift_attn", ChangesStep, kOtherKernels},
       {"use_unsloth_gc", ChangesStep, kOffloaded},
       {"mixture_of_depths use_llama_pro", ChangesStep, kOtherModel},
       {"use_galore use_apollo use_badam use_adam_mini use_muon", ChangesStep, kOtherOptimizer},
       {"use_dft_loss use_asft_loss use_eaft_loss", ChangesStep, kOtherLoss},
       {"use_mca use_hyper_parallel", ChangesStep, kSharded},
       {"fp8", ChangesStep, kNoFp8}});
  return kRules;
}

}  // namespace tb::llamafactory
