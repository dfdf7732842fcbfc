#include "tokenizer/split/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <array>
#include <format>
#include <map>
#include <set>

#include "dcp/error.h"
#include "tokenizer/unicode/tables.h"
#include "tokenizer/unicode/utf8.h"

namespace dcp {
namespace {

std::string describe(int code) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(code, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

}  // namespace

Regex::Regex(const RegexOutline& outline) : byte_of_code_(unicode::kCodeCount) {
  std::set<char32_t> edges = {0, unicode::kCodeCount};
  for (const CharSet& set : outline.sets) edges.insert(set.edges().begin(), set.edges().end());
  std::map<std::vector<bool>, std::size_t> byte_of_membership;
  for (auto edge = edges.begin(); *edge != unicode::kCodeCount; ++edge) {
    std::vector<bool> membership(outline.sets.size());
    for (std::size_t i = 0; i < membership.size(); ++i) membership[i] = outline.sets[i].contains(*edge);
    const std::size_t byte =
        byte_of_membership.try_emplace(membership, byte_of_membership.size()).first->second;
    if (byte > 0xFF)
      throw Error("a split pattern that tells more than 256 kinds of character apart is not supported");
    std::fill(byte_of_code_.begin() + *edge, byte_of_code_.begin() + *std::next(edge), byte);
  }

  std::string pattern;
  std::size_t next_set = 0;
  for (const char c : outline.skeleton) {
    if (c != RegexOutline::kSet) {
      pattern += c;
      continue;
    }
    std::string members;
    for (const auto& [membership, byte] : byte_of_membership) {
      if (membership[next_set]) members += std::format("\\x{:02x}", byte);
    }
    pattern += members.empty() ? "[^\\x00-\\xff]" : "[" + members + "]";
    ++next_set;
  }

  int error = 0;
  PCRE2_SIZE error_offset = 0;
  pcre2_code* program = pcre2_compile(reinterpret_cast<PCRE2_SPTR>(pattern.data()), pattern.size(), 0, &error,
                                      &error_offset, nullptr);
  if (program == nullptr) throw Error("a split pattern does not compile: " + describe(error));
  program_ = std::shared_ptr<pcre2_code>(program, pcre2_code_free);
  pcre2_jit_compile(program, PCRE2_JIT_COMPLETE);  // Where this fails, pcre2_match() interprets.
}

void Regex::for_each_match(std::string_view text,
                           const std::function<void(std::size_t, std::size_t)>& visit) const {
  std::string subject;
  subject.reserve(text.size() + 64);  // The JIT reads whole vectors.
  utf8::for_each(text,
                 [&](char32_t code, std::string_view) { subject += static_cast<char>(byte_of_code_[code]); });
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  if (!match) throw std::bad_alloc();
  const auto search = [&](std::size_t from, std::uint32_t options) {
    return pcre2_match(static_cast<const pcre2_code*>(program_.get()),
                       reinterpret_cast<PCRE2_SPTR>(subject.data()), subject.size(), from, options,
                       match.get(), nullptr);
  };

  std::size_t chars = 0;
  std::size_t bytes = 0;
  const auto offset_of = [&](std::size_t char_index) {
    if (subject.size() == text.size()) return char_index;
    for (; chars < char_index; ++chars) bytes += utf8::decode(&text[bytes]).size;
    return bytes;
  };

  std::size_t last_end = std::string::npos;
  for (std::size_t from = 0; from <= subject.size();) {
    int result = search(from, 0);
    if (result == PCRE2_ERROR_JIT_STACKLIMIT) result = search(from, PCRE2_NO_JIT);
    if (result == PCRE2_ERROR_NOMATCH) return;
    if (result < 0) throw Error("the tokenizer's split pattern failed on this text: " + describe(result));
    const PCRE2_SIZE* found = pcre2_get_ovector_pointer(match.get());
    if (found[0] == found[1] && found[1] == last_end) {
      ++from;  // As in the reference, an empty match does not count right after another match.
      continue;
    }
    from = last_end = found[1];
    const std::size_t start = offset_of(found[0]);
    visit(start, offset_of(found[1]));
  }
}

}  // namespace dcp
