#include "common/command.h"

int main(int argc, char** argv) {
  return dcp::tools::run_command(dcp::config::kFindCommand, argc, argv, dcp::tools::find_main);
}
