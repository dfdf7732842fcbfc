#include "loader/index/entry.h"

#include <algorithm>
#include <format>

namespace dcp::index {
namespace {

// Without a staging directory, only hashes.
EntryRecord build(const Entry& entry, const StagingDirectory* staging) {
  std::vector<OutputFile> files;
  for (const std::string& name : entry.file_names()) {
    files.emplace_back(staging != nullptr ? std::optional(staging->create(name)) : std::nullopt, entry.stop);
  }
  files.front().append(std::span(entry.description->text));
  entry.write_arrays(std::span(files).subspan(1));
  EntryRecord record{entry.description->stem, {}};
  for (OutputFile& file : files) record.files.push_back(file.finish());
  return record;
}

bool files_match(const Entry& entry, EntryRecord& record) {
  const std::vector<std::string> names = entry.file_names();
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (!recognise(entry.directory + "/" + names[i], record.files[i])) return false;
  }
  return true;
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
  if (state == State::kMissing) return false;
  record = build(*this, nullptr);
  state = files_match(*this, record) ? State::kAdopted : State::kStale;
  return state == State::kAdopted;
}

void Entry::stage(const StagingDirectory& staging) {
  record = build(*this, &staging);
  state = State::kStaged;
}

// Megatron takes an entry whose files all exist, so the description goes first and comes back last.
void Entry::publish(const StagingDirectory& staging) {
  const std::vector<std::string> names = file_names();
  // Without locks another builder may have finished meanwhile. Its files stay, since on NFS a file that is
  // replaced is gone for the hosts that are reading it.
  state = State::kBuilt;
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
