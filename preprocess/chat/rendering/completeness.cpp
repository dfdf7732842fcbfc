#include "chat/rendering/completeness.h"

#include <algorithm>
#include <array>
#include <format>
#include <functional>

#include "chat/whitespace.h"
#include "input/record.h"

namespace dcp {
namespace {

struct TextRange {
  std::size_t begin;
  std::size_t end;
};

// Returns the blocks of reasoning in an answer. A block without an opening tag starts where the last one
// ended.
std::vector<TextRange> find_inline_reasoning(std::string_view text) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 7> kTags = {{
      {"<think>", "</think>"},
      {"<thinking>", "</thinking>"},
      {"<thought>", "</thought>"},
      {"<seed:think>", "</seed:think>"},
      {"<|channel>", "<channel|>"},
      {"[THINK]", "[/THINK]"},
      {"◁think▷", "◁/think▷"},
  }};
  std::vector<TextRange> blocks;
  for (const auto& [opening, closing] : kTags) {
    std::size_t done = 0;
    for (std::size_t close = 0; (close = text.find(closing, done)) != std::string_view::npos;) {
      const std::size_t open = text.substr(0, close).find(opening, done);
      blocks.push_back({open != std::string_view::npos ? open : done, close + closing.size()});
      done = close + closing.size();
    }
    if (!blocks.empty()) break;
  }
  return blocks;
}

std::string field_name(const Field& field, Conversation messages) {
  if (field.message == Field::kNoMessage)
    return std::format("{}[{}]", field.kind == Field::Kind::kTool ? "tools" : "documents", field.index);
  const ChatMessage& message = messages[field.message];
  if (field.kind == Field::Kind::kContent || field.kind == Field::Kind::kReasoning)
    return message.place(field.key);
  const std::string call = std::format("{}[{}]", message.place("tool_calls"), field.index);
  return field.kind == Field::Kind::kCallName ? call : "the arguments of " + call;
}

// Returns what the user would have to allow for this field to be left out.
std::optional<Droppable> droppable_kind(const Field& field, Conversation messages) {
  if (field.kind == Field::Kind::kTool) return Droppable::kTools;
  if (field.kind == Field::Kind::kDocument) return Droppable::kDocuments;
  if (field.kind != Field::Kind::kContent) return std::nullopt;
  const ChatMessage& message = messages[field.message];
  if (field.key == "tools" || field.key == "functions") return Droppable::kTools;
  if (field.key != message.content_key) return std::nullopt;
  if (InputForm::index_of(message.role) == InputForm::kSystem) return Droppable::kSystem;
  return message.calls.empty() ? std::nullopt : std::optional(Droppable::kCallContent);
}

// Only tool results come after this message.
std::size_t find_last_turn(Conversation messages) {
  std::size_t last = messages.size() - 1;
  while (last > 0 && messages[last].role == "tool") --last;
  return last;
}

}  // namespace

void CompletenessCheck::run(const RenderedChat& chat, const InputForm& form, const DropPolicy& policy,
                            NamedCounts& counts) {
  collect(chat);
  const std::size_t last_turn = find_last_turn(chat.messages);
  // A message may have several parts, and is counted once.
  std::uint32_t counted_reasoning = Field::kNoMessage;
  std::uint32_t counted_text = Field::kNoMessage;
  std::span<const Piece> rest = pieces_;
  for (jinja::Origin origin = 0; origin < chat.fields.size(); ++origin) {
    const Field& field = chat.fields[origin];
    const std::size_t count =
        std::ranges::find_if(rest, [&](const Piece& p) { return p.origin != origin; }) - rest.begin();
    const std::span<const Piece> pieces = std::exchange(rest, rest.subspan(count)).first(count);
    if (field.need == Field::Need::kNothing || written_[origin] == Written::kAll) continue;

    Missing missing{.text = written_[origin] == Written::kNothing};
    if (field.need == Field::Need::kAllText)
      missing = find_missing(
          field, pieces, field.kind == Field::Kind::kContent && chat.messages[field.message].is_assistant());
    const bool is_reasoning = field.kind == Field::Kind::kReasoning;
    const auto cause = [&](std::string_view what) {
      return std::format("the chat template leaves out {}{}", what, field_name(field, chat.messages));
    };
    if ((is_reasoning ? missing.text : missing.reasoning) &&
        std::exchange(counted_reasoning, field.message) != field.message) {
      if (field.message < last_turn && (form.shows_reasoning || !is_reasoning)) {
        ++counts[kDroppedEarlierReasoning];
      } else {
        policy.drop(Droppable::kReasoning, cause(is_reasoning ? "" : "the reasoning in "), counts);
      }
    }
    if (!missing.text || is_reasoning) continue;
    const std::string what = cause(written_[origin] == Written::kNothing ? "" : "a part of ");
    const std::optional<Droppable> kind = droppable_kind(field, chat.messages);
    if (!kind) {
      const bool is_content = field.kind == Field::Kind::kContent;
      throw BadRecord(is_content ? std::format("{}, whose role is {:?}", what,
                                               chat.messages[field.message].role.substr(0, 40))
                                 : what);
    }
    if (field.need == Field::Need::kSomeBytes || std::exchange(counted_text, field.message) != field.message)
      policy.drop(*kind, what, counts);
  }
  check_roles(chat, form);
}

