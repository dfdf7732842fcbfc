// What Python asks a Loader or a Dataset for.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "bindings/batch_form.h"
#include "bindings/interruptible.h"
#include "dcp/loader.h"

namespace dcp::python {

struct Request {
  Request(const nb::dict& keywords, const std::optional<Grid>& grid, const std::string& subset);

  LoaderOptions options;
  FormOptions form;
};

// Opening may build the index cache, which can take minutes.
template <typename Opened>
Opened open(const LoaderOptions& options) {
  const auto opened = std::make_shared<std::unique_ptr<Opened>>();
  run_abandonably([opened, options = options](std::stop_token stop) mutable {
    options.data.stop = std::move(stop);
    *opened = std::make_unique<Opened>(options);
  });
  return std::move(**opened);
}

}  // namespace dcp::python
