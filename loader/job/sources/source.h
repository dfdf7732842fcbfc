// What can be learnt about a dataset without reading its lengths or opening its .bin file.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "cache/stamp.h"
#include "dcp/idx_file.h"
#include "dcp/loss_mask.h"
#include "job/job.h"

namespace dcp::index {

struct SplitPart {
  std::int64_t first_sequence = 0;
  std::int64_t sequences = 0;
  std::int64_t tokens = 0;
};

struct SourceStamps {
  Stamp idx;
  Stamp bin;   // Sampled.
  Stamp mask;  // Of the loss mask's .bin file. Empty without --sft.
  // From checksums_stamp_of(), for the tokens and for the mask. Older records lack them.
  Stamp checksums;
  Stamp mask_checksums;

  // Takes the stamps of the checksum files as they are now. `location` is the dataset's prefix.
  void find_checksums(const std::string& location);
  // Whether the hashes agree. Checksums count only if both sides have them, since they may be added later.
  bool is_same_data(const SourceStamps& other) const;
  bool operator==(const SourceStamps&) const = default;
};

struct Source {
  std::string prefix;    // As the user typed it, for names and messages.
  std::string location;  // The prefix to open files by.
  FileStatus idx_status;
  FileStatus bin_status;
  std::optional<FileStatus> mask_status;  // Only for --sft.
  IdxLayout layout;
  std::array<SplitPart, 3> parts;
  std::optional<TokenizerInfo> tokenizer;  // From the manifest.
  bool eod_written = false;
  std::string json_key;
  std::optional<bool> has_preference_pairs;  // It is empty without a manifest.
  bool needs_loss_mask = false;  // Whether the manifest says that the dataset was written with one.

  const SplitPart& part(Split split) const { return parts.at(std::to_underlying(split)); }
  bool looks_like(const SourceStamps& stamps) const {
    return stamps.idx.looks_like(idx_status) && stamps.bin.looks_like(bin_status) &&
           (!mask_status || stamps.mask.looks_like(mask_status));
  }
  // Throws unless `idx` is still the file that was examined.
  void check_unchanged(const FileStatus& idx) const;
  // Hashes each file whose size or time is not that of its `known` stamp. The indices are built from the .idx
  // and the mask, so those are checked against the dataset's checksums whenever they or the checksums are
  // new.
  SourceStamps stamps(SourceStamps known) const;
};

using Sources = std::map<std::string, Source>;

using ReadIdx = std::function<void(std::uint64_t offset_bytes, std::span<std::byte> out)>;

// Throws if the last sequences are in no document. An older release built caches that left them out, so a
// cache for variable-length samples does not show that this was checked.
void check_documents_cover_sequences(const std::string& location, const IdxLayout& layout,
                                     const ReadIdx& read);
void check_documents_cover_sequences(const IdxFile& idx, const Source& source);

// Throws if the dataset has a loss mask, or has lost one. It is for the kinds of sample that would not read
// one.
void refuse_unread_loss_mask(const Source& source);

// Examines one dataset.
Source examine_source(const Job& job, const std::string& prefix);

// Examines the sets' datasets in parallel. Of several errors, the one earliest in the lists is thrown.
Sources examine_sources(const Job& job, std::span<const SetRequest> sets);

}  // namespace dcp::index
