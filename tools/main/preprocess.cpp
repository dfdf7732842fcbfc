#include "common/command.h"
#include "corpus/stop_signals.h"

int main(int argc, char** argv) {
  const int status =
      dcp::tools::run_command(dcp::config::kPreprocessCommand, argc, argv, dcp::tools::preprocess_main);
  dcp::tools::reraise_stop_signal();
  return status;
}
