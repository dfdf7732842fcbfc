// These tests hold every row of the table to the rules that a new row could break.
#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "dcp/config/option_table.h"
#include "dcp/config/settings.h"

namespace dcp::config {
namespace {

struct Table : testing::Test {
  bool has_row(const std::string& name, EntryPoints entry_points) const {
    return std::ranges::any_of(table.all_rows(), [&](const Option& row) {
      return (row.entry_points & entry_points) != 0 && std::ranges::contains(row.names, name);
    });
  }

  Settings settings;
  OptionTable table{kBatchesCommand, settings};
};

TEST_F(Table, GivesEachEntryPointOneRowForEachName) {
  std::map<std::string, EntryPoints> taken;
  for (const Option& row : table.all_rows()) {
    for (const std::string& name : row.names) {
      EXPECT_EQ(taken[name] & row.entry_points, 0U) << name;
      taken[name] |= row.entry_points;
    }
  }
}

TEST_F(Table, HasDistinctGroupTitles) {
  std::set<std::string> titles;
  for (const OptionGroup& group : table.groups())
    EXPECT_TRUE(titles.insert(group.title).second) << group.title;
}

TEST_F(Table, ExplainsEachVisibleRowInSentences) {
  for (const Option& row : table.all_rows()) {
    if (row.is_hidden) continue;
    EXPECT_TRUE(row.help.ends_with('.')) << row.name();
    EXPECT_FALSE(row.help.contains("Default:")) << row.name() << " should use default_is()";
  }
}

TEST_F(Table, MentionsOnlyFlagsThatExist) {
  for (const Option& row : table.all_rows()) {
    for (const Words& others : {row.needed, row.excluded}) {
      for (const std::string& other : others)
        EXPECT_TRUE(has_row(other, row.entry_points)) << row.name() << other;
    }
    const std::string text = row.help + " " + row.default_text + " ";
    for (std::size_t at = text.find("--"); at != std::string::npos;) {
      const std::size_t end = text.find_first_of(" .,;:)", at);
      const std::string flag = text.substr(at, end - at);
      EXPECT_TRUE(has_row(flag, kCommands | kPython)) << row.name() << " mentions " << flag;
      at = text.find("--", end);
    }
  }
}

TEST_F(Table, TakesDefaultsFromTheFields) {
  EXPECT_EQ(table.find("--seed")->default_text, "1234");
  EXPECT_EQ(table.find("--overflow")->default_text, "error");
  EXPECT_EQ(table.find("--mid-level-dataset-surplus")->default_text, "0.005");
}

TEST_F(Table, RefusesToSayWhetherAMisspeltRowWasGiven) {
  EXPECT_FALSE(settings.given("--seed"));
  EXPECT_THROW(settings.given("--sede"), std::logic_error);
}

}  // namespace
}  // namespace dcp::config
