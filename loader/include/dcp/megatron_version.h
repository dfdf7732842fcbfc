// The releases of megatron-core whose cache names and rank layouts dcp knows.
#pragma once

#include <string_view>

namespace dcp {

// In the order of their release. kMain is Megatron-LM's main branch.
enum class MegatronVersion { k0_19, k0_20, k0_21, kMain };

// From "main", or a release's number such as "0.20" or "0.20.1". Any other name is a UsageError.
MegatronVersion megatron_version_named(std::string_view name);

}  // namespace dcp
