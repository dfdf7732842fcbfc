// libFuzzer's way in. DCP_FUZZ_TARGET names the target, whose examples go in the folder DCP_FUZZ_CORPUS.
// Without them, the targets' names are listed.

#include <cstdlib>
#include <format>
#include <print>

#include "dcp/error.h"
#include "dcp/file.h"
#include "fuzz/targets.h"

namespace {

dcp::fuzz::Target set_up() {
  const char* const name = std::getenv("DCP_FUZZ_TARGET");
  const char* const corpus = std::getenv("DCP_FUZZ_CORPUS");
  for (const dcp::fuzz::NamedTarget& named : dcp::fuzz::all_targets()) {
    if (name == nullptr || corpus == nullptr || name != std::string_view(named.name)) continue;
    dcp::fuzz::Target target = named.make();
    for (std::size_t i = 0; i < target.examples.size(); ++i)
      dcp::write_file_atomically(std::format("{}/example-{}", corpus, i), target.examples[i]);
    return target;
  }
  for (const dcp::fuzz::NamedTarget& named : dcp::fuzz::all_targets()) std::println("{}", named.name);
  std::exit(name == nullptr ? 0 : 2);
}

const dcp::fuzz::Target& target() {
  static const dcp::fuzz::Target chosen = set_up();
  return chosen;
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int*, char***) {
  target();
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) try {
  target().run(std::string(data, size));
  return 0;
} catch (const dcp::Error&) {
  return 0;
}
