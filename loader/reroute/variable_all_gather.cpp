#include "reroute/variable_all_gather.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>

namespace dcp::parallel {

std::vector<std::string> VariableAllGather::gather(HostGroup& group, std::string_view mine) {
  using Length = std::uint64_t;
  const Length length = mine.size();
  std::string sent(reinterpret_cast<const char*>(&length), sizeof length);
  sent += mine;
  sent.resize(room_);
  std::string all(room_ * group.size(), '\0');
  group.all_gather(std::as_bytes(std::span(sent)), std::as_writable_bytes(std::span(all)));

  std::vector<std::string> messages;
  std::size_t needed = 0;
  for (std::size_t at = 0; at < all.size(); at += room_) {
    Length theirs = 0;
    std::memcpy(&theirs, &all[at], sizeof theirs);
    needed = std::max(needed, sizeof theirs + theirs);
    if (needed <= room_) messages.push_back(all.substr(at + sizeof theirs, theirs));
  }
  if (needed <= room_) return messages;
  room_ = std::bit_ceil(needed);
  return gather(group, mine);
}

}  // namespace dcp::parallel
