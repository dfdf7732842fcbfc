// The planner, for samples of which Python gives only the lengths.

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "bindings/bindings.h"
#include "bindings/gil.h"
#include "bindings/keywords.h"
#include "dcp/config/resolve.h"

namespace dcp::python {
namespace {

using LengthArray = nb::ndarray<const std::int32_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

nb::tuple fields_of(const PlanEstimate& expected) {
  return nb::make_tuple(expected.tokens, expected.padding_tokens, expected.efficiency(), expected.bubble(),
                        expected.step_time);
}

struct PythonPlanner {
  PythonPlanner(const nb::dict& keywords, const std::optional<Grid>& grid) {
    const config::Settings settings = parse_keywords(config::kPythonPlan, keywords);
    options = without_gil([&] { return config::resolve_planner(settings, grid); });
  }

  nb::tuple plan(const LengthArray& array) const {
    const std::span lengths(array.data(), array.size());
    const StepPlan result = without_gil([&] { return plan_step(lengths, options); });
    nb::list microbatches;
    for (const std::vector<PlanGroup>& groups : result.microbatches) {
      nb::list list;
      for (const PlanGroup& group : groups)
        list.append(nb::make_tuple(group.first_rank, group.cp_size, group.samples, group.padded_lengths));
      microbatches.append(list);
    }
    return nb::make_tuple(microbatches, fields_of(estimate(result, lengths, options)));
  }

  nb::tuple estimate_by_rank(const SamplesByRank& samples, const LengthArray& array) const {
    const std::span lengths(array.data(), array.size());
    return fields_of(
        without_gil([&] { return estimate(plan_from_ranks(samples, lengths, options), lengths, options); }));
  }

  nb::tuple cost_model() const {
    const CostModel& cost = options.cost;
    return nb::make_tuple(cost.attention_break_even, cost.ring_cost_in_node, cost.ring_cost_across_nodes,
                          cost.microbatch_overhead);
  }

  PackingOptions options;
};

}  // namespace

void bind_planner(nb::module_& module) {
  nb::class_<PythonPlanner>(module, "Planner")
      .def(nb::init<const nb::dict&, const std::optional<Grid>&>(), nb::arg(), nb::arg().none())
      .def("scheduler", [](const PythonPlanner& self) { return name_of(self.options.scheduler); })
      .def("cost_model", &PythonPlanner::cost_model)
      .def("plan", &PythonPlanner::plan)
      .def("estimate", &PythonPlanner::estimate_by_rank);
  module.def("megatron_group_sizes", &megatron_group_sizes);
}

}  // namespace dcp::python
