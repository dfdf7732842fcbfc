// The text of a RunRecord is a list of numbers. Each number is written five bits at a time, lowest first, in
// base64url digits whose sixth bit says that more follow. docs/reference/loader.md lists the numbers.

#include <algorithm>
#include <limits>
#include <type_traits>

#include "continuation/history.h"
#include "dcp/error.h"

namespace dcp::index {
namespace {

constexpr std::string_view kHistoryDigits =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
constexpr std::uint64_t kMoreDigits = 32;

[[noreturn]] void fail_damaged_history() {
  throw UsageError("the history in the loader's state is damaged. Take the state from the checkpoint again");
}

class HistoryWriter {
 public:
  template <typename T>
  void number(const T& value) {
    auto rest = static_cast<std::uint64_t>(value);
    for (; rest >= kMoreDigits; rest /= kMoreDigits)
      text_ += kHistoryDigits[kMoreDigits + rest % kMoreDigits];
    text_ += kHistoryDigits[rest];
  }

  void optional(const auto& value, const auto& transfer) {
    number(value.has_value());
    if (value) transfer(*value);
  }

  void list(const auto& values, const auto& transfer) {
    number(values.size());
    for (const auto& value : values) transfer(value);
  }

  // A layout is spelled out at its first use, and then named by its number.
  void layout(const SampleLayout& value, const auto& transfer) {
    const auto place = std::ranges::find(layouts_, value);
    number(place - layouts_.begin());
    if (place == layouts_.end()) transfer(layouts_.emplace_back(value));
  }

  const std::string& text() const { return text_; }

 private:
  std::string text_;
  std::vector<SampleLayout> layouts_;
};

class HistoryReader {
 public:
  explicit HistoryReader(std::string_view text) : text_(text) {}

  template <typename T>
  void number(T& value) {
    const std::uint64_t read = next();
    if constexpr (std::is_integral_v<T>) {
      if (read > static_cast<std::uint64_t>(std::numeric_limits<T>::max())) fail_damaged_history();
    }
    value = static_cast<T>(read);
  }

  void optional(auto& value, const auto& transfer) {
    if (next() != 0) transfer(value.emplace());
  }

  void list(auto& values, const auto& transfer) {
    for (std::uint64_t left = next(); left > 0; --left) transfer(values.emplace_back());
  }

  void layout(SampleLayout& value, const auto& transfer) {
    const std::uint64_t place = next();
    if (place > layouts_.size()) fail_damaged_history();
    if (place == layouts_.size()) transfer(layouts_.emplace_back());
    value = layouts_[place];
    if (value.seq_length < 1 || value.kind > SampleLayout::Kind::kChats || value.overflow > Overflow::kSplit)
      fail_damaged_history();
  }

  bool is_at_end() const { return text_.empty(); }

 private:
  std::uint64_t next() {
    std::uint64_t value = 0;
    for (int shift = 0; shift < 64 && !text_.empty(); shift += 5) {
      const std::size_t digit = kHistoryDigits.find(text_.front());
      if (digit == std::string_view::npos) break;
      text_.remove_prefix(1);
      value |= digit % kMoreDigits << shift;
      if (digit < kMoreDigits) return value;
    }
    fail_damaged_history();
  }

  std::string_view text_;
  std::vector<SampleLayout> layouts_;
};

// The one description of the format, for writing and for reading.
void transfer_record(auto& io, auto& record) {
  const auto numbers = [&](auto&... values) { (io.number(values), ...); };
  const auto layout = [&](auto& value) {
    io.layout(value, [&](auto& own) {
      numbers(own.kind, own.seq_length, own.seed, own.overflow, own.pack_tokens, own.pack_multiple);
    });
  };
  const auto source = [&](auto& value) {
    numbers(value.id, value.selection);
    io.optional(value.megatron_samples, numbers);
  };
  io.optional(record.earlier, [&](auto& history) {
    numbers(history.samples, history.steps, history.unknown_samples);
    io.list(history.sources, [&](auto& each) {
      source(each);
      io.list(each.stints, [&](auto& stint) {
        layout(stint.layout);
        numbers(stint.samples);
      });
    });
  });
  numbers(record.first_sample, record.samples, record.steps, record.options_hash, record.step_sizes_hash);
  layout(record.layout);
  io.list(record.draws, [&](auto& draw) {
    source(draw);
    numbers(draw.samples);
  });
}

std::string with_checksum(std::string_view text) {
  HistoryWriter checksum;
  checksum.number(short_hash(text));
  return std::string(text) + "." + checksum.text();
}

}  // namespace

std::string RunRecord::encode() const {
  HistoryWriter writer;
  transfer_record(writer, *this);
  return with_checksum(writer.text());
}

RunRecord RunRecord::decode(std::string_view text) {
  const std::string_view numbers = text.substr(0, text.find('.'));
  if (with_checksum(numbers) != text) fail_damaged_history();
  HistoryReader reader(numbers);
  RunRecord record;
  transfer_record(reader, record);
  if (!reader.is_at_end()) fail_damaged_history();
  return record;
}

}  // namespace dcp::index
