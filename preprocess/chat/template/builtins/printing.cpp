#include "chat/template/builtins/printing.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstring>
#include <format>

#include "chat/template/builtins/operators.h"
#include "chat/template/unicode/characters.h"
#include "dcp/internal/float_text.h"
#include "tokenizer/unicode/utf8.h"

namespace dcp::jinja {
namespace {

// Writes None, a boolean or a number, and returns false for anything else.
bool write_scalar(TextBuilder& out, Value value, bool is_json) {
  switch (value.kind()) {
    case Kind::kNone:
      out.write(is_json ? "null" : "None");
      return true;
    case Kind::kBool:
      out.write(is_true(value) ? (is_json ? "true" : "True") : (is_json ? "false" : "False"));
      return true;
    case Kind::kInteger: {
      std::array<char, 20> digits;
      out.write({digits.data(),
                 std::to_chars(digits.data(), digits.data() + digits.size(), value.as_integer()).ptr});
      return true;
    }
    case Kind::kFloat: {
      const double number = value.as_real();
      if (is_json || std::isfinite(number)) {
        out.write(json_float_text(number));
      } else {
        out.write(std::isnan(number) ? "nan" : number < 0 ? "-inf" : "inf");
      }
      return true;
    }
    case Kind::kBigInteger:
      out.write(value.text());
      return true;
    default:
      return false;
  }
}

// Writes a string in quotes. The quotes belong to the first and the last of its runs.
template <typename Escape>
void write_quoted(TextBuilder& out, Value string, char quote, Form quoted_form, Escape escape) {
  out.write(quote);
  size_t left = string.size();
  if (left == 0) {
    out.write(quote);
    return out.end_span(string.origin(), quoted_form);
  }
  for_each_run(string, [&](std::string_view bytes, Origin origin, Form form, std::string_view source) {
    escape(bytes);
    left -= bytes.size();
    if (left == 0) out.write(quote);
    out.end_span(origin, std::max(form, quoted_form), source);
  });
}

void write_escape(TextBuilder& out, char letter, uint32_t code, int digits) {
  out.write('\\');
  out.write(letter);
  while (digits-- > 0) out.write("0123456789abcdef"[(code >> (4 * digits)) & 15]);
}

// Writes the two-character escape of a character that is in `specials`, whose letters are in `letters`.
bool write_short_escape(TextBuilder& out, char32_t code, std::string_view specials,
                        std::string_view letters) {
  const size_t at = code < 0x80 ? specials.find(static_cast<char>(code)) : std::string_view::npos;
  if (at != std::string_view::npos) write_escape(out, letters[at], 0, 0);
  return at != std::string_view::npos;
}

void write_string_repr(TextBuilder& out, Value string) {
  const char quote = string.text().contains('\'') && !string.text().contains('"') ? '"' : '\'';
  write_quoted(out, string, quote, Form::kRepr, [&](std::string_view bytes) {
    utf8::for_each(bytes, [&](char32_t code, std::string_view character) {
      if (character[0] == quote) out.write('\\');
      if (write_short_escape(out, code, "\\\n\r\t", "\\nrt")) return;
      if ((code >= ' ' && code < 0x7F) || has_property(code, Property::kPrintable))
        return out.write(character);
      if (code < 0x100) return write_escape(out, 'x', code, 2);
      code < 0x10000 ? write_escape(out, 'u', code, 4) : write_escape(out, 'U', code, 8);
    });
  });
}

// Returns how many bytes at the start of the text need no escape in JSON. It tests eight at a time.
size_t plain_json_prefix(std::string_view text, bool ensure_ascii) {
  constexpr uint64_t kOnes = 0x0101010101010101;
  const auto any_below = [](uint64_t word, uint64_t bound) {
    return (word - kOnes * bound) & ~word & kOnes * 0x80;
  };
  size_t at = 0;
  for (uint64_t word = 0; !ensure_ascii && at + sizeof word <= text.size(); at += sizeof word) {
    std::memcpy(&word, text.data() + at, sizeof word);
    if ((any_below(word, ' ') | any_below(word ^ kOnes * '"', 1) | any_below(word ^ kOnes * '\\', 1)) != 0)
      break;
  }
  for (; at < text.size(); ++at) {
    const auto byte = static_cast<uint8_t>(text[at]);
    if (byte < ' ' || byte == '"' || byte == '\\' || (ensure_ascii && byte >= 0x7F)) break;
  }
  return at;
}

class JsonWriter {
 public:
  JsonWriter(Context& context, TextBuilder& out, const JsonStyle& style)
      : context_(context), out_(out), style_(style) {}

