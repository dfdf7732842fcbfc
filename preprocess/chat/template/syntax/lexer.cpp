#include "chat/template/syntax/lexer.h"

#include <simdjson.h>

#include <algorithm>
#include <charconv>
#include <format>
#include <optional>
#include <string>

#include "chat/template/error.h"
#include "chat/template/unicode/characters.h"
#include "tokenizer/unicode/utf8.h"

namespace dcp::jinja {
namespace {

// Looking up a name counts as one step, so a name must be short.
constexpr size_t kMaxNameBytes = 255;

// Jinja2 turns every line ending into "\n" and drops the last one.
std::string with_plain_newlines(std::string_view source) {
  std::string text;
  for (size_t at = 0; at < source.size(); ++at) {
    if (source.substr(at).starts_with("\r\n")) ++at;
    text += source[at] == '\r' ? '\n' : source[at];
  }
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

bool is_digit_in_base(char c, int base) {
  const char letter = static_cast<char>(c | 0x20);
  return c >= '0' && c <= '9' ? c - '0' < base : letter >= 'a' && letter - 'a' + 10 < base;
}

bool is_name_part(char c) { return c == '_' || is_digit_in_base(c, 36); }

class Lexer {
 public:
  Lexer(std::string_view source, Heap& heap) : source_(heap.copy(with_plain_newlines(source))), heap_(heap) {}

  std::vector<Token> run() && {
    for (size_t tag = find_tag(); tag != std::string_view::npos; tag = find_tag()) {
      const char type = source_[tag + 1];
      add_text_before(tag);
      if (type == '#') {
        skip_comment();
      } else if (type == '{') {
        read_tag(Token::Type::kPrintBegin, "{{", Token::Type::kPrintEnd, "}}");
      } else if (const auto body = end_of_word_tag(at_, "raw")) {
        read_raw(*body);
      } else {
        read_tag(Token::Type::kBlockBegin, "{%", Token::Type::kBlockEnd, "%}");
      }
    }
    if (at_ < source_.size()) add(Token::Type::kText, source_.substr(at_));
    move_to(source_.size());
    add(Token::Type::kEnd, "");
    return std::move(tokens_);
  }

 private:
  char char_at(size_t at) const { return at < source_.size() ? source_[at] : '\0'; }
  size_t after_space(size_t at) const {
    return source_.size() - without_leading_space(source_.substr(at)).size();
  }
  size_t after_sign(size_t at) const { return char_at(at) == '-' || char_at(at) == '+' ? at + 1 : at; }
  void add(Token::Type type, std::string_view text) { tokens_.push_back({type, line_, text}); }

  void move_to(size_t at) {
    line_ += std::ranges::count(source_.substr(at_, at - at_), '\n');
    at_ = at;
  }

  size_t find_tag() const {
    size_t at = source_.find('{', at_);
    while (at != std::string_view::npos && !std::string_view("{%#").contains(char_at(at + 1))) {
      at = source_.find('{', at + 1);
    }
    return at;
  }

  // Adds the text up to the tag, less the white space that the tag removes, and moves past the tag's opening.
  void add_text_before(size_t tag) {
    std::string_view text = source_.substr(at_, tag - at_);
    const char sign = char_at(tag + 2);
    if (sign == '-') {
      text = without_trailing_space(text);
    } else if (sign != '+' && source_[tag + 1] != '{') {
      const size_t last_line = text.rfind('\n') + 1;
      const bool starts_line = last_line > 0 || at_ == 0 || source_[at_ - 1] == '\n';
      if (starts_line && without_leading_space(text.substr(last_line)).empty())
        text = text.substr(0, last_line);
    }
    if (!text.empty()) add(Token::Type::kText, text);
    move_to(after_sign(tag + 2));
  }

  // If a tag closes at `at`, returns where the text after it begins.
  std::optional<size_t> end_of_tag(size_t at, std::string_view closing) const {
    const size_t mark = after_sign(at);
    if (!source_.substr(mark).starts_with(closing)) return std::nullopt;
    const size_t end = mark + closing.size();
    if (source_[at] == '-') return after_space(end);
    if (closing == "}}") return source_[at] == '+' ? std::nullopt : std::optional(end);
    return source_[at] != '+' && char_at(end) == '\n' ? end + 1 : end;
  }

  // Matches the inside of a tag that holds only `raw` or `endraw`. The newline after `raw` is not removed.
  std::optional<size_t> end_of_word_tag(size_t at, std::string_view word) const {
    at = after_space(at);
    if (!source_.substr(at).starts_with(word)) return std::nullopt;
    at = after_space(at + word.size());
    if (word == "raw" && char_at(at) != '-') {
      return source_.substr(at).starts_with("%}") ? std::optional(at + 2) : std::nullopt;
    }
    return end_of_tag(at, "%}");
  }

  void skip_comment() {
    const size_t closing = source_.find("#}", at_);
    if (closing == std::string_view::npos) throw_syntax(line_, "the comment is not closed");
    const bool has_sign = closing > at_ && after_sign(closing - 1) == closing;
    move_to(end_of_tag(has_sign ? closing - 1 : closing, "#}").value_or(closing));
  }

  void read_raw(size_t body) {
    move_to(body);
    for (size_t tag = source_.find("{%", at_); tag != std::string_view::npos;
         tag = source_.find("{%", tag + 1)) {
      if (const auto end = end_of_word_tag(after_sign(tag + 2), "endraw")) {
        add_text_before(tag);
        return move_to(*end);
      }
    }
    throw_syntax(line_, "the raw block is not closed");
  }

  void read_tag(Token::Type begin, std::string_view opening, Token::Type end, std::string_view closing) {
    const uint32_t first_line = line_;
    add(begin, opening);
    open_brackets_ = 0;
    while (true) {
      move_to(after_space(at_));
      if (at_ == source_.size()) throw_syntax(first_line, std::format("'{}' is not closed", opening));
      if (const auto after = open_brackets_ == 0 ? end_of_tag(at_, closing) : std::nullopt) {
        add(end, closing);
        return move_to(*after);
      }
      const char first = source_[at_];
      if (is_digit_in_base(first, 10)) {
        read_number();
      } else if (is_name_part(first)) {
        read_name();
      } else if (first == '"' || first == '\'') {
        read_string();
      } else {
        read_operator();
      }
    }
  }

  void read_name() {
    const size_t begin = at_;
    while (is_name_part(char_at(at_))) ++at_;
    if (at_ - begin > kMaxNameBytes) throw_limit("the name", kMaxNameBytes, "characters", line_);
    add(Token::Type::kName, source_.substr(begin, at_ - begin));
  }

  void read_operator() {
    static constexpr std::string_view kPairs[] = {"//", "**", "==", "!=", ">=", "<="};
    std::string_view text = source_.substr(at_, 2);
    if (!std::ranges::contains(kPairs, text)) {
      text = source_.substr(at_, utf8::decode(&source_[at_]).size);
      if (text.size() > 1) throw_unsupported(std::format("the character '{}' outside a string", text), line_);
      if (!std::string_view("+-/*%~[](){}><=.:|,").contains(text)) {
        throw_syntax(line_, std::format("unexpected character {:?}", text[0]));
      }
      // The parser checks that the brackets match.
      if (std::string_view("([{").contains(text)) ++open_brackets_;
      if (std::string_view(")]}").contains(text) && --open_brackets_ < 0) {
        throw_syntax(line_, std::format("unexpected '{}'", text));
      }
    }
    add(Token::Type::kOperator, text);
    at_ += text.size();
  }

  // Skips digits, each of which may follow one underscore.
  size_t after_digits(size_t at, int base) const {
    while (is_digit_in_base(char_at(at + (char_at(at) == '_' ? 1 : 0)), base))
      at += char_at(at) == '_' ? 2 : 1;
    return at;
  }

  // Returns the end of a floating-point number that starts here, if one does. `x.0.1` holds none.
  std::optional<size_t> end_of_float() const {
    if (source_[at_ - 1] == '.') return std::nullopt;
    const size_t whole = after_digits(at_, 10);
    size_t end = whole;
    if (char_at(end) == '.' && is_digit_in_base(char_at(end + 1), 10)) end = after_digits(end + 1, 10);
    if ((char_at(end) | 0x20) == 'e' && is_digit_in_base(char_at(after_sign(end + 1)), 10)) {
      end = after_digits(after_sign(end + 1), 10);
    }
    return end > whole ? std::optional(end) : std::nullopt;
  }

  template <typename Number, typename... Base>
  Number convert_number(size_t begin, size_t end, Base... base) const {
    std::string digits(source_.substr(begin, end - begin));
    std::erase(digits, '_');
    Number number{};
    if (std::from_chars(digits.data(), digits.data() + digits.size(), number, base...).ec != std::errc()) {
      throw_unsupported("a number that does not fit 64 bits", line_);
    }
    return number;
  }

  void read_number() {
    Value number;
    size_t end = 0;
    if (const auto float_end = end_of_float()) {
      end = *float_end;
      number = Value::real(convert_number<double>(at_, end));
    } else {
      const char prefix = source_[at_] == '0' ? static_cast<char>(char_at(at_ + 1) | 0x20) : '\0';
      const int base = prefix == 'x' ? 16 : prefix == 'o' ? 8 : prefix == 'b' ? 2 : 10;
      if (base != 10 && after_digits(at_ + 2, base) > at_ + 2) {
        end = after_digits(at_ + 2, base);
        number = Value::integer(convert_number<int64_t>(at_ + 2, end, base));
      } else {
        end = after_digits(at_, source_[at_] == '0' ? 1 : 10);  // Only zeros may follow a leading zero.
        number = Value::integer(convert_number<int64_t>(at_, end));
      }
    }
    tokens_.push_back({Token::Type::kNumber, line_, source_.substr(at_, end - at_), number});
    at_ = end;
  }

  void read_string() {
    std::string text;
    size_t at = at_ + 1;
    while (char_at(at) != source_[at_]) {
      if (at + 1 >= source_.size()) throw_syntax(line_, "the string is not closed");
      if (source_[at] == '\\') {
        at = read_escape(at + 1, text);
      } else {
        text += source_[at++];
      }
    }
    add(Token::Type::kString, heap_.copy(text));
    move_to(at + 1);
  }

  // Decodes the escape whose backslash is just before `at`, as Python does, and returns the place after it.
  size_t read_escape(size_t at, std::string& text) const {
    static constexpr std::string_view kLetters = "\\'\"abfnrtv";
    static constexpr std::string_view kMeanings = "\\'\"\a\b\f\n\r\t\v";
    const char letter = source_[at];
    if (letter == '\n') return at + 1;
    if (const size_t known = kLetters.find(letter); known != std::string_view::npos) {
      text += kMeanings[known];
      return at + 1;
    }
    if (letter == 'N') throw_unsupported("the escape \\N", line_);
    if ((letter & 0x80) != 0) throw_unsupported("a backslash before a character outside ASCII", line_);
    const bool is_octal = is_digit_in_base(letter, 8);
    const size_t width = is_octal ? 3 : letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
    if (width == 0) {
      text += '\\';
      return at;
    }
    const std::string_view digits = source_.substr(is_octal ? at : at + 1, width);
    uint32_t code = 0;
    const char* end =
        std::from_chars(digits.data(), digits.data() + digits.size(), code, is_octal ? 8 : 16).ptr;
    if ((!is_octal && static_cast<size_t>(end - digits.data()) != width) || code > 0x10FFFF) {
      throw_syntax(line_, std::format("the escape \\{} is not valid", letter));
    }
    if (code >= 0xD800 && code < 0xE000) throw_unsupported("an escaped surrogate", line_);
    utf8::append(text, code);
    return end - source_.data();
  }

  std::string_view source_;
  Heap& heap_;
  size_t at_ = 0;
  uint32_t line_ = 1;
  int open_brackets_ = 0;
  std::vector<Token> tokens_;
};

}  // namespace

std::vector<Token> tokenize(std::string_view source, Heap& heap) {
  if (source.size() > kMaxTemplateBytes) throw_limit("the template's size", kMaxTemplateBytes, "bytes");
  if (!simdjson::validate_utf8(source.data(), source.size()))
    throw_syntax(0, "the template is not valid UTF-8");
  return Lexer(source, heap).run();
}

}  // namespace dcp::jinja
