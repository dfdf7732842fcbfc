#include "packing/budget_search.h"

#include <algorithm>
#include <deque>
#include <optional>
#include <stdexcept>

#include "packing/microbatch_packer.h"
#include "packing/refine.h"

namespace dcp::packing {
namespace {

// Keeps rounding from shutting a pack out of a budget that was set to its own time.
constexpr double kSlack = 1 + 1e-9;
constexpr int kStagesPerMicrobatch = 6;
constexpr int kStatesPerStage = 16;
// Beyond this, refining gains more from the effort than the path does.
constexpr std::int64_t kMaxPathEffort = 250'000;
constexpr int kMinBudgets = 4;
constexpr int kMaxBudgets = 48;
// Budgets below this part of the quickest full group only add micro-batches.
constexpr double kLowestBudget = 0.4;
// To follow a taper, a sample may take this many times its least total time.
constexpr double kTaperWaste = 1.25;

// The micro-batches so far.
struct State {
  SamplePool pool;
  const State* parent = nullptr;
  PackingChoice choice = {};  // Of the last of them.
  double time = 0;
  double worth = 0;
};

struct Path {
  std::vector<PackingChoice> choices;
  double time = 0;
};

// States whose longest remaining samples are about as long meet in a stage, where only those that have lost
// the least time go on. Staging by the work placed would favour states that put off the awkward samples.
class Search {
 public:
  Search(std::span<const std::int32_t> lengths, const PackingOptions& options, const TimeLimits& limits)
      : lengths_(lengths),
        options_(options),
        limits_(limits),
        size_sets_(allowed_group_sizes(options)),
        worths_(lengths.size()),
        packer_(worths_, options.ranks()),
        trial_(lengths) {
    std::ranges::transform(lengths, worths_.begin(), [&](std::int32_t length) { return worth_of(length); });
    for (const double worth : worths_) {
      passed_.push_back(total_worth_);
      total_worth_ += worth;
    }
    const std::int64_t tokens = std::ranges::fold_left(lengths, std::int64_t{0}, std::plus());
    capacity_ = std::int64_t{options.ranks()} * options.rank_capacity();
    const auto peaks = static_cast<std::int64_t>(total_worth_ / options.ranks() / limits.peak);
    stages_.resize(std::max((tokens / capacity_ + 1) * kStagesPerMicrobatch, peaks));
  }

  // Calls `use` with each micro-batch of the best plan found.
  template <typename Use>
  void run(std::int64_t effort, const Use& use) {
    SamplePool pool(lengths_);
    const std::int64_t path_effort = std::min(effort / 3, kMaxPathEffort);
    Path best = shortest_path({.pool = pool}, path_effort);
    if (auto opening = refine_opening(packer_, pool, best.choices, options_, effort - path_effort)) {
      State state{.pool = pool};
      for (const PackingChoice& choice : *opening) {
        const Microbatch* batch = packer_.fill(state.pool, choice);
        state.time += batch->time + options_.cost.microbatch_overhead;
        state.worth += batch->worth;
      }
      Path rest = shortest_path(state, path_effort / 2);
      rest.choices.insert(rest.choices.begin(), opening->begin(), opening->end());
      if (rest.time < best.time) best = std::move(rest);
    }
    for (const PackingChoice& choice : best.choices) use(*packer_.fill(pool, choice));
  }

 private:
  Path shortest_path(const State& start, std::int64_t effort) {
    spent_ = 0;
    finished_.reset();
    for (std::vector<State>& waiting : stages_) waiting.clear();
    std::deque<State> expanded;
    stages_[0].push_back(start);
    for (stage_ = 0; stage_ < stages_.size(); ++stage_) {
      const std::int64_t allowance = (effort - spent_) / static_cast<std::int64_t>(stages_.size() - stage_);
      const std::int64_t limit = spent_ + allowance;
      std::vector<State>& waiting = stages_[stage_];
      for (bool first = true; !waiting.empty(); first = false) {
        const bool exhausted = spent_ >= limit;
        // Under limits, most micro-batches are short, and a later stage may hold only wasteful states.
        if (exhausted && !first && !is_limited() && leads_onward()) break;
        const State& state = expanded.emplace_back(std::move(waiting.front()));
        // A short micro-batch leaves its state in this stage. With no effort left, follow only one of those.
        waiting.erase(waiting.begin(), exhausted ? waiting.end() : waiting.begin() + 1);
        if (!finished_ || loss(state) < loss(*finished_)) expand(state, allowance);
      }
    }

    if (!finished_)
      throw std::logic_error("the planner lost its way: any sample fits the group of all ranks");
    std::vector<PackingChoice> choices;
    for (const State* state = &*finished_; state->parent != nullptr; state = state->parent) {
      choices.push_back(state->choice);
    }
    std::ranges::reverse(choices);
    return {std::move(choices), finished_->time};
  }

