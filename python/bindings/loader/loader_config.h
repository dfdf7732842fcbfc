// The resolved keywords of a Loader or a Dataset.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "bindings/interruptible.h"
#include "bindings/loader/batch_converter.h"
#include "dcp/config/settings.h"
#include "dcp/loader.h"

namespace dcp::python {

// Works like parse_keywords(), and also takes the values that _request.py passes instead of files.
config::Settings parse_job_keywords(config::EntryPoint call, const nb::dict& keywords);

struct LoaderConfig {
  LoaderConfig(const nb::dict& keywords, const std::optional<Grid>& grid);

  LoaderOptions options;
  BatchFields fields;
};

// Opening may build the index cache, which can take minutes.
template <typename Opened>
Opened open(const LoaderOptions& options) {
  const auto opened = std::make_shared<std::unique_ptr<Opened>>();
  run_detachable([opened, options = options](std::stop_token stop) mutable {
    options.data.stop = std::move(stop);
    *opened = std::make_unique<Opened>(options);
  });
  return std::move(**opened);
}

}  // namespace dcp::python
