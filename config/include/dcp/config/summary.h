// The JSON summary that `dcp-preprocess --json` prints and that Python's preprocess() returns, and the parts
// of it that other commands print too.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "dcp/continuation.h"
#include "dcp/manifest.h"

namespace dcp {
struct FindOptions;
struct Hit;
struct QueryCount;
}  // namespace dcp

namespace dcp::config {

struct PreprocessResult;

std::string summary_json(const PreprocessResult& result);

nlohmann::ordered_json describe_dataset(const std::string& prefix, DType dtype, const DatasetCounts& counts);
nlohmann::ordered_json describe_tokenizer(const TokenizerInfo& tokenizer);

// What `dcp-prepare-cache --json` and a Python loader's stats() give as "progress", and the same as text.
nlohmann::ordered_json describe_progress(const RunProgress& progress);
std::string progress_json(const RunProgress& progress);

// The lines that `dcp-find --json` prints, without and with --count. Python's find() returns the same.
std::string hit_json(const Hit& hit, const FindOptions& options);
std::string count_json(std::size_t query, const QueryCount& count, const FindOptions& options);

// Writes JSON on one line. File names and decoded text need not be UTF-8, and cannot control a terminal.
std::string to_text(const nlohmann::ordered_json& json);

}  // namespace dcp::config
