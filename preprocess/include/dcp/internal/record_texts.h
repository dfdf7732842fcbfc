// Reads texts from any input that dcp-preprocess takes, on one thread. The function may run concurrently.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace dcp {

using TextVisitor = std::function<void(const std::string& file, std::uint64_t line, std::string_view text)>;

// Calls `visit` with each text under `keys`, in order. `pattern` is a file, a folder or a glob, and lines
// count from 1. A bad record is an Error that names its file and its line.
void read_record_texts(const std::string& pattern, const std::vector<std::string>& keys,
                       std::vector<std::string>& notes, const TextVisitor& visit);

}  // namespace dcp
