#include "common/command.h"

int main(int argc, char** argv) {
  return dcp::tools::run_command(dcp::config::kPlanCommand, argc, argv, dcp::tools::plan_main);
}
