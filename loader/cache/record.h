// What dcp stores beside a sample set's cache files: all that a warm start needs, and the stamps that show
// whether the files and their sources are still the same. See docs/reference/formats.md.
//
// The member names are the stored keys: changing one needs a new version.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cache/stamp.h"
#include "continuation/standing.h"
#include "dcp/idx_file.h"
#include "dcp/index_cache.h"
#include "job/sources/token_facts.h"
#include "samples/dataset_plan.h"

namespace dcp::index {

struct EntryRecord {
  std::string stem;
  std::vector<Stamp> files;  // In the order of kDatasetFiles or kBlendFiles.

  bool operator==(const EntryRecord&) const = default;
};

struct DatasetRecord : SourceStamps {
  IdxLayout layout;
  EntryRecord entry;
  DocumentCounts documents;
  TableSize table;  // Of variable-length samples. Older records lack it.
  Standing standing =
      {};  // Where the dataset stands at the start of a set for training. Older records lack it.

  bool operator==(const DatasetRecord&) const = default;
};

struct Record {
  std::int64_t samples = 0;
  std::string tokenizer_description;  // Its part in the entries' names.
  TokenFacts tokens;
  std::vector<DatasetRecord> datasets;
  EntryRecord blend;                // Empty for a single dataset.
  std::vector<std::int64_t> draws;  // What the blend takes from each dataset.

  bool operator==(const Record&) const = default;
};

// Nothing if the file is missing or damaged, since a record can be made again. One that a later release wrote
// is an Error.
std::optional<Record> read_record(const Job& job, const SetRequest& set, Naming naming);
// Under the first of the job's namings that has one. dcp reads the same samples through either.
std::optional<Record> read_record(const Job& job, const SetRequest& set);
std::string to_json(const Record& record);
// Nothing if the text is damaged. `origin` names it in the Error for a later release's record.
std::optional<Record> parse_record(std::string_view text, const std::string& origin);

// Calls `visit` with each stamp, always in the same order.
void for_each_stamp(auto& record, const auto& visit) {
  for (auto& dataset : record.datasets) {
    for (auto* stamp : {&dataset.idx, &dataset.bin, &dataset.mask}) visit(*stamp);
    for (auto& stamp : dataset.entry.files) visit(stamp);
  }
  for (auto& stamp : record.blend.files) visit(stamp);
}

}  // namespace dcp::index
