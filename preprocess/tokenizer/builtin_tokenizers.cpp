#include "tokenizer/builtin_tokenizers.h"

#include <charconv>
#include <format>
#include <limits>

#include "dcp/checksum.h"
#include "dcp/error.h"

namespace dcp {
namespace {

constexpr std::string_view kByteEodToken = "<|endoftext|>";
constexpr std::int32_t kByteEodId = 256;

class ByteEncoder final : public Encoder {
 public:
  void encode(std::string_view text, TokenBuffer& out) override {
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(text.data());
    out.set_end(std::copy_n(bytes, text.size(), out.make_room(text.size())));
  }
};

class ByteTokenizer final : public Tokenizer {
 public:
  explicit ByteTokenizer(const TokenizerOptions& options) {
    info_.options = options;
    info_.hash = fingerprint(std::as_bytes(std::span(options.type)));
    info_.vocab_size = kByteEodId + 1;
    info_.eos_id = kByteEodId;
  }

  std::unique_ptr<Encoder> make_encoder() const override { return std::make_unique<ByteEncoder>(); }
  std::size_t next_cut(std::string_view text, std::size_t from) const override {
    return std::min(from, text.size());
  }

 private:
  std::optional<std::int32_t> find_token(std::string_view token) const override {
    if (token.size() == 1) return static_cast<std::uint8_t>(token[0]);
    return token == kByteEodToken ? info_.eos_id : std::nullopt;
  }

  bool decode_checked_token(std::int32_t id, bool, std::string& text) const override {
    if (id == kByteEodId) {
      text += kByteEodToken;
    } else {
      text += static_cast<char>(id);
    }
    return false;
  }
};

std::optional<std::int32_t> parse_id(std::string_view word, std::int64_t vocab_size) {
  std::int32_t id = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), id);
  if (error != std::errc() || end != word.data() + word.size() || id < 0 || id >= vocab_size) return {};
  return id;
}

class NullEncoder final : public Encoder {
 public:
  explicit NullEncoder(std::int64_t vocab_size) : vocab_size_(vocab_size) {}

  void encode(std::string_view text, TokenBuffer& out) override {
    for (std::size_t start = 0; start <= text.size();) {
      const std::size_t end = std::min(text.find(' ', start), text.size());
      const std::string_view word = text.substr(start, end - start);
      const std::optional<std::int32_t> id = parse_id(trimmed(word), vocab_size_);
      if (!id) {
        throw Error(
            std::format("NullTokenizer needs ids from 0 to {} between single spaces, but found \"{}\"",
                        vocab_size_ - 1, word.substr(0, 40)));
      }
      out.push_back(*id);
      start = end + 1;
    }
  }

 private:
  // Python's int() ignores these, and texts often end with a line break.
  static std::string_view trimmed(std::string_view word) {
    constexpr std::string_view kBlank = "\t\n\r";
    word.remove_prefix(std::min(word.find_first_not_of(kBlank), word.size()));
    return word.substr(0, word.find_last_not_of(kBlank) + 1);
  }

  std::int64_t vocab_size_;
};

class NullTokenizer final : public Tokenizer {
 public:
  explicit NullTokenizer(const TokenizerOptions& options) {
    const std::int64_t size = options.vocab_size.value_or(0);
    if (size < 1 || size > std::numeric_limits<std::int32_t>::max()) {
      throw UsageError("NullTokenizer needs --vocab-size, from 1 to 2147483647");
    }
    const std::int64_t eod = options.null_eod_id.value_or(size - 1);
    if (eod < 0 || eod >= size || options.null_pad_id > std::numeric_limits<std::int32_t>::max()) {
      throw UsageError(
          std::format("--null-tokenizer-eod-id and -pad-id must be below --vocab-size {}", size));
    }
    const std::string identity = std::format("{} {}", options.type, size);
    info_.options = options;
    info_.hash = fingerprint(std::as_bytes(std::span(identity)));
    info_.vocab_size = size;
    info_.eos_id = eod;
    if (options.null_pad_id >= 0) info_.pad_id = options.null_pad_id;
  }

  std::unique_ptr<Encoder> make_encoder() const override {
    return std::make_unique<NullEncoder>(info_.vocab_size);
  }

 private:
  std::optional<std::int32_t> find_token(std::string_view token) const override {
    return parse_id(token, info_.vocab_size);
  }
  bool decode_checked_token(std::int32_t id, bool at_start, std::string& text) const override {
    if (!at_start) text += ' ';
    text += std::to_string(id);
    return false;
  }
};

}  // namespace

std::unique_ptr<Tokenizer> make_byte_tokenizer(const TokenizerOptions& options) {
  return std::make_unique<ByteTokenizer>(options);
}

std::unique_ptr<Tokenizer> make_null_tokenizer(const TokenizerOptions& options) {
  return std::make_unique<NullTokenizer>(options);
}

}  // namespace dcp
