#include "dcp/rerouter.h"

#include <cstring>
#include <format>
#include <mutex>

#include "batch/expand.h"
#include "dcp/error.h"
#include "dcp/internal/route.h"
#include "reroute/variable_all_gather.h"

namespace dcp {
namespace {

using parallel::ExchangePlan;
using parallel::SampleHeader;

// The first byte of a rank's message for a step. Sample headers or a reason follow.
constexpr char kSamples = 'S';
constexpr char kFailure = 'F';

std::string number_or_off(std::optional<std::int64_t> number) {
  return number ? std::to_string(*number) : "off";
}

// All that decides the plan and the route, a line for each.
std::string settings_of(const RerouteOptions& options) {
  const PackingOptions& packing = options.packing;
  const CostModel& cost = packing.cost;
  return std::format(
      "dcp {}\n--sequence-packing-scheduler {}\n--data-parallel-size {}\n--context-parallel-size {}\n"
      "--max-seqlen-per-dp-cp-rank {}\n--min-dynamic-context-parallel-size {}\n"
      "--microbatch-group-size-per-virtual-pipeline-stage {}\nthe sequence-parallel size {}\n"
      "the cost model {}, {}, {}, {}, {}\n--fixed-shape-sequences {}\n--pad-packed-seq-alignment {}\n"
      "--cuda-graph-thd-max-packed-sequences {}\n--dynamic-group-sizes {}\n"
      "{} pipeline stages with {} virtual stages each\n{} packs\nthe route {}\nbatches on the {}\n",
      DCP_VERSION, name_of(packing.scheduler), packing.dp, packing.cp, packing.max_seqlen_per_dp_cp_rank,
      packing.min_dynamic_context_parallel_size, packing.microbatch_multiple, packing.sequence_parallel_size,
      cost.attention_break_even, cost.ring_cost_in_node, cost.ring_cost_across_nodes,
      cost.microbatch_overhead, cost.ranks_per_node, number_or_off(options.fixed_shape_sequences),
      packing.padding.to_max ? "max" : std::to_string(packing.pack_alignment()),
      number_or_off(packing.padding.max_sequences), packing.dynamic_group_sizes, packing.pipeline.stages,
      packing.pipeline.virtual_stages,
      options.whole_rows                       ? "whole"
      : packing.cp_layout == CpLayout::kZigzag ? "zigzag"
                                               : "contiguous",
      options.route == Route::kAllGather ? "all_gather" : "send_receive",
      options.transport ? "device" : "host");
}

void check_agreement(const std::vector<std::string>& settings) {
  const std::string& first = settings.front();
  for (std::size_t rank = 1; rank < settings.size(); ++rank) {
    if (settings[rank] == first) continue;
    const auto differs =
        static_cast<std::size_t>(std::ranges::mismatch(first, settings[rank]).in1 - first.begin());
    const std::size_t start = first.substr(0, differs).rfind('\n') + 1;
    const auto line = [&](const std::string& text) {
      return text.substr(start, text.find('\n', start) - start);
    };
    throw UsageError(
        std::format("the ranks of a Rerouter need the same settings, but rank 0 has {} and rank {} has {}",
                    line(first), rank, line(settings[rank])));
  }
}

}  // namespace

class Rerouter::Impl {
 public:
  Impl(const RerouteOptions& options, std::shared_ptr<HostGroup> group)
      : options_(options), group_(std::move(group)) {
    // This comes first, so that all ranks pass or fail the other checks together.
    check_agreement(
        communicate([&] { return parallel::VariableAllGather().gather(*group_, settings_of(options)); }));
    const DeviceTransport* const transport = options.transport.get();
    if (transport != nullptr &&
        (transport->rank() != group_->rank() || transport->size() != group_->size())) {
      throw UsageError(std::format("rank {} of the host group's {} is rank {} of the transport's {}",
                                   group_->rank(), group_->size(), transport->rank(), transport->size()));
    }
    check_options(options.packing);
    if (options.packing.ranks() != group_->size()) {
      throw UsageError(std::format("dp {} x cp {} is not the group's {} ranks", options.packing.dp,
                                   options.packing.cp, group_->size()));
    }
    shape_ = batch::pack_shape(options.whole_rows, options.fixed_shape_sequences, options.packing);
  }

  PreparedStep prepare(std::span<const Sample> samples) {
    std::string message(1, kSamples);
    std::vector<std::byte> held;
    held.reserve(held_bytes_ + held_bytes_ / 4);
    for (std::size_t i = 0; i < samples.size(); ++i) {
      try {
        const SampleHeader header = parallel::encode(samples[i], held);
        message.append(reinterpret_cast<const char*>(&header), sizeof header);
      } catch (const std::exception& error) {
        fail(std::format("sample {}: {}", i, error.what()));
      }
    }
    held_bytes_ = held.size();
    PreparedStep prepared;
    const std::int64_t step = prepared.number_ = next_step_;
    const parallel::StepSamples all = announce(message);
    if (all.lengths.empty()) return prepared;

    prepared.shipment_ = std::make_shared<ExchangePlan>(route(step, all, std::move(held)));
    ExchangePlan& exchange_plan = *prepared.shipment_;
    batch::number_batches(exchange_plan.batches, step);
    count(exchange_plan);
    if (!options_.transport) {
      prepared.batches_ = carry_on_host(exchange_plan);
      prepared.shipment_.reset();
    }
    return prepared;
  }

