#include "cache/record.h"

#include <algorithm>
#include <format>

#include "cache/megatron_names/description.h"
#include "dcp/checksum.h"
#include "dcp/error.h"
#include "dcp/internal/stored_json.h"

namespace dcp {

DCP_STORED_MEMBERS(IdxLayout, dtype, sequences, document_bounds, bin_bytes)
DCP_STORED_MEMBERS(DocumentCounts, overflowing, tokens_cut, without_labels)

namespace index {

// A list, since there are five for each dataset.
static void to_json(StoredJson& out, const Stamp& stamp) {
  out = {stamp.size_bytes, stamp.modified_ns, stamp.hash};
}
static void from_json(const StoredJson& in, Stamp& stamp) { stamp = {in.at(0), in.at(1), in.at(2)}; }

DCP_STORED_MEMBERS(Ending, id, evidence, witness)
// Older records lack `endings`.
DCP_STORED_OPTIONAL_MEMBERS(TokenFacts, witness, tokenizer_name, tokenizer_hash, eos_id, pad_id,
                            written_eod_ids, without_eod, endings)
DCP_STORED_MEMBERS(EntryRecord, stem, files)
DCP_STORED_MEMBERS(TableSize, rows, pack_bounds, tokens)
DCP_STORED_MEMBERS(Standing, tokens_seen, epoch, epoch_tokens, epoch_samples)

static void to_json(StoredJson& out, const DatasetRecord& dataset) {
  out = {{"idx", dataset.idx},       {"bin", dataset.bin},     {"mask", dataset.mask},
         {"layout", dataset.layout}, {"entry", dataset.entry}, {"documents", dataset.documents}};
  if (dataset.table.rows != 0) out["table"] = dataset.table;
  if (!dataset.standing.epoch_tokens.empty()) out["standing"] = dataset.standing;
  if (!dataset.checksums.hash.empty()) out["checksums"] = dataset.checksums;
  if (!dataset.mask_checksums.hash.empty()) out["mask_checksums"] = dataset.mask_checksums;
}
static void from_json(const StoredJson& in, DatasetRecord& dataset) {
  dataset = {{in.at("idx"), in.at("bin"), in.at("mask"), in.value("checksums", Stamp()),
              in.value("mask_checksums", Stamp())},
             in.at("layout"),
             in.at("entry"),
             in.at("documents"),
             in.value("table", TableSize()),
             in.value("standing", Standing())};
}

DCP_STORED_MEMBERS(Record, samples, tokenizer_description, tokens, datasets, blend, draws)

namespace {

constexpr int kRecordVersion = 1;

// A record ends with the fingerprint of all that is before it, which catches damage that leaves valid JSON.
constexpr std::string_view kEndingStart = R"(,"fingerprint":")";

std::string ending_for(std::string_view text) {
  return std::format("{}{}\"}}", kEndingStart, fingerprint(std::as_bytes(std::span(text))));
}

bool is_intact(std::string_view text) {
  const std::size_t ending = text.rfind(kEndingStart);
  return ending == std::string_view::npos ||
         text.substr(ending).starts_with(ending_for(text.substr(0, ending)));
}

bool fits(const Record& record, const SetRequest& set) {
  const bool blended = set.mixing != Mixing::kSingle;
  const auto whole = [](const DatasetRecord& dataset) {
    return dataset.entry.files.size() == kDatasetFiles.size() &&
           dtype_with_code(static_cast<std::uint8_t>(dataset.layout.dtype));
  };
  return record.datasets.size() == set.list.prefixes.size() && std::ranges::all_of(record.datasets, whole) &&
         record.blend.files.size() == (blended ? kBlendFiles.size() : 0) &&
         record.draws.size() == (blended ? record.datasets.size() : 0);
}

}  // namespace

std::optional<Record> parse_record(std::string_view text, const std::string& origin) {
  try {
    const auto json = parse_stored_json(text);
    if (const int version = json.at("version"); version > kRecordVersion) {
      throw Error(std::format(
          "{}: the record has version {}, and this dcp reads version {}. Upgrade dcp, or delete the file",
          origin, version, kRecordVersion));
    }
    return is_intact(text) ? std::optional(json.get<Record>()) : std::nullopt;
  } catch (const StoredJson::exception&) {
    return std::nullopt;
  }
}

std::optional<Record> read_record(const Job& job, const SetRequest& set, Naming naming) {
  const std::string path = job.record_path(set, naming);
  if (!file_status(path)) return std::nullopt;
  std::optional<Record> record = parse_record(read_file(path), path);
  if (record && !fits(*record, set)) record.reset();
  return record;
}

std::optional<Record> read_record(const Job& job, const SetRequest& set) {
  const auto [first, second] = job.namings();
  return read_record(job, set, first).or_else([&] { return read_record(job, set, second); });
}

std::string to_json(const Record& record) {
  StoredJson json = record;
  json["version"] = kRecordVersion;
  std::string text = json.dump(-1, ' ', false, StoredJson::error_handler_t::replace);
  text.pop_back();
  return text + ending_for(text) + "\n";
}

}  // namespace index
}  // namespace dcp
