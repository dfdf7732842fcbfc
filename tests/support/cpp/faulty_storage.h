// A Storage that wraps another and injects a fault into one of its operations.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>

#include "dcp/storage.h"

namespace dcp::test {

enum class Fault {
  kError,       // The operation fails and has no effect.
  kLostReply,   // The operation takes effect and then fails, as one that NFS sends twice does.
  kCrash,       // The operation fails and so do all later ones, so nothing can be cleaned up.
  kFlippedBit,  // A read of a .bin file returns one wrong bit. Such files cannot be mapped.
};

// While it lives, it serves every path that starts with `prefix`.
class FaultyStorage final : public Storage {
 public:
  // Operations are counted from 0. With kFlippedBit, only the reads of .bin files count.
  FaultyStorage(const std::string& prefix, Fault fault, std::int64_t faulty_operation)
      : inner_(storage_for(prefix)),
        fault_(fault),
        faulty_operation_(faulty_operation),
        mount_(prefix, *this) {}

  bool has_injected() const { return operations_ > faulty_operation_; }

  std::unique_ptr<FileHandle> open(const std::string& path, OpenMode mode) override {
    std::unique_ptr<FileHandle> file = run(path, [&] { return inner_.open(path, mode); });
    return file ? std::make_unique<FaultyFile>(*this, path, std::move(file)) : nullptr;
  }
  std::optional<FileStatus> file_status(const std::string& path) override {
    return run(path, [&] { return inner_.file_status(path); });
  }
  void rename_file(const std::string& from, const std::string& to) override {
    run(to, [&] { inner_.rename_file(from, to); });
  }
  void link_file(const std::string& existing, const std::string& path) override {
    run(path, [&] { inner_.link_file(existing, path); });
  }
  bool remove_file(const std::string& path) override {
    return run(path, [&] { return inner_.remove_file(path); });
  }
  bool is_directory(const std::string& path) override {
    return run(path, [&] { return inner_.is_directory(path); });
  }
  std::vector<std::string> list_directory(const std::string& path) override {
    return run(path, [&] { return inner_.list_directory(path); });
  }
  void create_directories(const std::string& path) override {
    run(path, [&] { inner_.create_directories(path); });
  }
  void remove_tree(const std::string& path) override {
    run(path, [&] { inner_.remove_tree(path); });
  }
  // Syncs can fail, but are not passed on: the machine does not really crash, and they are slow.
  void sync_directory(const std::string& path) override {
    run(path, [] {});
  }

  // These operations never report a failure.
  std::optional<std::string> file_id(const std::string& path) override { return inner_.file_id(path); }
  bool changed_since(const std::string& path, std::chrono::system_clock::time_point time) override {
    return inner_.changed_since(path, time);
  }
  std::string canonical_path(const std::string& path) override { return inner_.canonical_path(path); }
  void refresh_directory(const std::string& path) override { inner_.refresh_directory(path); }
  void remove_directory_if_empty(const std::string& path) override {
    if (fault_ != Fault::kCrash || !has_injected()) inner_.remove_directory_if_empty(path);
  }

 private:
  class FaultyFile final : public FileHandle {
   public:
    FaultyFile(FaultyStorage& storage, std::string path, std::unique_ptr<FileHandle> inner)
        : storage_(storage), path_(std::move(path)), inner_(std::move(inner)) {}

    int descriptor() const override { return inner_->descriptor(); }
    FileStatus status() const override {
      return storage_.run(path_, [&] { return inner_->status(); });
    }
    std::size_t read(std::span<std::byte> out, const std::function<void()>& while_waiting) override {
      return storage_.run(path_, [&] { return inner_->read(out, while_waiting); });
    }
    std::size_t read_at(std::uint64_t offset_bytes, std::span<std::byte> out) const override {
      const std::size_t count = storage_.run(path_, [&] { return inner_->read_at(offset_bytes, out); });
      if (storage_.fault_ == Fault::kFlippedBit && count > 0 && path_.ends_with(".bin") && storage_.is_due())
        out[count / 2] ^= std::byte{1};
      return count;
    }
    MappedFile map() const override {
      if (storage_.fault_ == Fault::kFlippedBit && path_.ends_with(".bin")) fail(path_);
      return storage_.run(path_, [&] { return inner_->map(); });
    }
    void write_at(std::uint64_t offset_bytes, std::span<const std::byte> bytes) const override {
      storage_.run(path_, [&] { inner_->write_at(offset_bytes, bytes); });
    }
    void resize(std::uint64_t size_bytes) const override {
      storage_.run(path_, [&] { inner_->resize(size_bytes); });
    }
    void sync() const override {
      storage_.run(path_, [] {});
    }
    void close() override {
      storage_.run(path_, [&] { inner_->close(); });
    }

   private:
    FaultyStorage& storage_;
    const std::string path_;
    const std::unique_ptr<FileHandle> inner_;
  };

  [[noreturn]] static void fail(const std::string& path) {
    throw StorageError(path, "be used", std::make_error_code(std::errc::io_error));
  }

  bool is_due() {
    const std::int64_t number = operations_++;
    return fault_ == Fault::kCrash ? number >= faulty_operation_ : number == faulty_operation_;
  }

  template <typename Operation>
  std::invoke_result_t<Operation> run(const std::string& path, const Operation& operation) {
    if (fault_ == Fault::kFlippedBit || !is_due()) return operation();
    if (fault_ == Fault::kLostReply) operation();
    fail(path);
  }

  Storage& inner_;
  const Fault fault_;
  const std::int64_t faulty_operation_;
  std::atomic<std::int64_t> operations_ = 0;
  const StorageMount mount_;
};

}  // namespace dcp::test
