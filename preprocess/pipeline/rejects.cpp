#include "preprocess/pipeline/rejects.h"

#include <fmt/core.h>

#include <fstream>
#include <nlohmann/json.hpp>

namespace dcp {
namespace {

// File names and causes need not be UTF-8.
std::string to_line(const nlohmann::ordered_json& entry) {
  return entry.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

}  // namespace

std::string gathered_rejects_path(const Job& job) { return job.directory() + "/rejects.jsonl"; }

std::string part_rejects_path(const Job& job, int part) { return job.part_directory(part) + "/rejects"; }

std::string rejects_path(const Job& job) {
  // A merged dataset and shards of other input can stand at one prefix.
  return sidecar_directory(job.prefixes[0]) + (job.options.merge ? "/rejects.jsonl" : "/shard-rejects.jsonl");
}

std::optional<std::string> first_reject(const std::string& path) {
  std::string line;
  if (!std::getline(std::ifstream(path), line)) return std::nullopt;
  const auto entry = nlohmann::json::parse(line, nullptr, /*allow_exceptions=*/false);
  if (!entry.is_object()) return "listed in " + path;
  return fmt::format("{}:{}: {}", entry.value("file", ""), entry.value("line", std::uint64_t{0}),
                     entry.value("cause", ""));
}

std::string encode_rejects(std::size_t input, std::uint64_t lines_before,
                           const std::vector<Reject>& rejects) {
  std::string lines;
  for (const Reject& reject : rejects) {
    lines += to_line({{"input", input}, {"line", lines_before + reject.line}, {"cause", reject.cause}});
  }
  return lines;
}

void gather_rejects(const Job& job, const std::vector<Checkpoint>& parts) {
  if (std::ranges::count(parts, 0U, &Checkpoint::skipped_records) == std::ssize(parts)) return;
  PendingFile gathered(gathered_rejects_path(job));
  std::uint64_t written_bytes = 0;
  std::string pending;
  const auto flush = [&] {
    gathered.file().write_at(written_bytes, std::as_bytes(std::span(pending)));
    written_bytes += std::exchange(pending, {}).size();
  };

  // Only a part's first slice can start inside a file, and that is the file in which the parts before it
  // ended.
  std::size_t last_input = job.inputs.size();
  std::uint64_t last_input_lines = 0;
  for (int part = 0; part < std::ssize(parts); ++part) {
    std::ifstream list(part_rejects_path(job, part));
    std::string line;
    for (std::uint64_t i = 0; i < parts[part].skipped_records; ++i) {
      std::getline(list, line);
      const auto entry = nlohmann::json::parse(line, nullptr, /*allow_exceptions=*/false);
      if (!list || !entry.is_object()) {
        throw Error(part_rejects_path(job, part) +
                    ": the list is damaged. Delete the job's folder and run again");
      }
      const std::size_t input = entry.at("input");
      const std::uint64_t number =
          entry.at("line").get<std::uint64_t>() + (input == last_input ? last_input_lines : 0);
      pending +=
          to_line({{"file", job.inputs.at(input).path}, {"line", number}, {"cause", entry.at("cause")}});
      if (pending.size() > kChunkBytes) flush();
    }
    const std::vector<Slice> slices = slices_of_part(job.inputs, part, static_cast<int>(parts.size()));
    if (slices.empty()) continue;
    last_input_lines = parts[part].lines + (slices.back().input == last_input ? last_input_lines : 0);
    last_input = slices.back().input;
  }
  flush();
  gathered.publish();
}

void publish_rejects(const Job& job) {
  if (file_status(gathered_rejects_path(job))) rename_file(gathered_rejects_path(job), rejects_path(job));
}

}  // namespace dcp
