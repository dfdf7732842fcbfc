#include "common/command.h"

int main(int argc, char** argv) {
  return dcp::tools::run_command(dcp::config::kInspectCommand, argc, argv, dcp::tools::inspect_main);
}
