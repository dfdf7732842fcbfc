#include "dcp/config/command_line.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "dcp/config/keywords.h"
#include "dcp/config/settings.h"

namespace dcp::config {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

Settings parsed(EntryPoint command, const Words& arguments) {
  Settings settings;
  OptionTable table(command, settings);
  parse_command_line(table, arguments);
  return settings;
}

DataOptions parsed_data(const Words& arguments) { return parsed(kBatchesCommand, arguments).loader.data; }

TEST(CommandLine, TheLastUseOfAFlagCounts) {
  const DataOptions data = parsed_data({"--seed", "1", "--data-path", "a", "b", "--dataloader-type", "cyclic",
                                        "--seed=2", "--data-path", "c", "d", "--dataloader-type", "single"});
  EXPECT_EQ(data.seed, 2);
  EXPECT_THAT(data.data_path, ElementsAre("c", "d"));
  EXPECT_THROW(parsed_data({"--seed", "x", "--seed", "2"}), UsageError);
}

TEST(CommandLine, InputsAddUpAndStayAsTheyWereTyped) {
  const Settings settings =
      parsed(kPreprocessCommand, {"--input", "[a,b]", "-", "--json-key", "x", "--input", "c,d"});
  EXPECT_THAT(settings.preprocess.inputs, ElementsAre("[a,b]", "-", "c,d"));
  EXPECT_THAT(settings.preprocess.json_keys, ElementsAre("x"));
}

TEST(CommandLine, ASwitchInvertsItsField) {
  EXPECT_FALSE(parsed(kBatchesCommand, {"--no-mmap-bin-files", "--no-mmap-bin-files"}).loader.mmap_bin_files);
  EXPECT_TRUE(parsed_data({"--sft"}).sft);
  EXPECT_FALSE(parsed_data({"--sft=false"}).sft);
}

TEST(CommandLine, ListsOfIntegersMayHaveCommas) {
  EXPECT_THAT(parsed_data({"--phase-transition-iterations", "1,2", "3"}).phase_transition_iterations,
              ElementsAre(1, 2, 3));
}

TEST(CommandLine, SizesHaveDecimalAndBinaryUnits) {
  const auto bytes = [](const char* size) {
    return parsed_data({"--memory-budget", size}).memory_budget_bytes;
  };
  EXPECT_EQ(bytes("123"), 123U);
  EXPECT_EQ(bytes("2k"), 2000U);
  EXPECT_EQ(bytes("16 GB"), 16'000'000'000U);
  EXPECT_EQ(bytes("3MiB"), 3U << 20);
  for (const char* wrong : {"1.5GB", "-1", "2 parsecs", "17EiB", "99999999999999999999"})
    EXPECT_THROW(bytes(wrong), UsageError) << wrong;
}

TEST(CommandLine, AValueMayBeOptional) {
  const auto count = [](const Words& arguments) {
    Settings settings;
    OptionTable table(kBatchesCommand, settings);
    int value = 0;
    table.add("--count", value, "").if_bare("3");
    parse_command_line(table, arguments);
    return value;
  };
  EXPECT_EQ(count({}), 0);
  EXPECT_EQ(count({"--count", "--json"}), 3);
  EXPECT_EQ(count({"--count", "5"}), 5);
}

TEST(CommandLine, RowsMayNeedOrExcludeEachOther) {
  EXPECT_THAT([] { parsed(kPreprocessCommand, {"--input", "a", "--task-index", "0"}); },
              ThrowsMessage<UsageError>(HasSubstr("--task-index needs --task-count")));
  EXPECT_THAT([] { parsed(kInspectCommand, {"a", "--verify", "--add-checksums"}); },
              ThrowsMessage<UsageError>(HasSubstr("--add-checksums cannot be used with --verify")));
}

TEST(Keywords, MessagesNameThem) {
  EXPECT_EQ(with_keywords("--seq-length 7 is odd (see --split)."), "seq_length 7 is odd (see split).");
  EXPECT_EQ(with_keywords("give --overwrite, --no-merge or --on-error skip"),
            R"(give overwrite=True, merge=False or on_error="skip")");
  EXPECT_EQ(with_keywords("give --overflow truncate, drop or split"),
            "give overflow truncate, drop or split");
}

TEST(Keywords, CommandsAndFileNamesKeepTheirDashes) {
  EXPECT_EQ(with_keywords("Make it with dcp-preprocess --sft, or give --use-varlen-dataset"),
            "Make it with dcp-preprocess --sft, or give use_varlen_dataset=True");
  for (const char* message :
       {"run dcp-merge --input a.b --output-prefix NEW", "models--seed/x", "data/--seed is missing",
        "see --seed.bin", R"("--seed" is no number)", "try --dry-run", "-- --- --"}) {
    EXPECT_EQ(with_keywords(message), message);
  }
}

}  // namespace
}  // namespace dcp::config
