// The memory that values live in. It is handed out by moving a pointer, and is given back all at once.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

#include "chat/template/value.h"

namespace dcp::jinja {

// Not thread-safe, so each worker has its own.
class Heap {
 public:
  Heap() = default;
  // Asking for more memory, or building a longer string, throws a TemplateError.
  Heap(size_t max_bytes, size_t max_text_bytes);

  // Forgets every value and keeps the memory for the next record.
  void clear();

  // Both copy the span. The origin marks the brackets and commas when the whole value is printed.
  Value list(std::span<const Value> items, Origin origin = kFromTemplate);
  // A key that is repeated keeps its first place and its last value, as in Python.
  Value dict(std::span<const Member> members, Origin origin = kFromTemplate);
  // Copies text that would not otherwise live until clear().
  std::string_view copy(std::string_view text);

  // Returns memory that is not initialized.
  template <typename T>
  T* allocate(size_t count) {
    static_assert(std::is_trivially_destructible_v<T> && alignof(T) <= kAlignment);
    const size_t bytes = (count * sizeof(T) + kAlignment - 1) & ~(kAlignment - 1);
    if (bytes >= static_cast<size_t>(end_ - next_)) add_block(bytes);
    next_ += bytes;
    return reinterpret_cast<T*>(next_ - bytes);
  }

  template <typename T>
  T* make(const T& value) {
    return std::construct_at(allocate<T>(1), value);
  }

  template <typename T>
  std::span<T> copy_of(std::span<const T> items) {
    T* copied = allocate<T>(items.size());
    std::uninitialized_copy(items.begin(), items.end(), copied);
    return {copied, items.size()};
  }

  size_t max_text_bytes() const { return max_text_bytes_; }

 private:
  static constexpr size_t kAlignment = 8;

  void add_block(size_t bytes);

  std::vector<std::unique_ptr<std::byte[]>> blocks_;
  std::byte* next_ = nullptr;
  std::byte* end_ = nullptr;
  size_t total_bytes_ = 0;
  size_t first_block_bytes_ = size_t{64} << 10;
  size_t max_bytes_ = SIZE_MAX;
  size_t max_text_bytes_ = UINT32_MAX;
};

// A vector in a Heap. Growing leaves the old items in place, so spans of them stay valid.
template <typename T>
class HeapVector {
 public:
  void push_back(Heap& heap, const T& item) {
    if (size_ == capacity_) {
      capacity_ = 2 * capacity_ + 4;
      T* larger = heap.allocate<T>(capacity_);
      std::uninitialized_copy_n(data_, size_, larger);
      data_ = larger;
    }
    std::construct_at(data_ + size_++, item);
  }
  void pop_back() { --size_; }

  size_t size() const { return size_; }
  std::span<T> span() const { return {data_, size_}; }

 private:
  T* data_ = nullptr;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

// Makes a list, or another kind that has items, of values that are already in a Heap.
inline Value sequence_of(std::span<const Value> items, Kind kind = Kind::kList) {
  return Value::object(kind, items.data(), items.size());
}

}  // namespace dcp::jinja
