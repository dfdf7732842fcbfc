#include "dcp/origins.h"

#include "origins/origin_table.h"

namespace dcp {

std::string origins_path(const std::string& prefix) { return sidecar_directory(prefix) + "/origins"; }

DocumentOrigins::DocumentOrigins(const std::string& prefix) {
  if (const std::optional<Manifest> manifest = read_current_manifest(prefix))
    table_ = OriginTable::read(prefix, *manifest);
}

std::optional<DocumentOrigin> DocumentOrigins::find(std::uint64_t document) const {
  return table_ ? table_->find(document) : std::nullopt;
}

}  // namespace dcp
