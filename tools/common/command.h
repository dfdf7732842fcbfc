// What every command does alike: parsing, reporting errors and choosing the exit status.
#pragma once

#include <CLI/App.hpp>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace dcp::tools {

// Makes an option take all the words that follow it, as they are. By default CLI11 reads "[PAD]" as a list.
inline CLI::Option* take_words(CLI::Option* option) {
  return option->expected(1, 1 << 20)->allow_extra_args(false)->take_all();
}

// A check for a flag's value. An empty one is an unset variable in a job script, and must not pass for an
// absent flag.
inline std::string refuse_empty(const std::string& given) {
  return given.empty() ? "the value is empty" : "";
}

// What a command does with a flag.
struct FlagTreatment {
  enum class Kind { kImplemented, kRefused, kHarmless, kUnknown };

  Kind kind = Kind::kUnknown;
  std::string reason;  // Why it is refused.
};

class Command {
 public:
  Command(const std::string& name, const std::string& description);

  CLI::App& flags() { return *app_; }
  // Declares a Megatron flag that only tunes Python: it is accepted and has no effect.
  void ignore_flag(const std::string& name);
  // Declares a Megatron flag that changes the data and that dcp lacks: giving it is an error.
  void refuse_flag(const std::string& name, const std::string& reason);
  // Declares --ignore-unknown, with which undeclared flags are listed on standard error and skipped.
  // A flag that `is_harmless` does not know gets a warning of its own, and a misspelt one is an error.
  void offer_ignore_unknown(std::function<bool(std::string_view)> is_harmless);
  FlagTreatment treatment_of(const std::string& flag) const;

  // Prints a line on standard error.
  void warn(std::string_view message) const;

  // Once, after all flags are declared. No value may be empty, and integers are decimal, as in Python.
  // Throws UsageError or CLI::ParseError.
  void parse(std::vector<std::string> words);

  // Parses, then calls `body`. Returns 0 if done, 1 if the data or the system failed, and 2 if the command
  // line is wrong.
  int run(int argc, char** argv, const std::function<void()>& body);

 private:
  void report_unknown_flags() const;
  void skip_flags(const std::vector<std::string>& words) const;
  void refuse_if_misspelt(std::string_view word) const;

  std::unique_ptr<CLI::App> app_;
  std::map<std::string, FlagTreatment> not_implemented_;  // The declared flags that are ignored or refused.
  std::function<bool(std::string_view)> is_harmless_;
};

}  // namespace dcp::tools
