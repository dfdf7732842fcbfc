#include "tokenizer/steps/pre_tokenizers.h"

#include <utility>

#include "tokenizer/split/regex.h"

namespace dcp {
namespace {

class RegexSplit final : public Step {
 public:
  RegexSplit(const RegexOutline& regex, SplitBehavior behavior, bool invert)
      : regex_(regex), behavior_(behavior), invert_(invert) {}

  void run(Piece piece, Next& next) const override {
    // The text is a series of matches and gaps. [start, end) has been seen and may yet be joined by more.
    std::size_t start = 0;
    std::size_t end = 0;
    bool any = false;
    bool was_match = false;
    const auto pass = [&] {
      if (behavior_ != SplitBehavior::kRemoved || !was_match) next.pass(piece.part(start, end));
    };
    const auto advance = [&](std::size_t to, bool is_match) {
      if (any && !joins(was_match, is_match)) {
        pass();
        start = end;
      }
      end = to;
      was_match = is_match;
      any = true;
    };
    regex_.for_each_match(piece.text, [&](std::size_t match_start, std::size_t match_end) {
      if (match_start > end) advance(match_start, invert_);
      advance(match_end, !invert_);
    });
    if (end < piece.text.size()) advance(piece.text.size(), invert_);
    pass();
  }
  bool can_fail() const override { return true; }

 private:
  bool joins(bool first_is_match, bool second_is_match) const {
    if (behavior_ == SplitBehavior::kMergedWithPrevious) return !first_is_match && second_is_match;
    if (behavior_ == SplitBehavior::kMergedWithNext) return first_is_match && !second_is_match;
    return behavior_ == SplitBehavior::kContiguous && first_is_match == second_is_match;
  }

  Regex regex_;
  SplitBehavior behavior_;
  bool invert_;
};

class SplitBefore final : public Step {
 public:
  explicit SplitBefore(std::string delimiter) : delimiter_(std::move(delimiter)) {}

  void run(Piece piece, Next& next) const override {
    std::size_t start = 0;
    for (std::size_t found = piece.text.find(delimiter_); found != std::string_view::npos;
         found = piece.text.find(delimiter_, found + delimiter_.size())) {
      if (found > 0) next.pass(piece.part(std::exchange(start, found), found));
    }
    next.pass(piece.part(start, piece.text.size()));
  }

 private:
  std::string delimiter_;
};

}  // namespace

std::unique_ptr<Step> split_before(std::string delimiter) {
  return std::make_unique<SplitBefore>(std::move(delimiter));
}

std::unique_ptr<Step> split_by_regex(const RegexOutline& regex, SplitBehavior behavior, bool invert) {
  return std::make_unique<RegexSplit>(regex, behavior, invert);
}

}  // namespace dcp
