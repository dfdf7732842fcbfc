#include "loader/index/source.h"

#include <tbb/parallel_for.h>

#include <exception>
#include <format>
#include <limits>
#include <utility>
#include <vector>

#include "dcp/error.h"
#include "dcp/indexed_dataset.h"
#include "dcp/manifest.h"

namespace dcp::index {
namespace {

[[noreturn]] void fail_changed(const std::string& prefix) {
  throw Error(prefix + ": the dataset changed while its indices were being built; start again");
}

void examine(const Job& job, Source& source) {
  const SplitRule& rule = job.split_rule;
  const std::string& prefix = source.prefix;
  const IdxFile idx(prefix);
  source.idx_status = idx.status();
  const IdxLayout& layout = source.layout = idx.layout();
  if (layout.dtype == DType::kFloat32 || layout.dtype == DType::kFloat64) {
    throw Error(std::format("{}: it holds {} values, not token ids", prefix, name_of(layout.dtype)));
  }
  if (layout.sequences > std::numeric_limits<std::int32_t>::max()) {
    throw Error(std::format("{}: its {} sequences are past Megatron's limit of 2^31 - 1; blend it in parts",
                            prefix, layout.sequences));
  }
  const std::optional<FileStatus> bin = file_status(prefix + ".bin");
  if (!bin) throw Error(std::format("{0}.bin: the file is missing, though {0}.idx is there", prefix));
  check_bin_size(prefix, bin->size_bytes, layout.bin_bytes);
  source.bin_status = *bin;
  if (job.options.sft) source.mask_status = file_status(loss_mask_prefix(prefix) + ".bin");
  if (job.options.sft && !source.mask_status) {
    throw Error(loss_mask_prefix(prefix) +
                ".bin: --sft needs this loss mask. Make the data with dcp-preprocess --sft, or give "
                "--use-varlen-dataset");
  }

  for (const Split split : kSplits) {
    if (!rule.has(split)) continue;
    const auto [first, end] = rule.range(split, static_cast<std::int64_t>(layout.sequences));
    source.parts.at(std::to_underlying(split)) = {first, end - first,
                                                  idx.tokens_before(end) - idx.tokens_before(first)};
  }
  if (std::optional<Manifest> manifest = read_current_manifest(prefix)) {
    source.tokenizer = std::move(manifest->provenance.tokenizer);
    source.eod_written = manifest->provenance.eod_written;
  }
}

}  // namespace

void Source::check_unchanged(const FileStatus& idx) const {
  if (idx != idx_status) fail_changed(prefix);
}

SourceStamps Source::stamps(SourceStamps known) const {
  const auto renew = [&](Stamp& stamp, const std::string& path, const FileStatus& surveyed, StampOf* method) {
    if (!stamp.hash.empty() && stamp.looks_like(surveyed)) return;
    const File file = File::open(path);
    stamp = method(file);
    if (file.status() != surveyed) fail_changed(prefix);
  };
  renew(known.idx, prefix + ".idx", idx_status, stamp_of);
  renew(known.bin, prefix + ".bin", bin_status, sampled_stamp_of);
  if (mask_status) renew(known.mask, loss_mask_prefix(prefix) + ".bin", *mask_status, stamp_of);
  return known;
}

std::optional<std::string> unread_mask_warning(const DataOptions& options, const std::string& prefix) {
  if (options.sft || !file_status(loss_mask_prefix(prefix) + ".idx")) return std::nullopt;
  return prefix + " has a loss mask, which only --sft reads. Without it, prompts are trained on too";
}

Source survey(const Job& job, const std::string& prefix) {
  Source source;
  source.prefix = prefix;
  examine(job, source);
  return source;
}

Sources survey(const Job& job, std::span<const SetRequest> sets) {
  Sources sources;
  std::vector<Source*> in_order;
  for (const SetRequest& set : sets) {
    for (const std::string& prefix : set.list.prefixes) {
      const auto [place, is_new] = sources.try_emplace(prefix);
      if (!is_new) continue;
      place->second.prefix = prefix;
      in_order.push_back(&place->second);
    }
  }
  std::vector<std::exception_ptr> errors(in_order.size());
  tbb::parallel_for(std::size_t{0}, in_order.size(), [&](std::size_t i) {
    try {
      examine(job, *in_order[i]);
    } catch (const Error&) {
      errors[i] = std::current_exception();
    }
  });
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
  return sources;
}

}  // namespace dcp::index
