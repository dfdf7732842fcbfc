#include "pipeline/output/outputs.h"

#include <charconv>
#include <format>

#include "chat/supervision.h"
#include "dcp/internal/parallel.h"
#include "pipeline/output/part_origins.h"
#include "pipeline/output/rejects.h"

namespace dcp {
namespace {

std::string shards_directory(const std::string& prefix) { return prefix + ".shards"; }
std::string data_args_path(const std::string& prefix) { return sidecar_directory(prefix) + "/data-args.txt"; }
std::string staged_shards(const Job& job, std::size_t key) {
  return std::format("{}/shards-{}", job.directory(), job.is_mask(key) ? 0 : key);
}
// A shard's loss mask lies beside it, where the loader looks.
std::string published_shards(const Job& job, std::size_t key) {
  return shards_directory(job.prefixes[job.is_mask(key) ? 0 : key]);
}
std::string shard_prefix(const std::string& directory, int part, bool is_mask = false) {
  return std::format("{}/{:05}{}", directory, part, is_mask ? kLossMaskSuffix : "");
}

// An interrupted run may have published the staged shards already.
std::string finished_shard(const Job& job, std::size_t key, int part) {
  const std::string staged = staged_shards(job, key);
  return shard_prefix(file_status(staged) ? staged : published_shards(job, key), part, job.is_mask(key));
}

// All that stands for one key.
struct Output {
  DatasetCounts counts;
  std::uint64_t skipped_records = 0;
  std::uint64_t replaced_surrogates = 0;
  NamedCounts chat_counts;
  std::string data_args;
  std::vector<std::string> prefixes;
  Checksum last_bin;

