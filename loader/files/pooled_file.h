// A pinned file whose reader lives in the handle pool. It is opened when it is needed: at its first read,
// after the pool has dropped it, and after a read has failed.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <utility>

#include "files/handle_pool.h"
#include "files/pinned_file.h"

namespace dcp::batch {

// Thread-safe.
template <typename Reader>
class PooledFile {
 public:
  using Handle = std::shared_ptr<const Reader>;
  // `after_failure` says that the last reader of this file gave an error.
  using MakeReader = std::function<Reader(File file, bool after_failure)>;

  PooledFile(const HandlePool& pool, PinnedFile file, MakeReader make_reader)
      : pool_(pool), file_(std::move(file)), make_reader_(std::move(make_reader)) {}

  // Never returns `failed`.
  Handle open(const Handle& failed = nullptr) {
    const std::lock_guard lock(mutex_);
    if (Handle handle = handle_.lock(); handle && handle != failed) return handle;
    const auto handle = std::make_shared<const Reader>(make_reader_(file_.open(), failed != nullptr));
    if (failed) pool_.drop(failed.get());
    pool_.keep(handle, handle->holds_descriptor());
    handle_ = handle;
    return handle;
  }

  void check_not_overwritten() {
    const std::lock_guard lock(mutex_);
    file_.check_not_overwritten();
  }

  [[noreturn]] void fail(const Error& error) {
    const std::lock_guard lock(mutex_);
    file_.fail(error);
  }

 private:
  const HandlePool& pool_;
  std::mutex mutex_;
  PinnedFile file_;
  const MakeReader make_reader_;
  std::weak_ptr<const Reader> handle_;
};

// Keeps a PooledFile open for one thread.
template <typename Reader>
class OpenFile {
 public:
  OpenFile() = default;
  explicit OpenFile(PooledFile<Reader>& file) : file_(&file), handle_(file.open()) {}

  explicit operator bool() const { return handle_ != nullptr; }
  // For what cannot fail.
  const Reader* operator->() const { return handle_.get(); }

  // The reader's read(). After an error it opens the file again, which cures a stale NFS handle.
  template <typename T, std::size_t kCount>
  void read(std::uint64_t first, std::span<T, kCount> out) const {
    for (int attempt = 1;; ++attempt) {
      try {
        return handle_->read(first, out);
      } catch (const Error& error) {
        if (attempt == kReadAttempts) file_->fail(error);
        handle_ = file_->open(handle_);
      }
    }
  }

  // One element of an array, or one value at a byte offset.
  template <typename T = std::int64_t>
  T at(std::uint64_t place) const {
    T value{};
    if constexpr (requires { handle_->at(place); }) {
      read(place, std::span(&value, 1));
    } else {
      read(place, std::as_writable_bytes(std::span(&value, 1)));
    }
    return value;
  }

 private:
  static constexpr int kReadAttempts = 3;

  PooledFile<Reader>* file_ = nullptr;
  mutable std::shared_ptr<const Reader> handle_;
};

}  // namespace dcp::batch
