#include "pipeline/plan.h"

#include <algorithm>

namespace dcp {

int choose_lanes(const std::vector<InputFile>& inputs, int tasks, int workers) {
  constexpr std::uint64_t kLeastLaneBytes = 1 << 20;
  std::uint64_t plain_bytes = 0;
  std::uint64_t packed_bytes = 0;
  std::uint64_t pieces = 0;
  for (const InputFile& input : inputs) {
    if (input.kind == InputKind::kPipe) return 1;
    (input.kind == InputKind::kPlain ? plain_bytes : packed_bytes) += input.size_bytes;
    if (input.kind != InputKind::kPlain)
      pieces += input.can_be_split() ? input.size_bytes / kLeastLaneBytes : 1;
  }
  // Lanes cost a copy of the output, which a few archives among plain files do not repay.
  if (packed_bytes < plain_bytes / 16) return 1;
  // Decompressing takes about as long as all the rest of the work.
  const std::uint64_t useful =
      std::min({std::uint64_t{Plan::kMostLanes}, static_cast<std::uint64_t>(workers) / 2, pieces / tasks,
                packed_bytes / kLeastLaneBytes / tasks});
  return std::max(1, static_cast<int>(useful));
}

std::vector<InputSlice> slices_of_part(const std::vector<InputFile>& inputs, int part, int parts) {
  unsigned __int128 total_bytes = 1;  // The spare byte gives empty files at the end a part.
  for (const InputFile& input : inputs) total_bytes += input.size_bytes;
  const auto begin = static_cast<std::uint64_t>(total_bytes * part / parts);
  const auto end = static_cast<std::uint64_t>(total_bytes * (part + 1) / parts);

  std::vector<InputSlice> slices;
  std::uint64_t start = 0;
  for (std::size_t i = 0; i < inputs.size(); start += inputs[i++].size_bytes) {
    const std::uint64_t size = inputs[i].size_bytes;
    if (inputs[i].can_be_split() && size != 0) {
      const std::uint64_t from = std::max(begin, start);
      const std::uint64_t to = std::min(end, start + size);
      if (from < to) slices.push_back({i, from - start, to - start});
    } else if (const std::uint64_t middle = start + size / 2; middle >= begin && middle < end) {
      slices.push_back({i, 0, size});
    }
  }
  return slices;
}

}  // namespace dcp
