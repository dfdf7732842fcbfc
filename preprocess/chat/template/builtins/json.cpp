#include "chat/template/builtins/json.h"

#include <algorithm>
#include <cstring>

#include "chat/template/builtins/access.h"
#include "chat/template/builtins/formatting.h"
#include "chat/template/builtins/operators.h"
#include "chat/template/builtins/printing.h"
#include "tokenizer/unicode/utf8.h"

namespace dcp::jinja {
namespace {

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

JsonStyle json_style(Context& context, const Arguments& arguments) {
  if (arguments.values.empty()) return {};
  const auto [ensure_ascii, indent, separators, sort_keys] =
      arguments.bind({"ensure_ascii", "indent", "separators", "sort_keys"});
  JsonStyle style;
  style.ensure_ascii = is_set(ensure_ascii);
  style.sort_keys = is_set(sort_keys);
  if (!is_none_or_absent(indent)) {
    style.indent = indentation(context, indent).text();
    style.item_separator = ",";
  }
  if (!is_none_or_absent(separators)) {
    const auto pair = items_of(context, separators);
    if (pair.size() != 2) throw_failed("'separators' must hold two strings");
    if (!pair[0].is(Kind::kString) || !pair[1].is(Kind::kString)) {
      throw_unsupported("a separator that is not a plain string");
    }
    style.item_separator = pair[0].text();
    style.key_separator = pair[1].text();
  }
  return style;
}

void write_json(Context& context, TextBuilder& out, Value value, const JsonStyle& style) {
  JsonWriter(context, out, style).write(value);
}

Value filter_tojson(Context& context, Value self, const Arguments& arguments) {
  TextBuilder out(context.heap, self.is_text() ? size_t{self.size()} + 16 : 512, self.is_text() ? 1 : 48);
  write_json(context, out, self, json_style(context, arguments));
  return out.finish();
}

}  // namespace dcp::jinja
