#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <ranges>

#include "bindings/bindings.h"
#include "bindings/loader/loader_config.h"
#include "dcp/config/resolve.h"
#include "dcp/config/summary.h"
#include "dcp/internal/joined.h"

namespace dcp::python {
namespace {

// The work runs on a thread of its own, so that Ctrl-C also ends a wait for storage. That thread owns the
// search until the call returns, and keeps it if the call fails.
class BoundSearch {
 public:
  BoundSearch(const nb::dict& keywords, const std::vector<nb::bytes>& texts,
              const std::optional<Grid>& grid) {
    config::Settings settings = parse_job_keywords(config::kPythonFind, keywords);
    for (const nb::bytes& text : texts) settings.find.texts.emplace_back(text.c_str(), text.size());
    const auto state = std::make_shared<State>();
    run_detachable([state, settings = std::move(settings), grid](std::stop_token stop) mutable {
      settings.loader.data.stop = std::move(stop);
      state->search = std::make_unique<Search>(config::resolve_find(settings, state->warnings, grid));
      state->warnings.append_range(state->search->warnings());
    });
    state_ = state;
  }

  const Search& search() const { return *checked_state()->search; }

  nb::list warnings() const {
    nb::list messages;
    for (const std::string& warning : checked_state()->warnings) messages.append(to_message(warning));
    return messages;
  }

  std::string advance() {
    const std::shared_ptr<State> state = checked_state();
    state_.reset();
    run_detachable([state](const std::stop_token&) {
      const auto to_json = [&](const Hit& hit) { return config::hit_json(hit, state->search->options()); };
      const std::vector<Hit> hits = state->search->advance();
      state->hits_json = "[" + joined(hits | std::views::transform(to_json), ",") + "]";
    });
    state_ = state;
    return std::exchange(state->hits_json, {});
  }

  std::vector<std::string> counts() const {
    std::vector<std::string> lines;
    for (const QueryCount& count : search().counts())
      lines.push_back(config::count_json(lines.size(), count, search().options()));
    return lines;
  }

 private:
  struct State {
    std::unique_ptr<Search> search;
    std::vector<std::string> warnings;
    std::string hits_json;
  };

  const std::shared_ptr<State>& checked_state() const {
    if (!state_) throw Error("this search has failed, was interrupted, or is in use by another thread");
    return state_;
  }

  std::shared_ptr<State> state_;
};

}  // namespace

void bind_search(nb::module_& module) {
  nb::class_<BoundSearch>(module, "Search")
      .def(nb::init<const nb::dict&, const std::vector<nb::bytes>&, const std::optional<Grid>&>(), nb::arg(),
           nb::arg(), nb::arg().none())
      .def("warnings", &BoundSearch::warnings)
      .def("is_done", [](const BoundSearch& self) { return self.search().is_done(); })
      .def("advance", &BoundSearch::advance)
      .def("progress",
           [](const BoundSearch& self) {
             return std::pair(self.search().done_bytes(), self.search().total_bytes());
           })
      .def("counts", &BoundSearch::counts);
}

}  // namespace dcp::python
