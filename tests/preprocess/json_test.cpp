#include <hwy/targets.h>

#include <format>
#include <nlohmann/json.hpp>
#include <random>

#include "input/json/json_record.h"
#include "input/json/json_string.h"
#include "pipeline/output/narrow.h"
#include "support/cpp/scratch.h"

namespace dcp::test {
namespace {

// Runs a test with each kind of vector code that this processor has, the plain one included.
class EveryTarget : public ::testing::TestWithParam<std::int64_t> {
 protected:
  void SetUp() override { hwy::SetSupportedTargetsForTest(GetParam()); }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }
};

std::vector<std::int64_t> supported_targets() {
  std::vector<std::int64_t> targets;
  for (std::int64_t rest = hwy::SupportedTargets(); rest != 0; rest &= rest - 1)
    targets.push_back(rest & -rest);
  return targets;
}
INSTANTIATE_TEST_SUITE_P(Vectors, EveryTarget, ::testing::ValuesIn(supported_targets()));

// The text, or nothing for a fault. What lies past the end must not matter.
std::optional<std::string> unescape(const std::string& quoted, char padding = '"') {
  const std::string padded = quoted + std::string(ByteBuffer::kPadding, padding);
  std::string out(padded.size(), '\0');
  const UnescapedString result =
      unescape_json_string(std::string_view(padded).substr(0, quoted.size()), out.data());
  if (result.fault != nullptr) return std::nullopt;
  EXPECT_EQ(result.read_bytes, quoted.size() - 1);
  return out.substr(0, result.written_bytes);
}

std::optional<std::string> reference(const std::string& quoted) {
  const auto value = nlohmann::json::parse('"' + quoted, nullptr, /*allow_exceptions=*/false);
  return value.is_string() ? std::optional(value.get<std::string>()) : std::nullopt;
}

TEST_P(EveryTarget, UnescapesEveryCodeUnit) {
  std::string text;
  for (int unit = 0; unit < 0x10000; ++unit) {
    if ((unit & 0xF800) == 0xD800) continue;
    text += unit % 3 == 0 ? std::format("\\u{:04X}", unit) : std::format("\\u{:04x}", unit);
    text.append(unit % 7 / 5, 'u');
  }
  EXPECT_TRUE(unescape(text + '"') == reference(text + '"'));
}

TEST_P(EveryTarget, UnescapesRandomMixesAndFindsTheirFaults) {
  const std::vector<std::string> good = {"n",
                                         "u",
                                         "0041",
                                         "é",
                                         "/",
                                         "\\n",
                                         "\\t",
                                         "\\r",
                                         "\\b",
                                         "\\f",
                                         "\\/",
                                         "\\\"",
                                         "\\\\",
                                         "\\\\\\\\",
                                         "\\u0000",
                                         "\\u007f",
                                         "\\u0080",
                                         "\\u07FF",
                                         "\\u0800",
                                         "\\ud7ff",
                                         "\\ud83d\\ude42",
                                         "twenty plain letters"};
  const std::vector<std::string> bad = {"\\x",     "\\u12g4", "\\u+123", "\\u 123", "\\u00:0",
                                        "\\U0041", "\t",      "\x1f",    "\\\n"};
  std::mt19937 random(1);
  for (int round = 0; round < 3000; ++round) {
    std::string text;
    for (auto count = random() % 70; count > 0; --count) {
      text += random() % 200 == 0 ? bad[random() % bad.size()] : good[random() % good.size()];
    }
    ASSERT_EQ(unescape(text + '"', "\"\\0a"[round % 4]), reference(text + '"')) << text;
    ASSERT_EQ(unescape(text.substr(0, random() % (text.size() + 1)), "\"\\0a"[round % 4]), std::nullopt)
        << text;
  }
}

TEST_P(EveryTarget, ReplacesLoneSurrogatesAtEveryPlaceInABlock) {
  for (std::size_t lead = 0; lead < 70; ++lead) {
    const std::string start(lead, 'x');
    EXPECT_EQ(unescape(start + R"(\udc00\ud800\ud83d\ude42\uD800\u0041\udbff")"),
              start + "\uFFFD\uFFFD🙂\uFFFDA\uFFFD");
  }
}

TEST_P(EveryTarget, NarrowsIdsAndNeverWrapsOne) {
  for (std::size_t count = 0; count < 40; ++count) {
    std::vector<std::int32_t> ids(count);
    for (std::size_t i = 0; i < count; ++i) ids[i] = static_cast<std::int32_t>(65535 - 1601 * i);
    std::vector<std::uint16_t> out(count);
    EXPECT_TRUE(narrow_ids(ids, out.data()));
    EXPECT_TRUE(std::ranges::equal(ids, out));
    for (std::int32_t& id : ids) {
      const std::int32_t kept = std::exchange(id, count % 2 == 0 ? 65536 : -1);
      EXPECT_FALSE(narrow_ids(ids, out.data()));
      id = kept;
    }
  }
}

// Damages valid records at random: dcp must accept exactly those that another parser does, with its text.
TEST(JsonRecord, AgreesWithAnotherParserOnDamagedRecords) {
  const std::string filler(48, '7');
  const std::vector<std::string> records = {
      R"({"text": "a\nb", "n": [1.5e3, -2, true, null, {"text": 1}]})",
      std::format(R"({{"{0}": "{0}", "text": ["{0}\"", "0", "{1}", "é{0}{0}"], "x": {{"text": "{0}"}}}})",
                  filler, filler.substr(1)),
      std::format(R"({{"text": "{0}{0}{0}", "id": 12, "text": "0{1}", "y": "{0}{0}\\"}})", filler,
                  std::string(47, ' '))};
  constexpr std::string_view kAlphabet = "\"\"\\{}[]:, 0-e.\xC3\t";
  SpareMemory spare;
  JsonRecordParser parser({"text"}, spare);
  std::mt19937 random(2);
  int accepted = 0;
  for (int round = 0; round < 6000; ++round) {
    std::string line = records[round % records.size()];
    for (auto edits = random() % 3; edits > 0; --edits) {
      line.replace(random() % line.size(), random() % 2, random() % 2,
                   kAlphabet[random() % kAlphabet.size()]);
    }
    std::optional<std::vector<std::string>> expected;
    try {
      const nlohmann::json text = nlohmann::json::parse(line).at("text");
      expected = (text.is_array() ? text : nlohmann::json::array({text})).get<std::vector<std::string>>();
    } catch (const nlohmann::json::exception& error) {
      if (error.id == 406) continue;  // A number too large for that parser.
    }
    const std::string padded = line + std::string(ByteBuffer::kPadding, '}');
    std::optional<std::vector<std::string>> found;
    try {
      const Record& record = *or_throw(parser.parse(std::string_view(padded).substr(0, line.size())));
      found.emplace(record.fields[0].begin(), record.fields[0].end());
      ++accepted;
    } catch (const BadRecord&) {
      found.reset();
    }
    ASSERT_EQ(found, expected) << line;
  }
  EXPECT_GT(accepted, 2000);
  EXPECT_LT(accepted, 5500);
}

}  // namespace
}  // namespace dcp::test