  void write(Value value) {
    if (value.is_text()) {
      write_quoted(out_, value, '"', Form::kJson, [this](std::string_view bytes) { write_escaped(bytes); });
    } else if (value.is(Kind::kDict)) {
      write_container(value, '{', members_in_order(value), '}');
    } else if (value.is_list_or_tuple()) {
      write_container(value, '[', value.items(), ']');
    } else if (write_scalar(out_, value, true)) {
      out_.end_span(value.origin(), Form::kJson);
    } else {
      throw_wrong_type("make JSON of", value);
    }
  }

 private:
  void write_escaped(std::string_view text) {
    while (true) {
      const size_t plain = plain_json_prefix(text, style_.ensure_ascii);
      out_.write(text.substr(0, plain));
      if (plain == text.size()) return;
      const auto [code, size] = utf8::decode(&text[plain]);
      text.remove_prefix(plain + size);
      if (code >= 0x10000) {
        write_escape(out_, 'u', 0xD800 + ((code - 0x10000) >> 10), 4);
        write_escape(out_, 'u', 0xDC00 + (code & 0x3FF), 4);
      } else if (!write_short_escape(out_, code, "\n\"\\\r\t\b\f", "n\"\\rtbf")) {
        write_escape(out_, 'u', code, 4);
      }
    }
  }

  std::span<const Member> members_in_order(Value dict) {
    if (!style_.sort_keys) return dict.members();
    const std::span members = context_.heap.copy_of(dict.members());
    const auto is_less = [this](Value a, Value b) { return compare(context_, Comparison::kLess, a, b); };
    std::ranges::stable_sort(members, is_less, &Member::key);
    return members;
  }

  template <typename Item>
  void write_container(Value container, char opening, std::span<const Item> items, char closing) {
    const Context::Descent descent(context_);
    out_.write(opening);
    ++level_;
    for (const Item& item : items) {
      if (&item != items.data()) out_.write(style_.item_separator);
      start_line();
      out_.end_span(container.origin(), Form::kJson);
      write_item(container, item);
    }
    --level_;
    if (!items.empty()) start_line();
    out_.write(closing);
    out_.end_span(container.origin(), Form::kJson);
  }

  void write_item(Value, Value item) { write(item); }

  void write_item(Value dict, const Member& member) {
    if (member.key.is_text()) {
      write(member.key);
    } else {
      out_.write('"');
      write_scalar(out_, member.key, true);
      out_.write('"');
    }
    out_.write(style_.key_separator);
    out_.end_span(dict.origin(), Form::kJson);
    write(member.value);
  }

  void start_line() {
    if (!style_.indent) return;
    out_.write('\n');
    context_.spend(level_);
    for (size_t i = 0; i < level_; ++i) out_.write(*style_.indent);
  }

  Context& context_;
  TextBuilder& out_;
  const JsonStyle& style_;
  size_t level_ = 0;
};

}  // namespace

void write_text(Context& context, TextBuilder& out, Value value) {
  if (value.is_text()) {
    out.append(value);
  } else if (write_scalar(out, value, false)) {
    out.end_span(value.origin(), Form::kVerbatim);
  } else if (!value.is(Kind::kUndefined)) {
    write_repr(context, out, value);
  }
}

Value to_text(Context& context, Value value) {
  if (value.is_text()) return value;
  TextBuilder text(context.heap, 24, 1);
  write_text(context, text, value);
  return text.finish();
}

void write_repr(Context& context, TextBuilder& out, Value value) {
  const Context::Descent descent(context);
  const auto punctuate = [&](std::string_view text) {
    out.write(text);
    out.end_span(value.origin(), Form::kRepr);
  };
  if (value.is(Kind::kString)) {
    write_string_repr(out, value);
  } else if (value.is(Kind::kMarkup) || value.is_view()) {
    punctuate(std::format("{}(", type_name(value)));
    write_repr(context, out, value.with_kind(value.is_view() ? Kind::kList : Kind::kString));
    punctuate(")");
  } else if (value.is_list_or_tuple()) {
    punctuate(value.is(Kind::kList) ? "[" : "(");
    for (const Value& item : value.items()) {
      if (&item != value.items().data()) punctuate(", ");
      write_repr(context, out, item);
    }
    punctuate(value.is(Kind::kList) ? "]" : value.size() == 1 ? ",)" : ")");
  } else if (value.is(Kind::kDict)) {
    punctuate("{");
    for (const Member& member : value.members()) {
      if (&member != value.members().data()) punctuate(", ");
      write_repr(context, out, member.key);
      punctuate(": ");
      write_repr(context, out, member.value);
    }
    punctuate("}");
  } else if (value.is(Kind::kUndefined)) {
    punctuate("Undefined");
  } else if (write_scalar(out, value, false)) {
    out.end_span(value.origin(), Form::kRepr);
  } else {
    // Python prints most of these with their address.
    throw_unsupported(std::format("printing a value of type {}", type_name(value)));
  }
}

void write_json(Context& context, TextBuilder& out, Value value, const JsonStyle& style) {
  JsonWriter(context, out, style).write(value);
}

}  // namespace dcp::jinja
