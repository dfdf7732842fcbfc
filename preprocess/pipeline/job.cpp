#include "pipeline/job.h"

#include <algorithm>
#include <format>

#include "dcp/internal/dataset_draft.h"
#include "dcp/internal/joined.h"
#include "dcp/internal/work_path.h"
#include "pipeline/plan.h"

namespace dcp {
namespace {

constexpr int kMostWorkers = 1024;

void check(const PreprocessOptions& options) {
  if (options.json_keys.empty()) throw UsageError("--json-keys needs at least one key");
  for (const std::string& key : options.json_keys) {
    if (key.empty() || key.contains('/')) {
      throw UsageError(std::format("--json-keys: \"{}\" cannot be part of a file name", key));
    }
    if (std::ranges::count(options.json_keys, key) > 1)
      throw UsageError("--json-keys: " + key + " is given twice");
  }
  const int streams = (options.arrow_stream != nullptr ? 1 : 0) + (options.read_lines ? 1 : 0);
  if (streams > 1 || (streams == 1 && (!options.inputs.empty() || options.output_prefix.empty()))) {
    throw UsageError("an Arrow stream or a stream of rows needs --output-prefix, and cannot go with --input");
  }
  if (options.output_prefix.ends_with('/')) {
    throw UsageError(
        std::format("--output-prefix must end in a file name, as {}corpus does", options.output_prefix));
  }
  if (options.workers < 0 || options.workers > kMostWorkers) {
    throw UsageError(std::format("--workers must be from 1 to {}", kMostWorkers));
  }
  if (options.max_record_bytes == 0 || options.max_record_bytes > kMaxRecordBytes) {
    throw UsageError(std::format("--max-record-bytes must be from 1 to {}", kMaxRecordBytes));
  }
  const Task task = options.task.value_or(Task{});
  if (task.count < 1 || task.count > Plan::kMostTasks || task.index.value_or(0) < 0 ||
      task.index >= task.count) {
    throw UsageError(std::format("a job has 1 to {} tasks, numbered from 0, so there is no task {} of {}",
                                 Plan::kMostTasks, task.index.value_or(0), task.count));
  }
}

Framing make_framing(const PreprocessOptions& options, const Tokenizer& tokenizer) {
  const TokenizerInfo& info = tokenizer.info();
  Framing framing{{tokenizer.prefix_ids().begin(), tokenizer.prefix_ids().end()},
                  {tokenizer.suffix_ids().begin(), tokenizer.suffix_ids().end()},
                  options.append_eod ? info.eod_id : std::nullopt};
  if (options.append_eod && !info.eod_id)
    throw UsageError("--append-eod: this tokenizer names no end-of-text token; choose one with --eod-token");
  if (!options.prepend_bos) return framing;
  if (!info.bos_id) throw UsageError("--prepend-bos: this tokenizer names no BOS token");
  if (!std::ranges::contains(framing.before_sequence, *info.bos_id)) {
    framing.before_sequence.insert(framing.before_sequence.begin(), *info.bos_id);
  }
  return framing;
}

std::string default_prefix(const PreprocessOptions& options, const std::vector<InputFile>& inputs) {
  const bool is_folder = options.inputs.size() == 1 && is_directory(options.inputs[0]);
  if (!is_folder && (inputs.size() != 1 || inputs[0].kind == InputKind::kPipe)) {
    throw UsageError("with several inputs or a pipe, name the output with --output-prefix");
  }
  return name_without_extensions(is_folder ? options.inputs[0] : inputs[0].path);
}

// Skipping is left out: until a record is skipped it changes nothing, so a job that stopped at a bad record
// can go on with it.
std::string identify(const Job& job) {
  if (!job.is_repeatable()) return unique_name();
  std::string text =
      std::format("preprocess 1\n{} {}\n{} | {} | {}\n{} {}\n{}", job.tokenizer.info().hash,
                  name_of(job.dtype), joined(job.framing.before_sequence, " "),
                  joined(job.framing.after_sequence, " "), job.framing.after_document.value_or(-1),
                  job.options.max_record_bytes, job.options.merge, joined(job.options.json_keys, "/"));
  if (job.chat) text += job.chat->identity();
  for (const InputFile& input : job.inputs) {
    text += std::format("{}{} {} {}", '\0', input.size_bytes, input.modified_ns, input.location);
  }
  return fingerprint(std::as_bytes(std::span(text)));
}

}  // namespace

Job::Job(const PreprocessOptions& given_options, const Tokenizer& given_tokenizer,
         std::vector<std::string>& notes)
    : options(given_options),
      tokenizer(given_tokenizer),
      dtype(dtype_for_vocabulary(tokenizer.info().vocab_size)) {
  check(options);
  framing = make_framing(options, tokenizer);
  keys = options.json_keys;
  if (options.chat) {
    chat.emplace(options, *options.chat, tokenizer);
    keys = {chat->shape.keys()[0]};
  }
  if (options.read_lines) {
    inputs = {{.path = "the rows", .kind = InputKind::kPipe, .read_lines = options.read_lines}};
  } else if (options.arrow_stream == nullptr) {
    inputs = find_inputs(options.inputs, notes);
  } else {
    inputs = {{.path = "the Arrow stream", .kind = InputKind::kPipe, .arrow_stream = options.arrow_stream}};
  }
  if (options.task && !is_repeatable())
    throw UsageError("tasks cannot share a pipe; give --distributed files");
  typed_prefix_ = options.output_prefix.empty() ? default_prefix(options, inputs) : options.output_prefix;
  absolute_prefix_ = absolute_prefix(typed_prefix_);
  for (const std::string& key : keys) {
    prefixes.push_back(std::format("{}_{}_document", absolute_prefix_, key));
    if (!options.merge && prefixes.back().find_first_of(" \t\n") != std::string::npos) {
      throw UsageError(
          "--no-merge: a --data-args-path file cannot hold a path with spaces; choose another output");
    }
  }
  if (chat) prefixes.push_back(prefixes[0] + kLossMaskSuffix);
  id = identify(*this);
  work_root_ = work_path(sidecar_directory(prefixes[0])) + "/work";
  if (const std::optional<Task>& task = options.task; task && shares_parts())
    work_root_ += std::format("-{}-of-{}", task->index ? std::to_string(*task->index) : "any", task->count);
  reading = {chat ? chat->shape.keys() : keys, options.max_record_bytes, directory(), chat.has_value()};

  const TokenizerInfo& info = tokenizer.info();
  if (framing.after_document && info.eod_id == info.pad_id && info.eod_id != info.eos_id) {
    notes.push_back(std::format(
        "EOD {} is also this tokenizer's pad id. dcp's loader keeps it, but stock Megatron would treat it as "
        "padding: it would turn every EOD into 0 and mask its loss",
        *framing.after_document));
  }
}

std::string Job::as_typed(const std::string& path) const {
  return path.starts_with(absolute_prefix_) ? typed_prefix_ + path.substr(absolute_prefix_.size()) : path;
}

bool Job::is_repeatable() const { return !std::ranges::contains(inputs, InputKind::kPipe, &InputFile::kind); }

bool Job::writes_bos() const {
  if (chat) return chat->writes_bos();
  return std::ranges::count(framing.before_sequence, tokenizer.info().bos_id) != 0;
}

Provenance Job::provenance(std::size_t key) const {
  if (is_mask(key)) return {.tokenizer = {}, .json_key = keys[0], .inputs = {}, .job = id};
  const TokenizerInfo& info = tokenizer.info();
  // Some post-processors end every sequence with the EOS themselves.
  const bool ends_with_eod =
      !chat && !framing.after_sequence.empty() && framing.after_sequence.back() == info.eod_id;
  return {.tokenizer = info,
          .bos_written = writes_bos(),
          .eod_written = options.append_eod || ends_with_eod,
          .json_key = keys[key],
          .inputs = {},
          .job = id,
          .preference_pairs = chat && chat->shape.is_preference,
          .loss_mask = chat.has_value()};
}

std::string Job::part_directory(int part) const { return std::format("{}/part-{}", directory(), part); }

std::string Job::draft_directory(int part, std::size_t key) const {
  return std::format("{}/draft-{}", part_directory(part), key);
}

bool Job::is_sealed(int part) const {
  return DatasetDraft::is_sealed(draft_directory(part, prefixes.size() - 1));
}

}  // namespace dcp
