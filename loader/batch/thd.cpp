#include "dcp/thd.h"

#include <cstring>
#include <format>

#include "dcp/error.h"
#include "dcp/internal/thd_rule.h"

namespace dcp {
namespace {

constexpr int kMaxCpSize = 1 << 20;

parallel::ThdRule checked_rule(const ThdSplit& split) {
  const parallel::ThdRule rule = parallel::rule_of(split);
  for (std::int32_t i = 0; i <= rule.sequences; ++i) {
    if (rule.accepts(i)) continue;
    throw UsageError(std::format(
        "cu_seqlens[{}] is {}. Offsets must rise from 0 to the {} tokens, and with cp_size {} each must be "
        "a multiple of {}: give the padded ones",
        i, split.cu_seqlens[i], split.total_tokens, split.cp_size,
        split.cp_size == 1 ? 1 : 2 * split.cp_size));
  }
  return rule;
}

}  // namespace

parallel::ThdRule parallel::rule_of(const ThdSplit& split) {
  if (split.cp_size < 1 || split.cp_size > kMaxCpSize || split.cp_rank < 0 || split.cp_rank >= split.cp_size)
    throw UsageError(std::format("there is no cp_rank {} of cp_size {}", split.cp_rank, split.cp_size));
  if (split.cu_seqlens.size() < 2 || split.cu_seqlens.size() > INT32_MAX)
    throw UsageError("cu_seqlens needs from 2 to 2^31 - 1 offsets");
  if (split.total_tokens < 0 || split.total_tokens > INT32_MAX)
    throw UsageError("a pack has from 0 to 2^31 - 1 tokens");
  if (split.cp_size > 1 && split.total_tokens % (2 * split.cp_size) != 0)
    throw UsageError(
        std::format("{} tokens are not a multiple of 2 x cp_size {}", split.total_tokens, split.cp_size));
  return {split.cu_seqlens.data(), static_cast<std::int32_t>(split.cu_seqlens.size() - 1),
          static_cast<std::int32_t>(split.total_tokens), split.cp_size, split.cp_rank};
}

void thd_partitioned_indices(const ThdSplit& split, std::int32_t* indices) {
  const parallel::ThdRule rule = checked_rule(split);
  for (std::int32_t token = 0; token < rule.rank_tokens(); ++token) indices[token] = rule.source_of(token);
}

void thd_partition(const ThdSplit& split, std::span<const ThdTensor> tensors) {
  const parallel::ThdRule rule = checked_rule(split);
  const std::int32_t parts = split.cp_size == 1 ? 1 : 2;
  for (std::int32_t sequence = 0, token = 0; sequence < rule.sequences; ++sequence) {
    const std::int32_t part =
        (split.cu_seqlens[sequence + 1] - split.cu_seqlens[sequence]) / split.cp_size / parts;
    for (int i = 0; part > 0 && i < parts; ++i, token += part) {
      const std::int64_t source = rule.source_of(token);
      for (const ThdTensor& tensor : tensors) {
        for (std::int64_t outer = 0; outer < tensor.outer && tensor.token_bytes > 0; ++outer) {
          std::memcpy(static_cast<std::byte*>(tensor.part) +
                          (outer * rule.rank_tokens() + token) * tensor.token_bytes,
                      static_cast<const std::byte*>(tensor.whole) +
                          (outer * split.total_tokens + source) * tensor.token_bytes,
                      part * tensor.token_bytes);
        }
      }
    }
  }
}

}  // namespace dcp
