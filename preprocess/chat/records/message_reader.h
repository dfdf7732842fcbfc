// Reads one message, in the spellings of OpenAI, Anthropic, ShareGPT, NeMo and the common trainers.
#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "chat/records/conversation.h"

namespace dcp {

// Appends the message that `object` holds. A turn that holds only tool calls, such as ShareGPT's
// function_call, joins the assistant's message before it in the same list. Throws BadRecord, with the
// message's place.
void read_message(const JsonNode& object, std::string_view list_key, std::optional<std::size_t> list_index,
                  JsonTree& tree, std::vector<ChatMessage>& messages);

// Whether read_message() has put this member into a field of ChatMessage. A template gets the others as they
// are.
bool is_interpreted(const JsonNode& member);

inline constexpr std::array<std::string_view, 6> kMediaKeys = {"image",  "images", "audio",
                                                               "audios", "video",  "videos"};

// Whether this member of a record or of a message holds images, audio or video.
bool is_media(const JsonNode& member);

// Whether this member of a message holds tools, calls or results in a form that only some templates read.
bool must_be_rendered(const JsonNode& member);

}  // namespace dcp
