// `generate-options --write ROOT` writes the generated files into the source tree at ROOT, and
// `generate-options --check ROOT` fails if they are stale.
#include <cstdio>
#include <exception>

#include "dcp/config/settings.h"
#include "dcp/error.h"
#include "dcp/file.h"
#include "dcp/text_file.h"
#include "generate/generate.h"

int main(int argc, char** argv) try {
  using namespace dcp::config;
  const std::string mode = argc == 3 ? argv[1] : "";
  if (mode != "--write" && mode != "--check")
    throw dcp::UsageError("usage: generate-options --write|--check ROOT");
  const std::string root = argv[2];
  Settings settings;
  const OptionTable table(kPythonLoader, settings);
  for (const auto& [path, text] : {std::pair(root + "/docs/reference/options.md", reference_page(table)),
                                   std::pair(root + "/python/dcp_data/_keywords.py", keyword_types(table))}) {
    if (mode == "--write") {
      dcp::write_file_atomically(path, text);
    } else if (dcp::read_text_file(path) != text) {
      throw dcp::Error(path + " is stale. Run: cmake --build build --target update_options");
    }
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