  void fail(const std::string& reason) { announce(kFailure + reason); }

  std::vector<Batch> deliver(PreparedStep step, Stream stream) {
    if (!step.shipment_) return std::move(step.batches_);
    if (step.shipment_->batches.empty()) throw UsageError("this step has been delivered already");
    return communicate([&] { return options_.transport->deliver(*step.shipment_, stream); });
  }

  RerouteStats stats() const {
    const std::lock_guard lock(mutex_);
    return stats_;
  }

 private:
  // After a failure the ranks may be out of step, so one's message could pass for another.
  template <typename Action>
  auto communicate(const Action& action) -> decltype(action()) {
    if (const std::lock_guard lock(mutex_); !failure_.empty()) throw Error(failure_);
    try {
      return action();
    } catch (const Error& error) {
      throw Error(give_up(error.what()));
    } catch (...) {
      give_up("the transport was interrupted");
      throw;
    }
  }

  std::string give_up(std::string_view cause) {
    const std::lock_guard lock(mutex_);
    return failure_ = std::format("rerouting failed on rank {} of {}, and cannot go on: {}", group_->rank(),
                                  group_->size(), cause);
  }

  parallel::StepSamples announce(const std::string& message) {
    const std::vector<std::string> messages =
        communicate([&] { return all_gather_.gather(*group_, message); });
    const std::int64_t step = next_step_++;
    parallel::StepSamples all(group_->size());
    for (int rank = 0; rank < group_->size(); ++rank) {
      const std::string& theirs = messages[rank];
      if (theirs[0] != kSamples)
        throw Error(std::format("step {}, rank {}: {}", step, rank, theirs.substr(1)));
      for (std::size_t at = 1; at + sizeof(SampleHeader) <= theirs.size(); at += sizeof(SampleHeader)) {
        SampleHeader header;
        std::memcpy(&header, &theirs[at], sizeof header);
        all.add(rank, header);
      }
    }
    return all;
  }

  ExchangePlan route(std::int64_t step, const parallel::StepSamples& all, std::vector<std::byte> held) const
      try {
    return route_step(all, plan_step(all.planned_lengths, options_.packing), shape_, options_.route,
                      group_->rank(), std::move(held));
  } catch (const Error& error) {
    throw Error(std::format("step {}: {}", step, error.what()));
  }

  void count(const ExchangePlan& exchange_plan) {
    const std::lock_guard lock(mutex_);
    ++stats_.steps;
    stats_.sent_bytes += exchange_plan.outgoing.size();
    stats_.received_bytes += exchange_plan.incoming_total();
  }

  std::vector<Batch> carry_on_host(ExchangePlan& exchange_plan) {
    incoming_.resize(std::max(incoming_.size(), exchange_plan.incoming_total()));
    const std::span room = std::span(incoming_).first(exchange_plan.incoming_total());
    communicate([&] {
      if (exchange_plan.route == Route::kAllGather) return group_->all_gather(exchange_plan.outgoing, room);
      group_->all_to_all(exchange_plan.outgoing, exchange_plan.outgoing_bytes, room,
                         exchange_plan.incoming_bytes);
    });
    return batch::expand(std::move(exchange_plan.batches), pool_, incoming_.data());
  }

  const RerouteOptions options_;
  const std::shared_ptr<HostGroup> group_;
  batch::PackShape shape_;
  const batch::BatchPool pool_;
  parallel::VariableAllGather all_gather_;
  std::int64_t next_step_ = 0;
  std::size_t held_bytes_ = 0;  // In the last step.
  std::vector<std::byte> incoming_;

  mutable std::mutex mutex_;
  RerouteStats stats_;
  std::string failure_;
};

Rerouter::Rerouter(const RerouteOptions& options, std::shared_ptr<HostGroup> group)
    : impl_(std::make_unique<Impl>(options, std::move(group))) {}
Rerouter::Rerouter(Rerouter&&) noexcept = default;
Rerouter& Rerouter::operator=(Rerouter&&) noexcept = default;
Rerouter::~Rerouter() = default;

Rerouter::PreparedStep Rerouter::prepare(std::span<const Sample> samples) { return impl_->prepare(samples); }

void Rerouter::fail(const std::string& reason) { impl_->fail(reason); }

std::vector<Batch> Rerouter::deliver(PreparedStep step, Stream stream) {
  return impl_->deliver(std::move(step), stream);
}

RerouteStats Rerouter::stats() const { return impl_->stats(); }

}  // namespace dcp
