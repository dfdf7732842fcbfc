#include "tools/common/decoded_text.h"

#include <unistd.h>

#include <filesystem>
#include <format>

#include "dcp/error.h"

namespace dcp::tools {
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
  if (tokenizer && recorded && tokenizer->info().hash != recorded->hash) {
    throw Error(std::format("{} was made with another tokenizer: {} {}, as it was then", prefix,
                            recorded->options.type, recorded->options.model));
  }
  return tokenizer;
}

std::string printable(std::string_view text) {
  if (::isatty(STDOUT_FILENO) != 1) return std::string(text);
  std::string shown;
  for (const unsigned char c : text) {
    const bool is_high_control = c >= 0x80 && c < 0xA0 && shown.ends_with('\xC2');
    if (is_high_control) shown.pop_back();
    const bool is_control = is_high_control || (c < ' ' && c != '\n' && c != '\t') || c == 0x7F;
    shown += is_control ? std::format("\\x{:02x}", c) : std::string(1, static_cast<char>(c));
  }
  return shown;
}

}  // namespace dcp::tools
