#include "dcp/tokenizer.h"

#include <fmt/core.h>

#include "dcp/error.h"
#include "preprocess/tokenizer/builtin_tokenizers.h"

namespace dcp {

std::unique_ptr<Tokenizer> Tokenizer::load(const TokenizerOptions& options) {
  std::unique_ptr<Tokenizer> tokenizer;
  if (options.type == "ByteTokenizer") {
    tokenizer = make_byte_tokenizer(options);
  } else if (options.type == "NullTokenizer") {
    tokenizer = make_null_tokenizer(options);
  } else {
    throw UsageError(fmt::format("--tokenizer-type {} is not supported", options.type));
  }
  TokenizerInfo& info = tokenizer->info_;
  info.eod_id = options.eod_token.empty() ? info.eos_id : tokenizer->find_token(options.eod_token);
  if (!info.eod_id && !options.eod_token.empty()) {
    throw UsageError(fmt::format("--eod-token {} is not a token of this tokenizer", options.eod_token));
  }
  return tokenizer;
}

std::string Tokenizer::decode(std::span<const std::int64_t> ids) const {
  for (const std::int64_t id : ids) {
    if (id < 0 || id >= info_.vocab_size) {
      throw Error(fmt::format("id {} is outside the tokenizer's {} entries; is it the right tokenizer?", id,
                              info_.vocab_size));
    }
  }
  return decode_checked(ids);
}

}  // namespace dcp
