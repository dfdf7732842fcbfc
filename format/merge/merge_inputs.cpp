#include "merge/merge_inputs.h"

#include <algorithm>
#include <filesystem>
#include <format>
#include <set>

#include "dcp/indexed_dataset.h"
#include "dcp/loss_mask.h"
#include "merge/merge_duplicates.h"

namespace dcp {
namespace {

namespace fs = std::filesystem;
using Part = MergePart;

std::vector<std::string> find_prefixes(const MergeOptions& options) {
  std::vector<std::string> prefixes;
  for (const std::string& input : options.inputs) {
    // Megatron keeps a dataset's caches in a folder named after its prefix.
    if (!is_directory(input) || (file_status(input + ".idx") && !input.ends_with('/'))) {
      if (is_same_dataset(input, options.output_prefix)) {
        throw UsageError(input + " is both an input and the output; choose another --output-prefix");
      }
      prefixes.push_back(input);
      continue;
    }
    std::set<std::string> found;
    for (const std::string& name : list_directory(input)) {
      if (name.starts_with('.') || !(name.ends_with(".bin") || name.ends_with(".idx"))) continue;
      found.insert(fs::path(input) / name.substr(0, name.size() - 4));
    }
    // The output of an earlier run is no input.
    for (const std::string& output : {options.output_prefix, loss_mask_prefix(options.output_prefix)}) {
      if (!file_status(output + ".bin") && !file_status(output + ".idx")) continue;
      std::erase_if(found, [&](const std::string& prefix) { return is_same_dataset(prefix, output); });
    }
    if (found.empty()) throw Error(input + ": this folder holds no .bin and .idx files to merge");
    prefixes.append_range(found);
  }
  // A loss mask goes with its dataset, and is no input of its own.
  std::set<std::string> masks;
  for (const std::string& prefix : prefixes) masks.insert(loss_mask_prefix(prefix));
  std::erase_if(prefixes, [&](const std::string& prefix) { return masks.contains(prefix); });
  return prefixes;
}

// Some merge tools leave bounds that stop short. Where each document so far is one sequence, so are the rest.
void check_repairable(const DatasetIndex& index) {
  if (index.uncovered_sequences() == 0) return;
  for (std::uint64_t document = 0; document < index.document_count(); ++document) {
    const auto [begin, end] = index.sequences_of(document);
    if (end - begin <= 1) continue;
    throw Error(std::format(
        "{}.idx: its document bounds leave out the last {} sequences. Its documents have several sequences "
        "each, so the missing bounds cannot be worked out: merge its parts with dcp-merge, or preprocess it "
        "again",
        index.prefix(), index.uncovered_sequences()));
  }
}

Part examine(const std::string& prefix, bool multimodal) {
  const DatasetIndex index = IndexedDataset(prefix, Access::kPread).index();
  if (index.sequence_count() != 0 && index.modes().empty() == multimodal) {
    throw Error(prefix + (multimodal ? ": it has no modes, so it cannot be merged with --multimodal"
                                     : ": it is multimodal; give --multimodal so that its modes are kept"));
  }
  check_repairable(index);
  const FileStatus bin = File::open(prefix + ".bin").status();
  // Sizes are enough to go by, since the checksums are compared later, and damage must not pass for another
  // dataset.
  std::optional<Manifest> manifest = read_manifest(prefix);
  if (manifest && !manifest->describes(index.status().size_bytes, bin.size_bytes)) manifest.reset();
  // Only the datasets that it was merged from matter here, and its corpus may be very many files.
  if (manifest) {
    std::erase_if(manifest->provenance.inputs,
                  [](const auto& input) { return !input.path.ends_with(".bin"); });
    manifest->provenance.inputs.shrink_to_fit();
  }
  return {prefix, index.dtype(), index.status(), bin, manifest, index.uncovered_sequences()};
}

std::vector<Part> examine_masks(const std::vector<Part>& parts) {
  const auto has_mask = [](const Part& part) { return has_loss_mask(part.prefix); };
  const auto masked = std::ranges::find_if(parts, has_mask);
  if (masked == parts.end()) {
    for (const Part& part : parts) {
      if (part.manifest && part.manifest->provenance.loss_mask) refuse_lost_loss_mask(part.prefix);
    }
    return {};
  }
  std::vector<Part> masks;
  for (const Part& part : parts) {
    if (!has_mask(part)) {
      throw Error(std::format(
          "{} has a loss mask and {} has none, so they cannot be merged. Make both with dcp-preprocess --sft",
          masked->prefix, part.prefix));
    }
    masks.push_back(examine(loss_mask_prefix(part.prefix), /*multimodal=*/false));
    check_loss_mask(DatasetIndex(part.prefix));
  }
  return masks;
}

void check_widths(const std::vector<Part>& parts) {
  for (const Part& part : parts) {
    if (part.dtype == parts[0].dtype) continue;
    throw Error(std::format("{} holds {} tokens and {} holds {}; datasets of mixed widths cannot be merged",
                            parts[0].prefix, name_of(parts[0].dtype), part.prefix, name_of(part.dtype)));
  }
}

// Returns whether the parts hold preference pairs. Either all of them do, or none does.
bool hold_pairs(const std::vector<Part>& parts) {
  const auto has_pairs = [](const Part& part) {
    return part.manifest && part.manifest->provenance.preference_pairs;
  };
  const auto with = std::ranges::find_if(parts, has_pairs);
  const auto without = std::ranges::find_if_not(parts, has_pairs);
  if (with == parts.end() || without == parts.end()) return with != parts.end();
  throw Error(std::format("{} holds preference pairs and {} does not, so they cannot be merged", with->prefix,
                          without->prefix));
}

// Only what holds for every input is recorded of the whole.
Provenance combine(const std::vector<Part>& parts, std::vector<std::string>& notes) {
  Provenance whole;
  whole.preference_pairs = hold_pairs(parts);
  std::string first_known;
  std::string unknown;
  for (const Part& part : parts) {
    whole.inputs.push_back({absolute_path(part.prefix + ".bin"), part.bin.size_bytes, part.bin.modified_ns});
    if (!part.manifest || !part.manifest->provenance.tokenizer) {
      if (part.bin.size_bytes != 0) unknown = part.prefix;
      continue;
    }
    const Provenance& own = part.manifest->provenance;
    whole.skipped_records += own.skipped_records;
    whole.replaced_surrogates += own.replaced_surrogates;
    add_counts(own.chat_counts, whole.chat_counts);
    if (!whole.tokenizer) {
      first_known = part.prefix;
      whole.tokenizer = own.tokenizer;
      whole.bos_written = own.bos_written;
      whole.eod_written = own.eod_written;
      whole.json_key = own.json_key;
    }
    if (own.tokenizer->hash != whole.tokenizer->hash) {
      throw Error(std::format("{} and {} were made with different tokenizers, so their ids cannot be mixed",
                              first_known, part.prefix));
    }
    if (own.eod_written && whole.eod_written && own.tokenizer->eod_id != whole.tokenizer->eod_id) {
      throw Error(
          std::format("{} and {} end their documents with different EOD tokens, so they cannot be mixed",
                      first_known, part.prefix));
    }
    if (notes.empty() && (own.eod_written != whole.eod_written || own.bos_written != whole.bos_written)) {
      notes.push_back(
          std::format("{} and {} differ in whether they have BOS or EOD", first_known, part.prefix));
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
  return whole;
}

std::string identify(const std::vector<Part>& parts) {
  std::string text;
  for (const Part& part : parts) {
    text += std::format("\n{} {} {} {} {}", absolute_path(part.prefix), part.bin.size_bytes,
                        part.bin.modified_ns, part.idx.size_bytes, part.idx.modified_ns);
  }
  return text;
}

}  // namespace

MergeInputs find_merge_inputs(const MergeOptions& options, std::vector<std::string>& notes) {
  MergeInputs inputs;
  const std::set<std::string> named(options.inputs.begin(), options.inputs.end());
  for (const std::string& prefix : find_prefixes(options))
    inputs.parts.emplace_back(examine(prefix, options.multimodal)).is_from_folder = !named.contains(prefix);
  inputs.masks = examine_masks(inputs.parts);
  for (const Part& mask : inputs.masks) {
    if (is_same_dataset(mask.prefix, options.output_prefix))
      throw UsageError(mask.prefix + " is both an input and the output; choose another --output-prefix");
  }
  check_widths(inputs.parts);
  inputs.provenance = combine(inputs.parts, notes);
  inputs.provenance.loss_mask = !inputs.masks.empty();
  check_duplicates(inputs.parts, notes);
  for (const Part& part : inputs.parts) {
    if (part.uncovered_sequences == 0) continue;
    notes.push_back(std::format("the last {} sequences of {} were in no document, and each is now a document",
                                part.uncovered_sequences, part.prefix));
  }
  const std::string identity = "merge 1" + identify(inputs.parts) + identify(inputs.masks);
  inputs.provenance.job = fingerprint(std::as_bytes(std::span(identity)));
  return inputs;
}

}  // namespace dcp
