// Reads the file of --mask-documents.

#include <format>
#include <ranges>

#include "dcp/continuation.h"
#include "dcp/error.h"
#include "dcp/internal/stored_json.h"
#include "dcp/text_file.h"

namespace dcp {

std::vector<DocumentId> read_document_list(const std::string& path) {
  const std::string text = read_text_file(path);
  std::vector<DocumentId> documents;
  std::size_t number = 0;
  for (const auto piece : text | std::views::split('\n')) {
    const std::string_view line(piece);
    ++number;
    if (line.find_first_not_of(" \t") == std::string_view::npos) continue;
    try {
      const StoredJson json = parse_stored_json(line);
      documents.push_back({json.at("dataset").get<std::string>(), json.at("document").get<std::int64_t>()});
    } catch (const StoredJson::exception&) {
      throw UsageError(std::format(
          R"({}:{}: expected a JSON object such as {{"dataset": "data/web_text_document", "document": 17}})",
          path, number));
    }
  }
  return documents;
}

}  // namespace dcp
