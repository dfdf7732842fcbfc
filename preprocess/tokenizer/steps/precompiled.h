// The Precompiled normalizer of a tokenizer.json, which holds a SentencePiece model's character map.
//
// `tokenizers` applies the map differently from `sentencepiece`. It looks up each grapheme cluster of under
// six bytes, and the shortest key that the cluster starts with replaces the whole cluster. It looks up the
// characters of any other cluster one by one.
#pragma once

#include <memory>
#include <string_view>

#include "tokenizer/steps/step.h"

namespace dcp {

// `stored_map` is the map as a SentencePiece model stores it. A damaged map is an Error.
std::unique_ptr<Step> precompiled_normalizer(std::string_view stored_map);

}  // namespace dcp
