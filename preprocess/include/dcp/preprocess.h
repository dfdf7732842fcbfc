// Turns a corpus into Megatron datasets, one for each key. The bytes are the same for any number of workers.
//
// Thread safety: calls with different outputs may run at once and share a tokenizer.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "dcp/manifest.h"
#include "dcp/tokenizer.h"

namespace dcp {

struct PreprocessOptions {
  std::vector<std::string> inputs;
  std::string output_prefix;  // The datasets are PREFIX_KEY_document.
  std::vector<std::string> json_keys = {"text"};
  bool append_eod = false;
  bool prepend_bos = false;
  int workers = 0;  // 0: the cores that this process may use.
};

struct PreprocessReport {
  std::vector<Manifest> datasets;
  int workers = 0;
};

PreprocessReport preprocess(const PreprocessOptions& options, const Tokenizer& tokenizer);

}  // namespace dcp
