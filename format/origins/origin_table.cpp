#include "origins/origin_table.h"

#include <algorithm>
#include <format>
#include <ranges>

#include "dcp/error.h"

namespace dcp {
namespace {

constexpr std::uint64_t kRunsPerBookmark = 128;

[[noreturn]] void fail_damaged_origins(const std::string& path, std::string_view cause) {
  throw Error(std::format("{}: the file is damaged ({}). Restore it, or delete it to go on without origins",
                          path, cause));
}

}  // namespace

std::unique_ptr<const OriginTable> OriginTable::read(const std::string& prefix, const Manifest& manifest) {
  const std::string path = origins_path(prefix);
  if (!manifest.origins || !file_status(path)) return nullptr;
  return std::make_unique<const OriginTable>(path, *manifest.origins, manifest.counts.documents);
}

OriginTable::OriginTable(const std::string& path, const Checksum& recorded, std::uint64_t documents)
    : contents_(read_file(path)) {
  Checksum found;
  found.append(std::as_bytes(std::span(contents_)));
  if (found != recorded) fail_damaged_origins(path, "it does not match its checksum in the manifest");
  if (!contents_.starts_with(kHeader))
    throw Error(path + ": this is not version 1 of an origins file, which this dcp reads. Upgrade dcp");

  OriginRunReader reader(runs());
  std::uint64_t end = 0;
  std::uint64_t last_file = 0;
  for (std::uint64_t number = 0; const std::optional<OriginRun> run = reader.next(); ++number) {
    if (run->document < end || run->document >= documents || run->count > documents - run->document)
      fail_damaged_origins(path, "it lists documents out of order, or past the end of the dataset");
    end = run->end();
    last_file = std::max(last_file, run->file);
    if (number % kRunsPerBookmark == 0) bookmarks_.push_back({*run, reader.rest()});
  }
  for (const auto name : reader.rest() | std::views::split('\0')) files_.emplace_back(name);
  if (last_file >= files_.size()) fail_damaged_origins(path, "the name of a file is missing");
}

std::optional<DocumentOrigin> OriginTable::find(std::uint64_t document) const {
  const auto after = std::ranges::upper_bound(bookmarks_, document, {},
                                              [](const Bookmark& bookmark) { return bookmark.run.document; });
  if (after == bookmarks_.begin()) return std::nullopt;
  const Bookmark& start = *std::prev(after);
  OriginRunReader reader(start.rest, start.run);
  std::optional<OriginRun> run = start.run;
  while (run && run->end() <= document) run = reader.next();
  if (!run || document < run->document) return std::nullopt;
  return DocumentOrigin{std::string(files_[run->file]), run->line + (document - run->document) * run->step};
}

void OriginTable::for_each_run(const std::function<void(const OriginRun&, std::string_view)>& visit) const {
  for (OriginRunReader reader(runs()); const std::optional<OriginRun> run = reader.next();)
    visit(*run, files_[run->file]);
}

}  // namespace dcp
