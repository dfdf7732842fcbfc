// A tokenizer is a chain of steps (added tokens, normalizers, pre-tokenizers) that ends in words for the
// model. Steps are immutable and shared between threads; all that changes is in the encoder, behind Next.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace dcp {

struct Piece {
  enum Origin : std::uint8_t {
    kTextStart,
    kLater,
    kAfterCut,  // The rest of a piece that another call began, so nothing is prepended to it.
  };

  std::string_view text;  // With kTextPadding.
  Origin origin = kLater;

  Piece part(std::size_t start, std::size_t end) const {
    return {{text.data() + start, end - start}, start == 0 ? origin : kLater};
  }
};

// The characters around a place where a long text might be cut. `before` is always a letter or a digit.
struct CutContext {
  char32_t before;
  char32_t after;
  char32_t second_after;  // Shows whether `after` could compose with what follows.
};

// What a step hands its results to.
class Next {
 public:
  // Empty pieces are dropped.
  virtual void pass(Piece piece) = 0;
  virtual void pass_id(std::int32_t id) = 0;
  // Asked of each added token that the text spells.
  virtual bool ignores(std::int32_t /*id*/) { return false; }
  // An empty string in which to rewrite a piece, and then to pass that on.
  virtual std::string& rewrite() = 0;
  virtual void pass_rewritten(Piece::Origin origin) = 0;

 protected:
  ~Next() = default;
};

class Step {
 public:
  virtual ~Step() = default;

  virtual void run(Piece piece, Next& next) const = 0;
  // Whether this step treats the two sides alike with and without the cut. Updates `cut` to its output.
  virtual bool allows_cut(CutContext& /*cut*/) const { return false; }
  // Whether run() throws Error for some pieces.
  virtual bool can_fail() const { return false; }
};

using Steps = std::vector<std::unique_ptr<const Step>>;

}  // namespace dcp
