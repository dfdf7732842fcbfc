// Python's operations on strings. Each keeps the origins of the bytes that it keeps.
#pragma once

#include <cstdint>
#include <string_view>

#include "chat/template/builtins/context.h"

namespace dcp::jinja {

size_t count_characters(Context& context, std::string_view text);
// Returns the byte at which a slice's bound falls. A negative index counts characters from the end.
size_t byte_offset(Context& context, std::string_view text, int64_t index);

// These return the byte offset of the first or the last match, or npos.
size_t find_text(Context& context, std::string_view text, std::string_view wanted);
size_t find_last_text(Context& context, std::string_view text, std::string_view wanted);

enum class Side : uint8_t { kLeft, kRight, kBoth };

// Removes white space if `characters` is None or absent.
Value strip(Context& context, Value string, Value characters, Side side);
// Splits at white space if `separator` is None or absent. A negative `max_splits` means no limit.
Value split(Context& context, Value string, Value separator, int64_t max_splits, Side from);
Value split_lines(Context& context, Value string, bool keeps_ends);
// A negative count means no limit.
Value replace(Context& context, Value string, Value old_text, Value new_text, int64_t count);

enum class Casing : uint8_t { kLower, kUpper, kCapitalized, kTitle };

Value change_case(Context& context, Value string, Casing casing);
// Python's islower() or isupper().
bool is_all_in_case(Context& context, std::string_view text, Casing casing);

// Returns Markup. A string that is Markup already is left as it is.
Value escape_html(Context& context, Value string);

}  // namespace dcp::jinja
