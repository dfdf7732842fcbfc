#include "pipeline/output/part_origins.h"

#include "dcp/internal/scan_file.h"

namespace dcp {

std::string part_origins_path(const Job& job, int part) { return job.part_directory(part) + "/origins"; }

bool has_intact_origins(const Job& job, int part, const Checkpoint& checkpoint) {
  const Checksum& recorded = checkpoint.origins;
  if (recorded.size_bytes == 0) return true;
  const std::optional<File> file = File::open_if_exists(part_origins_path(job, part));
  return file && file->status().size_bytes >= recorded.size_bytes &&
         scan_file(*file, recorded.size_bytes) == recorded;
}

void gather_origins(const Job& job, const std::vector<Checkpoint>& parts, std::deque<DatasetDraft>& drafts) {
  const std::vector<PartStart> starts = find_part_starts(job, parts);
  std::uint64_t documents = 0;
  for (int part = 0; part < std::ssize(parts); ++part) {
    for (std::size_t key = 0; key < job.keys.size(); ++key)
      copy_part_origins(job, part, parts[part], starts[part], documents, drafts[key].origins());
    documents += parts[part].drafts[0].counts.documents;
  }
}

void copy_part_origins(const Job& job, int part, const Checkpoint& finished, const PartStart& start,
                       std::uint64_t first_document, OriginsWriter& out) {
  if (finished.origins.size_bytes == 0) return;
  const std::string path = part_origins_path(job, part);
  const auto fail = [&] {
    throw Error(path + ": the file is damaged. Run the command again to redo this part");
  };
  const MappedFile file(File::open(path));
  const auto bytes = file.bytes().first(std::min(file.bytes().size(), finished.origins.size_bytes));
  Checksum found;
  found.append(bytes);
  if (found != finished.origins) fail();
  OriginRunReader reader({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  while (std::optional<OriginRun> run = reader.next()) {
    if (run->file >= job.inputs.size()) fail();
    run->document += first_document;
    run->line += start.lines_before(run->file);
    const InputFile& input = job.inputs[run->file];
    input.location.empty() ? out.add(*run, input.display_name()) : out.add(*run, input.location);
  }
}

}  // namespace dcp
