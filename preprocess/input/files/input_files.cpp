#include "input/files/input_files.h"

#include <glob.h>

#include <algorithm>
#include <filesystem>
#include <format>
#include <map>
#include <memory>
#include <set>
#include <tuple>

#include "dcp/error.h"
#include "input/files/folder_checks.h"
#include "input/remote_inputs.h"

namespace dcp {
namespace {

namespace fs = std::filesystem;

bool has_extension(const fs::path& path, std::initializer_list<std::string_view> extensions) {
  std::string extension = path.extension();
  for (char& c : extension) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return std::ranges::contains(extensions, extension);
}

// With the kinds that dcp cannot read, so that they are refused and not passed over.
bool is_compressed(const fs::path& path) {
  return has_extension(path, {".gz", ".gzip", ".zst", ".zstd", ".xz", ".bz2", ".lz4"});
}
bool is_parquet(const fs::path& path) { return has_extension(path, {".parquet", ".pq"}); }
bool is_json(const fs::path& path) { return has_extension(path, {".jsonl", ".json", ".ndjson"}); }

InputKind kind_of(const fs::path& path) {
  if (is_compressed(path)) return InputKind::kCompressed;
  return is_parquet(path) ? InputKind::kParquet : InputKind::kPlain;
}

// Hidden names are left out.
std::vector<ObjectEntry> entries_of(const std::string& folder) {
  std::vector<ObjectEntry> entries;
  if (is_url(folder)) {
    entries = list_objects(folder);
    std::erase_if(entries, [](const ObjectEntry& entry) { return entry.name.starts_with('.'); });
    return entries;
  }
  for (const std::string& name : list_directory(folder)) {
    if (!name.starts_with('.')) entries.push_back({name, dcp::is_directory(fs::path(folder) / name)});
  }
  return entries;
}

class Finder {
 public:
  void add_pattern(const std::string& pattern) {
    if (pattern.empty()) throw UsageError("--input: a path is empty");
    if (pattern == "-") return add_file("", {.path = pattern, .kind = InputKind::kPipe});
    if (is_url(pattern)) return add_url(pattern);
    if (file_status(pattern) || pattern.find_first_of("*?[") == std::string::npos) return add_path(pattern);
    glob_t matches{};
    const std::unique_ptr<glob_t, void (*)(glob_t*)> cleanup(&matches, ::globfree);
    const auto is_failure = [](const char*, int code) { return code != ENOENT && code != ENOTDIR ? 1 : 0; };
    if (const int status = ::glob(pattern.c_str(), GLOB_NOSORT, is_failure, &matches); status != 0) {
      throw Error(pattern + (status == GLOB_NOMATCH ? ": no file matches this pattern"
                                                    : ": cannot read a folder that this pattern covers"));
    }
    std::vector<fs::path> files;
    for (const fs::path path : std::span(matches.gl_pathv, matches.gl_pathc)) {
      if (is_dcp_output(path) || is_dcp_output(path.parent_path())) continue;
      // PREFIX/ holds a dataset's index cache, but a folder of inputs may have that name too.
      if (dcp::is_directory(path) && file_status(path.string() + ".idx")) {
        std::vector<fs::path> inputs;
        search_folder(path, inputs);
        if (inputs.empty()) continue;
      }
      add_path(path);
      if (!dcp::is_directory(path)) files.push_back(path);
    }
    if (by_absolute_path_.empty()) throw Error(pattern + ": only dcp's own output matches this pattern");
    std::ranges::sort(files);
    refuse_twins(pattern, files);
  }

  std::vector<InputFile> finish(std::vector<std::string>& notes) {
    if (!ignored_.empty()) {
      notes.push_back(std::format("left out {} file(s) not named as JSONL or Parquet, such as {}",
                                  ignored_.size(), ignored_.front()));
    }
    examine_objects();
    std::vector<InputFile> files;
    files.reserve(by_absolute_path_.size());
    // Of a file's names the first in order stays. Size and time guard against mounts that invent inodes.
    std::set<std::tuple<std::string, std::uint64_t, std::int64_t>> seen;
    for (auto& [absolute, file] : by_absolute_path_) {
      const std::optional<std::string> id = file_id(absolute);
      if (id && !seen.emplace(*id, file.size_bytes, file.modified_ns).second) {
        repeated_ = file.display_name();
      } else {
        files.push_back(std::move(file));
      }
    }
    if (!repeated_.empty()) notes.push_back(repeated_ + " was named more than once, and is read once");
    return files;
  }

