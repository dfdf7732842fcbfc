#include "bindings/request.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <CLI/CLI.hpp>

#include "bindings/keywords.h"
#include "dcp/error.h"
#include "training/job_flags.h"

namespace dcp::python {

Request::Request(const nb::dict& keywords, const std::optional<Grid>& grid, const std::string& subset) {
  tools::Command command("dcp_data", "");
  CLI::App& flags = command.flags();
  const tools::JobFlags job(command);
  int rank = 0;
  int validation_set = 0;
  flags.add_option("--rank", rank);
  flags.add_option("--validation-set", validation_set);
  flags.add_flag("--create-attention-mask", form.create_attention_mask);
  flags.add_flag("--reset-attention-mask", form.reset_attention_mask);
  // These three serve dcp_data.megatron. A negative count stands for one epoch.
  std::vector<std::int64_t> counts;
  flags.add_option("--sample-counts", counts)->expected(3);
  flags.add_flag("--cu-seqlens-by-row", form.cu_seqlens_by_row);
  flags.add_flag("--dataset-id", form.dataset_id);
  const auto given = nb::steal<nb::dict>(PyDict_Copy(keywords.ptr()));
  const nb::object pin = given.attr("pop")("_pin", nb::none());  // Bytes, which no flag can hold.
  parse_keywords(command, given);

  options = without_gil([&] { return job.options(grid); });
  if (!counts.empty()) {
    std::ranges::transform(counts, options.data.sample_counts.emplace().begin(), [](std::int64_t count) {
      return count < 0 ? std::nullopt : std::optional(count);
    });
  }
  options.to_end_of_data = !counts.empty();
  options.rank = rank;
  if (!pin.is_none()) {
    const auto bytes = nb::cast<nb::bytes>(pin);
    options.pin = DataPin{std::string(bytes.c_str(), bytes.size())};
  }
  options.validation_set = validation_set;
  const auto split = std::ranges::find(kSplits, subset, [](Split named) { return name_of(named); });
  if (split == kSplits.end()) throw UsageError("subset must be train, valid or test, not " + subset);
  options.split = *split;
}

void bind_request(nb::module_& module) {
  nb::class_<Request>(module, "Request")
      .def(nb::init<const nb::dict&, const std::optional<Grid>&, const std::string&>(), nb::arg(),
           nb::arg().none(), nb::arg())
      .def_prop_ro("grid", [](const Request& self) { return self.options.grid; });
}

}  // namespace dcp::python
