#include "plan/plan_flags.h"

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): only a wrongly declared flag throws.
  dcp::tools::Command command("dcp-plan",
                              "Packs a global batch's samples onto ranks, and compares the schedulers.");
  dcp::tools::PlanFlags flags(command);
  return command.run(argc, argv, [&] {
    if (const auto fit = flags.fit_request()) return dcp::tools::run_fit(*fit);
    dcp::tools::run_plan(flags.request(), command);
  });
}
