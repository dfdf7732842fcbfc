#include "samples/gpt/gpt_batches.h"

#include <algorithm>
#include <utility>

#include "samples/gpt/gpt_samples.h"

namespace dcp::batch {
namespace {

// Where the document that holds token `from` ends, or `end` if that comes first.
template <typename Token>
std::int32_t end_of_document(const Token* row, std::int32_t from, std::int32_t end, std::int32_t eod) {
  constexpr std::int32_t kBlock = 32;  // A loop with no early exit becomes vector code.
  if (!std::in_range<Token>(eod)) return end;
  const auto id = static_cast<Token>(eod);
  for (; end - from >= kBlock; from += kBlock) {
    Token hits = 0;
#pragma GCC unroll 1
    for (const Token token : std::span<const Token, kBlock>(row + from, kBlock)) hits |= token == id ? 1 : 0;
    if (hits != 0) break;
  }
  return std::min(static_cast<std::int32_t>(std::find(row + from, row + end, id) - row) + 1, end);
}

// Appends the ends of a sample's documents among its inputs, as Megatron counts them: empty documents too,
// but not one that gives only the last label. The last takes any padding.
void append_document_ends(std::span<const Extent> extents, std::int32_t seq_length,
                          std::vector<std::int32_t>& ends) {
  if (extents.size() > 1 && extents.back().tokens == 1) extents = extents.first(extents.size() - 1);
  const std::int32_t row_start = ends.back();
  for (const Extent& extent : extents.first(extents.size() - 1))
    ends.push_back(ends.back() + static_cast<std::int32_t>(extent.tokens));
  ends.push_back(row_start + seq_length);
}

template <typename Token>
class RowGatherer {
 public:
  RowGatherer(const OpenedSet& set, const RankView& view, CompactBatch& compact)
      : set_(set),
        view_(view),
        compact_(compact),
        batch_(compact.batch),
        seq_length_(static_cast<std::int32_t>(set.job->options.seq_length)),
        row_end_(view.slices.back().first + view.slices.back().length),
        // Positions that restart at an EOD depend on all that comes before a slice. Otherwise a rank reads
        // only its own tokens.
        row_tokens_(set.rules.reset_after ? row_end_ + 1 : view.columns() + std::ssize(view.slices)),
        tokens_(compact.reserve<Token>(batch_.rows * row_tokens_)),
        cursor_(set) {
    if (set.rules.marks_documents) batch_.cu_seqlens = {0};
  }

  void add_padding() {
    for (const Slice& slice : view_.slices) compact_.segments.push_back(segment_of(slice, 0));
    if (set_.rules.marks_documents) batch_.cu_seqlens.push_back(batch_.cu_seqlens.back() + seq_length_);
  }

  void add_sample(std::int64_t sample) {
    cursor_.seek(sample);
    batch_.samples.push_back({sample, cursor_.source()});
    std::size_t document = batch_.cu_seqlens.size();
    if (set_.rules.marks_documents) append_document_ends(cursor_.extents(), seq_length_, batch_.cu_seqlens);
    if (!view_.fields.need_tokens()) return;
    Token* const row = tokens_ + gathered_;
    if (const std::optional<std::int32_t> eod = set_.rules.reset_after) {
      cursor_.gather(0, std::span(row, row_tokens_));
      add_segments(true, [&](std::int32_t begin) { return end_of_document(row, begin, row_end_, *eod); });
      mask(0, std::span(row, row_tokens_));  // Only now, since a flag would hide an EOD.
    } else {
      for (Token* at = row; const Slice& slice : view_.slices) {
        const std::span<Token> tokens(std::exchange(at, at + slice.length + 1), slice.length + 1);
        cursor_.gather(slice.first, tokens);
        mask(slice.first, tokens);
      }
      const std::int32_t row_start = set_.rules.marks_documents ? batch_.cu_seqlens[document - 1] : 0;
      add_segments(false, [&](std::int32_t) {
        return set_.rules.marks_documents ? batch_.cu_seqlens[document++] - row_start : seq_length_;
      });
    }
    gathered_ += row_tokens_;
  }

  void finish() {
    for (std::size_t i = 1; i < batch_.cu_seqlens.size(); ++i) {
      batch_.max_seqlen = std::max(batch_.max_seqlen, batch_.cu_seqlens[i] - batch_.cu_seqlens[i - 1]);
    }
    batch_.cu_seqlens_padded = batch_.cu_seqlens;
    if (const std::optional<std::int32_t> sequences = view_.shape.fixed_sequences) {
      pad_offsets(batch_, *sequences);
      batch_.max_seqlen = seq_length_;
    }
    compact_.token_bytes = gathered_ * sizeof(Token);
  }

 private:
  void mask([[maybe_unused]] std::int64_t first, [[maybe_unused]] std::span<Token> tokens) const {
    if constexpr (std::is_same_v<Token, std::int32_t>) {
      if (!set_.masked.empty()) cursor_.mask(first, tokens);
    }
  }

  // Adds a segment for each document's part of each slice. `end_of(begin)` gives the documents' ends in turn.
  template <typename EndOf>
  void add_segments(bool has_whole_row, EndOf end_of) {
    std::int32_t begin = 0;
    std::int32_t end = end_of(0);
    for (std::int64_t slice_at = gathered_; const Slice& slice : view_.slices) {
      if (has_whole_row) slice_at = gathered_ + slice.first;
      for (std::int32_t at = slice.first; at < slice.first + slice.length;) {
        while (end <= at) end = end_of(begin = end);
        const std::int32_t length = std::min(end, slice.first + slice.length) - at;
        const auto first_byte = static_cast<std::int64_t>((slice_at + at - slice.first) * sizeof(Token));
        compact_.segments.push_back({first_byte, length, 0, at - begin, set_.encoding});
        at += length;
      }
      slice_at += slice.length + 1;
    }
  }

  const OpenedSet& set_;
  const RankView& view_;
  CompactBatch& compact_;
  Batch& batch_;
  const std::int32_t seq_length_;
  const std::int32_t row_end_;
  const std::int64_t row_tokens_;
  Token* const tokens_;
  std::int64_t gathered_ = 0;
  GptSampleCursor cursor_;
};

template <typename Token>
void gather_rows(const OpenedSet& set, const RankView& view, std::int64_t first_sample,
                 CompactBatch& compact) {
  RowGatherer<Token> gatherer(set, view, compact);
  for (std::int64_t sample = first_sample; sample < first_sample + compact.batch.rows; ++sample) {
    if (sample < set.samples()) {
      gatherer.add_sample(sample);
    } else {
      gatherer.add_padding();
    }
  }
  gatherer.finish();
}

}  // namespace

CompactBatch read_gpt_rows(const OpenedSet& set, const RankView& view, std::int64_t first_sample,
                           std::int64_t rows) {
  CompactBatch compact = set.empty_batch(view, rows);
  compact.batch.samples.reserve(rows);
  const auto gather =
      set.encoding == Encoding::kUInt16 ? gather_rows<std::uint16_t> : gather_rows<std::int32_t>;
  gather(set, view, first_sample, compact);
  set.files.check_not_overwritten(compact.batch.samples);
  return compact;
}

}  // namespace dcp::batch
