// What each key of Axolotl 0.21 means for a measurement.

#include "core/targets/transformers/known_keys.h"

#include "core/targets/axolotl/config.h"

namespace tb::axolotl {

const KeyRules& keyRules() {
  using namespace trainer;
  using enum KeyRule::Effect;
  static const KeyRules kRules{
      // Data, schedules, logs, evaluation and saving.
      {"strict *resume_from_checkpoint* dataset* test_datasets pretraining_dataset shuffle_* skip_prepare_dataset "
       "num_dataset_shards_to_save dataloader_drop_last remove_unused_columns push_dataset_to_hub hf_use_auth_token "
       "device device_map world_size local_rank ddp ddp_timeout seed do_causal_lm_eval do_bench_eval eval_* "
       "evals_per_epoch bench_* "
       "metric_for_best_model greater_is_better loss_watchdog_* excess_length_strategy min_sample_len max_prompt_len "
       "sample_packing_* multipack_* pretrain* streaming* curriculum_sampling val_set_size special_tokens tokens "
       "added_tokens_overrides max_steps num_epochs warmup_* save_* saves_per_epoch dynamic_checkpoint logging_* "
       "early_stopping_patience load_best_model_at_end use_tensorboard *profiler* include_t* max_memory "
       "gpu_memory_limit low_cpu_mem_usage chat_template* eot_tokens default_system_message *_derived_model "
       "generate_samples "
       "num_generation_samples generation_* base_model_config tokenizer_* processor_* trust_remote_code "
       "experimental_skip_move_to_device output_dir hub_* train_on_inputs learning_rate embedding_lr* weight_decay "
       "lr_* cosine_* adam_* jagged_* loraplus_* *mlflow* *wandb* *comet* *swanlab* debug eta_min evaluation_strategy "
       "base_model_ignore_patterns gradio_* *trackio* *otel_* use_ray ray_* "
       "resources_per_worker merge_* role_boundaries mean_resizing_embeddings fix_untrained_tokens export "
       "torchdistx_path quantization is_preprocess preprocess_iterable total_num_tokens total_supervised_tokens "
       "axolotl_config_path model_revision revision_of_model max_packed_sequence_len"},
      // These count only beside a key that is read or listed.
      {"lora_r lora_alpha lora_dropout lora_target_modules lora_target_linear lora_modules_to_save lora_fan_in_fan_out "
       "lora_on_cpu peft_use_dora peft_use_rslora peft_init_lora_weights qlora_sharded_model_loading fsdp_version "
       "fsdp_final_state_dict_type fp8_* dpo_* kto_* orpo_* simpo_* cpo_* rl_beta trl vllm relora_* dion_* qgalore_* "
       "eaft_* lisa_step_interval lisa_layers_attribute heads_k_stride ring_attn_func tiled_mlp_* pose_* "
       "chunked_cross_entropy_num_chunks num_labels float32 center_rewards_coefficient precompute_ref_log_probs "
       "rpo_alpha label_balance_window_optim_steps nf4_backend"},
      {"dataloader_* accelerator_config", Listed, kNoLoader},
      {"lora_mlp_kernel lora_qkv_kernel lora_o_kernel lora_embedding_kernel", Listed,
       "Axolotl's LoRA kernels compute what peft's do, which are measured."},
      {"group_by_length batch_flattening balance_labels fa_varlen_kwargs_in_collator", Listed,
       "Rows are drawn at random and padded here."},
      {"ddp_* dp_replicate_size", Listed, "One rank is measured, without the averaging of gradients."},
      {"gradient_checkpointing_kwargs", Listed, "Checkpointing is measured for each whole layer, and not reentrant."},
      {"image_*", Listed, "The sizes of images are tunebench's own. Give the job's in workload.inputs."},
      {"resize_token_embeddings_to_32x shrink_embeddings embeddings_skip_upcast neftune_noise_alpha gc_* "
       "torch_empty_cache_steps optim_args auto_find_batch_size bnb_config_kwargs flex_attn_compile_kwargs fp32_norm* "
       "lora_fp32_gradients noisy_embedding_alpha rope_scaling",
       Listed, "It changes a step a little, which is measured without it."},
      {"plugins", ChangesStep, "Plugins replace kernels, the loss or the trainer."},
      {"liger_* cut_cross_entropy unsloth_* flash_attn_* flash_optimum fused_attn_kernel use_kernels tiled_mlp "
       "experts_implementation sdpa_varlen large_head_attention scaling_softmax* s2_attention use_scattermoe "
       "use_sonicmoe *_kernels *_attn_impl llama4_linearized_experts",
       ChangesStep, kOtherKernels},
      {"rl reward_model process_reward_model use_eaft use_dft ebft diffusion* trainer_cls kd_*", ChangesStep,
       kOtherLoss},
      {"deepspeed deepcompile", ChangesStep, "DeepSpeed runs the step, with an optimizer and casts of its own."},
      {"fsdp fsdp_config", ChangesStep, kSharded},
      {"activation_offloading layer_offloading ple_cpu_offload", ChangesStep, kOffloaded},
      {"selective_checkpointing", ChangesStep, "Checkpointing is measured for each whole layer."},
      {"fp8", ChangesStep, kNoFp8},
      {"qat gptq quantize_moe_experts model_quantization_config* use_onebitllms lora_target_parameters "
       "lora_rank_pattern lora_alpha_pattern peft peft_* relora mixlora_* lora_exclude_modules nvfp4_merge_aware",
       ChangesStep, kOtherAdapter},
      {"unfrozen_parameters lisa_n_layers", ChangesStep,
       "All layers are trained here. List the job's frozen ones in workload.frozen."},
      {"overrides_of_model_config overrides_of_model_kwargs model_config model_kwargs cls_model_config use_pose",
       ChangesStep, kOtherModel},
      {"optim_target_modules", ChangesStep, kOtherOptimizer},
      {"full_determinism", ChangesStep, "The job allows only deterministic kernels."}};
  return kRules;
}

}  // namespace tb::axolotl
