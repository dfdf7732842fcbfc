#include "dcp/dataset_identity.h"

#include <format>
#include <sstream>

#include "dcp/checksum.h"
#include "dcp/error.h"

namespace dcp {
namespace {

constexpr std::string_view kByChecksums = "checksums ";

struct Mark {
  std::string contents;
  std::int64_t modified_ns = 0;
};

[[noreturn]] void fail_changed(const std::string& path, std::string_view difference) {
  throw Error(std::format("{}: the file changed after the dataset was first opened: {}", path, difference));
}

// `opened` is the status that the file had when the dataset was opened.
Mark mark_of(const std::string& path, const std::optional<FileStatus>& opened) {
  const File file = File::open(path);
  const std::string sample = sampled_fingerprint(file);
  const FileStatus status = file.status();
  if (status != opened) fail_changed(path, "it was being replaced. Open the dataset again");
  return {std::format("{}:{}", status.size_bytes, sample), status.modified_ns};
}

void check_mark(const std::string& prefix, const std::string& path, const Mark& now, std::istream& identity) {
  Mark before;
  identity >> before.contents >> before.modified_ns;
  if (now.contents != before.contents)
    fail_changed(path, "it has other contents. Restore it, or start again");
  if (now.modified_ns == before.modified_ns) return;
  fail_changed(path,
               "it has a new modification time, which may mean an edit. Start again. To make a new time "
               "harmless, first run dcp-inspect --add-checksums " +
                   prefix);
}

}  // namespace

IdentifiedDataset open_identified(const std::string& prefix, Access access) {
  const std::optional<FileStatus> bin_status = file_status(prefix + ".bin");
  IndexedDataset dataset(prefix, access);
  if (const auto& checksums = dataset.index().checksums())
    return {dataset, std::string(kByChecksums) + checksums->header().identity};
  const Mark bin = mark_of(prefix + ".bin", bin_status);
  const Mark idx = mark_of(prefix + ".idx", dataset.index().status());
  return {dataset, std::format("{} {} {} {}", bin.contents, bin.modified_ns, idx.contents, idx.modified_ns)};
}

IdentifiedDataset reopen_identified(const std::string& prefix, Access access, const std::string& identity) {
  const std::optional<FileStatus> bin_status = file_status(prefix + ".bin");
  IndexedDataset dataset(prefix, access);
  if (identity.starts_with(kByChecksums)) {
    const auto& checksums = dataset.index().checksums();
    if (!checksums || checksums->header().identity != identity.substr(kByChecksums.size())) {
      throw Error(std::format(
          "{}.bin: the dataset changed after it was first opened: {} is missing or describes other data. "
          "Restore the dataset, or start again",
          prefix, checksums_path(prefix)));
    }
  } else {
    std::istringstream marks(identity);
    check_mark(prefix, prefix + ".bin", mark_of(prefix + ".bin", bin_status), marks);
    check_mark(prefix, prefix + ".idx", mark_of(prefix + ".idx", dataset.index().status()), marks);
  }
  return {std::move(dataset), identity};
}

}  // namespace dcp
