// How the corpus commands print their results, as text or as JSON.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "dcp/manifest.h"

namespace dcp::tools {

using Json = nlohmann::ordered_json;

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}
Json describe_dataset(const std::string& prefix, DType dtype, const DatasetCounts& counts);
Json describe_tokenizer(const TokenizerInfo& tokenizer);
std::string to_text(const Json& json);
void print_json(const Json& json);

void print_row(std::string_view label, std::string_view value);
void print_counts(DType dtype, const DatasetCounts& counts);
void print_tokenizer(const TokenizerInfo& tokenizer);
void print_notes(const std::vector<std::string>& notes);

}  // namespace dcp::tools
