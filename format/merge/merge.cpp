#include "dcp/merge.h"

#include <deque>

#include "checksums/recorded_checksums.h"
#include "dcp/block_checksums.h"
#include "dcp/inspect.h"
#include "dcp/internal/work_path.h"
#include "dcp/loss_mask.h"
#include "merge/merge_inputs.h"
#include "write/leased_draft.h"

namespace dcp {
namespace {

// The tokens, or their loss mask.
struct Output {
  Output(const std::string& given_prefix, const std::vector<MergePart>& given_parts, bool multimodal)
      : prefix(given_prefix), parts(given_parts), draft(prefix, parts[0].dtype, multimodal) {}

  const std::string prefix;
  const std::vector<MergePart>& parts;
  LeasedDraft draft;
  DraftExtent whole;
};

// Throws if another dataset is in the way.
bool is_up_to_date(const std::deque<Output>& outputs, const std::string& job) {
  bool all_own = true;
  for (const Output& output : outputs) {
    const ExistingOutput existing = find_existing_output(output.prefix, job);
    if (existing == ExistingOutput::kOtherJob || existing == ExistingOutput::kForeign) {
      throw Error(output.prefix + ": a different dataset is there. Give --overwrite to replace it");
    }
    all_own = all_own && existing == ExistingOutput::kOwn;
  }
  return all_own;
}

void append_part(const MergePart& part, Output& output) {
  const DatasetIndex index(part.prefix);
  index.check_all();
  measure_documents(index);
  const DraftExtent extent = output.draft->append_dataset(index);
  if (index.status() != part.idx || file_status(part.prefix + ".bin") != part.bin) {
    throw Error(part.prefix + ": the dataset changed during the merge; run it again");
  }
  Checksum idx;
  idx.append(index.bytes());
  // The output gets fresh checksums, which would vouch for any damage that came along.
  if (part.manifest) check_against_manifest(part.prefix, idx, extent.tokens, *part.manifest);
  if (const auto& blocks = index.checksums();
      blocks && (blocks->header().idx != idx || blocks->header().bin != extent.tokens)) {
    fail_against_checksums(part.prefix);
  }
  // The checksums have just shown that the manifest, and so its origins, belong to these documents.
  if (part.manifest)
    output.draft->origins().add_dataset(part.prefix, *part.manifest, output.whole.counts.documents);
  output.whole.append(extent);
}

}  // namespace

MergeReport merge_datasets(const MergeOptions& options) {
  const std::string& prefix = options.output_prefix;
  if (options.inputs.empty()) throw UsageError("there is nothing to merge; give --input");
  if (prefix.empty() || prefix.ends_with('/')) throw UsageError("--output-prefix must end in a file name");
  MergeReport report;
  const MergeInputs inputs = find_merge_inputs(options, report.notes);
  std::uint64_t total_bytes = 0;
  for (const MergePart& part : inputs.parts) {
    report.merged_prefixes.push_back(part.prefix);
    total_bytes += part.bin.size_bytes;
  }

  std::deque<Output> outputs;
  Output& tokens = outputs.emplace_back(prefix, inputs.parts, options.multimodal);
  if (!inputs.masks.empty()) {
    outputs.emplace_back(loss_mask_prefix(prefix), inputs.masks, /*multimodal=*/false);
    report.notes.push_back("the loss masks are merged into " + outputs.back().prefix);
  }
  if (!options.overwrite && is_up_to_date(outputs, inputs.provenance.job)) {
    report.up_to_date = true;
    report.manifest = read_manifest(prefix).value_or(Manifest{});
    return report;
  }
  if (total_bytes == 0 && file_status(prefix + ".bin").value_or(FileStatus{}).size_bytes != 0) {
    throw Error(prefix +
                ": the inputs have no tokens, so the dataset there is kept. Delete it to replace it");
  }
  check_can_upload(sidecar_directory(prefix));
  for (std::size_t i = 0; i < inputs.parts.size(); ++i) {
    for (Output& output : outputs) append_part(output.parts[i], output);
    if (options.on_progress) options.on_progress(tokens.whole.tokens.size_bytes, total_bytes);
  }
  report.manifest = tokens.draft.seal(tokens.whole, inputs.provenance);
  if (Output& mask = outputs.back(); &mask != &tokens) {
    const Provenance& own = inputs.provenance;
    mask.draft.seal(mask.whole,
                    {.tokenizer = {}, .json_key = own.json_key, .inputs = own.inputs, .job = own.job});
    mask.draft.publish();
  }
  tokens.draft.publish();
  return report;
}

}  // namespace dcp
