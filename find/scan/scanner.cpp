#include "scan/scanner.h"

#include <algorithm>
#include <format>

#include "dcp/error.h"

namespace dcp::finding {
namespace {

static_assert(ByteBuffer::kPadding >= 2 * kMatchPadding);

// After a skip, the steps start small and then double, so that close hits need no skips.
constexpr std::size_t kFirstStepTokens = 16;
constexpr std::size_t kUsualStepTokens = 4096;

bool is_inside_character(std::string_view text, std::size_t offset) {
  return offset < text.size() && (static_cast<std::uint8_t>(text[offset]) & 0xC0) == 0x80;
}

}  // namespace

Scanner::Scanner(const FindOptions& options)
    : options_(options),
      context_bytes_(options.count_only ? 0 : options.context_bytes),
      counts_(options.queries.size()),
      last_document_of_query_(options.queries.size()) {}

void Scanner::start(CorpusPart part) {
  part_ = std::move(part);
  next_token_ = document_end_token_ = part_.dataset->first_token_of(part_.first_document);
  end_token_ = part_.dataset->first_token_of(part_.end_document);
  window_.reset(part_.dataset->codec.table, next_token_);
  searched_ = 0;
  tagged_document_ = -1;
  block_.clear();
  candidate_ = -1;
  step_tokens_ = kFirstStepTokens;
}

bool Scanner::scan(Clock::time_point deadline, std::size_t max_bytes, ScannedHits& found) {
  while (true) {
    while (next_match_ < matches_.size()) {
      if (found.memory_bytes >= max_bytes) return false;
      report_next_offset(found);
    }
    if (next_token_ == end_token_) {
      part_.dataset.reset();
      return true;
    }
    search_next_text();
    if (Clock::now() > deadline) return false;
  }
}

void Scanner::search_next_text() {
  constexpr std::size_t kMaxTextBytes = 1 << 30;  // Offsets in the text have 32 bits.
  const Codec& codec = part_.dataset->codec;
  // A match needs this much text on both sides, plus one byte to see where a character starts.
  const std::size_t margin = codec.matcher.longest_query() + context_bytes_ + 1;
  const std::size_t dropped = searched_ - std::min(searched_, margin);
  window_.drop_front(dropped);
  searched_ -= dropped;
  if (codec.filter && window_.token_at(searched_) > candidate_) skip_to_next_candidate(*codec.filter);
  step_tokens_ = std::min({2 * step_tokens_, std::max(kUsualStepTokens, margin),
                           std::max<std::size_t>(kMaxTextBytes / codec.table.max_bytes(), 1)});
  decode(static_cast<std::int64_t>(step_tokens_));

  const std::string_view text = window_.text();
  const std::size_t end =
      next_token_ == end_token_ ? text.size() : text.size() - std::min(text.size(), margin);
  matches_.clear();
  next_match_ = 0;
  if (end <= searched_) return;
  codec.matcher.find({text, std::exchange(searched_, end), end}, matches_);
  if (!std::ranges::is_sorted(matches_, {}, &Match::offset)) std::ranges::sort(matches_, {}, &Match::offset);
}

// Starts the window afresh shortly before the next token that passes the filter, unless that token is close.
void Scanner::skip_to_next_candidate(const TokenFilter& filter) {
  const ScannedDataset& dataset = *part_.dataset;
  const DType dtype = dataset.index.dtype();
  const std::size_t width = size_of(dtype);
  const std::int64_t unsearched = window_.token_at(searched_);
  candidate_ = unsearched + static_cast<std::int64_t>(filter.find(dtype, tokens_from(unsearched)));
  constexpr std::size_t kMinSkippedTokens = 128;  // A skip costs about as much as decoding these.
  if (candidate_ < next_token_ + static_cast<std::int64_t>(std::max(step_tokens_, kMinSkippedTokens))) return;

  std::int64_t document = part_.first_document - (candidate_ < document_end_token_ ? 1 : 0);
  while (dataset.first_token_of(document + 1) <= candidate_) ++document;
  const std::int64_t document_start = dataset.first_token_of(document);
  const std::int64_t earliest = std::max(document_start, next_token_);
  const auto before = tokens_from(earliest).first((candidate_ - earliest) * width);
  std::int64_t restart =
      earliest + static_cast<std::int64_t>(dataset.codec.table.find_restart(dtype, before, context_bytes_));
  if (restart == candidate_ && document_start < next_token_) return;
  if (restart == candidate_) restart = document_start;

  done_bytes_ += (restart - next_token_) * width;
  next_token_ = restart;
  part_.first_document = document + 1;
  document_end_token_ = dataset.first_token_of(document + 1);
  window_.reset(dataset.codec.table, restart);
  window_.start_document(document, document_start);
  // Inside a document, the first token's text may be wrong, so it is not searched.
  if (restart != document_start) decode(1);
  searched_ = window_.text().size();
  step_tokens_ = kFirstStepTokens;
}

void Scanner::decode(std::int64_t max_tokens) {
  const ScannedDataset& dataset = *part_.dataset;
  const auto width = static_cast<std::int64_t>(size_of(dataset.index.dtype()));
  for (const std::int64_t end = std::min(next_token_ + max_tokens, end_token_); next_token_ < end;) {
    if (next_token_ == document_end_token_) {
      document_end_token_ = dataset.first_token_of(++part_.first_document);
      if (next_token_ == document_end_token_) continue;
      window_.start_document(part_.first_document - 1, next_token_);
    }
    const std::span<const std::byte> unread = tokens_from(next_token_);
    const std::int64_t bytes =
        std::min((std::min(end, document_end_token_) - next_token_) * width, std::ssize(unread));
    try {
      window_.append(dataset.index.dtype(), unread.first(bytes));
    } catch (const Error& error) {
      throw Error(
          std::format("{}, document {}: {}", dataset.index.prefix(), part_.first_document - 1, error.what()));
    }
    next_token_ += bytes / width;
    done_bytes_ += bytes;
  }
}

std::span<const std::byte> Scanner::tokens_from(std::int64_t first) {
  constexpr std::uint64_t kBlockBytes = 64 << 10;
  const DatasetIndex& index = part_.dataset->index;
  const std::uint64_t width = size_of(index.dtype());
  const std::uint64_t offset_bytes = first * width;
  if (offset_bytes < block_offset_bytes_ || offset_bytes >= block_offset_bytes_ + block_.size()) {
    // A read that starts with a checksum's block needs no second copy.
    block_offset_bytes_ = offset_bytes - offset_bytes % block_bytes_of(PairFile::kBin);
    block_.clear();
    part_.dataset->bin.read(block_offset_bytes_,
                            block_.extend(std::min(kBlockBytes, end_token_ * width - block_offset_bytes_)));
  }
  return block_.bytes().subspan(offset_bytes - block_offset_bytes_);
}

void Scanner::report_next_offset(ScannedHits& found) {
  const std::size_t offset = matches_[next_match_].offset;
  const TextWindow::Document& document = window_.document_at(offset);
  if (std::exchange(tagged_document_, document.number) != document.number) ++document_tag_;
  const std::string_view text = window_.text().substr(document.begin, document.end - document.begin);
  hits_at_offset_.clear();
  for (; next_match_ < matches_.size() && matches_[next_match_].offset == offset; ++next_match_) {
    part_.dataset->codec.matcher.for_each_hit(
        matches_[next_match_].pattern, text, offset - document.begin,
        [&](std::uint32_t query, std::size_t size) { hits_at_offset_.push_back({query, size}); });
  }
  // A query that repeats itself can have several runs here. Only its longest hit counts.
  if (hits_at_offset_.size() > 1) {
    std::ranges::sort(hits_at_offset_, {},
                      [](const QueryHit& hit) { return std::pair(hit.query, ~hit.size); });
    hits_at_offset_.erase(std::ranges::unique(hits_at_offset_, {}, &QueryHit::query).begin(),
                          hits_at_offset_.end());
  }
  for (const QueryHit& hit : hits_at_offset_) {
    QueryCount& count = counts_[hit.query];
    ++count.hits;
    count.documents +=
        std::exchange(last_document_of_query_[hit.query], document_tag_) != document_tag_ ? 1 : 0;
    if (!options_.count_only)
      found.memory_bytes += found.hits.emplace_back(describe(hit, document, offset)).memory_bytes();
  }
}

ScannedHit Scanner::describe(const QueryHit& query_hit, const TextWindow::Document& document,
                             std::size_t offset) const {
  const std::string_view text = window_.text().substr(0, document.end);
  const std::size_t match_end = offset + query_hit.size;
  std::size_t begin = offset - std::min(context_bytes_, offset - document.begin);
  std::size_t end = std::min(match_end + context_bytes_, document.end);
  while (begin < offset && is_inside_character(text, begin)) ++begin;
  while (end > match_end && is_inside_character(text, end)) --end;

  const DatasetIndex& index = part_.dataset->index;
  const TokenRun run = {part_.dataset->number, window_.token_at(offset), window_.token_at(match_end - 1) + 1};
  return {.hit = {.query = query_hit.query,
                  .document = document.number,
                  .first_token = run.first - document.first_token,
                  .tokens = run.end - run.first,
                  .context = std::string(text.substr(begin, end - begin)),
                  .match_offset = offset - begin,
                  .match_size = query_hit.size},
          .run = run,
          .sequence = index.document_bounds()[document.number],
          .dataset_sequences = static_cast<std::int64_t>(index.sequence_count())};
}

}  // namespace dcp::finding
