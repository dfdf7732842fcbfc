#include "chat/template/builtins/strings.h"

#include <string.h>

#include <algorithm>
#include <string>

#include "chat/template/text.h"
#include "chat/template/unicode/characters.h"
#include "tokenizer/unicode/utf8.h"

namespace dcp::jinja {
namespace {

constexpr size_t kNotFound = std::string_view::npos;

// Returns the length of the run of characters at one end of the text for which `belongs` holds.
template <typename Belongs>
size_t run_length(std::string_view text, Side side, Belongs belongs) {
  size_t length = 0;
  while (length < text.size()) {
    const utf8::Char character = side == Side::kLeft
                                     ? utf8::decode(text.data() + length)
                                     : utf8::decode_before(text.data() + text.size() - length);
    const size_t offset = side == Side::kLeft ? length : text.size() - length - character.size;
    if (!belongs(character.code, text.substr(offset, character.size))) break;
    length += character.size;
  }
  return length;
}

std::string_view without_run(std::string_view text, Side side, size_t length) {
  return text.substr(side == Side::kLeft ? length : 0, text.size() - length);
}

Value part_of(Context& context, Value string, std::string_view part) {
  return substring(context.heap, string, part.data() - string.text().data(), part.size());
}

// A sigma is final if a cased letter comes before it and none comes after, skipping such marks as
// apostrophes.
bool is_final_sigma(Context& context, std::string_view before, std::string_view after) {
  const auto has_cased_neighbour = [&](std::string_view text, Side side) {
    const auto is_skipped = [](char32_t code, auto) { return has_property(code, Property::kCaseIgnorable); };
    const size_t skipped = run_length(text, side, is_skipped);
    context.spend(skipped);
    text = without_run(text, side, skipped);
    return !text.empty() &&
           is_cased(side == Side::kLeft ? utf8::decode(text.data()).code
                                        : utf8::decode_before(text.data() + text.size()).code);
  };
  return has_cased_neighbour(before, Side::kRight) && !has_cased_neighbour(after, Side::kLeft);
}

// Builds a string in which convert(bytes, out) has rewritten each run of one origin.
template <typename Convert>
Value rewritten(Context& context, Value string, Convert convert) {
  TextBuilder result(context.heap, string.size());
  std::string converted;
  context.spend(string.size());
  for_each_run(string, [&](std::string_view bytes, Origin origin, Form form, std::string_view source) {
    converted.clear();
    convert(bytes, converted);
    result.write(converted);
    result.end_span(origin, converted == bytes ? form : std::max(form, Form::kChanged), source);
  });
  return result.finish().with_kind(string.kind());
}

}  // namespace

size_t count_characters(Context& context, std::string_view text) {
  context.spend_on_bytes(text.size());
  return text.size() - std::ranges::count_if(text, [](char byte) { return utf8::is_continuation(byte); });
}

size_t byte_offset(Context& context, std::string_view text, int64_t index) {
  uint64_t left = index < 0 ? -static_cast<uint64_t>(index) : index;
  if (left >= text.size()) return index < 0 ? 0 : text.size();
  context.spend(left);
  const size_t length =
      run_length(text, index < 0 ? Side::kRight : Side::kLeft, [&](auto, auto) { return left-- > 0; });
  return index < 0 ? text.size() - length : length;
}

size_t find_text(Context& context, std::string_view text, std::string_view wanted) {
  size_t at = kNotFound;
  // The standard search is the quickest for a short needle, but only memmem takes linear time for a long one.
  if (wanted.size() <= 32) {
    at = text.find(wanted);
  } else if (wanted.size() <= text.size()) {
    const void* found = memmem(text.data(), text.size(), wanted.data(), wanted.size());
    if (found != nullptr) at = static_cast<const char*>(found) - text.data();
  }
  context.spend_on_bytes(std::min(at, text.size()) + wanted.size());
  return at;
}

size_t find_last_text(Context& context, std::string_view text, std::string_view wanted) {
  if (wanted.size() > text.size()) return kNotFound;
  for (size_t at = text.size() - wanted.size() + 1; at-- > 0;) {
    context.spend(1 + wanted.size() / 64);
    if (text.substr(at, wanted.size()) == wanted) return at;
  }
  return kNotFound;
}

Value strip(Context& context, Value string, Value characters, Side side) {
  std::string_view text = string.text();
  if (is_none_or_absent(characters)) {
    if (side != Side::kRight) text = without_leading_space(text);
    if (side != Side::kLeft) text = without_trailing_space(text);
    context.spend(string.size() - text.size());
  } else {
    const std::string_view set = text_argument(characters);
    const auto is_in_set = [&](char32_t, std::string_view character) {
      context.spend(1 + set.size() / 4);
      return set.contains(character);
    };
    for (const Side end : {Side::kLeft, Side::kRight}) {
      if (side == end || side == Side::kBoth) text = without_run(text, end, run_length(text, end, is_in_set));
    }
  }
  return part_of(context, string, text);
}

Value split(Context& context, Value string, Value separator, int64_t max_splits, Side from) {
  HeapVector<Value> parts;
  std::string_view rest = string.text();
  const auto may_split = [&] { return parts.size() < static_cast<uint64_t>(max_splits); };
  // Moves `length` bytes from the working end of the rest to the parts.
  const auto take = [&](size_t length) {
    const size_t offset = from == Side::kLeft ? 0 : rest.size() - length;
    parts.push_back(context.heap, part_of(context, string, rest.substr(offset, length)));
    rest = without_run(rest, from, length);
  };
  if (is_none_or_absent(separator)) {
    context.spend(rest.size());
    const auto is_in_word = [](char32_t code, auto) { return !is_space(code); };
    while (true) {
      rest = from == Side::kLeft ? without_leading_space(rest) : without_trailing_space(rest);
      if (rest.empty()) break;
      take(may_split() ? run_length(rest, from, is_in_word) : rest.size());
    }
  } else {
    const std::string_view wanted = text_argument(separator);
    if (wanted.empty()) throw_failed("cannot split at an empty separator");
    while (may_split()) {
      const size_t at =
          from == Side::kLeft ? find_text(context, rest, wanted) : find_last_text(context, rest, wanted);
      if (at == kNotFound) break;
      take(from == Side::kLeft ? at : rest.size() - at - wanted.size());
      rest = without_run(rest, from, wanted.size());
    }
    take(rest.size());
  }
  if (from == Side::kRight) std::ranges::reverse(parts.span());
  return sequence_of(parts.span());
}

Value split_lines(Context& context, Value string, bool keeps_ends) {
  const auto is_in_line = [](char32_t code, auto) {
    return !std::u32string_view(U"\n\r\v\f\x1c\x1d\x1e\x85\u2028\u2029").contains(code);
  };
  context.spend(string.size());
  HeapVector<Value> lines;
  for (std::string_view rest = string.text(); !rest.empty();) {
    const size_t length = run_length(rest, Side::kLeft, is_in_line);
    const std::string_view after = rest.substr(length);
    const size_t ending = after.empty() ? 0 : after.starts_with("\r\n") ? 2 : utf8::decode(after.data()).size;
    lines.push_back(context.heap,
                    part_of(context, string, rest.substr(0, length + (keeps_ends ? ending : 0))));
    rest = after.substr(ending);
  }
  return sequence_of(lines.span());
}

Value replace(Context& context, Value string, Value old_text, Value new_text, int64_t count) {
  const std::string_view wanted = old_text.text();
  std::string_view rest = string.text();
  size_t at = count == 0 ? kNotFound : find_text(context, rest, wanted);
  if (at == kNotFound) return string.with_kind(Kind::kString);
  TextBuilder result(context.heap, rest.size() + 16);
  for (uint64_t left = count; at != kNotFound && left > 0; --left) {
    context.spend(1);
    result.append(part_of(context, string, rest.substr(0, at)));
    result.append(new_text);
    rest.remove_prefix(at + wanted.size());
    if (!wanted.empty()) {
      at = find_text(context, rest, wanted);
    } else {
      at = rest.empty() ? kNotFound : utf8::decode(rest.data()).size;  // It matches between all characters.
    }
  }
  result.append(part_of(context, string, rest));
  return result.finish();
}

Value change_case(Context& context, Value string, Casing casing) {
  constexpr char32_t kCapitalSigma = 0x3A3;
  const std::string_view text = string.text();
  bool starts_word = casing == Casing::kCapitalized || casing == Casing::kTitle;
  return rewritten(context, string, [&](std::string_view bytes, std::string& out) {
    utf8::for_each(bytes, [&](char32_t code, std::string_view character) {
      const Case wanted = casing == Casing::kUpper ? Case::kUpper : starts_word ? Case::kTitle : Case::kLower;
      const size_t at = character.data() - text.data();
      if (code == kCapitalSigma && wanted == Case::kLower &&
          is_final_sigma(context, text.substr(0, at), text.substr(at + character.size()))) {
        out += "\u03c2";
      } else {
        append_in_case(out, code, wanted);
      }
      starts_word = casing == Casing::kTitle && !is_cased(code);
    });
  });
}

bool is_all_in_case(Context& context, std::string_view text, Casing casing) {
  const Property wanted = casing == Casing::kLower ? Property::kLower : Property::kUpper;
  context.spend(4 * text.size());
  bool has_wanted = false;
  bool has_other = false;
  utf8::for_each(text, [&](char32_t code, std::string_view) {
    if (is_cased(code)) (has_property(code, wanted) ? has_wanted : has_other) = true;
  });
  return has_wanted && !has_other;
}

Value escape_html(Context& context, Value string) {
  if (string.is(Kind::kMarkup)) return string;
  return rewritten(context, string.with_kind(Kind::kMarkup), [](std::string_view bytes, std::string& out) {
    static constexpr std::string_view kEntities[] = {"&amp;", "&lt;", "&gt;", "&#39;", "&#34;"};
    for (const char& byte : bytes) {
      const size_t special = std::string_view("&<>'\"").find(byte);
      out += special == kNotFound ? std::string_view(&byte, 1) : kEntities[special];
    }
  });
}

}  // namespace dcp::jinja
