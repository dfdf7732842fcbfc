// The parsers that dcp has written itself, as functions of some bytes. libFuzzer runs them through
// scripts/fuzz, and the ordinary tests run them on seeded mutations of their examples.
#pragma once

#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

namespace dcp::fuzz {

// It refuses an input by throwing dcp::Error. Any other exception is a fault.
struct Target {
  std::vector<std::string> examples;  // It accepts each of them.
  std::function<void(const std::string& input)> run;
};

struct NamedTarget {
  const char* name;
  Target (*make)();  // Sets up the files that the target needs.
};

std::vector<NamedTarget> dataset_targets();
std::vector<NamedTarget> input_targets();
std::vector<NamedTarget> template_targets();
std::vector<NamedTarget> tokenizer_targets();

inline std::vector<NamedTarget> all_targets() {
  std::vector<NamedTarget> all;
  for (const auto& some : {dataset_targets(), input_targets(), template_targets(), tokenizer_targets()})
    all.append_range(some);
  return all;
}

inline void require(bool holds, const char* claim) {
  if (!holds) throw std::logic_error(std::string("it is not true that ") + claim);
}

}  // namespace dcp::fuzz
