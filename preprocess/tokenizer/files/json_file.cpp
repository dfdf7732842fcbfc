#include "tokenizer/files/json_file.h"

#include <format>

#include "dcp/file.h"
#include "dcp/text_file.h"

namespace dcp {

constexpr std::uint64_t kMaxBytes = 1 << 30;

namespace {

void check_utf8(const std::string& path, std::string_view text) {
  if (!simdjson::validate_utf8(text)) throw Error(path + ": the file is not UTF-8 text. Save it as UTF-8");
}

}  // namespace

// Page faults would be half the cost of loading a large tokenizer, hence the huge pages here.
TextFile::TextFile(const std::string& path, Unchecked) {
  const File file = File::open(path);
  const FileStatus status = file.status();
  if (!status.is_regular || status.size_bytes > kMaxBytes)
    throw Error(path + ": not a regular file of at most 1 GiB");
  buffer_ = HugeArray<char>(status.size_bytes + simdjson::SIMDJSON_PADDING);
  file.read_at(0, std::as_writable_bytes(std::span(buffer_.data(), status.size_bytes)));
  text_ = without_byte_order_mark({buffer_.data(), status.size_bytes});
  if (text_.starts_with("version https://git-lfs")) {
    throw Error(path + ": this is a Git LFS pointer, not the file itself. Run `git lfs pull`");
  }
}

TextFile::TextFile(const std::string& path) : TextFile(path, Unchecked()) { check_utf8(path, text_); }

JsonFile::JsonFile(const std::string& path, std::string_view text) {
  if (document_.allocate(text.size()) != simdjson::SUCCESS) throw std::bad_alloc();
  prefer_huge_pages(document_.tape.get(), text.size() * sizeof(std::uint64_t));
  prefer_huge_pages(document_.string_buf.get(), text.size());
  simdjson::dom::parser parser;
  if (parser.allocate(text.size()) != simdjson::SUCCESS) throw std::bad_alloc();
  prefer_huge_pages(parser.implementation->structural_indexes.get(), text.size() * sizeof(std::uint32_t));
  if (const auto error = parser.parse_into_document(document_, text.data(), text.size(), false).get(root_)) {
    check_utf8(path, text);
    throw Error(std::format("{}: not valid JSON: {}", path, simdjson::error_message(error)));
  }
}

}  // namespace dcp
