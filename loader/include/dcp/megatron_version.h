// The releases of megatron-core whose cache names and rank layouts dcp knows.
#pragma once

#include <string_view>

namespace dcp {

// The values are in order of release. kMain is Megatron-LM's main branch.
enum class MegatronVersion { k0_19, k0_20, k0_21, kMain };

// Parses "main", or a release number such as "0.20" or "0.20.1". Throws UsageError for any other name.
MegatronVersion megatron_version_named(std::string_view name);

}  // namespace dcp