 private:
  void add_url(const std::string& pattern) {
    if (file_status(pattern)) return add_object(pattern);
    if (pattern.find_first_of("*?[") == std::string::npos) {
      if (!dcp::is_directory(pattern)) throw Error(pattern + ": there is no such file or folder");
      return add_folder(pattern);
    }
    std::vector<fs::path> files;
    bool has_folder = false;
    for (const auto& [url, is_folder] : match_objects(pattern)) {
      if (is_dcp_output(url) || is_dcp_output(directory_of(url))) continue;
      is_folder ? add_folder(url) : add_object(files.emplace_back(url));
      has_folder = has_folder || is_folder;
    }
    if (files.empty() && !has_folder) throw Error(pattern + ": no file matches this pattern");
    refuse_twins(pattern, files);
  }

  // Its size and time are filled in by examine_objects(), together with those of all the others.
  void add_object(const std::string& url) {
    add_file(url, {.path = url, .kind = kind_of(url), .location = url});
  }

  void examine_objects() {
    std::vector<std::string> urls;
    for (const auto& [location, file] : by_absolute_path_) {
      if (is_url(location)) urls.push_back(location);
    }
    const std::vector<std::optional<FileStatus>> statuses = object_statuses(urls);
    for (std::size_t i = 0; i < urls.size(); ++i) {
      const std::optional<FileStatus>& status = statuses[i];
      if (!status) throw Error(urls[i] + ": there is no such file or folder");
      by_absolute_path_.at(urls[i]).size_bytes = status->size_bytes;
      by_absolute_path_.at(urls[i]).modified_ns = status->modified_ns;
    }
  }

  void add_path(const std::string& path) {
    const std::optional<FileStatus> status = file_status(path);
    if (!status) throw Error(path + ": there is no such file or folder");
    if (status->is_directory) return add_folder(path);
    InputFile file{.path = path, .kind = InputKind::kPipe};
    if (status->is_regular) file = {path, kind_of(path), status->size_bytes, status->modified_ns};
    file.location = absolute_path(path);
    add_file(file.location, file);
  }

  void add_folder(const std::string& path) {
    std::vector<fs::path> files;
    search_folder(path, files);
    if (files.empty())
      throw Error(path + ": this folder holds no .jsonl, .json or .parquet files, compressed or not");
    std::ranges::sort(files);
    refuse_twins(path, files);
    refuse_mixed_splits(path, files);
    for (const fs::path& file : files) is_url(path) ? add_object(file) : add_path(file);
  }

  void add_file(const std::string& absolute, const InputFile& file) {
    if (!by_absolute_path_.emplace(absolute, file).second) repeated_ = file.display_name();
  }

  void search_folder(const std::string& folder, std::vector<fs::path>& files) {
    const fs::path real = canonical_path(folder);
    if (std::ranges::contains(ancestors_, real))
      throw Error(folder + ": this link leads back to its own folder");
    ancestors_.push_back(real);
    for (const auto& [name, is_folder] : entries_of(folder)) {
      const fs::path path = fs::path(folder) / name;
      if (is_dcp_output(path)) continue;
      if (is_folder) {
        search_folder(path, files);
      } else if (is_json(path) || is_parquet(path) || is_compressed(path)) {
        files.push_back(path);
      } else {
        ignored_.push_back(path);
      }
    }
    ancestors_.pop_back();
  }

  std::map<std::string, InputFile> by_absolute_path_;
  std::vector<fs::path> ancestors_;
  std::vector<std::string> ignored_;
  std::string repeated_;
};

}  // namespace

File InputFile::open() const {
  if (path == "-") return File::standard_input();
  File file = kind == InputKind::kPipe ? File::open_stream(location) : File::open(location);
  if (file.is_remote()) file.expect_sequential_reads();
  return file;
}

void InputFile::check_unchanged() const {
  if (kind == InputKind::kPipe) return;
  const std::optional<FileStatus> now = file_status(location);
  if (now && now->size_bytes == size_bytes && now->modified_ns == modified_ns) return;
  throw Error(path + ": the file changed while the job was running; run it again when the file is complete");
}

std::vector<InputFile> find_inputs(const std::vector<std::string>& patterns,
                                   std::vector<std::string>& notes) {
  if (patterns.empty()) throw UsageError("there is nothing to read; give --input");
  Finder finder;
  for (const std::string& pattern : patterns) finder.add_pattern(pattern);
  return finder.finish(notes);
}

std::string name_without_extensions(const std::string& path) {
  fs::path name = absolute_path(path);
  name = name.has_filename() ? name.filename() : name.parent_path().filename();
  if (is_compressed(name)) name = name.stem();
  return is_json(name) || is_parquet(name) ? name.stem() : name;
}

}  // namespace dcp
