#include "job/sources/document_ending.h"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

namespace dcp::index {
namespace {

constexpr std::uint64_t kMaxSampled = 15;
constexpr std::uint64_t kMaxEmptySkipped = 64;

// The tokens [first, end) of the first document in [document, limit) that has any.
std::pair<std::int64_t, std::int64_t> next_document(const IdxFile& idx, std::uint64_t document,
                                                    std::uint64_t limit) {
  const std::uint64_t bounds_at = idx.layout().offsets_at() + idx.layout().sequences * sizeof(std::int64_t);
  for (; document < limit; ++document) {
    std::array<std::uint64_t, 2> bounds{};
    idx.file().read_at(bounds_at + document * sizeof(std::int64_t),
                       std::as_writable_bytes(std::span(bounds)));
    const std::int64_t first = idx.tokens_before(bounds[0]);
    const std::int64_t end = idx.tokens_before(bounds[1]);
    if (first < end) return {first, end};
  }
  return {0, 0};
}

// Nothing if the last id is there twice. Token files are little-endian, as the machine is.
std::optional<std::int32_t> final_id(const File& bin, std::size_t width, std::int64_t first,
                                     std::int64_t end) {
  std::array<std::byte, 2 * sizeof(std::int64_t)> buffer{};
  const std::int64_t count = std::min<std::int64_t>(end - first, 2);
  const auto tokens = std::span(buffer).first(count * width);
  bin.read_at((end - count) * width, tokens);
  if (count == 2 && std::ranges::equal(tokens.first(width), tokens.last(width))) return std::nullopt;
  std::uint64_t id = 0;
  std::ranges::copy(tokens.last(width), std::as_writable_bytes(std::span(&id, 1)).begin());
  return std::in_range<std::int32_t>(id) ? std::optional(static_cast<std::int32_t>(id)) : std::nullopt;
}

std::optional<std::int32_t> usual_final_id(const std::string& prefix) {
  const IdxFile idx(prefix);
  const std::uint64_t documents = std::max<std::uint64_t>(idx.layout().document_bounds, 1) - 1;
  const std::uint64_t places = std::min(documents, kMaxSampled);
  const File bin = File::open(prefix + ".bin");
  std::map<std::int32_t, std::uint64_t> votes;
  std::uint64_t sampled = 0;
  for (std::uint64_t place = 0; place < places; ++place) {
    const std::uint64_t start = documents * place / places;
    const auto [first, end] =
        next_document(idx, start, std::min(start + kMaxEmptySkipped, documents * (place + 1) / places));
    if (first == end) continue;
    ++sampled;
    const std::optional<std::int32_t> id = final_id(bin, size_of(idx.layout().dtype), first, end);
    if (id && 2 * ++votes[*id] > places) return id;
  }
  for (const auto [id, count] : votes) {
    if (2 * count > sampled) return id;
  }
  return std::nullopt;
}

}  // namespace

Ending ending_of(const Source& source) {
  using enum Ending::Evidence;
  if (source.tokenizer && source.eod_written && source.tokenizer->eod_id)
    return {*source.tokenizer->eod_id, kManifestWithEod, source.prefix};
  return {usual_final_id(source.location).value_or(-1), source.tokenizer ? kManifestWithoutEod : kNoManifest,
          source.prefix};
}

bool EndingFinder::is_current(const SetRequest& set, const Record& old) const {
  TokenFacts now = agreed_facts(sources_, std::span(&set, 1));
  now.endings = old.tokens.endings;
  if (now.endings.empty() || now != old.tokens) return false;
  return std::ranges::all_of(std::views::zip(set.list.prefixes, old.datasets), [&](const auto& pair) {
    return sources_.at(std::get<0>(pair)).looks_like(std::get<1>(pair));
  });
}

std::vector<Ending> EndingFinder::endings(const SetRequest& set, const std::optional<Record>& old) {
  if (old && is_current(set, *old)) return old->tokens.endings;
  std::vector<const Source*> unseen;
  for (const std::string& prefix : set.list.prefixes) {
    const Source* source = &sources_.at(prefix);
    if (found_.try_emplace(source).second) unseen.push_back(source);
  }
  tbb::parallel_for(std::size_t{0}, unseen.size(),
                    [&](std::size_t i) { found_.at(unseen[i]) = ending_of(*unseen[i]); });
  std::vector<Ending> endings;
  for (const std::string& prefix : set.list.prefixes) {
    const Ending& ending = found_.at(&sources_.at(prefix));
    if (!ending.is_among(endings)) endings.push_back(ending);
  }
  return endings;
}

}  // namespace dcp::index
