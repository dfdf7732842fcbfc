#include "dcp/megatron_version.h"

#include <format>
#include <utility>

#include "dcp/error.h"

namespace dcp {

MegatronVersion megatron_version_named(std::string_view name) {
  using enum MegatronVersion;
  if (name == "main") return kMain;
  // A patch release has the names and layouts of its series.
  const std::string_view series = name.substr(0, name.find('.', name.find('.') + 1));
  for (const auto& [number, version] : {std::pair{"0.19", k0_19}, {"0.20", k0_20}, {"0.21", k0_21}}) {
    if (series == number) return version;
  }
  throw UsageError(std::format(
      "--megatron-version {} is not known. Give 0.19, 0.20 or 0.21, or main for a later release", name));
}

}  // namespace dcp
