#include "plan/length_source.h"

#include <algorithm>
#include <charconv>
#include <format>

#include "dcp/error.h"
#include "dcp/text_file.h"

namespace dcp::tools {
namespace {

std::vector<std::int32_t> read_lengths(const std::string& path) {
  const std::string contents = read_text_file(path == "-" ? "/dev/stdin" : path);
  std::string_view rest = contents;
  std::vector<std::int32_t> lengths;
  for (std::int64_t number = 1; !rest.empty(); ++number) {
    std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    line = line.substr(0, line.find_last_not_of(" \t") + 1);
    if (line.empty()) continue;
    line.remove_prefix(line.find_first_not_of(" \t"));
    std::int32_t length = 0;
    const auto parsed = std::from_chars(line.data(), line.data() + line.size(), length);
    if (parsed.ptr != line.data() + line.size() || length < 1) {
      throw Error(
          std::format("{}:{}: \"{}\" is not a length; give one whole number a line, from 1 to 2147483647",
                      path, number, line.substr(0, 40)));
    }
    lengths.push_back(length);
  }
  if (lengths.empty()) throw Error(std::format("{}: has no lengths; give one a line", path));
  return lengths;
}

}  // namespace

LengthSource::LengthSource(config::LengthOptions options) : options_(std::move(options)) {
  if (!options_.job) listed_ = read_lengths(options_.lengths_path);
}

std::vector<std::int32_t> LengthSource::read(std::int64_t step) {
  if (std::optional<BatchOptions>& job = options_.job) {
    // A reader ends with its phase of training.
    if (!reader_ || step >= reader_->first_step() + reader_->steps()) {
      job->consumed_samples = job->samples_before(step);
      reader_.emplace(*job);
      warnings_.append_range(reader_->warnings());
    }
    return reader_->lengths_of_step(step);
  }
  std::vector<std::int32_t> lengths = slice(step);
  for (std::int32_t& length : lengths) {
    if (options_.seq_length == 0 || length <= options_.seq_length) continue;
    length = static_cast<std::int32_t>(options_.seq_length);
    ++samples_cut_;
  }
  return lengths;
}

std::vector<std::int32_t> LengthSource::slice(std::int64_t step) const {
  const std::int64_t size = options_.global_batch_size > 0 ? options_.global_batch_size : std::ssize(listed_);
  if (step >= std::ssize(listed_) / size) {
    throw Error(std::format("{}: its {} lengths end before step {} is full, with {} samples a step",
                            options_.lengths_path, listed_.size(), step, size));
  }
  return {listed_.begin() + step * size, listed_.begin() + (step + 1) * size};
}

}  // namespace dcp::tools
