// NCCL's functions, found at run time. Linking them would load a second NCCL beside torch's, or make every
// user of a GPU need one.
#pragma once

#include <nccl.h>

namespace dcp::gpu {

class NcclLibrary {
 public:
  // Throws Error if there is none, or it is too old.
  static const NcclLibrary& get();

#define DCP_NCCL_FUNCTION(name) \
  decltype(&nccl##name) const name = reinterpret_cast<decltype(&nccl##name)>(find("nccl" #name))

 private:
  void* find(const char* name) const;
  static void* open();
  void* const handle_ = open();

 public:
  DCP_NCCL_FUNCTION(AllGather);
  DCP_NCCL_FUNCTION(CommAbort);
  DCP_NCCL_FUNCTION(CommCount);
  DCP_NCCL_FUNCTION(CommDestroy);
  DCP_NCCL_FUNCTION(CommFinalize);
  DCP_NCCL_FUNCTION(CommGetAsyncError);
  DCP_NCCL_FUNCTION(CommInitRankConfig);
  DCP_NCCL_FUNCTION(CommSplit);
  DCP_NCCL_FUNCTION(CommUserRank);
  DCP_NCCL_FUNCTION(GetErrorString);
  DCP_NCCL_FUNCTION(GetLastError);
  DCP_NCCL_FUNCTION(GetUniqueId);
  DCP_NCCL_FUNCTION(GroupEnd);
  DCP_NCCL_FUNCTION(GroupStart);
  DCP_NCCL_FUNCTION(Recv);
  DCP_NCCL_FUNCTION(Send);

#undef DCP_NCCL_FUNCTION
};

}  // namespace dcp::gpu
