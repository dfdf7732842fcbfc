#pragma once

#include <memory>

#include "corpus/preprocess_flags.h"
#include "corpus/summary.h"

namespace dcp::tools {

struct PreprocessResult {
  std::unique_ptr<Tokenizer> tokenizer;
  PreprocessReport report;
  double loading_seconds = 0;
  double seconds = 0;
};

// Prints nothing and catches no signal, so Python calls it too.
PreprocessResult run_preprocess(PreprocessFlags flags);
Json describe(const PreprocessResult& result);

// The whole command, with its progress bar and summary.
void run_and_print(PreprocessFlags flags);

}  // namespace dcp::tools
