// Runs a BPE model on the words that the cache lacks: short words in batches, and long words one by one.
#pragma once

#include <memory>

#include "tokenizer/bpe/bpe_model.h"

namespace dcp {

std::unique_ptr<Segmenter> make_bpe_segmenter(const BpeModel& model);

}  // namespace dcp
