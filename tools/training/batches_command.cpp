#include <array>
#include <charconv>
#include <format>

#include <algorithm>
#include <cstdio>
#include <iterator>
#include <utility>

#include "common/command.h"
#include "dcp/config/resolve.h"
#include "dcp/error.h"
#include "dcp/internal/joined.h"
#include "training/sample_decoder.h"

namespace dcp::tools {
namespace {

constexpr auto kTableRow = "{:>8} {:>10} {:>4} {:>7} {:>10}  {}\n";
constexpr std::size_t kTokensShown = 8;

void append(std::string& out, std::int64_t value) {
  std::array<char, 20> digits;  // std::format would parse its pattern again for each of millions of ids.
  out.append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr) += ',';
}
void append(std::string& out, float mask) { out += mask != 0 ? "1.0," : "0.0,"; }
void append(std::string& out, bool flag) { out += flag ? "true," : "false,"; }

template <typename T>
void append_rows(std::string& out, std::string_view key, std::span<T> values, std::size_t columns) {
  out += std::format(",\"{}\":[", key);
  for (; !values.empty(); values = values.subspan(columns)) {
    out += '[';
    for (const T value : values.first(columns)) append(out, value);
    out.back() = ']';
    out += ',';
  }
  out.back() = ']';
}

std::string json_line(const Batch& batch, const std::string& more) {
  std::string out = std::format(R"({{"step":{},"microbatch":{})", batch.step, batch.microbatch);
  append_rows(out, "tokens", batch.tokens, batch.columns);
  append_rows(out, "labels", batch.labels, batch.columns);
  append_rows(out, "loss_mask", batch.loss_mask, batch.columns);
  append_rows(out, "position_ids", batch.position_ids, batch.columns);
  if (!batch.padding_mask.empty()) append_rows(out, "padding_mask", batch.padding_mask, batch.columns);
  if (!batch.cu_seqlens.empty()) {
    out += std::format(
        R"(,"cu_seqlens":[{}],"cu_seqlens_padded":[{}],"max_seqlen":{},"local_cp_size":{},"local_cp_rank":{})",
        joined(batch.cu_seqlens, ","), joined(batch.cu_seqlens_padded, ","), batch.max_seqlen,
        batch.local_cp_size, batch.local_cp_rank);
  }
  if (const std::optional<StepTotals>& totals = batch.totals) {
    out += std::format(R"(,"supervised_tokens":{},"length_sum":{},"squared_length_sum":{})",
                       totals->supervised_tokens, totals->length_sum, totals->squared_length_sum);
  }
  return out + more + "}\n";
}

std::string table_rows(const Batch& batch) {
  std::string out;
  for (std::int64_t row = 0; row < batch.rows; ++row) {
    const auto tokens = batch.tokens.subspan(row * batch.columns, batch.columns);
    const auto supervised =
        std::ranges::count(batch.loss_mask.subspan(row * batch.columns, batch.columns), 1.0F);
    const std::string first =
        std::format("{}{}", joined(tokens.first(std::min(kTokensShown, tokens.size())), " "),
                    tokens.size() > kTokensShown ? " ..." : "");
    out += std::format(kTableRow, batch.step, batch.microbatch, row, batch.columns, supervised, first);
  }
  return out;
}

void print(const std::string& text) {
  if (std::fputs(text.c_str(), stdout) < 0) throw Error("cannot write standard output");
}

// With a state, a position of 0 would stand for that state's position.
void start_at_step_0(BatchOptions& options) {
  if (!options.data.continue_from || options.split != Split::kTrain) return;
  const auto position = std::get<std::int64_t>(options.data.continue_from->at("consumed_samples"));
  if (std::get<std::int64_t>(BatchReader(options).state_at(position).at("phase_start")) != 0) {
    throw UsageError(
        "step 0 is before the run was changed. To read it, give the flags that the run had then");
  }
  options.data.continue_from.reset();
}

}  // namespace

void batches_main(const config::Settings& settings) {
  const config::BatchesSettings& request = settings.batches;
  LoaderOptions options = config::resolve_job(settings);
  options.log_all_ranks = true;  // Rank 0 is not running, so this rank must give the warnings.
  options.log = [&](LogLevel level, const std::string& message) {
    if (level == LogLevel::kWarning) warn(settings, message);
  };
  const std::int64_t first_step = request.step.value_or(0);
  if (first_step < 0 || request.steps < 1 || !std::in_range<int>(first_step) ||
      !std::in_range<int>(request.steps)) {
    throw UsageError("--step must be from 0, and --steps from 1, up to 2147483647");
  }
  if (request.step) options.consumed_samples = options.samples_before(first_step);
  if (request.step && options.consumed_samples == 0) start_at_step_0(options);
  options.all_fields = true;
  SampleDecoder decoder(options.data.tokenizer);
  // A loader ends with its phase of training.
  for (std::int64_t left = request.steps; left > 0;) {
    Loader loader(options);
    const BatchReader reader = loader.reader();
    if (reader.steps() == 0) {
      throw UsageError(std::format("step {} is past the end of the {} samples; steps count from 0",
                                   reader.first_step(), name_of(options.split)));
    }
    if (!settings.json && !request.decode && left == request.steps) {
      print(std::format(kTableRow, "step", "microbatch", "row", "tokens", "supervised", "first ids"));
    }
    for (; left > 0 && loader.steps_left() > 0; --left) {
      for (const Batch& batch : loader.next_step()) {
        if (settings.json) {
          print(json_line(batch, request.decode ? ",\"pieces\":" + decoder.json(reader, batch) : ""));
        } else {
          print(request.decode ? decoder.text(reader, batch) : table_rows(batch));
        }
      }
    }
    options.consumed_samples = loader.consumed_samples();
  }
}

}  // namespace dcp::tools
