// The normalizers of `tokenizers` that change each character on its own.
#pragma once

#include <memory>

#include "tokenizer/steps/step.h"

namespace dcp {

std::unique_ptr<Step> lowercase_normalizer();
std::unique_ptr<Step> strip_accents_normalizer();
// SentencePiece's rules for machine translation: they remove control characters and unify whitespace.
std::unique_ptr<Step> nmt_normalizer();

struct BertNormalizerOptions {
  bool clean_text = true;
  bool isolate_ideographs = true;
  bool strip_accents = false;
  bool lowercase = false;
};

std::unique_ptr<Step> bert_normalizer(const BertNormalizerOptions& options);

}  // namespace dcp
