#include "dcp/loss_mask.h"

#include <algorithm>
#include <format>

#include "dcp/error.h"
#include "dcp/manifest.h"

namespace dcp {

bool has_loss_mask(const std::string& prefix) {
  const std::string mask = loss_mask_prefix(prefix);
  return file_status(mask + ".idx") || file_status(mask + ".bin");
}

void check_loss_mask(const DatasetIndex& tokens) {
  const std::string& prefix = tokens.prefix();
  const DatasetIndex mask(loss_mask_prefix(prefix));
  // A flipped bit should be reported as that, and not as the mask of another dataset.
  tokens.check_all();
  mask.check_all();
  if (mask.dtype() != DType::kUInt8)
    refuse_loss_mask(prefix, std::format("it holds {}, not uint8", name_of(mask.dtype())));
  if (!std::ranges::equal(mask.lengths().bytes(), tokens.lengths().bytes()) ||
      !std::ranges::equal(mask.document_bounds().bytes(), tokens.document_bounds().bytes())) {
    refuse_loss_mask(prefix, "its documents have other lengths");
  }
  const std::optional<Manifest> own = read_current_manifest(mask.prefix());
  const std::optional<Manifest> other = read_current_manifest(prefix);
  if (own && other &&
      (own->provenance.job != other->provenance.job || own->provenance.inputs != other->provenance.inputs)) {
    refuse_loss_mask(prefix, "it was made from other input files or settings");
  }
}

void refuse_lost_loss_mask(const std::string& prefix) {
  throw Error(std::format(
      "{0} is chat data whose loss mask is missing, so its prompts would be trained on too. Put {1}.bin and "
      "{1}.idx beside it, or make it again. To train on every token, link its .bin and .idx files under "
      "another prefix",
      prefix, loss_mask_prefix(prefix)));
}

void refuse_loss_mask(const std::string& prefix, const std::string& cause) {
  throw Error(
      std::format("{}: this is not the loss mask of its dataset: {}. Run the command that made them again",
                  loss_mask_prefix(prefix), cause));
}

}  // namespace dcp