  bool add(const Job& job, const std::string& prefix) {
    if (find_existing_output(prefix, job.id) != ExistingOutput::kOwn) return false;
    const std::optional<Manifest> manifest = read_manifest(prefix);
    if (!manifest) return false;
    prefixes.push_back(prefix);
    last_bin = manifest->bin;
    counts += manifest->counts;
    skipped_records += manifest->provenance.skipped_records;
    replaced_surrogates += manifest->provenance.replaced_surrogates;
    add_counts(manifest->provenance.chat_counts, chat_counts);
    // Weights let training run for more than one epoch. Megatron cannot open a dataset without tokens.
    if (manifest->counts.tokens != 0)
      data_args += std::format("{} {}\n", manifest->counts.tokens, absolute_path(prefix));
    return true;
  }
};

std::optional<Output> read_output(const Job& job, std::size_t key) {
  Output output;
  if (job.options.merge) return output.add(job, job.prefixes[key]) ? std::optional(output) : std::nullopt;
  int shards = 0;
  while (output.add(job, shard_prefix(published_shards(job, key), shards, job.is_mask(key)))) ++shards;
  return shards != 0 ? std::optional(output) : std::nullopt;
}

void publish_shards(const Job& job, std::size_t key) {
  const std::string& prefix = job.prefixes[key];
  remove_file(data_args_path(prefix));
  if (file_status(staged_shards(job, key))) {
    // The old shards go all at once, and are deleted with the job's folder.
    if (file_status(shards_directory(prefix)))
      rename_file(shards_directory(prefix), job.directory() + "/replaced-" + unique_name());
    rename_file(staged_shards(job, key), shards_directory(prefix));
    sync_directory(directory_of(prefix));
  }
  if (const auto output = read_output(job, key))
    write_file_atomically(data_args_path(prefix), output->data_args);
}

// The datasets that publishing would replace at one of the job's prefixes.
std::vector<std::string> datasets_in_place(const Job& job, const std::string& prefix) {
  if (job.options.merge) return {prefix};
  std::vector<std::string> shards;
  for (const std::string& name : list_directory(shards_directory(prefix))) {
    if (name.ends_with(".bin"))
      shards.push_back(shards_directory(prefix) + "/" + name.substr(0, name.size() - 4));
  }
  return shards;
}

}  // namespace

bool find_outputs(const Job& job, PreprocessReport& report) {
  std::vector<PreprocessReport::Dataset> datasets;
  Output last;
  for (std::size_t key = 0; key < job.prefixes.size(); ++key) {
    const std::string& prefix = job.prefixes[key];
    const std::optional<Output> output = read_output(job, key);
    if (!output) return false;
    if (job.is_mask(key)) {
      if (output->counts != last.counts) return false;
      datasets.back().supervision = count_supervision(output->prefixes);
      continue;
    }
    last = *output;
    datasets.push_back({job.keys[key], prefix, "", last.counts});
    if (job.options.merge) continue;
    if (!file_status(data_args_path(prefix)) || read_file(data_args_path(prefix)) != last.data_args)
      return false;
    datasets.back().prefix = shards_directory(prefix);
    datasets.back().data_args_path = data_args_path(prefix);
  }
  report.datasets = std::move(datasets);
  report.skipped_records = last.skipped_records;
  report.replaced_surrogates = last.replaced_surrogates;
  report.chat_counts = last.chat_counts;
  report.rejects_path = last.skipped_records == 0 ? "" : rejects_path(job);
  return true;
}

void check_may_replace(const Job& job) {
  // Uploads would replace shards one by one, and a reader could meet a mixture of old and new ones.
  const bool can_overwrite = job.options.merge || !job.is_remote();
  if (job.options.overwrite && can_overwrite) return;
  for (const std::string& prefix : job.prefixes) {
    std::vector<std::string> names = datasets_in_place(job, prefix);
    const bool is_other_folder = names.empty() && file_status(shards_directory(prefix));
    if (is_other_folder) names = {shards_directory(prefix)};
    for (const std::string& name : names) {
      const ExistingOutput existing =
          is_other_folder ? ExistingOutput::kForeign : find_existing_output(name, job.id);
      if (existing != ExistingOutput::kOtherJob && existing != ExistingOutput::kForeign) continue;
      const char* const reason = !job.is_repeatable() ? "a pipe cannot be compared with its inputs"
                                 : existing == ExistingOutput::kOtherJob
                                     ? "was made from other inputs or settings"
                                     : "is not as dcp-preprocess left it";
      const char* const remedy = can_overwrite ? "Give --overwrite to replace it" : "Delete the old shards";
      throw Error(std::format("{}: a dataset is already there, and {}. {}, or choose another --output-prefix",
                              job.as_typed(name), reason, remedy));
    }
  }
}

void check_has_content(const Job& job, const std::vector<Checkpoint>& parts) {
  for (std::size_t key = 0; key < job.prefixes.size(); ++key) {
    DatasetCounts counts;
    for (const Checkpoint& part : parts) counts += part.drafts[key].counts;
    if (counts.tokens != 0) continue;
    if (const auto first = first_reject(gathered_rejects_path(job)); first && counts.documents == 0) {
      throw Error("every record was skipped, so nothing was written. The first is " + *first);
    }
    for (const std::string& name : datasets_in_place(job, job.prefixes[key])) {
      if (file_status(name + ".bin").value_or(FileStatus{}).size_bytes == 0) continue;
      throw Error(name + ": the input gave no tokens, so the dataset there is kept. Delete it to replace it");
    }
  }
}

void seal_drafts(const Job& job, std::deque<DatasetDraft>& drafts, const Checkpoint& content,
                 const std::vector<InputSlice>& slices) {
  for (std::size_t key = 0; key < drafts.size(); ++key) {
    Provenance provenance = job.provenance(key);
    provenance.skipped_records = content.skipped_records;
    provenance.replaced_surrogates = content.replaced_surrogates;
    provenance.chat_counts = content.chat_counts;
    for (const InputSlice& slice : slices) {
      const InputFile& input = job.inputs[slice.input];
      provenance.inputs.push_back({input.path, input.size_bytes, input.modified_ns});
    }
    drafts[key].seal(content.drafts[key], std::move(provenance));
  }
}

void stage_shards(const Job& job, int part) {
  for (std::size_t key = 0; key < job.prefixes.size(); ++key) {
    if (job.is_remote()) remove_file(data_args_path(job.prefixes[key]));
    const std::string directory = job.is_remote() ? published_shards(job, key) : staged_shards(job, key);
    DatasetDraft::publish(job.draft_directory(part, key), shard_prefix(directory, part, job.is_mask(key)));
  }
}

bool lacks_shard(const Job& job, int part, const Checkpoint& finished) {
  for (std::size_t key = 0; key < job.prefixes.size(); ++key) {
    Output shard;
    if (!shard.add(job, finished_shard(job, key, part)) || shard.last_bin != finished.drafts[key].tokens)
      return true;
  }
  return false;
}

void add_origins_to_shards(const Job& job, const std::vector<Checkpoint>& parts) {
  const std::vector<PartStart> starts = find_part_starts(job, parts);
  parallel_for(parts.size(), [&](std::size_t number) {
    const int part = static_cast<int>(number);
    const std::string path = job.part_directory(part) + "/shard-origins";
    OriginsWriter origins(path);
    copy_part_origins(job, part, parts[part], starts[part], 0, origins);
    const std::optional<Checksum> checksum = origins.finish();
    for (std::size_t key = 0; checksum && key < job.keys.size(); ++key)
      attach_origins(path, *checksum, finished_shard(job, key, part));
  });
}

void remove_surplus_shards(const Job& job, int parts) {
  for (std::size_t key = 0; job.is_remote() && key < job.prefixes.size(); ++key) {
    if (job.is_mask(key)) continue;
    const std::string directory = published_shards(job, key);
    for (const std::string& name : list_directory(directory)) {
      int part = 0;
      std::from_chars(name.data(), name.data() + name.size(), part);
      if (part >= parts) remove_tree(std::format("{}/{}", directory, name));
    }
  }
}

void publish_outputs(const Job& job, PreprocessReport& report) {
  publish_rejects(job);
  for (std::size_t key = 0; key < job.prefixes.size(); ++key) {
    if (job.options.merge) {
      DatasetDraft::publish(job.draft_directory(0, key), job.prefixes[key]);
    } else if (!job.is_mask(key)) {
      publish_shards(job, key);
    }
  }
  if (!find_outputs(job, report)) {
    throw Error(job.directory() + ": the finished work here is incomplete. Delete this folder and run again");
  }
}

}  // namespace dcp
