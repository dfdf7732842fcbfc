#include "dcp/internal/origins_writer.h"

#include "origins/origin_table.h"

namespace dcp {

void OriginsWriter::add(OriginRun run, std::string_view file) {
  if (!runs_) runs_.emplace(path_, Checksum()).add_bytes(OriginTable::kHeader);
  if (files_.empty() || files_[last_file_] != file) {
    const auto [entry, is_new] = file_numbers_.emplace(file, files_.size());
    if (is_new) files_.push_back(entry->first);
    last_file_ = entry->second;
  }
  run.file = last_file_;
  runs_->add(run);
}

void OriginsWriter::add_dataset(const std::string& prefix, const Manifest& manifest,
                                std::uint64_t first_document) {
  const std::unique_ptr<const OriginTable> table = OriginTable::read(prefix, manifest);
  if (!table) return;
  table->for_each_run([&](OriginRun run, std::string_view file) {
    run.document += first_document;
    add(run, file);
  });
}

std::optional<Checksum> OriginsWriter::finish() {
  if (!runs_) {
    remove_file(path_);  // An interrupted run may have left one.
    return std::nullopt;
  }
  // The first zero byte also ends the runs.
  for (const std::string_view file : files_) {
    runs_->add_bytes({"\0", 1});
    runs_->add_bytes(file);
  }
  return runs_->flush();
}

void attach_origins(const std::string& path, const Checksum& checksum, const std::string& prefix) {
  Manifest manifest = read_manifest_file(manifest_path(prefix));
  copy_file_atomically(File::open(path), origins_path(prefix));
  manifest.origins = checksum;
  write_file_atomically(manifest_path(prefix), to_json(manifest));
  sync_directory(sidecar_directory(prefix));
}

}  // namespace dcp
