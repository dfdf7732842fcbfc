#include "chat/omissions.h"

#include <algorithm>
#include <array>
#include <format>
#include <ranges>

#include "dcp/chat.h"
#include "dcp/internal/joined.h"
#include "input/record.h"

namespace dcp {
namespace {

struct DroppableKind {
  const char* name;
  const char* count;
  const char* noun;
};

// These are in the order of Droppable.
constexpr std::array<DroppableKind, 5> kDroppableKinds = {{
    {"reasoning", "dropped_reasoning", "answer(s) lost their reasoning"},
    {"system", "dropped_system", "system message(s) were left out"},
    {"tools", "dropped_tools", "tool definition(s) were left out"},
    {"documents", "dropped_documents", "document(s) were left out"},
    {"call-content", "dropped_call_content", "answer(s) lost the text beside their tool calls"},
}};

}  // namespace

std::vector<std::string> droppable_names() {
  return kDroppableKinds | std::views::transform(&DroppableKind::name) |
         std::ranges::to<std::vector<std::string>>();
}

DropPolicy::DropPolicy(const std::vector<std::string>& allowed) {
  const std::vector<std::string> names = droppable_names();
  for (const std::string& name : allowed) {
    const auto found = std::ranges::find(names, name);
    if (found == names.end())
      throw UsageError(std::format("--allow-dropped takes {}, and not {:?}", joined(names, ", "), name));
    allowed_.set(found - names.begin());
  }
}

void DropPolicy::drop(Droppable kind, std::string_view cause, NamedCounts& counts) const {
  const DroppableKind& names = kDroppableKinds[static_cast<std::size_t>(kind)];
  if (!allows(kind))
    throw BadRecord(std::format("{} (to accept that, give --allow-dropped {})", cause, names.name));
  ++counts[names.count];
}

std::string DropPolicy::identity() const { return allowed_.none() ? "" : "\ndrops " + allowed_.to_string(); }

std::vector<std::string> describe_chat_counts(const NamedCounts& counts) {
  std::vector<std::string> notes;
  const auto describe = [&](const char* name, std::string_view sentence) {
    if (const auto found = counts.find(name); found != counts.end())
      notes.push_back(std::format("{} {}", found->second, sentence));
  };
  for (const DroppableKind& kind : kDroppableKinds)
    describe(kind.count, std::format("{}, as --allow-dropped {} permits", kind.noun, kind.name));
  describe(kDroppedEarlierReasoning,
           "answer(s) in earlier turns lost their reasoning, which the chat template drops once other turns "
           "follow");
  describe(
      kAnswersWithoutStopToken,
      "answer(s) end without a control token, so they do not teach the model to stop. For the last answer of "
      "a "
      "conversation, give --append-eod, with --eod-token if the model stops at another token than its EOS");
  describe(kConversationsWithoutUser,
           "conversation(s) have no user message, because a built-in format opens a new conversation at each "
           "system "
           "message. --chat-template keeps such a record whole");
  return notes;
}

}  // namespace dcp
