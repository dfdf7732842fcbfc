#include "chat/rendering/answer_finder.h"

#include <algorithm>

#include "chat/whitespace.h"

namespace dcp {
namespace {

class AnswerFinder {
 public:
  AnswerFinder(const RenderedChat& chat, std::span<const Turn> turns, std::span<const PlacedToken> tokens,
               const AnswerMarkers& markers)
      : text_(chat.output.text),
        messages_(chat.messages),
        turns_(turns),
        tokens_(tokens),
        markers_(markers) {}

  Answer find(std::size_t index) const {
    const Turn& turn = turns_[index];
    const std::size_t next = index + 1 < turns_.size() ? turns_[index + 1].first : text_.size();
    Answer answer{find_start(index), turn.end.value_or(next)};
    answer.begin = std::min(answer.begin, answer.end);
    const bool is_closed = cut_at_closing(turn, answer);

    const bool is_final = index + 1 == turns_.size();
    // The model does not stop between two answers that no question separates.
    const bool goes_on = !is_final && turns_[index + 1].is_answer &&
                         turn.message < turns_[index + 1].message &&
                         messages_[turn.message + 1].role != "user";
    const PlacedToken* const following = token_after(answer.end);
    if (is_closed) {
      // Some templates, such as Phi-3's, add EOS after the last turn.
      if (is_final && following != nullptr && following->token->id == markers_.eos_id)
        answer.end = following->end;
    } else if (!goes_on) {
      // Some templates end every conversation with the header of an answer.
      const std::string_view header =
          strip(std::string_view(markers_.after_user.text).substr(0, markers_.after_user.usual_size));
      answer.lacks_stop_token = following == nullptr || (is_final && !header.empty() &&
                                                         text_.substr(following->begin).starts_with(header));
      if (!answer.lacks_stop_token) answer.end = following->end;
    }
    return answer;
  }

 private:
  std::size_t find_start(std::size_t index) const {
    const Turn& turn = turns_[index];
    const Turn* const before = index > 0 ? &turns_[index - 1] : nullptr;
    const bool follows_tool = before != nullptr && before->message != Field::kNoMessage &&
                              messages_[before->message].role == "tool";
    const AnswerMarkers::Header& header = follows_tool ? markers_.after_tool : markers_.after_user;
    const std::size_t from = turn.begin.value_or(before != nullptr ? before->last : 0);
    const std::size_t own = turn.is_empty ? turn.last : turn.first;

    // The turn may open with something else, such as BOS or a default system message.
    std::size_t longest = 0;
    std::size_t start = from;
    for (std::size_t at = from; at <= own && longest < header.text.size(); ++at) {
      // Only a whole header may reach into the content, which can spell its "<think>".
      const std::size_t size = text_.substr(at).starts_with(header.text)
                                   ? header.text.size()
                                   : match_header(header.text, text_.substr(at, own - at));
      if (size <= longest) continue;
      longest = size;
      start = at + size;
    }
    return turn.begin || (longest > 0 && longest >= header.usual_size) ? start : own;
  }

  // Takes off whatever follows the token that closes the turn, and returns whether there is such a token.
  bool cut_at_closing(const Turn& turn, Answer& answer) const {
    const std::size_t from = turn.is_empty ? answer.begin : std::max(turn.last, answer.begin);
    const std::span inside(std::ranges::lower_bound(tokens_, from, {}, &PlacedToken::begin),
                           std::ranges::lower_bound(tokens_, answer.end, {}, &PlacedToken::begin));
    if (const auto stop = std::ranges::find(inside, markers_.stop_token, &PlacedToken::token);
        stop != inside.end()) {
      answer.end = stop->end;
      return true;
    }
    if (!turn.end) {
      answer.end = inside.empty()
                       ? from + match_header(markers_.closing, text_.substr(from, answer.end - from))
                       : inside.front().end;
      return !inside.empty();
    }
    if (inside.empty() || !is_blank(inside.back().end, answer.end)) return false;
    answer.end = inside.back().end;
    return markers_.stop_token != nullptr && !turn.is_interrupted;
  }

  const PlacedToken* token_after(std::size_t place) const {
    const auto token = std::ranges::lower_bound(tokens_, place, {}, &PlacedToken::begin);
    return token != tokens_.end() && is_blank(place, token->begin) ? &*token : nullptr;
  }

  bool is_blank(std::size_t begin, std::size_t end) const {
    return begin >= end || trim_left(text_.substr(begin, end - begin)).empty();
  }

  const std::string_view text_;
  const Conversation messages_;
  const std::span<const Turn> turns_;
  const std::span<const PlacedToken> tokens_;
  const AnswerMarkers& markers_;
};

}  // namespace

void find_control_tokens(const RenderedChat& chat, const ControlTokens& controls,
                         std::vector<PlacedToken>& tokens) {
  tokens.clear();
  const auto scan = [&](std::size_t begin, std::size_t end) {
    while (begin < end) {
      const ControlTokens::Match match = controls.find(chat.output.text.substr(begin, end - begin));
      if (match.token == nullptr) return;
      tokens.push_back({begin + match.at, begin + match.at + match.token->text.size(), match.token});
      begin = tokens.back().end;
    }
  };
  std::size_t begin = 0;
  for (const jinja::Span& span : chat.output.spans) {
    if (!chat.fields[span.origin].is_markup()) scan(std::exchange(begin, span.end), span.begin);
  }
  scan(begin, chat.output.text.size());
}

std::size_t match_header(std::string_view header, std::string_view text) {
  std::size_t size = std::ranges::mismatch(header, text).in1 - header.begin();
  if (size == header.size()) return size;
  while (size > 0 && header[size] != '<' && !std::string_view(" \t\n>]:").contains(header[size - 1])) --size;
  return size;
}

void find_answers(const RenderedChat& chat, std::span<const Turn> turns, std::span<const PlacedToken> tokens,
                  const AnswerMarkers& markers, std::vector<Answer>& answers) {
  answers.clear();
  const AnswerFinder finder(chat, turns, tokens, markers);
  for (std::size_t i = 0; i < turns.size(); ++i) {
    if (!turns[i].is_answer || !chat.messages[turns[i].message].supervised) continue;
    Answer answer = finder.find(i);
    if (!answers.empty()) answer.begin = std::max(answer.begin, answers.back().end);
    answer.end = std::max(answer.end, answer.begin);
    answers.push_back(answer);
  }
}

}  // namespace dcp
