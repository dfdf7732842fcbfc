#include "dcp/internal/sample_codec.h"

#include <algorithm>
#include <bit>
#include <format>
#include <utility>

#include "dcp/error.h"

namespace dcp::parallel {
namespace {

using batch::Encoding;
using batch::kIgnoredLabel;
using batch::kNoLossFlag;

// The same sample with an entry for each input in every field that it has.
Sample by_input(Sample sample) {
  const std::size_t count = sample.tokens.size();
  for (const auto& [name, size] :
       {std::pair("labels", sample.labels.size()), std::pair("loss_mask", sample.loss_mask.size()),
        std::pair("position_ids", sample.position_ids.size())}) {
    if (size != 0 && size != count)
      throw Error(std::format("it has {} tokens, but {} {}", count, size, name));
  }
  if (count > INT32_MAX) throw Error("it has 2^31 tokens or more");
  if (sample.padded_seq_len < 0 || sample.padded_seq_len > INT32_MAX)
    throw Error(std::format("its padded_seq_len is {}, not from 0 to 2^31 - 1", sample.padded_seq_len));
  if (!sample.labels.empty()) return sample;
  if (count < 2) throw Error(std::format("it has {} tokens, so none has a label. Leave it out", count));
  sample.labels = sample.tokens.subspan(1);
  sample.tokens = sample.tokens.first(count - 1);
  if (!sample.loss_mask.empty()) sample.loss_mask = sample.loss_mask.subspan(1);
  if (!sample.position_ids.empty()) sample.position_ids = sample.position_ids.first(count - 1);
  return sample;
}

float mask_at(const Sample& sample, std::size_t i) {
  if (!sample.loss_mask.empty()) return sample.loss_mask[i];
  return sample.labels[i] == kIgnoredLabel ? 0.0F : 1.0F;
}

SampleHeader header_of(const Sample& sample) {
  const std::size_t length = sample.tokens.size();
  std::int64_t id_bits = sample.labels.back() == kIgnoredLabel ? 0 : sample.labels.back();
  std::int64_t ignored = 0;
  std::int64_t supervised = 0;
  bool regular = true;
  for (const std::int64_t token : sample.tokens) id_bits |= token;
  for (std::size_t i = 0; i < length; ++i) {
    const float mask = mask_at(sample, i);
    const bool is_ignored = sample.labels[i] == kIgnoredLabel;
    const bool follows = i + 1 == length || sample.labels[i] == sample.tokens[i + 1];
    ignored += is_ignored;
    supervised += mask != 0;
    // By its bits, since -0 is not 0.
    regular &=
        std::bit_cast<std::uint32_t>(mask) == 0 ? is_ignored | follows : (mask == 1) & follows & !is_ignored;
  }
  for (std::size_t i = 0; i < sample.position_ids.size(); ++i)
    regular &= std::cmp_equal(sample.position_ids[i], i);

  const std::int64_t unsupervised = std::ssize(sample.tokens) - supervised;
  regular &= id_bits >= 0 && id_bits < kNoLossFlag && (ignored == 0 || ignored == unsupervised);
  const Encoding encoding = !regular           ? Encoding::kExplicit
                            : ignored > 0      ? Encoding::kFlaggedIgnoring
                            : unsupervised > 0 ? Encoding::kFlagged
                            : id_bits > 0xFFFF ? Encoding::kInt32
                                               : Encoding::kUInt16;
  return {static_cast<std::int32_t>(length), static_cast<std::int32_t>(supervised), encoding,
          static_cast<std::int32_t>(sample.padded_seq_len)};
}

template <typename Token>
void write_ids(const Sample& sample, Token* out) {
  const std::int64_t last = sample.labels.back();
  *std::ranges::copy(sample.tokens, out).out = static_cast<Token>(last == kIgnoredLabel ? 0 : last);
}

void write_flagged(const Sample& sample, std::int32_t* out) {
  write_ids(sample, out);
  for (std::size_t i = 0; i < sample.tokens.size(); ++i)
    out[i + 1] |= mask_at(sample, i) == 0 ? kNoLossFlag : 0;
}

void spell_out(const Sample& sample, batch::ExplicitSlot* out) {
  for (std::size_t i = 0; i < sample.tokens.size(); ++i) {
    const auto narrow = [i](const char* name, std::int64_t value) {
      if (!std::in_range<std::int32_t>(value))
        throw Error(std::format("the {} of input {} is {}, which does not fit in 32 bits", name, i, value));
      return static_cast<std::int32_t>(value);
    };
    const auto position = sample.position_ids.empty() ? static_cast<std::int64_t>(i) : sample.position_ids[i];
    out[i] = {narrow("token", sample.tokens[i]), narrow("label", sample.labels[i]),
              narrow("position", position), mask_at(sample, i)};
  }
}

}  // namespace

std::size_t slot_bytes(Encoding encoding) {
  if (encoding == Encoding::kExplicit) return sizeof(batch::ExplicitSlot);
  return encoding == Encoding::kUInt16 ? 2 : 4;
}

std::size_t run_bytes(Encoding encoding, std::int32_t slots) {
  const std::size_t last_label = encoding == Encoding::kExplicit ? 0 : 1;
  return ((slots + last_label) * slot_bytes(encoding) + 3) / 4 * 4;
}

SampleHeader encode(const Sample& given, std::vector<std::byte>& out) {
  const Sample sample = by_input(given);
  const SampleHeader header = header_of(sample);
  const std::size_t start = out.size();
  out.resize(start + run_bytes(header.encoding, header.length));
  std::byte* const at = out.data() + start;
  switch (header.encoding) {
    case Encoding::kUInt16:
      write_ids(sample, reinterpret_cast<std::uint16_t*>(at));
      break;
    case Encoding::kInt32:
      write_ids(sample, reinterpret_cast<std::int32_t*>(at));
      break;
    case Encoding::kExplicit:
      spell_out(sample, reinterpret_cast<batch::ExplicitSlot*>(at));
      break;
    default:
      write_flagged(sample, reinterpret_cast<std::int32_t*>(at));
  }
  return header;
}

}  // namespace dcp::parallel
