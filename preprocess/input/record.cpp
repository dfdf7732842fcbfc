#include "input/record.h"

#include <algorithm>
#include <format>

namespace dcp {

BadRecord missing_key(std::string_view key, const std::vector<std::string_view>& present) {
  constexpr std::size_t kMostListed = 20;
  constexpr std::size_t kMaxNameBytes = 60;
  std::string list;
  for (std::size_t i = 0; i < std::min(present.size(), kMostListed); ++i) {
    std::string name(present[i].substr(0, kMaxNameBytes));
    std::ranges::replace_if(name, [](unsigned char c) { return c < ' '; }, '?');  // It may reach a terminal.
    list += std::format("{}\"{}\"", i == 0 ? "" : ", ", name);
  }
  if (present.size() > kMostListed) list += ", ...";
  const bool is_chat = key == "text" && (std::ranges::contains(present, "messages") ||
                                         std::ranges::contains(present, "conversations"));
  return BadRecord(std::format("the key \"{}\" is missing; the record has {} ({})", key,
                               list.empty() ? "no keys" : list,
                               is_chat ? "for conversations, give --sft" : "see --json-keys"));
}

BadRecord too_large(std::uint64_t max_record_bytes) {
  return BadRecord(std::format("the record is larger than the limit of {} bytes (see --max-record-bytes)",
                               max_record_bytes));
}

BadRecord not_text(std::string_view key, std::string_view found, bool in_list) {
  return BadRecord(in_list ? std::format("an element of \"{}\" is {}, not a string", key, found)
                           : std::format("\"{}\" is {}, not a string or a list of strings", key, found));
}

}  // namespace dcp
