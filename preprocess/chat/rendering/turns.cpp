#include "chat/rendering/turns.h"

#include <algorithm>
#include <format>

#include "input/record.h"

namespace dcp {
namespace {

void add_turns_with_bytes(const RenderedChat& chat, std::vector<Turn>& turns) {
  std::vector<bool> seen_names;
  for (const jinja::Span& span : chat.output.spans) {
    const Field& field = chat.fields[span.origin];
    if (!field.is_substance()) continue;
    if (field.kind == Field::Kind::kCallName) {
      // Many templates repeat the name of a call in the header of its result.
      seen_names.resize(chat.fields.size());
      if (seen_names[span.origin]) continue;
      seen_names[span.origin] = true;
    }
    if (turns.empty() || turns.back().message != field.message) {
      const bool is_answer =
          field.message != Field::kNoMessage && chat.messages[field.message].is_assistant();
      turns.push_back({.message = field.message, .is_answer = is_answer, .first = span.begin});
    }
    turns.back().last = span.end;
  }
}

// An empty answer is the outermost pass that had its message as the item.
void add_empty_answers(const RenderedChat& chat, std::vector<Turn>& turns) {
  std::size_t answers = 0;
  std::uint32_t next = 0;
  for (const Turn& turn : turns) {
    if (!turn.is_answer || turn.message < next) continue;
    ++answers;
    next = turn.message + 1;
  }
  if (std::cmp_equal(answers, std::ranges::count_if(chat.messages, &ChatMessage::is_assistant))) return;

  std::vector<bool> has_turn(chat.messages.size());
  for (const Turn& turn : turns) {
    if (turn.is_answer) has_turn[turn.message] = true;
  }
  const std::size_t with_bytes = turns.size();
  std::size_t taken = 0;
  for (const jinja::Iteration& pass : chat.output.iterations) {
    const Field& field = chat.fields[pass.origin];
    if (field.kind != Field::Kind::kMessage || has_turn[field.message] ||
        !chat.messages[field.message].is_assistant())
      continue;
    const std::span others = std::span(turns).first(with_bytes);
    const auto after = std::ranges::upper_bound(others, pass.begin, {}, &Turn::last);
    if (pass.begin < taken || (after != others.end() && after->first < pass.end)) continue;
    has_turn[field.message] = true;
    taken = pass.end;
    turns.push_back({field.message, true, pass.begin, pass.end, true, pass.begin, pass.end});
  }
  std::ranges::sort(turns, {}, &Turn::first);
  for (std::size_t i = 0; i < chat.messages.size(); ++i) {
    if (chat.messages[i].supervised && !has_turn[i]) {
      throw BadRecord(std::format("{} is empty, and the chat template does not show where it would be",
                                  chat.messages[i].place()));
    }
  }
}

// A turn reaches as far as the widest pass that holds its bytes and does not reach into its neighbour's.
// Inner loops, such as the one over the calls, say nothing about where an answer's header or closing is.
void widen_to_passes(std::span<const jinja::Iteration> passes, std::vector<Turn>& turns) {
  for (const jinja::Iteration& pass : passes) {
    const auto first = std::ranges::upper_bound(turns, pass.begin, {}, &Turn::last);
    const auto end = std::ranges::lower_bound(turns, pass.end, {}, &Turn::first);
    if (first >= end) continue;
    const auto counts_for = [&](const Turn& turn) { return pass.depth == 0 || !turn.is_answer; };
    if (first->first >= pass.begin && counts_for(*first))
      first->begin = std::min<std::size_t>(first->begin.value_or(SIZE_MAX), pass.begin);
    if (Turn& last = *(end - 1); last.last <= pass.end && counts_for(last))
      last.end = std::max<std::size_t>(last.end.value_or(0), pass.end);
  }
}

}  // namespace

void find_turns(const RenderedChat& chat, std::vector<Turn>& turns) {
  turns.clear();
  add_turns_with_bytes(chat, turns);
  add_empty_answers(chat, turns);
  widen_to_passes(chat.output.iterations, turns);
  for (std::size_t i = 0; i < turns.size(); ++i) {
    Turn& turn = turns[i];
    if (!turn.is_answer) continue;
    if (!turn.begin && i > 0) turn.begin = turns[i - 1].end;
    turn.is_interrupted = !turn.end;
    if (!turn.end && i + 1 < turns.size()) turn.end = turns[i + 1].begin;
  }
}

}  // namespace dcp
