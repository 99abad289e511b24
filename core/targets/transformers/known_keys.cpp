#include "core/targets/transformers/known_keys.h"

namespace tb::trainer {
namespace {

using enum KeyRule::Effect;

const KeyRules kArgumentRules{
    {"per_device_train_batch_size gradient_accumulation_steps max_grad_norm optim bf16 fp16 tf32 torch_compile "
     "torch_compile_backend torch_compile_mode activation_checkpointing gradient_checkpointing use_cpu no_cuda"},
    {"output_dir overwrite_output_dir num_train_epochs max_steps learning_rate lr_scheduler_type lr_scheduler_kwargs "
     "warmup_steps warmup_ratio weight_decay adam_beta1 adam_beta2 adam_epsilon average_tokens_across_devices "
     "bf16_full_eval fp16_full_eval logging_dir logging_strategy logging_steps logging_first_step log_on_each_node "
     "logging_nan_inf_filter include_num_input_tokens_seen include_tokens_per_second log_level log_level_replica "
     "disable_tqdm report_to run_name project trackio_space_id trackio_bucket_id trackio_static_space_id eval_strategy "
     "evaluation_strategy eval_steps eval_delay per_device_eval_batch_size per_gpu_eval_batch_size "
     "prediction_loss_only "
     "eval_on_start eval_do_concat_batches eval_use_gather_object eval_accumulation_steps include_for_metrics "
     "include_inputs_for_metrics batch_eval_metrics jit_mode_eval save_only_model save_strategy save_steps "
     "save_safetensors save_on_each_node save_total_limit enable_jit_checkpoint push_to_hub push_to_hub_model_id "
     "push_to_hub_organization push_to_hub_token hub_token hub_private_repo hub_model_id hub_strategy hub_always_push "
     "hub_revision load_best_model_at_end metric_for_best_model greater_is_better ignore_data_skip "
     "restore_callback_states_from_checkpoint seed data_seed dataloader_drop_last dataloader_in_order "
     "remove_unused_columns label_names length_column_name ddp_backend ddp_timeout debug skip_memory_metrics do_train "
     "do_eval do_predict resume_from_checkpoint local_rank liger_kernel_config fsdp_min_num_params "
     "fsdp_transformer_layer_cls_to_wrap ray_scope past_index tpu_metrics_debug use_legacy_prediction_loop "
     "fp16_backend fp16_opt_level half_precision_backend sortish_sampler predict_with_generate generation_max_length "
     "generation_num_beams generation_config"},
    {"dataloader_num_workers dataloader_pin_memory dataloader_persistent_workers dataloader_prefetch_factor "
     "dataloader_multiprocessing_context accelerator_config",
     Listed, kNoLoader},
    {"group_by_length train_sampling_strategy", Listed, "Rows are drawn at random here, not grouped by their length."},
    {"ddp_find_unused_parameters ddp_bucket_cap_mb ddp_broadcast_buffers ddp_static_graph", Listed,
     "One rank is measured, without the averaging of gradients."},
    {"activation_checkpointing_kwargs gradient_checkpointing_kwargs", Listed,
     "Checkpointing is measured for each whole layer, and not reentrant."},
    {"label_smoothing_factor neftune_noise_alpha torch_empty_cache_steps use_cache optim_args", Listed,
     "It adds a little work to a step, which is measured without it."},
    {"auto_find_batch_size", Listed, "The job may halve its batch until it fits; the stated one is measured."},
    {"deepspeed", ChangesStep, "DeepSpeed runs the step, with an optimizer and casts of its own."},
    {"fsdp fsdp_config parallelism_config mp_parameters tpu_num_cores", ChangesStep, kSharded},
    {"use_liger_kernel use_ipex", ChangesStep, kOtherKernels},
    {"optim_target_modules adafactor", ChangesStep, kOtherOptimizer},
    {"full_determinism", ChangesStep, "The job allows only deterministic kernels."},
    {"per_gpu_train_batch_size torchdynamo use_mps_device", ChangesStep, "This old key is not read. Use today's."}};

}  // namespace

bool isTrainingArgument(std::string_view key) {
  static const std::set<std::string, std::less<>> kNames = [] {
    std::set<std::string, std::less<>> names;
    for (const KeyRule& rule : kArgumentRules) {
      for (std::string& name : split(rule.patterns, ' ')) names.insert(std::move(name));
    }
    return names;
  }();
  return kNames.contains(key);
}

KeyRules withTrainerRules(KeyRules own) {
  own.insert(own.end(), kArgumentRules.begin(), kArgumentRules.end());
  own.push_back(
      {"_target_ nproc_per_node nnodes node_rank master_addr master_port rdzv_* standalone num_processes "
       "num_machines machine_rank main_process_* multi_gpu num_gpus config config_file accelerate_config"});
  own.push_back({"use_fsdp use_deepspeed use_megatron_lm use_parallelism_config", ChangesStep, kSharded});
  return own;
}

const KeyRules& scriptRules() {
  static const KeyRules kRules = [] {
    KeyRules rules = withTrainerRules({});
    rules.insert(
        rules.end(),
        {{"hydra model.name *_dir *_file *_files data_path *_data_path dataset* *tokenizer* preprocessing_* "
          "overwrite_cache "
          "max_train_samples max_eval_samples max_predict_samples trust_remote_code token use_auth_token "
          "low_cpu_mem_usage validation_split_percentage streaming "
          "keep_linebreaks lazy_preprocess wandb* *_column *_column_name *_lr lr"},
         {"*lora* *peft* *adapter* *quant* bits load_in_* bnb_*", ChangesStep,
          "The script's own key for an adapter or for quantizing, whose meaning is not known. Set workload.adapter."},
         {"*freeze* *frozen* tune_* *trainable*", ChangesStep,
          "The script's own key for what is trained, whose meaning is not known. Set workload.frozen."},
         {"*liger* *unsloth* *flash* *xformers*", ChangesStep, kOtherKernels},
         {"*fp8*", ChangesStep, kNoFp8},
         {"*deepspeed* *fsdp* *offload*", ChangesStep, kSharded},
         {"*dpo* *grpo* *teacher* *distil* *reward* loss_type", ChangesStep, kOtherLoss},
         {"config_name config_overrides model_type", ChangesStep, kOtherModel}});
    return rules;
  }();
  return kRules;
}

}  // namespace tb::trainer
