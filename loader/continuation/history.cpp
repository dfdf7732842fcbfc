#include "continuation/history.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <span>

#include "dcp/checksum.h"

namespace dcp::index {

SampleLayout SampleLayout::of(const DataOptions& options) {
  SampleLayout layout = {.kind = options.sft                  ? Kind::kChats
                                 : options.use_varlen_dataset ? Kind::kDocuments
                                                              : Kind::kGpt,
                         .seq_length = options.seq_length,
                         .seed = static_cast<std::uint32_t>(options.seed),
                         .overflow = options.overflow};
  if (const std::optional<PackingOptions>& packs = options.best_fit) {
    layout.pack_tokens = longest_sample(*packs);
    layout.pack_multiple =
        static_cast<std::int32_t>(padded_length(1, packs->cp, packs->sequence_parallel_size));
  }
  return layout;
}

DataOptions SampleLayout::options() const {
  DataOptions options;
  options.sft = kind == Kind::kChats;
  options.use_varlen_dataset = kind == Kind::kDocuments;
  options.seq_length = seq_length;
  options.seed = seed;
  options.overflow = overflow;
  if (pack_tokens != 0) {
    options.best_fit = {.scheduler = Scheduler::kBestFit,
                        .max_seqlen_per_dp_cp_rank = pack_tokens,
                        .sequence_parallel_size = pack_multiple};
  }
  return options;
}

void SourceHistory::add(const Stint& stint) {
  if (stint.samples == 0) return;
  const bool follows_megatron = megatron_samples && stints.size() == 1;
  if (!stints.empty() && stints.back().layout == stint.layout && !follows_megatron) {
    stints.back().samples += stint.samples;
  } else {
    stints.push_back(stint);
  }
}

const SourceHistory* History::find(std::uint64_t id) const {
  const auto found = std::ranges::lower_bound(sources, id, {}, &SourceHistory::id);
  return found != sources.end() && found->id == id ? &*found : nullptr;
}

// The steps are left out, since a training framework may count them in its own way.
std::string History::fingerprint() const {
  const RunRecord record = {.earlier = History{.samples = samples, .sources = sources}};
  const std::string text = record.encode();
  return dcp::fingerprint(std::as_bytes(std::span(text)));
}

History RunRecord::whole() const {
  std::map<std::uint64_t, SourceHistory> sources;
  if (earlier) {
    for (const SourceHistory& source : earlier->sources) sources.emplace(source.id, source);
  }
  for (const Draw& draw : draws) {
    if (draw.samples == 0) continue;
    const SourceHistory first = {draw.id, draw.selection, draw.megatron_samples, {}};
    sources.try_emplace(draw.id, first).first->second.add({layout, draw.samples});
  }
  History history = {samples, steps, earlier ? earlier->unknown_samples : first_sample, {}};
  for (auto& [id, source] : sources) history.sources.push_back(std::move(source));
  return history;
}

std::uint64_t short_hash(std::string_view text) {
  const std::string digits = fingerprint(std::as_bytes(std::span(text)));
  std::uint64_t hash = 0;
  std::from_chars(digits.data(), digits.data() + 16, hash, 16);
  return hash;
}

}  // namespace dcp::index
