#include "common/command.h"

#include <cstdio>
#include <format>

#include "dcp/config/command_line.h"
#include "dcp/config/settings.h"
#include "dcp/error.h"
#include "dcp/internal/printable.h"
#include "dcp/internal/standard_streams.h"

namespace dcp::tools {
namespace {

void print_message(config::EntryPoint command, std::string_view kind, std::string_view message) {
  std::fflush(stdout);  // This keeps the order in a log that has both streams.
  const std::string_view name = config::command_info(command).name;
  std::fputs(std::format("{}: {}: {}\n", name, kind, printable(message)).c_str(), stderr);
}

}  // namespace

void warn(const config::Settings& settings, std::string_view message) {
  print_message(settings.entry_point, "warning", message);
}

int run_command(config::EntryPoint command, int argc, char** argv, void (*body)(const config::Settings&),
                config::RowSet rows) {
  reserve_standard_descriptors();
  const auto fail = [&](std::string_view message, int status) {
    print_message(command, "error", message);
    return status;
  };
  try {
    config::Settings settings;
    config::OptionTable table(command, settings, rows);
    for (const std::string& warning : config::parse_command_line(table, {argv + 1, argv + argc}))
      warn(settings, warning);
    if (settings.version) {
      std::puts(DCP_VERSION);
    } else if (settings.help) {
      std::fputs(config::help_text(table).c_str(), stdout);
    } else {
      body(settings);
    }
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) return fail("cannot write standard output", 1);
    return 0;
  } catch (const UsageError& error) {
    return fail(error.what(), 2);
  } catch (const std::bad_alloc&) {
    return fail("out of memory", 1);
  } catch (const std::exception& error) {
    return fail(error.what(), 1);
  }
}

}  // namespace dcp::tools
