#include "dcp/merge.h"

#include <fmt/core.h>

#include <filesystem>
#include <map>
#include <set>

#include "dcp/inspect.h"
#include "format/src/leased_draft.h"

namespace dcp {
namespace {

namespace fs = std::filesystem;

// What is known of an input before any of it is copied. Its index is not kept: there may be more inputs than
// a process may map.
struct Part {
  std::string prefix;
  DType dtype;
  FileStatus idx;
  FileStatus bin;
  bool has_tokens;
  std::optional<Manifest> manifest;
};

bool is_same_dataset(const std::string& a, const std::string& b) {
  std::error_code missing;
  return fs::equivalent(a + ".bin", b + ".bin", missing) || fs::equivalent(a + ".idx", b + ".idx", missing);
}

std::vector<std::string> find_prefixes(const MergeOptions& options) {
  std::vector<std::string> prefixes;
  for (const std::string& input : options.inputs) {
    // Megatron keeps a dataset's caches in a folder named after its prefix.
    if (!fs::is_directory(input) || (file_status(input + ".idx") && !input.ends_with('/'))) {
      if (is_same_dataset(input, options.output_prefix)) {
        throw UsageError(input + " is both an input and the output; choose another --output-prefix");
      }
      prefixes.push_back(input);
      continue;
    }
    std::set<std::string> found;
    for (const std::string& name : list_directory(input)) {
      if (name.starts_with('.') || !(name.ends_with(".bin") || name.ends_with(".idx"))) continue;
      const std::string prefix = fs::path(input) / name.substr(0, name.size() - 4);
      if (!is_same_dataset(prefix, options.output_prefix)) found.insert(prefix);
    }
    if (found.empty()) throw Error(input + ": this folder holds no .bin and .idx files to merge");
    prefixes.insert(prefixes.end(), found.begin(), found.end());
  }
  return prefixes;
}

Part examine(const std::string& prefix, bool multimodal) {
  const DatasetIndex index = IndexedDataset(prefix, Access::kPread).index();
  if (index.sequence_count() != 0 && index.modes().empty() == multimodal) {
    throw Error(prefix + (multimodal ? ": it has no modes, so it cannot be merged with --multimodal"
                                     : ": it is multimodal; give --multimodal so that its modes are kept"));
  }
  std::optional<Manifest> manifest = read_current_manifest(prefix);
  // Only the datasets that it was merged from matter here, and its corpus may be very many files.
  if (manifest) {
    std::erase_if(manifest->provenance.inputs,
                  [](const auto& input) { return !input.path.ends_with(".bin"); });
    manifest->provenance.inputs.shrink_to_fit();
  }
  return {
      prefix,  index.dtype(), index.status(), File::open(prefix + ".bin").status(), index.token_count() != 0,
      manifest};
}

void check_widths(const std::vector<Part>& parts) {
  for (const Part& part : parts) {
    if (part.dtype == parts[0].dtype) continue;
    throw Error(fmt::format("{} holds {} tokens and {} holds {}; datasets of mixed widths cannot be merged",
                            parts[0].prefix, name_of(parts[0].dtype), part.prefix, name_of(part.dtype)));
  }
}

// Naming a dataset twice may be meant. Merging it with an earlier merge of itself is a slip.
void check_repeats(const std::vector<Part>& parts, std::vector<std::string>& notes) {
  std::map<fs::path, std::string> prefixes;
  std::set<std::string> repeated;
  for (const Part& part : parts) {
    if (!prefixes.emplace(fs::canonical(part.prefix + ".bin"), part.prefix).second)
      repeated.insert(part.prefix);
  }
  for (const std::string& prefix : repeated)
    notes.push_back(prefix + " was named more than once, and its documents are repeated as often");
  for (const Part& part : parts) {
    if (!part.manifest) continue;
    for (const InputRecord& input : part.manifest->provenance.inputs) {
      std::error_code gone;
      const auto found = prefixes.find(fs::canonical(input.path, gone));
      if (found == prefixes.end() || is_same_dataset(found->second, part.prefix)) continue;
      throw Error(
          fmt::format("{} was merged from {}, which is an input too, so its documents would be doubled. "
                      "Leave one of them out",
                      part.prefix, found->second));
    }
  }
}

// Only what holds for every input is recorded of the whole.
Provenance combine(const std::vector<Part>& parts, std::vector<std::string>& notes) {
  Provenance whole;
  std::string identity = "merge 1";
  std::string first_known;
  std::string unknown;
  for (const Part& part : parts) {
    whole.inputs.push_back({absolute_path(part.prefix + ".bin"), part.bin.size_bytes, part.bin.modified_ns});
    identity += fmt::format("\n{} {} {} {} {}", absolute_path(part.prefix), part.bin.size_bytes,
                            part.bin.modified_ns, part.idx.size_bytes, part.idx.modified_ns);
    if (!part.manifest || !part.manifest->provenance.tokenizer) {
      if (part.has_tokens) unknown = part.prefix;
      continue;
    }
    const Provenance& own = part.manifest->provenance;
    whole.skipped_records += own.skipped_records;
    whole.replaced_surrogates += own.replaced_surrogates;
    if (!whole.tokenizer) {
      first_known = part.prefix;
      whole.tokenizer = own.tokenizer;
      whole.bos_written = own.bos_written;
      whole.eod_written = own.eod_written;
      whole.json_key = own.json_key;
    }
    if (own.tokenizer->hash != whole.tokenizer->hash) {
      throw Error(fmt::format("{} and {} were made with different tokenizers, so their ids cannot be mixed",
                              first_known, part.prefix));
    }
    if (own.eod_written && whole.eod_written && own.tokenizer->eod_id != whole.tokenizer->eod_id) {
      throw Error(
          fmt::format("{} and {} end their documents with different EOD tokens, so they cannot be mixed",
                      first_known, part.prefix));
    }
    if (notes.empty() && (own.eod_written != whole.eod_written || own.bos_written != whole.bos_written)) {
      notes.push_back(
          fmt::format("{} and {} differ in whether they have BOS or EOD", first_known, part.prefix));
    }
    whole.bos_written &= own.bos_written;
    whole.eod_written &= own.eod_written;
    if (own.json_key != whole.json_key) whole.json_key.clear();
  }
  if (!unknown.empty() && whole.tokenizer) {
    notes.push_back(unknown +
                    " has no manifest, so its tokenizer could not be compared, and none is recorded");
    whole.tokenizer.reset();
    whole.bos_written = whole.eod_written = false;
  }
  whole.job = fingerprint(std::as_bytes(std::span(identity)));
  return whole;
}

DraftExtent copy(const Part& part, LeasedDraft& draft) {
  const DatasetIndex index(part.prefix);
  measure_documents(index);
  const DraftExtent extent = draft->append_dataset(index);
  if (index.status() != part.idx || file_status(part.prefix + ".bin") != part.bin) {
    throw Error(part.prefix + ": the dataset changed during the merge; run it again");
  }
  Checksum idx;
  idx.append(index.bytes());
  if (part.manifest && (part.manifest->bin != extent.tokens || part.manifest->idx != idx)) {
    throw Error(part.prefix + ": its checksums are not the manifest's. Copy or preprocess it again");
  }
  return extent;
}

}  // namespace

MergeReport merge_datasets(const MergeOptions& options) {
  const std::string& output = options.output_prefix;
  if (options.inputs.empty()) throw UsageError("there is nothing to merge; give --input");
  if (output.empty() || output.ends_with('/')) throw UsageError("--output-prefix must end in a file name");
  MergeReport report;
  report.merged_prefixes = find_prefixes(options);
  std::vector<Part> parts;
  std::uint64_t total_bytes = 0;
  for (const std::string& prefix : report.merged_prefixes) {
    total_bytes += parts.emplace_back(examine(prefix, options.multimodal)).bin.size_bytes;
  }
  check_widths(parts);
  Provenance provenance = combine(parts, report.notes);
  check_repeats(parts, report.notes);

  LeasedDraft draft(output, parts[0].dtype, options.multimodal);
  const Occupant occupant = options.overwrite ? Occupant::kNothing : find_occupant(output, provenance.job);
  if (occupant == Occupant::kOwn) {
    report.up_to_date = true;
    report.manifest = read_manifest(output).value_or(Manifest{});
    return report;
  }
  if (occupant == Occupant::kOtherJob || occupant == Occupant::kForeign) {
    throw Error(output + ": a different dataset is there. Give --overwrite to replace it");
  }
  if (total_bytes == 0 && file_status(output + ".bin").value_or(FileStatus{}).size_bytes != 0) {
    throw Error(output +
                ": the inputs have no tokens, so the dataset there is kept. Delete it to replace it");
  }
  DraftExtent whole;
  for (const Part& part : parts) {
    whole.append(copy(part, draft));
    if (options.on_progress) options.on_progress(whole.tokens.size_bytes, total_bytes);
  }
  report.manifest = draft.publish(whole, std::move(provenance));
  return report;
}

}  // namespace dcp
