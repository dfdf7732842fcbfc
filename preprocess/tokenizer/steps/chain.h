// Runs a chain of steps, splits what comes out into words, and encodes those.
#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "dcp/tokenizer.h"
#include "tokenizer/cache/word_cache.h"
#include "tokenizer/models/model.h"
#include "tokenizer/split/pattern.h"
#include "tokenizer/steps/step.h"

namespace dcp {

struct Chain {
  Steps steps;
  // The last split, where it is a built-in one. Without it, words are cut where the model allows.
  std::optional<Pattern> pattern;
  // These steps follow the pattern and depend only on the word, so they run only when the cache lacks it.
  Steps word_steps;

  std::unique_ptr<Encoder> make_encoder(const Model& model, std::shared_ptr<WordCache> cache) const;
  // As Tokenizer::next_cut().
  std::size_t next_cut(const Model& model, std::string_view text, std::size_t from) const;
};

}  // namespace dcp
