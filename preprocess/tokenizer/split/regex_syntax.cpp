#include "tokenizer/split/regex_syntax.h"

#include <algorithm>
#include <charconv>
#include <format>
#include <utility>

#include "dcp/error.h"
#include "tokenizer/unicode/tables.h"
#include "tokenizer/unicode/utf8.h"

namespace dcp {
namespace {

constexpr std::size_t kMaxPatternBytes = 8192;
constexpr int kMaxDepth = 50;

class Parser {
 public:
  explicit Parser(std::string_view pattern, bool is_fancy_regex = false)
      : pattern_(pattern), rest_(pattern), is_fancy_regex_(is_fancy_regex) {}

  RegexOutline parse() && {
    if (pattern_.size() > kMaxPatternBytes) throw Error("a split pattern is longer than 8192 bytes");
    alternatives(false, 0);
    if (!rest_.empty()) refuse("an unmatched )");
    return std::move(out_);
  }

 private:
  [[noreturn]] void refuse(std::string_view what) const {
    throw Error(std::format("{} is not supported, before byte {} of the split pattern {}", what,
                            pattern_.size() - rest_.size(), pattern_));
  }

  bool take(std::string_view prefix) {
    if (!rest_.starts_with(prefix)) return false;
    rest_.remove_prefix(prefix.size());
    return true;
  }

  char32_t take_char() {
    if (rest_.empty()) refuse("an early end");
    const utf8::Char c = utf8::decode(rest_.data());
    rest_.remove_prefix(c.size);
    return c.code;
  }

  std::string_view take_until(char closer) {
    const std::string_view inside = rest_.substr(0, rest_.find(closer));
    rest_.remove_prefix(inside.size());
    take_char();
    return inside;
  }

  CharSet named(std::string_view name) const {
    std::optional<CharSet> set = CharSet::named(name);
    if (!set) refuse(std::format("the property {}", name));
    return *std::move(set);
  }

  // Appends `skeleton`, in which every kSet is `set`.
  void emit(std::string_view skeleton, const CharSet& set) {
    out_.skeleton += skeleton;
    out_.sets.insert(out_.sets.end(), std::ranges::count(skeleton, RegexOutline::kSet), set);
  }

  void alternatives(bool any_case, int depth) {
    if (depth > kMaxDepth) refuse("such deep nesting");
    while (!rest_.empty() && rest_[0] != ')') {
      if (take("|")) {
        out_.skeleton += '|';
        continue;
      }
      const std::size_t start = out_.skeleton.size();
      atom(any_case, depth);
      // A second quantifier repeats the first: {1,3}+ is not possessive in this syntax.
      for (std::string repeat; !(repeat = quantifier()).empty();) {
        if (is_fancy_regex_ && (rest_.starts_with('+') || rest_.starts_with('?')))
          refuse("a second quantifier");
        out_.skeleton.insert(start, "(?:").append(")" + repeat);
      }
    }
  }

  std::string quantifier() {
    for (const char* simple : {"??", "?+", "?", "*?", "*+", "*", "+?", "++", "+"}) {
      if (take(simple)) return simple;
    }
    if (!take("{")) return "";
    std::string counts(take_until('}'));
    if (counts.find_first_not_of("0123456789,") != std::string::npos || counts.empty() || counts == "," ||
        std::ranges::count(counts, ',') > 1) {
      refuse("an unescaped {");
    }
    if (counts[0] == ',') counts.insert(0, "0");
    const bool lazy = counts.contains(',') && take("?");
    return "{" + counts + (lazy ? "}?" : "}");
  }

  // The two dialects give these another meaning, or another set of characters.
  void refuse_in_fancy_regex(std::initializer_list<std::string_view> spellings) const {
    for (const std::string_view spelling : spellings) {
      if (is_fancy_regex_ && rest_.starts_with(spelling)) refuse(spelling);
    }
  }

  void atom(bool any_case, int depth) {
    refuse_in_fancy_regex({"^", "$", "\\Z", "\\b", "\\B", "\\<", "\\>"});
    if (take("(")) return group(any_case, depth);
    if (take(".")) return emit("@", ~CharSet('\n'));
    if (take("^")) return emit(R"((?:\A|(?<=@)(?!\z)))", CharSet('\n'));
    if (take("$")) return emit(R"((?=@|\z))", CharSet('\n'));
    if (take("\\A")) return emit("\\A", {});
    if (take("\\z")) return emit("\\z", {});
    if (take("\\Z")) return emit(R"((?=@?\z))", CharSet('\n'));
    if (take("\\b")) return emit("(?:(?<=@)(?!@)|(?<!@)(?=@))", named("BareWord"));
    if (take("\\B")) return emit("(?:(?<=@)(?=@)|(?<!@)(?!@))", named("BareWord"));
    if (std::string_view("*+?{").contains(rest_[0])) refuse("a repeat of nothing");
    if (any_case) refuse_ligatures();
    if (take("[")) return emit("@", bracket(any_case, depth));
    const std::optional<CharSet> set = class_escape("BareWord");
    emit("@", folded(set ? *set : CharSet(literal()), any_case));
  }

