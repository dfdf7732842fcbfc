// A growing array of ids that encoders write into directly. Unlike std::vector, growth does not zero it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

namespace dcp {

class TokenBuffer {
 public:
  std::size_t size() const { return size_; }
  std::size_t capacity() const { return capacity_; }
  std::span<std::int32_t> ids() { return {data_.get(), size_}; }
  std::span<const std::int32_t> ids() const { return {data_.get(), size_}; }

  // Makes room for `count` more ids, and returns a pointer to that room. After writing, pass the new end to
  // set_end().
  std::int32_t* make_room(std::size_t count) {
    if (capacity_ - size_ < count) grow(size_ + count);
    return data_.get() + size_;
  }
  void set_end(const std::int32_t* end) { size_ = static_cast<std::size_t>(end - data_.get()); }

  void push_back(std::int32_t id) {
    *make_room(1) = id;
    ++size_;
  }
  void append(std::span<const std::int32_t> ids) {
    set_end(std::copy(ids.begin(), ids.end(), make_room(ids.size())));
  }
  void truncate(std::size_t size) { size_ = std::min(size_, size); }

 private:
  void grow(std::size_t least) {
    capacity_ = std::max(least, 2 * capacity_);
    auto larger = std::make_unique_for_overwrite<std::int32_t[]>(capacity_);
    std::copy_n(data_.get(), size_, larger.get());
    data_ = std::move(larger);
  }

  std::unique_ptr<std::int32_t[]> data_;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

}  // namespace dcp