  // The least time, summed over ranks, that a sample takes by itself. It counts the ring exchange that a long
  // sample cannot avoid, so that putting off such a sample does not look like a saving.
  double worth_of(std::int32_t length) const {
    double least = kUnlimitedTime;
    for (const GroupSizes& group_sizes : size_sets_) {
      for (const GroupSize& size : group_sizes) {
        const Load load = size.alone(length);
        if (!size.holds(load)) continue;
        least = std::min(least, size.time(load) * size.ranks());
        break;
      }
    }
    return least;
  }

  double loss(const State& state) const { return state.time - state.worth / options_.ranks(); }

  bool is_limited() const { return limits_.peak < kUnlimitedTime; }

  // Returns the largest budget that the limits allow for the next micro-batch.
  double max_budget_after(const State& from, const GroupSizes& group_sizes) const {
    if (!is_limited()) return kUnlimitedTime;
    const int longest = from.pool.longest();
    double quickest = kUnlimitedTime;
    double quickest_without_waste = kUnlimitedTime;
    for (const GroupSize& size : group_sizes) {
      const Load load = size.alone(lengths_[longest]);
      if (!size.holds(load)) continue;
      const double time = size.time(load);
      quickest = std::min(quickest, time);
      if (time * size.ranks() <= kTaperWaste * worths_[longest])
        quickest_without_waste = std::min(quickest_without_waste, time);
    }
    const double rest = (total_worth_ - from.worth) / options_.ranks();
    const double tapered = std::max({limits_.floor, limits_.taper * rest, quickest_without_waste});
    return std::max(quickest, std::min(limits_.peak, tapered)) * kSlack;
  }

  bool leads_onward() const {
    return finished_ || std::any_of(stages_.begin() + static_cast<std::ptrdiff_t>(stage_) + 1, stages_.end(),
                                    [](const std::vector<State>& waiting) { return !waiting.empty(); });
  }

  // Tries one more micro-batch after `from`, and files the state that results.
  const Microbatch* attempt(const State& from, PackingChoice choice) {
    choice.max_budget = max_budget_;
    trial_ = from.pool;
    const Microbatch* batch = packer_.fill(trial_, choice);
    spent_ += 8 + (batch != nullptr ? std::ssize(batch->samples) + std::ssize(batch->groups) : 0);
    if (batch == nullptr) return nullptr;

    const double time = from.time + batch->time + options_.cost.microbatch_overhead;
    const double worth = from.worth + batch->worth;
    if (trial_.empty()) {
      if (!finished_ || time < finished_->time) finished_ = State{trial_, &from, choice, time, worth};
      return batch;
    }
    const auto stage = static_cast<std::size_t>(passed_[trial_.longest()] / total_worth_ *
                                                static_cast<double>(stages_.size()));
    std::vector<State>& rivals = stages_[std::clamp(stage, stage_, stages_.size() - 1)];
    const double lost = time - worth / options_.ranks();
    auto place = rivals.begin();
    for (; place != rivals.end() && loss(*place) <= lost; ++place) {
      if (place->pool == trial_) return batch;
    }
    if (place - rivals.begin() < kStatesPerStage)
      rivals.insert(place, State{trial_, &from, choice, time, worth});
    if (std::ssize(rivals) > kStatesPerStage) rivals.pop_back();
    return batch;
  }

  void expand(const State& from, std::int64_t allowance) {
    bool moved = false;
    for (const GroupSizes& group_sizes : size_sets_) {
      // The group of all ranks always takes the longest sample. It competes only for the last micro-batches.
      const double last_size = std::min(static_cast<double>(capacity_), limits_.floor * options_.ranks());
      const bool near_end = total_worth_ - from.worth < 2 * last_size;
      if (&group_sizes == &size_sets_.back() && moved && !near_end) break;
      moved = sweep(from, group_sizes, allowance) || moved;
    }
  }

