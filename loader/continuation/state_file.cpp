// Loader states in JSON files.

#include <format>
#include <nlohmann/json.hpp>

#include "continuation/state.h"
#include "dcp/error.h"
#include "dcp/file.h"
#include "dcp/text_file.h"

namespace dcp {

LoaderState read_state(const std::string& path) {
  const auto json = nlohmann::json::parse(read_text_file(path), nullptr, false);
  const auto refuse = [&](std::string_view cause) {
    return UsageError(
        std::format("{}: {}. Write it with json.dump(loader.state_dict(), file), or with "
                    "dcp-prepare-cache --write-state",
                    path, cause));
  };
  if (!json.is_object()) throw refuse("it does not hold a JSON object");
  LoaderState state;
  for (const auto& [key, value] : json.items()) {
    if (value.is_number_integer()) {
      state[key] = value.get<std::int64_t>();
    } else if (value.is_string()) {
      state[key] = value.get<std::string>();
    } else {
      throw refuse(
          std::format("this is not a dcp loader's state: its \"{}\" is no integer and no string", key));
    }
  }
  try {
    index::run_record_of(state);
  } catch (const UsageError& error) {
    throw UsageError(std::format("{}: {}", path, error.what()));
  }
  return state;
}

void write_state(const std::string& path, const LoaderState& state) {
  nlohmann::json json;
  for (const auto& [key, value] : state) std::visit([&](const auto& plain) { json[key] = plain; }, value);
  write_file_atomically(path, json.dump(2) + "\n");
}

}  // namespace dcp
