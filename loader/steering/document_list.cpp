// Reads the file of --mask-documents.

#include <format>
#include <nlohmann/json.hpp>
#include <ranges>

#include "dcp/continuation.h"
#include "dcp/error.h"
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
    const auto json = nlohmann::json::parse(line, nullptr, false);
    const auto dataset = json.find("dataset");
    const auto document = json.find("document");
    if (dataset == json.end() || !dataset->is_string() || document == json.end() ||
        !document->is_number_integer()) {
      throw UsageError(std::format(
          R"({}:{}: expected a JSON object such as {{"dataset": "data/web_text_document", "document": 17}})",
          path, number));
    }
    documents.push_back({dataset->get<std::string>(), document->get<std::int64_t>()});
  }
  return documents;
}

}  // namespace dcp
