#include "samples/chats/loss_mask_reader.h"

#include <format>

#include "dcp/indexed_dataset.h"

namespace dcp::index {

LossMaskReader::LossMaskReader(const Source& source, const DatasetIndex& tokens) : prefix_(source.location) {
  check_loss_mask(tokens);
  File bin = File::open(loss_mask_prefix(prefix_) + ".bin");
  check_bin_size(loss_mask_prefix(prefix_), bin.status().size_bytes, tokens.token_count());
  if (source.mask_status != bin.status()) refuse_loss_mask(prefix_, "it changed while it was being read");
  flags_ = CheckedReader(FileReader(std::move(bin), Access::kMapped), PairFile::kBin,
                         DatasetIndex(loss_mask_prefix(prefix_)).checksums());
}

std::int64_t LossMaskReader::count(std::int64_t first_token, std::int64_t size) {
  buffer_.resize(size);
  flags_.read(first_token, std::as_writable_bytes(std::span(buffer_)));
  std::uint32_t sum = 0;
  std::uint8_t all = 0;
  for (const std::uint8_t flag : buffer_) {
    sum += flag;
    all |= flag;
  }
  if (all > 1) refuse_loss_mask(prefix_, std::format("a flag after byte {} is neither 0 nor 1", first_token));
  return sum;
}

}  // namespace dcp::index
