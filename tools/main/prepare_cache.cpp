#include "common/command.h"

int main(int argc, char** argv) {
  return dcp::tools::run_command(dcp::config::kPrepareCacheCommand, argc, argv,
                                 dcp::tools::prepare_cache_main);
}
