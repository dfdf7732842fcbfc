#include "job/sources/source.h"

#include <tbb/parallel_for.h>

#include <exception>
#include <format>
#include <limits>
#include <utility>
#include <vector>

#include "dcp/block_checksums.h"
#include "dcp/error.h"
#include "dcp/indexed_dataset.h"
#include "dcp/manifest.h"
#include "samples/sample_kind.h"

namespace dcp::index {
namespace {

[[noreturn]] void fail_changed(const std::string& prefix) {
  throw Error(prefix + ": the dataset changed while its indices were being built; start again");
}

void check_blocks(const std::string& prefix, PairFile part) {
  File stored = File::open(checksums_path(prefix));
  ChecksumHeader header = ChecksumHeader::read(stored);
  const BlockChecksums checksums(prefix, std::move(header), FileReader(std::move(stored), Access::kPread));
  const File file = File::open(checksums.path_of(part));
  const std::uint64_t size_bytes = checksums.size_of(part);
  std::vector<std::byte> buffer;
  for (std::uint64_t done = 0; done < size_bytes; done += buffer.size()) {
    buffer.resize(std::min<std::uint64_t>(256 << 10, size_bytes - done));
    file.read_at(done, buffer);
    checksums.check(part, done, buffer);
  }
}

void examine(const Job& job, Source& source) {
  const SplitRule& rule = job.split_rule;
  const std::string& prefix = source.location = job.start.resolve(source.prefix);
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

  for (const Split split : kSplits) {
    if (!rule.has(split)) continue;
    const auto [first, end] = rule.range(split, static_cast<std::int64_t>(layout.sequences));
    source.parts.at(std::to_underlying(split)) = {first, end - first,
                                                  idx.tokens_before(end) - idx.tokens_before(first)};
  }
  if (std::optional<Manifest> manifest = read_current_manifest(prefix)) {
    source.tokenizer = std::move(manifest->provenance.tokenizer);
    source.eod_written = manifest->provenance.eod_written;
    source.json_key = std::move(manifest->provenance.json_key);
    source.has_preference_pairs = manifest->provenance.preference_pairs;
    source.needs_loss_mask = manifest->provenance.loss_mask;
  }
  job.kind().examine(idx, source);
}

}  // namespace

void check_documents_cover_sequences(const std::string& location, const IdxLayout& layout,
                                     const ReadIdx& read) {
  std::uint64_t last_bound = 0;
  read(layout.offsets_at() + (layout.sequences + layout.document_bounds - 1) * sizeof(last_bound),
       std::as_writable_bytes(std::span(&last_bound, 1)));
  if (last_bound != layout.sequences) DatasetIndex(location).check_document_bounds();
}

void check_documents_cover_sequences(const IdxFile& idx, const Source& source) {
  check_documents_cover_sequences(
      source.location, source.layout,
      [&](std::uint64_t at, std::span<std::byte> out) { idx.file().read_at(at, out); });
}

void refuse_unread_loss_mask(const Source& source) {
  const std::string& prefix = source.location;
  if (!file_status(loss_mask_prefix(prefix) + ".idx")) {
    if (source.needs_loss_mask) refuse_lost_loss_mask(prefix);
    return;
  }
  throw Error(
      std::format("{} is chat data with a loss mask, which only --sft reads, so its prompts would be trained "
                  "on too. Give "
                  "--sft. To train on every token, link its .bin and .idx files under another prefix",
                  prefix));
}

void Source::check_unchanged(const FileStatus& idx) const {
  if (idx != idx_status) fail_changed(prefix);
}

SourceStamps Source::stamps(SourceStamps known) const {
  const SourceStamps before = known;
  const auto renew = [&](Stamp& stamp, const std::string& path, const FileStatus& examined, StampOf* method) {
    if (!stamp.hash.empty() && stamp.confirm(examined)) return;
    const File file = File::open(path);
    stamp = method(file);
    if (file.status() != examined) fail_changed(prefix);
  };
  const std::string mask_prefix = loss_mask_prefix(location);
  renew(known.idx, location + ".idx", idx_status, stamp_of);
  renew(known.bin, location + ".bin", bin_status, sampled_stamp_of);
  if (mask_status) renew(known.mask, mask_prefix + ".bin", *mask_status, stamp_of);
  if (!mask_status) known.mask = {};
  // Checksums that another tool has left behind look unchanged, so new data has them looked at again.
  if (!known.is_same_data(before)) known.checksums = known.mask_checksums = {};
  known.find_checksums(location);
  const auto is_new = [&](Stamp SourceStamps::* file, Stamp SourceStamps::* checksums) {
    return !(known.*checksums).hash.empty() &&
           ((known.*file).hash != (before.*file).hash || (known.*checksums).hash != (before.*checksums).hash);
  };
  if (is_new(&SourceStamps::idx, &SourceStamps::checksums)) check_blocks(location, PairFile::kIdx);
  if (is_new(&SourceStamps::mask, &SourceStamps::mask_checksums)) check_blocks(mask_prefix, PairFile::kBin);
  return known;
}

void SourceStamps::find_checksums(const std::string& location) {
  const auto find = [](Stamp& stamp, const std::string& pair, std::optional<std::uint64_t> idx_bytes,
                       std::uint64_t bin_bytes) {
    if (stamp.hash.empty() || !stamp.confirm(file_status(checksums_path(pair))))
      stamp = checksums_stamp_of(pair, idx_bytes, bin_bytes);
  };
  find(checksums, location, idx.size_bytes, bin.size_bytes);
  if (!mask.hash.empty()) find(mask_checksums, loss_mask_prefix(location), std::nullopt, mask.size_bytes);
}

bool SourceStamps::is_same_data(const SourceStamps& other) const {
  const auto agree = [](const Stamp& a, const Stamp& b) {
    return a.hash.empty() || b.hash.empty() || a.hash == b.hash;
  };
  return idx.hash == other.idx.hash && bin.hash == other.bin.hash && mask.hash == other.mask.hash &&
         agree(checksums, other.checksums) && agree(mask_checksums, other.mask_checksums);
}

Source examine_source(const Job& job, const std::string& prefix) {
  Source source;
  source.prefix = prefix;
  examine(job, source);
  return source;
}

Sources examine_sources(const Job& job, std::span<const SetRequest> sets) {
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
