// Runs a chain of steps, splits what comes out into words, and encodes those.
#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "dcp/tokenizer.h"
#include "tokenizer/bpe/bpe_model.h"
#include "tokenizer/bpe/word_cache.h"
#include "tokenizer/split/pattern.h"
#include "tokenizer/steps/step.h"

namespace dcp {

struct Chain {
  Steps steps;
  // The last split, where it is a built-in one. Without it, words are cut where the model allows.
  std::optional<Pattern> pattern;

  std::unique_ptr<Encoder> make_encoder(const BpeModel& model, std::shared_ptr<WordCache> cache) const;
  // As Tokenizer::next_cut().
  std::size_t next_cut(const BpeModel& model, std::string_view text, std::size_t from) const;
};

}  // namespace dcp
