// From what the user typed to the list of files to read.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "dcp/file.h"

struct ArrowArrayStream;

namespace dcp {

// What a file's name promises. Work is shared out by this, and files are read by their contents.
enum class InputKind { kPlain, kCompressed, kParquet, kPipe };

struct InputFile {
  std::string path;  // "-" is standard input.
  InputKind kind = InputKind::kPlain;
  std::uint64_t size_bytes = 0;
  std::int64_t modified_ns = 0;
  ArrowArrayStream* arrow_stream = nullptr;  // A kind of pipe, which `path` only describes.
  std::function<std::string(const std::vector<std::string>& keys)> read_lines{};  // Another such kind.
  std::string location{};  // The absolute path, which still leads to the file after a chdir.

  std::string display_name() const { return path == "-" ? "standard input" : path; }
  bool can_be_split() const { return kind == InputKind::kPlain || kind == InputKind::kParquet; }
  File open() const;
  // Throws if the file is no longer as it was when it was found.
  void check_unchanged() const;
};

// Expands folders and globs, and sorts by absolute path. Whatever is left out is mentioned in `notes`.
// Throws for a folder that mixes splits, and for a folder or glob with two copies of a shard.
std::vector<InputFile> find_inputs(const std::vector<std::string>& patterns, std::vector<std::string>& notes);

// "web" for data/web.jsonl.zst.
std::string name_without_extensions(const std::string& path);

}  // namespace dcp
