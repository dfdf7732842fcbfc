// The Unigram model of a tokenizer.json, as `tokenizers` runs it. T5, XLM-R and ALBERT have one.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "tokenizer/models/model.h"

namespace dcp {

struct UnigramSpec {
  Vocabulary vocabulary;
  std::vector<double> scores;          // The log probability of each id.
  std::int32_t unknown_id = kNoToken;  // Without one, a character that has no token is an error.
  bool byte_fallback = false;          // Unknown characters become tokens such as <0xE2>, if those exist.
};

std::unique_ptr<Model> make_unigram_model(UnigramSpec spec);

}  // namespace dcp
