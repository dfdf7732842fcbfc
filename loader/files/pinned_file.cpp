#include "files/pinned_file.h"

#include <filesystem>
#include <format>
#include <utility>

namespace dcp::batch {
namespace {

constexpr int kOpenAttempts = 3;
constexpr const char* kRestore = "Restore the file, or start the job again";

}  // namespace

PinnedFile::PinnedFile(const index::Pin& pin, std::string name, index::Stamp stamp, Proof proof)
    : pin_(pin), name_(std::move(name)), stamp_(std::move(stamp)), proof_(proof) {}

File PinnedFile::open() {
  std::optional<std::string> difference;
  for (int attempt = 1; !difference; ++attempt) {
    try {
      const std::string path = pin_.start.resolve(name_);
      std::optional<File> file = index::open_if_present(path);
      if (path != pin_.start.resolve(name_)) continue;  // Another thread has just changed the directory.
      difference = file ? difference_of(*file) : std::format("it is missing. {}", kRestore);
      if (file && !difference) {
        was_opened_ = true;
        return std::move(*file);
      }
    } catch (const Error&) {
      if (attempt >= kOpenAttempts) throw;  // On NFS, even a new handle may be stale.
    }
  }
  fail_changed(*difference);
}

std::optional<std::string> PinnedFile::difference_of(const File& file) {
  const FileStatus status = file.status();
  if (status.size_bytes != stamp_.size_bytes) {
    return std::format("it was cut or replaced, and has {} bytes in place of {}. {}", status.size_bytes,
                       stamp_.size_bytes, kRestore);
  }
  if (is_url(name_) && status.modified_ns != stamp_.modified_ns && changed_since(name_, pin_.time))
    return "the object was replaced. Start the job again";
  if (proof_ == Proof::kChecksums) return std::nullopt;
  const bool has_new_time = status.modified_ns != stamp_.modified_ns;
  // Copies may keep their times, and some filesystems give the same file a new inode number now and then.
  const bool has_new_inode = stamp_.inode != 0 && status.inode != stamp_.inode;
  if (has_new_time || has_new_inode) {
    const index::Stamp now = proof_ == Proof::kHash ? index::stamp_of(file) : index::sampled_stamp_of(file);
    if (now.hash != stamp_.hash) return std::format("it has other contents. {}", kRestore);
    if (proof_ == Proof::kTime && has_new_time) return new_time_problem();
    if (proof_ == Proof::kTime && changed_since(file.path(), pin_.time))
      return std::format("it was replaced. {}", kRestore);
  }
  stamp_.modified_ns = status.modified_ns;
  stamp_.inode = status.inode;
  return std::nullopt;
}

// A write changes a file's time before its bytes, so an unchanged time vouches for all that was read before.
void PinnedFile::check_not_overwritten() {
  // An object's version is checked with every read, and its local copy is only ever replaced whole.
  if (proof_ == Proof::kChecksums || !was_opened_ || is_url(name_)) return;
  std::optional<FileStatus> now;
  try {
    now = file_status(pin_.start.resolve(name_));
  } catch (const Error&) {
    return;  // The open file may be fine, and the next look tries again.
  }
  // A file that was removed or replaced stays as it was for those who have it open.
  if (now && now->inode == stamp_.inode && !stamp_.looks_like(now)) open();
}

std::string PinnedFile::new_time_problem() const {
  return std::format(
      "it has a new modification time, which may mean an edit. Start the job again. To make a new time "
      "harmless, first run dcp-inspect --add-checksums {}",
      std::filesystem::path(name_).replace_extension().string());
}

void PinnedFile::fail(const Error& error) const {
  if (stamp_.looks_like(file_status(pin_.start.resolve(name_)))) throw error;
  throw Error(std::format("{}. Its time shows that it changed while the job was reading it", error.what()));
}

void PinnedFile::fail_changed(const std::string& difference) const {
  throw Error(std::format("{}: the file changed while the job was reading it: {}", name_, difference));
}

}  // namespace dcp::batch
