#include "common/command.h"

int main(int argc, char** argv) {
  return dcp::tools::run_command(dcp::config::kMergeCommand, argc, argv, dcp::tools::merge_main,
                                 dcp::config::add_merge_command_rows);
}