void CompletenessCheck::collect(const RenderedChat& chat) {
  written_.assign(chat.fields.size(), Written::kNothing);
  pieces_.clear();
  for (const jinja::Span& span : chat.output.spans) {
    if (span.origin == jinja::kFromTemplate) continue;
    const Field& field = chat.fields[span.origin];
    if (field.kind == Field::Kind::kScaffolding)
      throw BadRecord("the chat template prints a message's list of parts, or None, in place of its text");
    if (field.kind == Field::Kind::kArgumentText && span.form != jinja::Form::kVerbatim)
      throw BadRecord("the chat template would encode " + field_name(field, chat.messages) + " twice");
    Written& written = written_[span.origin];
    if (field.need != Field::Need::kAllText || span.source.size() == field.text.size()) {
      written = Written::kAll;
    } else if (written != Written::kAll) {
      written = Written::kSome;
      if (span.source.empty()) continue;
      const std::size_t begin = span.source.data() - field.text.data();
      pieces_.push_back({span.origin, begin, begin + span.source.size()});
    }
  }
  std::ranges::sort(pieces_, {}, [](const Piece& piece) { return std::pair(piece.origin, piece.begin); });
}

CompletenessCheck::Missing CompletenessCheck::find_missing(const Field& field, std::span<const Piece> pieces,
                                                           bool may_hold_reasoning) const {
  Missing missing;
  std::optional<std::vector<TextRange>> blocks;
  std::size_t block = 0;
  const auto is_lost = [&](std::size_t begin, std::size_t end) {
    return begin < end && !is_disposable(field.text.substr(begin, end - begin));
  };
  const auto examine_gap = [&](std::size_t begin, std::size_t end) {
    if (!is_lost(begin, end)) return;
    if (!blocks) blocks = may_hold_reasoning ? find_inline_reasoning(field.text) : std::vector<TextRange>();
    for (; block < blocks->size() && (*blocks)[block].begin < end; ++block) {
      const TextRange range = (*blocks)[block];
      missing.text |= is_lost(begin, range.begin);
      missing.reasoning |= is_lost(std::max(begin, range.begin), std::min(end, range.end));
      begin = std::max(begin, range.end);
      if (range.end > end) break;
    }
    missing.text |= is_lost(begin, end);
  };
  std::size_t covered = 0;
  for (const Piece& piece : pieces) {
    examine_gap(covered, piece.begin);
    covered = std::max(covered, piece.end);
  }
  examine_gap(covered, field.text.size());
  return missing;
}

// Templates trim text, cut it at tags such as </think>, take out switches such as /no_think, and replace
// quotes with their escapes. None of that loses what a message says, provided that the template itself spells
// the piece.
bool CompletenessCheck::is_disposable(std::string_view text) const {
  constexpr std::size_t kMaxTagBytes = 64;
  for (text = strip(text); !text.empty();) {
    const std::string_view start = text.substr(0, kMaxTagBytes);
    std::size_t size = 0;
    if (text[0] == '<' || text[0] == '[') {
      size = start.find(text[0] == '<' ? '>' : ']') + 1;
      if (size < 4 || !template_.source.contains(start.substr(0, size))) size = 0;
    } else if (text[0] == '/') {
      size = std::min(start.find_first_not_of("abcdefghijklmnopqrstuvwxyz_", 1), start.size());
      if (size < 4 || !template_.parsed.mentions(start.substr(0, size))) size = 0;
    }
    if (size == 0 && std::string_view("\"'\\<>&").contains(text[0]) &&
        template_.parsed.mentions(text.substr(0, 1)))
      size = 1;
    if (size == 0) return false;
    text = strip(text.substr(size));
  }
  return true;
}

// A template writes a role by its name, or by a header that it chooses after comparing the name.
void CompletenessCheck::check_roles(const RenderedChat& chat, const InputForm& form) const {
  bool is_role_written = false;
  for (jinja::Origin origin = 0; origin < chat.fields.size(); ++origin) {
    const Field& field = chat.fields[origin];
    // A message's role comes before its other fields.
    if (field.kind == Field::Kind::kKnownRole || field.kind == Field::Kind::kOtherRole)
      is_role_written = written_[origin] != Written::kNothing;
    if (field.kind != Field::Kind::kContent || written_[origin] == Written::kNothing || is_role_written)
      continue;
    const ChatMessage& message = chat.messages[field.message];
    if (message.role == "user" || message.is_assistant()) continue;
    const bool confuses_system = field.message == 0 ? form.confuses_first_system : form.confuses_later_system;
    const bool is_confused =
        message.role == "tool" ? form.confuses_tool : message.role == "system" && confuses_system;
    if (is_confused || !template_.parsed.mentions(message.role)) {
      throw BadRecord(
          std::format("the chat template does not know the role {:?} of {}, and would write it as another",
                      message.role.substr(0, 40), message.place()));
    }
  }
}

}  // namespace dcp
