// Tells the kinds of tokenizer file apart by their contents, since a name such as tokenizer.model has
// several.
#pragma once

#include <string>
#include <string_view>

namespace dcp {

enum class TokenizerFileKind {
  kJson,          // Any other JSON object, which should be a tokenizer.json.
  kTekken,        // Mistral's tekken.json.
  kMegatronList,  // The JSON list of Megatron's TikTokenizer.
  kRankFile,      // tiktoken's lines of a base64 token and its rank.
  kBertVocab,     // BERT's vocab.txt, with a token on each line.
  kOther,         // It may be a SentencePiece model, or no regular file at all.
};

// Looks only at the name and the start of the file, so the file may still be damaged.
TokenizerFileKind kind_of_tokenizer_file(const std::string& path);

// Names the kind for a message, and the flags that read it. It is empty for kOther.
std::string_view advice_for(TokenizerFileKind kind);

// Returns `path` itself, unless it is a model's folder. A folder without a tokenizer that dcp reads is an
// Error.
std::string find_tokenizer_file(const std::string& path);

}  // namespace dcp
