#include "preprocess/tokenizer/files/json_file.h"

#include <fmt/core.h>

#include "dcp/file.h"

namespace dcp {

std::string read_text_file(const std::string& path) {
  std::string text = read_file(path);
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  if (text.starts_with("version https://git-lfs")) {
    throw Error(path + ": this is a Git LFS pointer, not the file itself. Run `git lfs pull`");
  }
  if (!simdjson::validate_utf8(text)) throw Error(path + ": the file is not UTF-8 text. Save it as UTF-8");
  return text;
}

JsonFile::JsonFile(const std::string& path) {
  const std::string text = read_text_file(path);
  simdjson::dom::parser parser;
  if (const auto error = parser.parse_into_document(document_, text).get(root_)) {
    throw Error(fmt::format("{}: not valid JSON: {}", path, simdjson::error_message(error)));
  }
}

}  // namespace dcp
