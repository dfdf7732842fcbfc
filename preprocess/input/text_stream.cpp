#include "input/text_stream.h"

#include <isa-l/igzip_lib.h>
#include <zstd.h>

#include <algorithm>
#include <cstring>
#include <format>

#include "dcp/error.h"
#include "dcp/internal/byte_buffer.h"
#include "input/files/file_signature.h"

namespace dcp {

class TextStream::Impl {
 public:
  explicit Impl(std::function<void()> while_waiting) : while_waiting_(std::move(while_waiting)) {}

  void open(File file) {
    file_ = std::move(file);
    unread_ = {};
    read_bytes_ = 0;
    at_end_ = false;
    inside_member_ = false;
    refill();
    container_ = find_container(unread_);
    if (container_ == Container::kGzip && !gzip_) gzip_ = std::make_unique<inflate_state>();
    if (container_ == Container::kZstd) start_zstd();
  }

  std::size_t read(std::span<std::byte> out) {
    if (container_ != Container::kGzip && container_ != Container::kZstd) return read_plain(out);
    std::size_t done = 0;
    while (done < out.size()) {
      if (unread_.size() < kLookaheadBytes) refill();
      if (unread_.empty() && !inside_member_) break;
      const std::size_t unread_before = unread_.size();
      const std::size_t count =
          container_ == Container::kGzip ? inflate(out.subspan(done)) : unzstd(out.subspan(done));
      if (count == 0 && unread_.size() == unread_before && inside_member_)
        fail("truncated", "it ends too early");
      done += count;
    }
    return done;
  }

  std::uint64_t consumed_bytes() const { return read_bytes_ - unread_.size(); }

 private:
  // ISA-L 2.30 loses its place in a gzip header that two reads share, and zstd copies a block that they do.
  static constexpr std::size_t kLookaheadBytes = 132 << 10;
  static constexpr std::size_t kBufferBytes = 512 << 10;

  [[noreturn]] void fail(std::string_view state, std::string_view cause) const {
    throw Error(std::format("{}: the {} data is {} near byte {}: {}. Copy or download the file again",
                            file_.path(), container_ == Container::kGzip ? "gzip" : "zstd", state,
                            consumed_bytes(), cause));
  }

  std::size_t read_file(std::span<std::byte> out) {
    const std::size_t count = at_end_ ? 0 : file_.read(out, while_waiting_);
    at_end_ = at_end_ || count < out.size();
    read_bytes_ += count;
    return count;
  }

  void refill() {
    if (at_end_) return;
    buffer_.clear();
    const std::span<std::byte> room = buffer_.extend(kBufferBytes);
    if (!unread_.empty()) std::memmove(room.data(), unread_.data(), unread_.size());
    unread_ = buffer_.text().substr(0, unread_.size() + read_file(room.subspan(unread_.size())));
  }

  std::size_t read_plain(std::span<std::byte> out) {
    const std::size_t buffered = unread_.copy(reinterpret_cast<char*>(out.data()), out.size());
    unread_.remove_prefix(buffered);
    return buffered + read_file(out.subspan(buffered));
  }

  std::size_t inflate(std::span<std::byte> out) {
    if (!inside_member_) {
      // Like gzip itself, allow the zeros that tape and block devices add.
      const std::size_t zeros = std::min(unread_.find_first_not_of('\0'), unread_.size());
      unread_.remove_prefix(zeros);
      if (zeros != 0) return 0;
      if (find_container(unread_) != Container::kGzip) fail("damaged", "something else follows it");
      isal_inflate_init(gzip_.get());
      gzip_->crc_flag = ISAL_GZIP;
    }
    gzip_->next_in = reinterpret_cast<std::uint8_t*>(const_cast<char*>(unread_.data()));
    gzip_->avail_in = unread_.size();
    gzip_->next_out = reinterpret_cast<std::uint8_t*>(out.data());
    gzip_->avail_out = out.size();
    const int status = isal_inflate(gzip_.get());
    // After an error, ISA-L may claim to have read more than it was given.
    unread_.remove_prefix(unread_.size() - std::min<std::size_t>(gzip_->avail_in, unread_.size()));
    if (status < 0)
      fail("damaged", status == ISAL_INCORRECT_CHECKSUM ? "its checksum is wrong" : "it is not valid");
    inside_member_ = gzip_->block_state != ISAL_BLOCK_FINISH;
    return out.size() - gzip_->avail_out;
  }

  void start_zstd() {
    if (!zstd_) zstd_.reset(ZSTD_createDCtx());
    if (!zstd_) throw std::bad_alloc();
    ZSTD_DCtx_reset(zstd_.get(), ZSTD_reset_session_only);
    ZSTD_DCtx_setParameter(zstd_.get(), ZSTD_d_windowLogMax, 31);  // Some public corpora use zstd --long=31.
  }

  std::size_t unzstd(std::span<std::byte> out) {
    ZSTD_inBuffer from{unread_.data(), unread_.size(), 0};
    ZSTD_outBuffer to{out.data(), out.size(), 0};
    const std::size_t status = ZSTD_decompressStream(zstd_.get(), &to, &from);
    unread_.remove_prefix(from.pos);
    if (ZSTD_isError(status) != 0) fail("unreadable", ZSTD_getErrorName(status));
    inside_member_ = status != 0;
    return to.pos;
  }

  const std::function<void()> while_waiting_;
  File file_;
  Container container_ = Container::kNone;
  ByteBuffer buffer_;
  std::string_view unread_;
  std::uint64_t read_bytes_ = 0;
  bool at_end_ = false;
  bool inside_member_ = false;
  std::unique_ptr<inflate_state> gzip_;
  std::unique_ptr<ZSTD_DCtx, std::size_t (*)(ZSTD_DCtx*)> zstd_{nullptr, ZSTD_freeDCtx};
};

TextStream::TextStream(std::function<void()> while_waiting)
    : impl_(std::make_unique<Impl>(std::move(while_waiting))) {}
TextStream::~TextStream() = default;
void TextStream::open(File file) { impl_->open(std::move(file)); }
std::size_t TextStream::read(std::span<std::byte> out) { return impl_->read(out); }
std::uint64_t TextStream::consumed_bytes() const { return impl_->consumed_bytes(); }

}  // namespace dcp
