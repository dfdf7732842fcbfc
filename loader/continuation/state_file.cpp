// Loader states in JSON files.

#include <format>

#include "continuation/state.h"
#include "dcp/error.h"
#include "dcp/file.h"
#include "dcp/internal/stored_json.h"
#include "dcp/text_file.h"

namespace dcp {

LoaderState read_state(const std::string& path) {
  const auto refuse = [&](std::string_view cause) {
    return UsageError(
        std::format("{}: {}. Write it with json.dump(loader.state_dict(), file), or with "
                    "dcp-prepare-cache --write-state",
                    path, cause));
  };
  StoredJson json;
  try {
    json = parse_stored_json(read_text_file(path));
  } catch (const StoredJson::exception& error) {
    throw refuse(std::format("it does not hold a JSON object ({})", error.what()));
  }
  if (!json.is_object()) throw refuse("it does not hold a JSON object");
  LoaderState state;
  for (const auto& [key, value] : json.items()) try {
      if (value.is_string()) {
        state[key] = value.get<std::string>();
      } else {
        state[key] = value.get<std::int64_t>();
      }
    } catch (const StoredJson::exception&) {
      throw refuse(std::format(
          "this is not a dcp loader's state: its \"{}\" is no integer and no string, or is too large", key));
    }
  try {
    index::run_record_of(state);
  } catch (const UsageError& error) {
    throw UsageError(std::format("{}: {}", path, error.what()));
  }
  return state;
}

void write_state(const std::string& path, const LoaderState& state) {
  StoredJson json;
  for (const auto& [key, value] : state) std::visit([&](const auto& plain) { json[key] = plain; }, value);
  write_file_atomically(path, json.dump(2) + "\n");
}

}  // namespace dcp
