#include "common/command.h"
#include "corpus/preprocess_command.h"
#include "corpus/stop_signals.h"

int main(int argc, char** argv) {
  dcp::tools::Command command("dcp-preprocess", "Tokenizes a corpus into Megatron's .bin and .idx files.");
  dcp::tools::PreprocessFlags flags;
  dcp::tools::add_preprocess_flags(command, flags);

  const int status = command.run(argc, argv, [&] { dcp::tools::run_and_print(flags); });
  dcp::tools::reraise_stop_signal();
  return status;
}
