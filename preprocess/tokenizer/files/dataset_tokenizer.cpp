#include "dcp/internal/dataset_tokenizer.h"

#include <filesystem>
#include <format>

#include "dcp/error.h"
#include "dcp/internal/tokenizer_hash.h"

namespace dcp {
namespace {

// So that they work from any folder, and a local name is never sought on the hub.
TokenizerOptions with_whole_paths(const TokenizerInfo& recorded) {
  TokenizerOptions options = recorded.options;
  for (std::string* path : {&options.model, &options.vocab_file, &options.merge_file}) {
    if (!path->empty()) *path = std::filesystem::path(recorded.directory) / *path;
  }
  return options;
}

}  // namespace

std::unique_ptr<Tokenizer> tokenizer_of(const std::string& prefix,
                                        const std::optional<TokenizerInfo>& recorded,
                                        const TokenizerOptions& named) {
  std::unique_ptr<Tokenizer> tokenizer;
  if (named.named()) {
    tokenizer = Tokenizer::load(named);
  } else if (recorded) {
    try {
      tokenizer = Tokenizer::load(with_whole_paths(*recorded));
    } catch (const Error& error) {
      throw Error(std::format("cannot load the dataset's tokenizer ({}). Name it with --tokenizer-model",
                              error.what()));
    }
  }
  if (tokenizer && recorded && !can_read(tokenizer->info().hash, recorded->hash)) {
    throw Error(std::format("{} was made with another tokenizer: {} {}, as it was then", prefix,
                            recorded->options.type, recorded->options.model));
  }
  return tokenizer;
}

}  // namespace dcp
