#include "dcp/internal/stored_json.h"

#include "support/cpp/scratch.h"

namespace dcp::test {
namespace {

template <typename T>
T read_as(std::string_view text) {
  return parse_stored_json(text).get<T>();
}

TEST(StoredJson, AnIntegerTakesOnlyTheNumbersThatItHolds) {
  EXPECT_EQ(read_as<std::uint64_t>("18446744073709551615"), UINT64_MAX);
  EXPECT_EQ(read_as<std::int64_t>("-9223372036854775808"), INT64_MIN);
  EXPECT_EQ(read_as<DType>("8"), DType::kUInt16);
  for (const char* text : {"1e300", "-1e300", "1.5", "18446744073709551616", "-1", "true", "null", "\"1\""}) {
    EXPECT_THAT([&] { read_as<std::uint64_t>(text); }, FailsWith<StoredJson::exception>("whole number"))
        << text;
  }
  EXPECT_THROW(read_as<std::int64_t>("9223372036854775808"), StoredJson::exception);
  EXPECT_THROW(read_as<std::vector<std::int32_t>>("[1, 2147483648]"), StoredJson::exception);
  EXPECT_THROW(read_as<std::optional<std::int32_t>>("0.5"), StoredJson::exception);
  EXPECT_THROW(read_as<NamedCounts>(R"({"a": -1})"), StoredJson::exception);
  EXPECT_THROW(read_as<Checksum>(R"({"size_bytes": 1, "crc32": 4294967296})"), StoredJson::exception);
  EXPECT_THROW(read_as<DType>("264"), StoredJson::exception);
  EXPECT_THROW(parse_stored_json(R"({"a": 1e300})").value("a", 0), StoredJson::exception);
}

TEST(StoredJson, DeepNestingIsRefused) {
  const auto nested = [](std::size_t depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  const auto nested_cbor = [](std::size_t depth) { return std::string(depth - 1, '\x81') + '\x80'; };
  EXPECT_EQ(parse_stored_json(nested(32)), parse_stored_cbor(nested_cbor(32)));
  for (const std::size_t depth : {33, 100'000}) {
    EXPECT_THAT([&] { parse_stored_json(nested(depth)); }, FailsWith<StoredJson::exception>("32 levels"));
    EXPECT_THAT([&] { parse_stored_cbor(nested_cbor(depth)); },
                FailsWith<StoredJson::exception>("32 levels"));
  }
}

}  // namespace
}  // namespace dcp::test
