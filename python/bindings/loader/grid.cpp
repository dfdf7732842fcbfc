#include "dcp/grid.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings/bindings.h"
#include "dcp/internal/launcher.h"

namespace dcp::python {
namespace {

using Axes = std::vector<std::pair<std::string, int>>;

nb::tuple to_tuple(const GridPlace& place) { return nb::make_tuple(place.dp, place.cp, place.tp, place.pp); }

}  // namespace

void bind_grid(nb::module_& module) {
  module.def("training_process", [] {
    const LaunchedProcess process = training_process();
    return std::pair(process.rank, process.count);
  });
  module.def("launcher_rank", [] {
    const std::optional<int> rank = launcher_variable("RANK");
    return rank ? *rank : launched_process().value_or(LaunchedProcess{}).rank;
  });
  nb::class_<Grid>(module, "Grid")
      .def("__init__",
           [](Grid* self, const Axes& given) {
             std::vector<Axis> axes;
             for (const auto& [name, size] : given) axes.push_back({name, size});
             new (self) Grid(std::move(axes));
           })
      .def_static(
          "megatron",
          [](int tp, int cp, int ep, int dp, int pp, bool mapping, std::optional<int> weight_shards,
             std::optional<int> sequence_shards, bool sequence_parallel,
             const std::optional<std::string>& version) {
            return Grid::megatron({tp, cp, ep, dp, pp, mapping, weight_shards, sequence_shards,
                                   sequence_parallel, version.transform(megatron_version_named)});
          },
          nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
          nb::arg().none(), nb::arg(), nb::arg().none())
      .def_static("torchtitan", [](int replicate, int shard, int cp, int tp,
                                   int pp) { return Grid::torchtitan({replicate, shard, cp, tp, pp}); })
      .def_static(
          "from_train_config",
          [](const nb::bytes& path, std::optional<int> world_size) {
            return Grid::torchtitan(read_torchtitan_config({path.c_str(), path.size()}), world_size);
          },
          nb::arg(), nb::arg().none())
      .def_static("paddle",
                  [](int dp, int mp, int pp, int sharding, int sep, bool hybrid_4d) {
                    return Grid::paddle({dp, mp, pp, sharding, sep, hybrid_4d});
                  })
      .def("axes",
           [](const Grid& self) {
             Axes axes;
             for (const Axis& axis : self.axes()) axes.emplace_back(axis.name, axis.size);
             return axes;
           })
      .def("world_size", &Grid::world_size)
      .def("sizes", [](const Grid& self) { return to_tuple(self.sizes()); })
      .def("place_of", [](const Grid& self, int rank) { return to_tuple(self.place_of(rank)); })
      .def("peers", &Grid::peers)
      .def("slices_of", [](const Grid& self, int rank, std::int64_t length) {
        nb::list slices;
        for (const Slice& slice : self.slices_of(rank, length)) {
          slices.append(nb::slice(slice.first, slice.first + slice.length));
        }
        return slices;
      });
}

}  // namespace dcp::python
