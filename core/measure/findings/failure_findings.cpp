#include "core/measure/findings/failure_findings.h"

#include <fmt/core.h>

#include "core/base/units.h"

namespace tb {
namespace {

constexpr std::size_t kLongestCause = 400;

/// How one kind of failure is reported. {0} is the runner's text; in `message`, {1} is the phase.
struct Wording {
  std::string_view kind;
  Status status;
  std::string_view code;
  std::string_view message;
  std::string_view fix;
};

constexpr std::string_view kLessMemory = "Use a smaller batch or sequence, or a lower precision.";

// The last row takes any other kind.
constexpr Wording kWordings[] = {
    {"crash", Status::Crash, "crash", "The process died while {1}, with {0}",
     "The log has its last output and its stack."},
    {"timeout", Status::Timeout, "timeout", "It was still {1} after {0}",
     "If it is only slow, raise measure.timeout_s. The log has the stack at which it was stopped."},
    {"out_of_memory", Status::Error, "out_of_memory", "Memory ran out while {1}: {0}", kLessMemory},
    {"device_busy", Status::Error, "device_busy", "The GPU allows one process at a time, and another is using it",
     "nvidia-smi shows that process, and the compute mode. An exported model uses two processes, so it needs the "
     "default mode."},
    {"no_toolkit", Status::Unavailable, "no_toolkit", "AOTInductor needs the CUDA Toolkit, and torch found none",
     "Install the Toolkit for torch's CUDA version, or name its folder in CUDA_HOME."},
    {"unsupported_setting", Status::Unavailable, "setting_unavailable", "{0}", "Change that setting."},
    {"invalid_setting", Status::Invalid, "invalid_setting", "{0}", "Change that setting."},
    {"no_compiler", Status::Unavailable, "no_compiler", "Inductor found no C++ compiler",
     "Install g++, or name a compiler in CXX."},
    {"no_attention_kernel", Status::Error, "no_attention_kernel",
     "None of the allowed attention kernels fits this model",
     "Allow more in attention.backends. Dropout, masks and float32 each rule some kernels out; the log says which."},
    {"graph_break", Status::Error, "graph_break", "compile.fullgraph forbids a graph break: {0}",
     "Turn compile.fullgraph off, or rewrite that line."},
    {"recompile_limit", Status::Error, "recompile_limit", "The recompile limit was reached under compile.fullgraph",
     "Remove what keeps changing, or raise compile.recompile_limit."},
    {"compile_failed", Status::Error, "compile_failed", "The compiler failed: {0}",
     "Try another mode or backend. The log has the compiler's output."},
    {"capture_failed", Status::Error, "capture_failed", "A CUDA graph cannot be captured: {0}",
     "Remove the capture hazards, or capture less: cuda_graph.modules, or compile.mode: reduce-overhead."},
    {"no_native_runner", Status::Unavailable, "no_native_runner", "The native runner cannot be used: {0}",
     "Build it for this torch with `tunebench build-native`."},
    {"collector_unavailable", Status::Error, "collector_unavailable", "Our collector could not be used. {0}",
     "`tunebench doctor --self-test` tests it."},
    {"not_exportable", Status::Unavailable, "not_exportable", "The model cannot be exported: {0}",
     "Use runtime: python, or another runtime."},
    {"no_operator", Status::Unavailable, "no_operator", "The operator {0} is not in any library that libtorch can load",
     "Use runtime: python. An operator that is written in Python cannot run outside it."},
    {"file_changed", Status::Error, "file_changed", "{0} has changed since the run was started",
     "Run again once it is written, or give a copy that training does not write to."},
    {"bad_exported_file", Status::Error, "bad_exported_file", "The model cannot be loaded: {0}",
     "Give a file from torch.jit.save, torch.export.save or AOTInductor. Weights belong in workload.weights."},
    {"bad_inputs", Status::Error, "bad_inputs", "The inputs do not suit the exported model: {0}",
     "List them in workload.inputs as it was exported, such as [{{shape: [8, 128], dtype: int64, high: 1000}}]."},
    {"untrusted", Status::Error, kUntrustedCode, "This model {0}",
     "If you trust its authors, allow that with --trust-remote-code."},
    {"model_not_found", Status::Error, "model_not_found", "The model cannot be loaded: {0}",
     "Check its name and your connection. A private model needs `hf auth login`."},
    {"gated_no_token", Status::Error, "gated_model", "This model is gated, and no Hugging Face token is set. See {0}",
     "Accept its terms on that page. Then run `hf auth login`, or set HF_TOKEN."},
    {"gated_no_access", Status::Error, "gated_model", "This model is gated, and your token has no access. See {0}",
     "Accept its terms on that page, with the account that `hf auth whoami` shows, and wait for approval. A "
     "fine-grained token also needs permission to read gated repositories."},
    {"download_failed", Status::Error, "download_failed", "The download failed: {0}",
     "Check your connection and the disk's free space, and try again."},
    {"no_weights", Status::Error, "model_not_found", "The model's weights cannot be loaded: {0}",
     "Give some in workload.weights, or measure without them: workload.random_weights, or --random-weights."},
    {"bad_weights", Status::Error, "bad_weights", "The weights cannot be read: {0}",
     "Download or copy them again. They must be safetensors, or a state dict from torch.save."},
    {"no_state_dict", Status::Error, "bad_weights", "The weights cannot be read: {0}",
     "Save only this model's weights: torch.save(model.state_dict(), FILE)."},
    {"pickled_objects", Status::Error, "pickled_objects", "Only tensors are read from a pickle, and {0}",
     "Save the tensors alone, as with torch.save(model.state_dict(), FILE)."},
    {"parses_arguments", Status::Error, "model_error", "The model's code parses a command line, and gets none: {0}",
     "Parse it under if __name__ == \"__main__\", or give those arguments defaults."},
    {"disk_full", Status::Error, "disk_full", "A disk filled up while {1}: {0}",
     "Free some space, or point TMPDIR and TORCHINDUCTOR_CACHE_DIR at a larger disk."},
    {"unmatched_weights", Status::Error, "unmatched_weights", "The weights' keys do not match the model: {0}",
     "Give this model's own weights. For weights with another head, set workload.model_task."},
    {"bad_config", Status::Error, "bad_config", "The model's config.json cannot be used: {0}",
     "Fix it, or save it again with save_pretrained."},
    {"unknown_model_type", Status::Error, "unsupported_model", "The model's type is unknown: {0}",
     "Check config.json, or upgrade that package. Any other model can be wrapped in a file.py that defines build()."},
    {"unknown_task", Status::Error, "unsupported_model", "The model cannot be bound to a task: {0}",
     "Choose one in workload.model_task, or with --model-task."},
    {"unknown_name", Status::Error, "model_not_found", "{0}", "Check its name."},
    {"no_module", Status::Error, "model_not_found", "This Python cannot import {0}",
     "Check its name, and install it or add its folder to PYTHONPATH."},
    {"no_package", Status::Error, "no_package", "This workload needs {0}, which this Python lacks",
     "Install it with `pip install {0}`."},
    {"bad_adapter", Status::Error, "bad_adapter", "The adapter cannot be added: {0}",
     "Change workload.adapter. `tunebench inspect` lists the model's modules."},
    {"no_adapter_targets", Status::Error, "no_adapter_targets", "peft has no default targets for {0}",
     "Name its modules in workload.adapter.targets, or give all-linear."},
    {"bad_adapter_config", Status::Error, "bad_config", "The adapter's adapter_config.json cannot be used: {0}",
     "Fix it, or save it again with save_pretrained."},
    {"no_base_model", Status::Error, "model_not_found", "The adapter's base model cannot be found: {0}",
     "Give its Hugging Face id or its folder as base_model_name_or_path, in adapter_config.json."},
    {"not_lora", Status::Error, "unsupported_model", "This adapter is {0}, and only LoRA can be loaded",
     "Load it in a file.py that defines build(), or measure the job's command: tunebench run -- python train.py"},
    {"nothing_to_freeze", Status::Error, "bad_frozen", "In workload.frozen, {0}",
     "A pattern matches whole names, such as layers.0 or *_proj. `tunebench inspect` lists the modules."},
    {"all_frozen", Status::Error, "bad_frozen", "Every parameter is frozen, so nothing is trained",
     "Freeze less, or exempt some in workload.frozen, as in '!lm_head'."},
    {"no_inputs", Status::Error, "no_inputs", "No inputs are known for {0}",
     "Give them in workload.inputs_file, or list their names and shapes in workload.inputs."},
    {"bad_input_spec", Status::Error, "bad_inputs", "The inputs cannot be made: {0}", "Change workload.inputs."},
    {"bad_inputs_file", Status::Error, "bad_inputs", "The inputs cannot be read: {0}",
     "Give tensors by name, in .safetensors or .npz, or what build() would return as inputs, from torch.save."},
    {"sizes_disagree", Status::Error, "fixed_size", "{0}", "Remove that size from the study, or change the inputs."},
    {"bad_loss_file", Status::Error, "bad_loss", "The loss function cannot be used: {0}",
     "Write it as loss(outputs, labels): the model's outputs, and then any inputs by name. It returns a tensor."},
    {"no_transformers", Status::Error, "no_transformers",
     "Hugging Face models need transformers, which this Python lacks", "Install it with `pip install transformers`."},
    {"bad_model_file", Status::Error, "bad_model_file", "The model file cannot be used: {0}",
     "build() must return (module, example_inputs), the inputs being a tuple, a dict or a list of them. To measure a "
     "whole script, give its command: tunebench run -- python train.py"},
    {"fixed_size", Status::Error, "fixed_size", "{0}", "Add that parameter to it, or remove the size from the study."},
    {"bad_workload", Status::Error, "bad_workload", "The workload does not suit the model: {0}",
     "Change the workload."},
    {"cannot_generate", Status::Error, "cannot_generate", "{0} has no generate() that takes max_new_tokens",
     "Give a model that generates, or another task. For a transformers model, check workload.model_task."},
    {"stops_early", Status::Error, "stops_early", "generate() called the model for {0} tokens",
     "It must call the model's forward for each token, and not stop early: let it take min_new_tokens."},
    {"uneven_batch", Status::Unavailable, "uneven_batch", "The batch cannot be shared among the ranks: {0}",
     "Make workload.batch_size, which counts all ranks, a multiple of dp × fsdp."},
    {"uneven_ranks", Status::Unavailable, "uneven_ranks", "{0}", "Make workload.ranks a multiple of the nodes."},
    {"too_few_gpus", Status::Unavailable, "too_few_gpus", "Each rank needs a GPU of its own, but {0}",
     "Lower workload.ranks, or run where there are more GPUs."},
    {"ranks_lost", Status::Crash, "ranks_lost", "The ranks were lost while {1}: {0}",
     "The log has what torchrun and srun said."},
    {"unprotected", Status::Error, kUnprotectedCode, "The command's writes cannot be held back on this machine ({0})",
     "That takes Linux 5.12 and user namespaces; in Docker, --security-opt seccomp=unconfined and apparmor=unconfined. "
     "Or run it on a copy of its folder, with --allow-writes."},
    {"no_command", Status::Error, "command_not_started", "The command cannot be started: {0}",
     "Give it as you would type it, such as: python train.py. For pipes or variables, use bash -c."},
    {"script_failed", Status::Error, "script_failed", "The script failed: {0}",
     "Check that the command runs by itself, and that these settings suit it."},
    {"asks_for_input", Status::Error, "asks_for_input", "The script asks for input, and gets none. {0}",
     "Give it the answer as an argument, or pipe it in: bash -c 'yes | python train.py'"},
    {"no_step", Status::Error, "no_step", "The script ended without repeating a step. {0}",
     "A step is an optimizer's update, or a call of a torch.nn.Module. Let it take a dozen, and check workload.step."},
    {"no_step_in_time", Status::Timeout, "no_step", "The script reached no step in {0}",
     "If it is only slow to start, raise measure.timeout_s. If it has an optimizer that it does not use, name its "
     "model with --step."},
    {"too_few_steps", Status::Error, "too_few_steps", "The script ends too soon to be checked and timed. {0}",
     "Let it take at least a dozen steps."},
    {"trains_later", Status::Error, "trains_later", "The script began to train after it was taken for inference",
     "Pass --task training, or name the model whose calls you mean with --step."},
    {"script_on_cpu", Status::Error, "script_on_cpu", "The script's models are on the CPU, and the study is for a GPU",
     "Have the script use the GPU, or pass --device cpu."},
    {"unhooked", Status::Error, "unhooked", "The command starts Python without tunebench's hooks",
     "Have it add to PYTHONPATH and not replace it, and drop Python's -I, -E and -S."},
    {"write_limit", Status::Error, "write_limit", "The script wrote more than can be held for it. {0}",
     "Have it save less often, or raise measure.write_limit_gib."},
    {"exception", Status::Error, "model_error", "The model failed while {1}: {0}",
     "Fix the model or this candidate's settings. The log has the traceback."},
};

const Wording& wordingOf(const TrialFailure& failure) {
  return *std::find_if(std::begin(kWordings), std::end(kWordings) - 1,
                       [&](const Wording& row) { return row.kind == failure.kind; });
}

std::string describeHeld(const Value& held) {
  Value::Map parts = held.entries();
  std::ranges::stable_sort(parts, std::greater(), [](const auto& part) { return part.second.number(); });
  Words words;
  for (const auto& [category, bytes] : parts) {
    if (bytes.number() > 0) words.push_back(category + " " + formatBytes(*bytes.number()));
  }
  return words.empty() ? "" : " It was held by: " + join(words, ", ") + ".";
}

}  // namespace

std::string_view riskOfGoingOn(std::string_view code) {
  if (code == kUntrustedCode) return "It would run with your privileges. Go on only if you trust its authors.";
  return code == kUnprotectedCode ? "Several copies of it would write, replace and delete your real files." : "";
}

Status statusOf(const TrialFailure& failure) {
  return wordingOf(failure).status;
}

Finding describeFailure(const TrialFailure& failure) {
  const Wording& wording = wordingOf(failure);
  const std::string cause = elided(firstLine(failure.note.message), kLongestCause);
  Finding finding{
      Finding::Weight::Failure,
      std::string(wording.code),
      sentence(fmt::format(fmt::runtime(wording.message), cause, failure.phase)),
      fmt::format(fmt::runtime(wording.fix), cause),
      failure.note.file,
      failure.note.line,
      failure.note.details.empty() && cause != failure.note.message ? failure.note.message : failure.note.details};
  finding.message += describeHeld(failure.held);
  if (failure.rank) finding.message.insert(0, fmt::format("Rank {}: ", *failure.rank));
  if (failure.kind == "crash" && lackedMemory(failure)) {
    finding.fix = fmt::format("That is how the system ends a process when memory runs out. {}", kLessMemory);
  }
  return finding;
}

Error failureAsError(const TrialFailure& failure) {
  const Finding finding = describeFailure(failure);
  const bool pointsToLog = contains(finding.fix, "The log");  // only a run has a log
  return {Error::Kind::Invalid, finding.code, finding.messageWithPlace(),
          pointsToLog ? "Fix the model, and try again." : finding.fix};
}

bool lackedMemory(const TrialFailure& failure) {
  return failure.kind == "out_of_memory" || (failure.kind == "crash" && failure.note.message == "SIGKILL");
}

bool mayComeFromSharing(const TrialFailure& failure) {
  return lackedMemory(failure) || failure.kind == "device_busy" || failure.kind == "cuda_error";
}

}  // namespace tb