  // Tries budgets from the least that the longest sample allows up to the most that capacity and the limits
  // allow.
  bool sweep(const State& from, const GroupSizes& group_sizes, std::int64_t allowance) {
    const std::int64_t before = spent_;
    max_budget_ = max_budget_after(from, group_sizes);
    const Microbatch* fullest = attempt(from, {&group_sizes, max_budget_});
    if (fullest == nullptr) return false;
    const bool can_finish = trial_.empty();
    const double most = fullest->time;
    double quickest_group = most;
    for (const Group& group : fullest->groups) quickest_group = std::min(quickest_group, group.time);
    const std::int64_t budgets =
        std::clamp<std::int64_t>(allowance / (spent_ - before) / 4, kMinBudgets, kMaxBudgets);

    const auto try_budget = [&](double budget) {
      const Microbatch* batch = attempt(from, {&group_sizes, budget * kSlack});
      if (batch != nullptr && batch->groups.front().size != batch->groups.back().size) {
        attempt(from, {&group_sizes, budget * kSlack, /*densest_first=*/true});
      }
    };
    double least = most;
    for (const GroupSize& size : group_sizes) {
      const Load load = size.alone(from.pool.length(from.pool.longest()));
      if (!size.holds(load) || size.time(load) >= least) continue;
      least = size.time(load);
      if (least > kLowestBudget * quickest_group) try_budget(least);
    }
    if (can_finish) {
      finish(from, group_sizes, std::max(least, (total_worth_ - from.worth) / options_.ranks()), most);
      return true;
    }
    // Budgets lie closest together just above the quickest full group, where all groups can use their time.
    const double low = std::max(least, kLowestBudget * quickest_group);
    const double knee = std::max(least, quickest_group);
    for (std::int64_t i = 0; i < budgets; ++i) {
      const double part = static_cast<double>(i) / static_cast<double>(budgets);
      try_budget(knee + (most - knee) * part * part);
      if (low < knee && i % 2 == 0) try_budget(low + (knee - low) * part);
    }
    return true;
  }

  // Bisects for the least budget that takes all that is left.
  void finish(const State& from, const GroupSizes& group_sizes, double low, double high) {
    if (finished_) high = std::min(high, finished_->time - from.time - options_.cost.microbatch_overhead);
    for (double part = 0.125; high > low * 1.0005; part = 0.5) {
      const double budget = low + (high - low) * part;
      const Microbatch* batch = attempt(from, {&group_sizes, budget});
      if (batch != nullptr && trial_.empty()) {
        high = std::min(budget, batch->time);
      } else {
        low = budget;
      }
    }
  }

  std::span<const std::int32_t> lengths_;
  const PackingOptions& options_;
  TimeLimits limits_;
  std::vector<GroupSizes> size_sets_;
  std::vector<double> worths_;
  std::vector<double> passed_;  // The worth of all longer samples.
  double total_worth_ = 0;
  std::int64_t capacity_ = 0;  // Of a micro-batch, in tokens.
  MicrobatchPacker packer_;
  SamplePool trial_;
  std::vector<std::vector<State>> stages_;  // Each in the order of rising loss.
  std::size_t stage_ = 0;
  double max_budget_ = kUnlimitedTime;  // It applies to the current sweep.
  std::optional<State> finished_;
  std::int64_t spent_ = 0;
};

}  // namespace

StepPlan search_budgets(std::span<const std::int32_t> lengths, std::span<const std::int32_t> samples,
                        const PackingOptions& options, const TimeLimits& limits, std::int64_t effort) {
  std::vector<std::int32_t> sorted(samples.size());
  std::ranges::transform(samples, sorted.begin(), [&](std::int32_t sample) { return lengths[sample]; });
  StepPlan plan;
  Search(sorted, options, limits).run(effort, [&](const Microbatch& batch) {
    std::vector<Group> groups = batch.groups;
    std::ranges::sort(groups, {},
                      [](const Group& group) { return std::pair(-group.size->ranks(), group.begin); });
    std::vector<PlanGroup>& placed = plan.microbatches.emplace_back();
    int rank = 0;
    for (const Group& group : groups) {
      PlanGroup& out = placed.emplace_back();
      out.first_rank = rank;
      out.cp_size = group.size->ranks();
      out.samples.reserve(group.end - group.begin);
      out.padded_lengths.reserve(group.end - group.begin);
      for (int i = group.begin; i < group.end; ++i) {
        out.samples.push_back(samples[batch.samples[i]]);
        out.padded_lengths.push_back(group.size->share(sorted[batch.samples[i]]) * out.cp_size);
      }
      rank += out.cp_size;
    }
  });
  return plan;
}

}  // namespace dcp::packing
