#include "nccl/nccl_library.h"

#include <dlfcn.h>

#include <format>

#include "dcp/error.h"

namespace dcp::gpu {

const NcclLibrary& NcclLibrary::get() {
  static const NcclLibrary library;
  return library;
}

// The loader looks among the loaded libraries first, so this finds torch's wherever that is.
void* NcclLibrary::open() {
  void* const handle = ::dlopen("libnccl.so.2", RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) throw Error(std::format("rerouting between GPUs needs NCCL: {}", ::dlerror()));
  return handle;
}

void* NcclLibrary::find(const char* name) const {
  void* const function = ::dlsym(handle_, name);
  if (function == nullptr)
    throw Error(std::format("libnccl.so.2 has no {}: dcp needs NCCL 2.18 or later", name));
  return function;
}

}  // namespace dcp::gpu
