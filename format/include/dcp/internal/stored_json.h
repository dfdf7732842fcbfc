// The JSON form of the values that both manifests and checkpoints store. The member names are the stored
// keys.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>

#include "dcp/checksum.h"
#include "dcp/manifest.h"

template <typename T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(json& out, const std::optional<T>& value) { out = value ? json(*value) : json(); }
  static void from_json(const json& in, std::optional<T>& value) {
    value = in.is_null() ? std::nullopt : std::optional<T>(in.get<T>());
  }
};

namespace dcp {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DatasetCounts, documents, empty_documents, sequences, tokens)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Checksum, size_bytes, crc32)

}  // namespace dcp
