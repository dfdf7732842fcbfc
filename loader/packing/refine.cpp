#include "packing/refine.h"

#include <random>
#include <ranges>

namespace dcp::packing {
namespace {

// A micro-batch that loses less than this part of its time needs no work.
constexpr double kNegligibleLoss = 0.01;
// At first, a change may add this part of the opening's loss and still be kept.
constexpr double kFirstTolerance = 0.03;
constexpr double kBudgetStep = 0.12;

struct Step {
  PackingChoice choice;
  SamplePool after;
  double time = 0;
  double loss = 0;  // Up to and including this step.
};

// Threshold accepting: annealing that needs no exp(), whose last bit differs between machines.
class Refiner {
 public:
  Refiner(MicrobatchPacker& packer, const SamplePool& pool, int ranks)
      : packer_(packer), start_(pool), ranks_(ranks) {}

  std::optional<std::vector<PackingChoice>> run(const std::vector<PackingChoice>& choices,
                                                std::int64_t effort) {
    std::vector<Step> current;
    current.reserve(choices.size());
    for (const PackingChoice& choice : choices) current.push_back({choice, start_});
    replay(current, 0);
    std::size_t lossy = 0;
    for (std::size_t i = 0; i + 2 < current.size(); ++i) {
      const double loss = current[i].loss - (i > 0 ? current[i - 1].loss : 0);
      if (loss > kNegligibleLoss * current[i].time) lossy = i + 1;
    }
    if (lossy == 0) return std::nullopt;
    long_samples_ = current[lossy - 1].after.longest();
    current.erase(current.begin() + static_cast<std::ptrdiff_t>(lossy), current.end());

    const double first_loss = current.back().loss;
    std::vector<Step> best = current;
    std::vector<Step> trial = current;
    while (spent_ < effort) {
      const double tolerance = kFirstTolerance * first_loss * (1 - 1.0 * spent_ / effort) * fraction();
      const std::size_t changed = change(trial);
      spent_ += std::ssize(trial) * (1 + start_.end() / 4096);  // For copying the pools.
      const bool valid = replay(trial, changed, current.back().loss + tolerance) &&
                         !trial.back().after.empty() && trial.back().after.longest() >= long_samples_;
      if (!valid) {
        trial = current;
        continue;
      }
      current = trial;
      if (current.back().loss < best.back().loss) best = current;
    }
    if (best.back().loss >= first_loss) return std::nullopt;
    return best | std::views::transform(&Step::choice) | std::ranges::to<std::vector>();
  }

 private:
  int below(std::size_t limit) { return static_cast<int>(random_() % limit); }
  double fraction() { return below(1 << 20) / double{1 << 20}; }

  // Fills the steps from `first` on. Returns false as soon as one fails or the loss passes `most`.
  bool replay(std::vector<Step>& steps, std::size_t first, double most = 1e300) {
    for (std::size_t i = first; i < steps.size(); ++i) {
      Step& step = steps[i];
      step.after = i > 0 ? steps[i - 1].after : start_;
      const Microbatch* batch = packer_.fill(step.after, step.choice);
      spent_ += 8;
      if (batch == nullptr) return false;
      spent_ += std::ssize(batch->samples) + std::ssize(batch->groups);
      step.time = batch->time;
      step.loss = (i > 0 ? steps[i - 1].loss : 0) + batch->time - batch->worth / ranks_;
      if (step.loss > most) return false;
    }
    return true;
  }

  // Makes one change or more: to a budget, a way of filling, or the samples held back. Returns the first step
  // that it touched.
  std::size_t change(std::vector<Step>& steps) {
    std::size_t first = steps.size();
    do {
      const std::size_t i = below(steps.size());
      first = std::min(first, i);
      PackingChoice& choice = steps[i].choice;
      auto& [begin, end] = choice.held_back[below(choice.held_back.size())];
      const int kind = below(16);
      if (kind < 6) {
        const double up = fraction();
        const double down = fraction();
        choice.budget = std::min(choice.max_budget,
                                 steps[i].time * (1 + kBudgetStep * (up - down) * (kind == 0 ? 4 : 1)));
      } else if (kind < 7) {
        choice.densest_first = !choice.densest_first;
      } else if (kind < 8) {
        end = begin;
      } else if (kind < 12 || begin >= end) {
        const int from = std::min(long_samples_, (i > 0 ? steps[i - 1].after : start_).longest());
        const int reach = std::max(0, steps[i].after.longest() - from) + 4;
        begin = from + below(reach);
        end = begin + 1 + below(1 + below(reach));
      } else {
        (kind % 2 == 0 ? begin : end) += below(5) - 2;
      }
      begin = std::clamp(begin, 0, start_.end());
      end = std::clamp(end, 0, start_.end());
    } while (below(2) == 0);
    return first;
  }

  MicrobatchPacker& packer_;
  const SamplePool& start_;
  int ranks_;
  int long_samples_ = 0;  // The opening must place all of them.
  std::minstd_rand random_;
  std::int64_t spent_ = 0;
};

}  // namespace

std::optional<std::vector<PackingChoice>> refine_opening(MicrobatchPacker& packer, const SamplePool& pool,
                                                         const std::vector<PackingChoice>& choices,
                                                         const PackingOptions& options, std::int64_t effort) {
  return Refiner(packer, pool, options.ranks()).run(choices, effort);
}

}  // namespace dcp::packing
