#include <boost/interprocess/mapped_region.hpp>

#include <format>

#include "dcp/error.h"
#include "dcp/file.h"

namespace dcp {
namespace {

namespace ipc = boost::interprocess;

// Lets Boost map a descriptor that is already open, so that the file checked is the file mapped.
struct Mappable {
  int descriptor;
  ipc::mapping_handle_t get_mapping_handle() const {
    return ipc::ipcdetail::mapping_handle_from_file_handle(descriptor);
  }
};

}  // namespace

MappedFile::MappedFile(const File& file) {
  const std::uint64_t size_bytes = file.status().size_bytes;
  if (size_bytes == 0) return;
  try {
    auto region =
        std::make_shared<ipc::mapped_region>(Mappable{file.descriptor()}, ipc::read_only, 0, size_bytes);
    bytes_ = {static_cast<const std::byte*>(region->get_address()), size_bytes};
    region_ = std::move(region);
  } catch (const ipc::interprocess_exception& error) {
    throw Error(std::format("{}: cannot map: {}", file.path(), error.what()));
  }
}

}  // namespace dcp
