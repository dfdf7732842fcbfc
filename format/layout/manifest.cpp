#include "dcp/manifest.h"

#include <format>

#include "dcp/error.h"
#include "dcp/file.h"
#include "dcp/internal/scan_file.h"
#include "dcp/internal/stored_json.h"

namespace dcp {

// The member names are the stored keys: renaming one needs a new version and a migration.
DCP_STORED_MEMBERS(TokenizerOptions, type, model, vocab_file, merge_file, vocab_size, special_tokens,
                   hf_use_fast, hf_include_special_tokens, trust_remote_code,
                   sentencepiece_ignore_extra_whitespaces, sentencepiece_legacy, tiktoken_pattern,
                   tiktoken_num_special_tokens, null_eod_id, null_pad_id, eod_token)
DCP_STORED_MEMBERS(TokenizerInfo, options, hash, directory, vocab_size, bos_id, eos_id, eod_id, pad_id)
DCP_STORED_MEMBERS(InputRecord, path, size_bytes, modified_ns)
DCP_STORED_MEMBERS(Provenance, tokenizer, bos_written, eod_written, json_key, inputs, job, skipped_records,
                   replaced_surrogates)
DCP_STORED_MEMBERS(Manifest, counts, bin, idx, provenance)

namespace {

constexpr int kManifestVersion = 1;

[[noreturn]] void fail_damaged_manifest(const std::string& path, std::string_view cause) {
  throw Error(std::format("{}: the manifest is damaged ({}). Restore it, or delete it to go on without one",
                          path, cause));
}

enum class Proof { kSample, kChecksum };

bool is_as_written(const std::string& path, const Checksum& checksum, const FileFingerprint& mark,
                   Proof proof) {
  const std::optional<FileStatus> status = file_status(path);
  if (!status || status->size_bytes != checksum.size_bytes) return false;
  if (mark.modified_ns != 0 && status->modified_ns == mark.modified_ns) return true;
  const File file = File::open(path);
  if (proof == Proof::kSample && !mark.sample.empty()) return sampled_fingerprint(file) == mark.sample;
  return scan_file(file, checksum.size_bytes) == checksum;
}

bool is_as_written(const std::string& prefix, const Manifest& manifest, Proof proof) {
  return is_as_written(prefix + ".idx", manifest.idx, manifest.idx_fingerprint, proof) &&
         is_as_written(prefix + ".bin", manifest.bin, manifest.bin_fingerprint, proof);
}

FileFingerprint fingerprint_in(const StoredJson& file) {
  return {file.value("modified_ns", std::int64_t{0}), file.value("sample", "")};
}

void add_fingerprint(const FileFingerprint& mark, StoredJson& file) {
  file["modified_ns"] = mark.modified_ns;
  file["sample"] = mark.sample;
}

}  // namespace

FileFingerprint FileFingerprint::of(const std::string& path) {
  const File file = File::open(path);
  return {file.status().modified_ns, sampled_fingerprint(file)};
}

DatasetCounts& DatasetCounts::operator+=(const DatasetCounts& other) {
  documents += other.documents;
  empty_documents += other.empty_documents;
  sequences += other.sequences;
  tokens += other.tokens;
  return *this;
}

// A prefix is only the start of a file's name, so it is made absolute together with an ending.
std::string absolute_prefix(const std::string& prefix) {
  const std::string ending = ".bin";
  const std::string path = absolute_path(prefix + ending);
  return path.substr(0, path.size() - ending.size());
}

std::string sidecar_directory(const std::string& prefix) { return prefix + ".dcp"; }

std::string manifest_path(const std::string& prefix) { return sidecar_directory(prefix) + "/manifest.json"; }

std::optional<Manifest> read_manifest(const std::string& prefix) {
  const std::string path = manifest_path(prefix);
  if (!file_status(path)) return std::nullopt;
  return read_manifest_file(path);
}

Manifest read_manifest_file(const std::string& path) {
  try {
    const auto json = parse_stored_json(read_file(path));
    if (const int version = json.at("version"); version != kManifestVersion) {
      throw Error(std::format("{}: the manifest has version {}, and this dcp reads version {}. Upgrade dcp",
                              path, version, kManifestVersion));
    }
    auto manifest = json.get<Manifest>();
    // Only chat datasets have these keys.
    Provenance& provenance = manifest.provenance;
    provenance.chat_counts = json.at("provenance").value("chat_counts", NamedCounts());
    provenance.preference_pairs = json.at("provenance").value("preference_pairs", false);
    // An older manifest lacks this key, but may show by the other two that it describes the tokens of chats.
    provenance.loss_mask = json.at("provenance").value("loss_mask", false) || provenance.preference_pairs ||
                           (provenance.tokenizer && !provenance.chat_counts.empty());
    if (json.contains("origins")) manifest.origins = json.at("origins").get<Checksum>();
    const std::optional<DType> dtype = dtype_named(json.at("dtype").get<std::string>());
    if (!dtype) fail_damaged_manifest(path, "unknown dtype");
    manifest.dtype = *dtype;
    manifest.bin_fingerprint = fingerprint_in(json.at("bin"));
    manifest.idx_fingerprint = fingerprint_in(json.at("idx"));
    return manifest;
  } catch (const StoredJson::exception& error) {
    fail_damaged_manifest(path, error.what());
  }
}

std::optional<Manifest> read_current_manifest(const std::string& prefix) {
  std::optional<Manifest> manifest = read_manifest(prefix);
  if (manifest && !is_as_written(prefix, *manifest, Proof::kSample)) manifest.reset();
  return manifest;
}

ExistingOutput find_existing_output(const std::string& prefix, const std::string& job) {
  const bool has_index = file_status(prefix + ".idx").has_value();
  if (!has_index && !file_status(prefix + ".bin")) return ExistingOutput::kNothing;
  const std::optional<Manifest> manifest = read_manifest(prefix);
  if (!manifest) return ExistingOutput::kForeign;
  if (manifest->provenance.job != job) return ExistingOutput::kOtherJob;
  if (!has_index) return ExistingOutput::kUnfinished;
  return is_as_written(prefix, *manifest, Proof::kChecksum) ? ExistingOutput::kOwn : ExistingOutput::kForeign;
}

std::string to_json(const Manifest& manifest) {
  StoredJson json = manifest;
  const Provenance& provenance = manifest.provenance;
  if (!provenance.chat_counts.empty()) json["provenance"]["chat_counts"] = provenance.chat_counts;
  if (provenance.preference_pairs) json["provenance"]["preference_pairs"] = true;
  if (provenance.loss_mask) json["provenance"]["loss_mask"] = true;
  if (manifest.origins) json["origins"] = *manifest.origins;
  json["version"] = kManifestVersion;
  json["dtype"] = name_of(manifest.dtype);
  add_fingerprint(manifest.bin_fingerprint, json["bin"]);
  add_fingerprint(manifest.idx_fingerprint, json["idx"]);
  // File names need not be UTF-8.
  return json.dump(2, ' ', false, StoredJson::error_handler_t::replace) + "\n";
}

}  // namespace dcp
