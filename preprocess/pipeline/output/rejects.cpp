#include "pipeline/output/rejects.h"

#include <format>

#include "dcp/internal/stored_json.h"
#include "dcp/internal/work_path.h"

namespace dcp {
namespace {

// File names and causes need not be UTF-8.
std::string to_line(const nlohmann::ordered_json& entry) {
  return entry.dump(-1, ' ', false, nlohmann::ordered_json::error_handler_t::replace) + "\n";
}

// Reads a list from its start, in little memory.
class EntryReader {
 public:
  explicit EntryReader(const std::string& path) : file_(File::open(path)) {}

  StoredJson next() {
    std::size_t end = 0;
    while ((end = text_.find('\n', start_)) == std::string::npos) {
      std::string more(kChunkBytes, '\0');
      more.resize(file_.read(std::as_writable_bytes(std::span(more))));
      if (more.empty()) return {};
      text_ = text_.substr(std::exchange(start_, 0)) + more;
    }
    const std::size_t start = std::exchange(start_, end + 1);
    return parse_stored_json(std::string_view(text_).substr(start, end - start));
  }

 private:
  File file_;
  std::string text_;
  std::size_t start_ = 0;
};

[[noreturn]] void fail_damaged(const std::string& path) {
  throw Error(path + ": the list is damaged. Delete the job's folder and run again");
}

}  // namespace

std::string gathered_rejects_path(const Job& job) { return job.directory() + "/rejects.jsonl"; }

std::string part_rejects_path(const Job& job, int part) { return job.part_directory(part) + "/rejects"; }

std::string rejects_path(const Job& job) {
  // A merged dataset and shards of other input can stand at one prefix.
  return sidecar_directory(job.prefixes[0]) + (job.options.merge ? "/rejects.jsonl" : "/shard-rejects.jsonl");
}

std::optional<std::string> first_reject(const std::string& path) try {
  if (!file_status(path)) return std::nullopt;
  const StoredJson entry = EntryReader(path).next();
  return std::format("{}:{}: {}", entry.at("file").get<std::string>(), entry.at("line").get<std::uint64_t>(),
                     entry.at("cause").get<std::string>());
} catch (const StoredJson::exception&) {
  return "listed in " + path;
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

  const std::vector<PartStart> starts = find_part_starts(job, parts);
  for (int part = 0; part < std::ssize(parts); ++part) {
    const std::string path = part_rejects_path(job, part);
    std::optional<EntryReader> list;
    for (std::uint64_t i = 0; i < parts[part].skipped_records; ++i) try {
        const StoredJson entry = (list ? *list : list.emplace(path)).next();
        const std::size_t input = entry.at("input");
        if (input >= job.inputs.size()) fail_damaged(path);
        const std::uint64_t number = entry.at("line").get<std::uint64_t>() + starts[part].lines_before(input);
        pending += to_line({{"file", job.inputs[input].path},
                            {"line", number},
                            {"cause", entry.at("cause").get<std::string>()}});
        if (pending.size() > kChunkBytes) flush();
      } catch (const StoredJson::exception&) {
        fail_damaged(path);
      }
  }
  flush();
  gathered.publish();
}

void publish_rejects(const Job& job) {
  if (file_status(gathered_rejects_path(job))) publish_file(gathered_rejects_path(job), rejects_path(job));
}

}  // namespace dcp