  void group(bool any_case, int depth) {
    std::string opener = "(?:";
    if (take("?i:")) {
      any_case = true;
    } else if (take("?")) {
      constexpr std::string_view kKinds[] = {":", "=", "!", ">", "<=", "<!"};
      const auto* kind = std::ranges::find_if(kKinds, [&](std::string_view k) { return take(k); });
      if (kind == std::end(kKinds)) refuse("this kind of group");
      opener = std::format("(?{}", *kind);
    }
    out_.skeleton += opener;
    alternatives(any_case, depth + 1);
    if (!take(")")) refuse("an unclosed (");
    out_.skeleton += ')';
  }

  CharSet bracket(bool any_case, int depth) {
    if (depth > kMaxDepth) refuse("such deep nesting");
    const bool negated = take("^");
    CharSet common = ~CharSet();
    CharSet listed;
    for (bool first = true; first || !take("]"); first = false) {
      if (rest_.starts_with("[:")) refuse("a POSIX class");
      if (take("&&")) {
        common = common & std::exchange(listed, {});
      } else if (take("[")) {
        listed = listed | bracket(any_case, depth + 1);
      } else if (const std::optional<CharSet> set = class_escape("Word")) {
        listed = listed | *set;
      } else {
        const char32_t low = literal();
        const bool is_range = !rest_.starts_with("-]") && take("-");
        if (is_range && (rest_.starts_with("[") || rest_.starts_with("&&"))) refuse("a range without an end");
        const char32_t high = is_range ? literal() : low;
        if (high < low) refuse("a backward range");
        listed = listed | CharSet(low, high);
      }
    }
    const CharSet set = folded(common & listed, any_case);
    return negated ? ~set : set;
  }

  // Oniguruma's \w differs inside and outside brackets, so the caller names it.
  std::optional<CharSet> class_escape(std::string_view word) {
    refuse_in_fancy_regex({"\\w", "\\W", "--", "~~"});
    if (rest_.size() < 2 || rest_[0] != '\\' || !std::string_view("sSdDwWpP").contains(rest_[1])) {
      return std::nullopt;
    }
    const char kind = static_cast<char>(rest_[1] | 0x20);
    bool negated = kind != rest_[1];
    rest_.remove_prefix(2);
    std::string_view name = kind == 's' ? "Space" : kind == 'd' ? "Nd" : word;
    if (kind == 'p') {
      if (!take("{")) refuse("\\p without braces");
      negated ^= take("^");
      name = take_until('}');
    }
    return negated ? ~named(name) : named(name);
  }

  char32_t literal() {
    if (!take("\\")) return take_char();
    if (take("x{")) return hexadecimal(take_until('}'), unicode::kCodeCount);
    if (const std::size_t digits = take("u") ? 4 : take("x") ? 2 : 0) {
      const std::string_view number = rest_.substr(0, digits);
      rest_.remove_prefix(number.size());
      return hexadecimal(number,
                         digits == 2 ? 0x80 : unicode::kCodeCount);  // \xFF is a byte, not a character.
    }
    const char32_t code = take_char();
    if (const std::size_t control = std::u32string_view(U"tnvfr").find(code); control < 5)
      return '\t' + control;
    if (code < 0x80 && (unicode::trait_table()[code] & (unicode::kLetter | unicode::kNumber)) != 0) {
      refuse(std::format("the escape \\{}", static_cast<char>(code)));
    }
    return code;
  }

  char32_t hexadecimal(std::string_view digits, char32_t limit) const {
    std::uint32_t code = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), code, 16);
    if (error != std::errc() || end != digits.data() + digits.size() || code >= limit)
      refuse("this character code");
    return code;
  }

  // Without case, these pairs also match one character each, such as the sharp s.
  void refuse_ligatures() const {
    for (const std::string_view pair : {"ss", "st", "ff", "fi", "fl"}) {
      if (rest_.size() >= 2 && (rest_[0] | 0x20) == pair[0] && (rest_[1] | 0x20) == pair[1]) {
        refuse(std::format("matching \"{}\" without case", pair));
      }
    }
  }

  CharSet folded(CharSet set, bool any_case) const {
    if (!any_case) return set;
    if (!set.edges().empty() && set.edges().back() > 0x80) refuse("matching non-ASCII text without case");
    for (char32_t small = 'a'; small <= 'z'; ++small) {
      if (set.contains(small) || set.contains(small - 0x20))
        set = set | CharSet(small) | CharSet(small - 0x20);
    }
    if (set.contains('s')) set = set | CharSet(U'\u017f');  // The long s.
    if (set.contains('k')) set = set | CharSet(U'\u212a');  // The kelvin sign.
    return set;
  }

  std::string_view pattern_;
  std::string_view rest_;
  bool is_fancy_regex_;
  RegexOutline out_;
};

}  // namespace

RegexOutline parse_regex(std::string_view pattern) { return Parser(pattern).parse(); }

void check_same_in_fancy_regex(std::string_view pattern) { Parser(pattern, true).parse(); }

RegexOutline literal_regex(std::string_view text) {
  RegexOutline outline;
  utf8::for_each(text, [&](char32_t code, std::string_view) { outline.sets.emplace_back(code); });
  outline.skeleton.assign(outline.sets.size(), RegexOutline::kSet);
  return outline;
}

}  // namespace dcp
