#include "files/pin.h"

#include "dcp/error.h"
#include "dcp/internal/stored_json.h"

namespace dcp::index {
namespace {

constexpr int kPinVersion = 1;

[[noreturn]] void fail_unreadable() {
  throw UsageError(
      "this pin of a job's data is damaged, or comes from a later dcp. Open the data without it");
}

}  // namespace

// CBOR, because a path need not be UTF-8.
std::string Pin::encode() const {
  std::vector<std::uint64_t> inodes;
  for_each_stamp(record, [&](const Stamp& stamp) { inodes.push_back(stamp.inode); });
  std::string bytes;
  StoredJson::to_cbor({{"version", kPinVersion},
                       {"directory", start.path},
                       {"time_ns", std::chrono::nanoseconds(time.time_since_epoch()).count()},
                       {"record_name", record_name},
                       {"record", to_json(record)},
                       {"inodes", inodes}},
                      bytes);
  return bytes;
}

Pin Pin::decode(std::string_view bytes) try {
  const auto json = parse_stored_cbor(bytes);
  if (json.at("version") != kPinVersion) fail_unreadable();
  std::optional<Record> record = parse_record(json.at("record").get<std::string>(), "a pin");
  if (!record) fail_unreadable();
  std::size_t next = 0;
  for_each_stamp(*record, [&](Stamp& stamp) { stamp.inode = json.at("inodes").at(next++); });
  const std::chrono::nanoseconds since_epoch(json.at("time_ns").get<std::int64_t>());
  return {{json.at("directory")},
          std::chrono::system_clock::time_point(since_epoch),
          json.at("record_name"),
          std::move(*record)};
} catch (const StoredJson::exception&) {
  fail_unreadable();
}

}  // namespace dcp::index
