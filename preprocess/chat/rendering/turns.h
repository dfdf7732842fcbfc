// Finds the place of each message in a rendering.
//
// The origins say where a message's own bytes are. The template's text between two messages closes the one
// and opens the other, and the passes of the template's loop over the messages say where it changes hands.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "chat/rendering/completeness.h"

namespace dcp {

// A stretch of the output that holds one message. A message has several if the template writes something
// else, such as the results of its tool calls, in the middle of it. The tools and documents have turns too.
struct Turn {
  std::uint32_t message = Field::kNoMessage;
  bool is_answer = false;
  // These enclose the message's own bytes. For an answer with no bytes, they enclose the whole turn.
  std::size_t first = 0;
  std::size_t last = 0;
  bool is_empty = false;
  // These enclose the header and the closing as well. They are missing where no loop shows them.
  std::optional<std::size_t> begin = {};
  std::optional<std::size_t> end = {};
  bool is_interrupted = false;  // The next turn begins before the template's pass over this answer ends.
};

// The turns are in order and do not overlap. Throws BadRecord if an answer to supervise has none.
void find_turns(const RenderedChat& chat, std::vector<Turn>& turns);

}  // namespace dcp
