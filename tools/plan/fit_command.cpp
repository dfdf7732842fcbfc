#include "plan/fit_command.h"

#include <algorithm>
#include <format>
#include <print>
#include <ranges>

#include "common/json_text.h"
#include "dcp/config/resolve.h"
#include "dcp/cost_fit.h"
#include "dcp/error.h"
#include "dcp/text_file.h"

namespace dcp::tools {
namespace {

bool is_count(const Json& value) { return value.is_number_unsigned() && value >= 1 && value <= INT32_MAX; }

// Throws Error with the cause alone.
TimedPack parse_pack(std::string_view line) {
  const Json record = Json::parse(line, nullptr, false);
  if (!record.is_object()) throw Error("this is not a JSON object");
  TimedPack pack;
  for (const auto& [key, value] : record.items()) {
    if (key == "seconds") {
      if (!value.is_number() || value <= 0) throw Error("\"seconds\" must be a number above 0");
      pack.seconds = value;
    } else if (key == "lengths") {
      if (!value.is_array() || !std::ranges::all_of(value, is_count))
        throw Error("\"lengths\" must be a list of whole numbers from 1 to 2147483647");
      value.get_to(pack.lengths);
    } else if (key == "cp_size") {
      if (!is_count(value)) throw Error("\"cp_size\" must be a whole number of 1 or more");
      pack.cp_size = value;
    } else {
      // A misspelt cp_size would otherwise give a wrong fit with no sign of it.
      throw Error(std::format("the key {:?} is unknown", key.substr(0, 40)));
    }
  }
  if (pack.seconds == 0 || pack.lengths.empty()) throw Error("\"seconds\" or \"lengths\" is missing");
  return pack;
}

std::vector<TimedPack> read_packs(const std::string& path) {
  const std::string contents = read_text_file(path == "-" ? "/dev/stdin" : path);
  std::vector<TimedPack> packs;
  for (const auto& [number, characters] : contents | std::views::split('\n') | std::views::enumerate) {
    const std::string_view line(characters);
    try {
      if (line.find_first_not_of(" \t") != std::string_view::npos) packs.push_back(parse_pack(line));
    } catch (const Error& error) {
      throw Error(std::format(
          R"({}:{}: {}. Each line must look like {{"seconds": 0.25, "lengths": [900, 7292], "cp_size": 1}})",
          path, number + 1, error.what()));
    }
  }
  return packs;
}

void print_text(const CostFit& fit, std::size_t packs) {
  std::println("Fitted to {} packs. Error on the {} that were held out:\n", packs - fit.held_out_packs,
               fit.held_out_packs);
  std::println("                   mean     max");
  for (const auto& [name, error] :
       {std::pair("before the fit", fit.initial_error), {"after the fit", fit.error}})
    std::println("  {:<14} {:>5.1f}%  {:>5.1f}%", name, 100 * error.mean, 100 * error.max);
  std::println("\nOne token's matrix work takes {:.3g} microseconds. Give these flags to the job:\n",
               1e6 * fit.seconds_per_token);
  std::println(
      "--attention-break-even {:.0f} --microbatch-overhead {:.0f} --ring-cost-in-node {:.3g} "
      "--ring-cost-across-nodes {:.3g}",
      fit.cost.attention_break_even, fit.cost.microbatch_overhead, fit.cost.ring_cost_in_node,
      fit.cost.ring_cost_across_nodes);
}

}  // namespace

void run_fit(const config::Settings& settings) {
  const CostModel initial =
      config::resolve_cost_model(settings, config::resolve_job(settings).grid.sizes().tp);
  const std::vector<TimedPack> packs = read_packs(settings.plan.fit_path);
  CostFit fit;
  try {
    fit = fit_cost_model(packs, initial);
  } catch (const UsageError& error) {
    throw Error(std::format("{}: {}", settings.plan.fit_path, error.what()));
  }
  if (!settings.json) return print_text(fit, packs.size());
  print_json({{"packs", packs.size()},
              {"held_out_packs", fit.held_out_packs},
              {"mean_error", fit.error.mean},
              {"max_error", fit.error.max},
              {"initial_mean_error", fit.initial_error.mean},
              {"initial_max_error", fit.initial_error.max},
              {"seconds_per_token", fit.seconds_per_token},
              {"attention_break_even", fit.cost.attention_break_even},
              {"microbatch_overhead", fit.cost.microbatch_overhead},
              {"ring_cost_in_node", fit.cost.ring_cost_in_node},
              {"ring_cost_across_nodes", fit.cost.ring_cost_across_nodes}});
}

}  // namespace dcp::tools
