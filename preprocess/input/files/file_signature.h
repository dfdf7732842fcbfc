// Tells what a file is from its first bytes.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace dcp {

enum class Container { kNone, kGzip, kZstd, kParquet };

inline constexpr std::size_t kSignatureBytes = 512;

Container find_container(std::string_view head);

// Throws Error, with the remedy, if uncompressed text is something that users mistake for JSONL. Such a file
// is never skipped record by record.
void check_is_jsonl(const std::string& name, std::string_view head);
// Whether it opens with a record or with blank lines. An empty file does not.
bool starts_as_jsonl(std::string_view head);

}  // namespace dcp
