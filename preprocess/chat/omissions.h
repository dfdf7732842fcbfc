// The parts of a chat record that a user may allow a format to leave out, and the counts of what a job left
// out.
#pragma once

#include <bitset>
#include <string>
#include <string_view>
#include <vector>

#include "dcp/manifest.h"

namespace dcp {

enum class Droppable { kReasoning, kSystem, kTools, kDocuments, kCallContent };

// These are stored in manifests, so they must not change. An allowed omission is counted as "dropped_" and
// its name.
inline constexpr const char* kDroppedEarlierReasoning = "dropped_earlier_reasoning";
inline constexpr const char* kAnswersWithoutStopToken = "answers_without_stop_token";
inline constexpr const char* kConversationsWithoutUser = "conversations_without_user";

class DropPolicy {
 public:
  // Throws UsageError for a name that is not among droppable_names().
  explicit DropPolicy(const std::vector<std::string>& allowed);

  bool allows(Droppable kind) const { return allowed_[static_cast<std::size_t>(kind)]; }
  // Counts an omission that is allowed. Otherwise it throws BadRecord with the cause and the flag that allows
  // it.
  void drop(Droppable kind, std::string_view cause, NamedCounts& counts) const;
  // It is empty if nothing may be dropped.
  std::string identity() const;

 private:
  std::bitset<8> allowed_;
};

// Returns a sentence for the summary about each count.
std::vector<std::string> describe_chat_counts(const NamedCounts& counts);

}  // namespace dcp
