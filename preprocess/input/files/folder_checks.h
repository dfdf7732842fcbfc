// What a folder or a glob may hold besides the corpus. Files that are named one by one are read as given.
#pragma once

#include <filesystem>
#include <span>
#include <string>

namespace dcp {

// Whether dcp wrote this file or folder: a dataset, its manifest's folder, or a part of an index cache.
bool is_dcp_output(const std::filesystem::path& path);

// Throws if two files differ only in their extensions, as a shard and its compressed copy do.
void refuse_twins(const std::string& input, std::span<const std::filesystem::path> files);

// Throws if the names below `folder` show more than one split, such as train and test.
void refuse_mixed_splits(const std::string& folder, std::span<const std::filesystem::path> files);

}  // namespace dcp
