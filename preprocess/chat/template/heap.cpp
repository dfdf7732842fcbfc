#include "chat/template/heap.h"

#include <algorithm>

#include "chat/template/error.h"

namespace dcp::jinja {
namespace {

// One huge record must not make a worker keep its memory for the rest of the job.
constexpr size_t kMaxKeptBytes = size_t{16} << 20;

}  // namespace

Heap::Heap(size_t max_bytes, size_t max_text_bytes)
    : max_bytes_(max_bytes), max_text_bytes_(std::min<size_t>(max_text_bytes, UINT32_MAX)) {}

void Heap::clear() {
  if (blocks_.size() == 1 && total_bytes_ <= kMaxKeptBytes) {
    next_ = blocks_.front().get();
    return;
  }
  // The next record gets one block that is as large as all of these were.
  first_block_bytes_ = std::clamp(total_bytes_, first_block_bytes_, kMaxKeptBytes);
  blocks_.clear();
  next_ = end_ = nullptr;
  total_bytes_ = 0;
}

void Heap::add_block(size_t bytes) {
  const size_t room = max_bytes_ - total_bytes_;
  if (bytes >= room) throw_limit("the template's memory", max_bytes_, "bytes");
  const size_t usual = std::clamp(total_bytes_, first_block_bytes_, kMaxKeptBytes);
  const size_t size = std::min(std::max(bytes + kAlignment, usual), room);
  next_ = blocks_.emplace_back(std::make_unique_for_overwrite<std::byte[]>(size)).get();
  end_ = next_ + size;
  total_bytes_ += size;
}

Value Heap::list(std::span<const Value> items, Origin origin) {
  return Value::object(Kind::kList, copy_of(items).data(), items.size(), origin);
}

std::string_view Heap::copy(std::string_view text) {
  return {copy_of(std::span<const char>(text)).data(), text.size()};
}

}  // namespace dcp::jinja
