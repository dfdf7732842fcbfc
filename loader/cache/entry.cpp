#include "cache/entry.h"

#include <algorithm>
#include <format>
#include <ranges>

#include "dcp/error.h"

namespace dcp::index {
namespace {

constexpr std::uint64_t kCopyBytes = 1 << 20;

// Without a staging directory, the file's bytes are only hashed.
OutputFile output_file(const Entry& entry, const std::string& name, const StagingDirectory* staging) {
  return OutputFile(staging != nullptr ? std::optional(staging->create(name)) : std::nullopt, entry.stop);
}

Stamp write_description(const Entry& entry, const StagingDirectory* staging) {
  OutputFile file = output_file(entry, entry.file_names().front(), staging);
  file.append(std::span(entry.description->text));
  return file.finish();
}

EntryRecord build(const Entry& entry, const StagingDirectory* staging) {
  EntryRecord record{entry.description->stem, {write_description(entry, staging)}};
  std::vector<OutputFile> arrays;
  for (const std::string& name : entry.file_names() | std::views::drop(1))
    arrays.push_back(output_file(entry, name, staging));
  entry.write_arrays(arrays);
  for (OutputFile& file : arrays) record.files.push_back(file.finish());
  return record;
}

Stamp copy_file(const File& from, OutputFile to) {
  const std::uint64_t size_bytes = from.status().size_bytes;
  std::vector<std::byte> buffer;
  for (std::uint64_t done = 0; done < size_bytes; done += buffer.size()) {
    buffer.resize(std::min(kCopyBytes, size_bytes - done));
    from.read_at(done, buffer);
    to.append(std::span(buffer));
  }
  return to.finish();
}

EntryRecord link_to_twin(const Entry& entry, const StagingDirectory& staging) {
  EntryRecord record{entry.description->stem, entry.twin->record.files};
  record.files.front() = write_description(entry, &staging);
  const std::vector<std::string> names = entry.file_names();
  const std::vector<std::string> twin_names = entry.twin->file_names();
  for (auto&& [name, twin_name, stamp] :
       std::views::zip(names, twin_names, record.files) | std::views::drop(1)) {
    const std::string path = entry.directory + "/" + twin_name;
    const bool is_same =
        staging.link(name, path)
            ? recognise(staging.path_of(name), stamp)
            : copy_file(File::open(path), output_file(entry, name, &staging)).hash == stamp.hash;
    if (!is_same) throw Error(path + ": the file changed while the cache was being prepared. Try again");
  }
  return record;
}

bool files_match(const Entry& entry, EntryRecord& record) {
  const std::vector<std::string> names = entry.file_names();
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (!recognise(entry.directory + "/" + names[i], record.files[i])) return false;
  }
  return true;
}

// `right` may be the record of the entry's twin.
bool adopt_if_equal(Entry& entry, const EntryRecord& right) {
  if (entry.state == Entry::State::kMissing) return false;
  entry.record = {entry.description->stem, right.files};
  entry.record.files.front() = write_description(entry, nullptr);
  for (Stamp& stamp : entry.record.files) stamp.modified_ns = -1;  // Another file's time proves nothing.
  entry.state = files_match(entry, entry.record) ? Entry::State::kAdopted : Entry::State::kStale;
  return entry.state == Entry::State::kAdopted;
}

}  // namespace

std::vector<std::string> Entry::file_names() const {
  std::vector<std::string> names;
  for (const std::string_view ending : endings) names.push_back(file_name(description->stem, ending));
  return names;
}

void Entry::inspect(const EntryRecord* recorded, bool source_unchanged) {
  const bool known = recorded != nullptr && recorded->stem == description->stem;
  if (known) record = *recorded;
  if (known && source_unchanged && files_match(*this, record)) {
    state = State::kReused;
    return;
  }
  const auto exists = [&](const std::string& name) {
    return file_status(directory + "/" + name).has_value();
  };
  const std::vector<std::string> names = file_names();
  replaces_files = exists(names.front());
  const bool whole = replaces_files && std::all_of(names.begin() + 1, names.end(), exists);
  state = !whole ? State::kMissing : known ? State::kStale : State::kUnchecked;
}

bool Entry::adopt() {
  if (has_ready_twin()) return adopt_if_equal(*this, twin->record);
  if (state == State::kMissing && (twin == nullptr || twin->state == State::kMissing)) return false;
  const EntryRecord fresh = build(*this, nullptr);
  const bool adopted_twin = twin != nullptr && adopt_if_equal(*twin, fresh);
  return adopt_if_equal(*this, fresh) || adopted_twin;
}

void Entry::stage(const StagingDirectory& staging) {
  record = has_ready_twin() ? link_to_twin(*this, staging) : build(*this, &staging);
  state = State::kStaged;
}

// Megatron takes an entry whose files all exist, so the description goes first and comes back last.
void Entry::publish(const StagingDirectory& staging) {
  const std::vector<std::string> names = file_names();
  // Without locks another builder may have finished meanwhile. Its files stay, since on NFS a file that is
  // replaced is gone for the hosts that are reading it.
  state = has_ready_twin() ? State::kLinked : State::kBuilt;
  if (EntryRecord theirs = record; !replaces_files && files_match(*this, theirs)) {
    record = std::move(theirs);
    return;
  }
  if (replaces_files) remove_file(directory + "/" + names.front());
  for (std::size_t i = names.size(); i-- > 0;)
    record.files[i].modified_ns = staging.publish(names[i]).modified_ns;
}

std::string Entry::problem() const {
  return std::format("the indices of {} {}", subject,
                     state == State::kMissing ? "are missing"
                     : state == State::kStale ? "are stale: they or the data changed after they were built"
                                              : "have not been checked against the data");
}

}  // namespace dcp::index
