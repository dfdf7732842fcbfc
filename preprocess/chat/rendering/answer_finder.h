// Works out which bytes of a rendering the model is to learn.
//
// An answer starts after its header, which is the part of its turn that the generation prompt would supply.
// It ends with the token at which generation stops. That is the turn's own closing token or, where it has
// none, the control token that follows.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "chat/control_tokens.h"
#include "chat/rendering/turns.h"

namespace dcp {

// What one template writes around an answer.
struct AnswerMarkers {
  struct Header {
    std::string text;  // The generation prompt, from where the answer's turn begins.
    // How much of it an earlier answer has too. The rest may open the reasoning, as "<think>\n" does.
    std::size_t usual_size = 0;
  };
  Header after_user;
  Header after_tool;
  std::string closing;  // What follows the last answer.
  // The control token that ends the last answer. It is null if the next turn's first token has that job.
  const AddedToken* stop_token = nullptr;
  std::optional<std::int32_t> eos_id;
};

struct PlacedToken {
  std::size_t begin;
  std::size_t end;
  const AddedToken* token;
};

struct Answer {
  std::size_t begin;
  std::size_t end;
  bool lacks_stop_token = false;
};

// Finds the control tokens that lie wholly in the template's own text. A message can never spell one.
void find_control_tokens(const RenderedChat& chat, const ControlTokens& controls,
                         std::vector<PlacedToken>& tokens);

// Returns how much of `header` opens `text`. A partial match never ends inside a word or a tag.
std::size_t match_header(std::string_view header, std::string_view text);

// The answers are in order and do not overlap.
void find_answers(const RenderedChat& chat, std::span<const Turn> turns, std::span<const PlacedToken> tokens,
                  const AnswerMarkers& markers, std::vector<Answer>& answers);

}  // namespace dcp
