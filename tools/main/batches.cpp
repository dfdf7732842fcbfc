#include "common/command.h"

int main(int argc, char** argv) {
  return dcp::tools::run_command(dcp::config::kBatchesCommand, argc, argv, dcp::tools::batches_main);
}
