#include "tools/training/batch_text.h"

#include <fmt/compile.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <iterator>
#include <utility>

#include "dcp/error.h"

namespace dcp::tools {
namespace {

constexpr auto kTableRow = "{:>8} {:>10} {:>4} {:>7} {:>10}  {}\n";
constexpr std::size_t kTokensShown = 8;

void append(std::string& out, std::int64_t value) {
  fmt::format_to(std::back_inserter(out), FMT_COMPILE("{},"), value);
}
void append(std::string& out, float mask) { out += mask != 0 ? "1.0," : "0.0,"; }

template <typename T>
void append_rows(std::string& out, std::string_view key, std::span<T> values, std::size_t columns) {
  out += fmt::format(",\"{}\":[", key);
  for (; !values.empty(); values = values.subspan(columns)) {
    out += '[';
    for (const T value : values.first(columns)) append(out, value);
    out.back() = ']';
    out += ',';
  }
  out.back() = ']';
}

std::string json_line(const Batch& batch) {
  std::string out = fmt::format(R"({{"step":{},"microbatch":{})", batch.step, batch.microbatch);
  append_rows(out, "tokens", batch.tokens, batch.columns);
  append_rows(out, "labels", batch.labels, batch.columns);
  append_rows(out, "loss_mask", batch.loss_mask, batch.columns);
  append_rows(out, "position_ids", batch.position_ids, batch.columns);
  return out + "}\n";
}

std::string table_rows(const Batch& batch) {
  std::string out;
  for (std::int64_t row = 0; row < batch.rows; ++row) {
    const auto tokens = batch.tokens.subspan(row * batch.columns, batch.columns);
    const auto supervised =
        std::ranges::count(batch.loss_mask.subspan(row * batch.columns, batch.columns), 1.0F);
    const std::string first =
        fmt::format("{}{}", fmt::join(tokens.first(std::min(kTokensShown, tokens.size())), " "),
                    tokens.size() > kTokensShown ? " ..." : "");
    out += fmt::format(kTableRow, batch.step, batch.microbatch, row, batch.columns, supervised, first);
  }
  return out;
}

void print(const std::string& text) {
  if (std::fputs(text.c_str(), stdout) < 0) throw Error("cannot write standard output");
}

}  // namespace

void print_batches(LoaderOptions options, std::int64_t first_step, std::int64_t steps, bool json) {
  if (first_step < 0 || steps < 1 || !std::in_range<int>(first_step) || !std::in_range<int>(steps)) {
    throw UsageError("--step must be from 0, and --steps from 1, up to 2147483647");
  }
  const std::int64_t step_samples = std::clamp<std::int64_t>(samples_per_step(options), 0, INT32_MAX);
  // A loader ends with its phase of training.
  for (std::int64_t step = first_step; step < first_step + steps;) {
    options.consumed_samples = step * step_samples;
    Loader loader(options);
    const std::int64_t microbatches = loader.reader().microbatches_per_step();
    const std::int64_t available = std::min(loader.reader().size() / microbatches, first_step + steps - step);
    if (available == 0) {
      throw UsageError(fmt::format("step {} is past the end of the {} samples; steps count from 0", step,
                                   name_of(options.split)));
    }
    if (!json && step == first_step) {
      print(fmt::format(kTableRow, "step", "microbatch", "row", "tokens", "supervised", "first ids"));
    }
    for (std::int64_t i = 0; i < available * microbatches; ++i) {
      if (const std::optional<Batch> batch = loader.next_batch())
        print(json ? json_line(*batch) : table_rows(*batch));
    }
    step += available;
  }
}

}  // namespace dcp::tools
