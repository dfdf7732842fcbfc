// Injects a fault into each storage operation of a writer and of a merge, one operation at a time.
#include <functional>

#include "dcp/dataset_writer.h"
#include "dcp/inspect.h"
#include "dcp/merge.h"
#include "support/cpp/faulty_storage.h"
#include "support/cpp/scratch.h"

namespace dcp::test {
namespace {

using TokenIds = std::vector<std::int64_t>;

void write_one_document(const std::string& prefix, const TokenIds& ids) {
  DatasetWriter writer(prefix, DType::kInt64);
  writer.add_sequence<std::int64_t>(ids);
  writer.end_document();
  writer.finish();
}

// Returns nothing if there is no .idx file. Otherwise the dataset must be whole.
std::optional<TokenIds> verified_tokens(const std::string& prefix) {
  if (!file_status(prefix + ".idx")) return std::nullopt;
  const IndexedDataset dataset(prefix);
  EXPECT_NE(dataset.index().checksums(), nullptr);
  verify_contents(dataset, read_manifest(prefix), 100);
  TokenIds ids;
  for (std::uint64_t i = 0; i < dataset.index().document_count(); ++i) ids.append_range(dataset.document(i));
  return ids;
}

class FaultInjection : public ::testing::TestWithParam<Fault> {
 protected:
  // `replace` writes the tokens 1 to 4 to `output_`, where another dataset of the same size already is.
  void check_each_operation(const std::function<void()>& replace) const {
    const TokenIds old_ids = {5, 6, 7, 8};
    const TokenIds new_ids = {1, 2, 3, 4};
    int failures = 0;
    for (std::int64_t operation = 0;; ++operation) {
      SCOPED_TRACE(operation);
      {
        const FaultyStorage without_syncs(scratch_.root(), Fault::kError, INT64_MAX);
        write_one_document(output_, old_ids);  // This also shows that the last failure blocks no writer.
      }
      bool has_failed = false;
      {
        const FaultyStorage storage(scratch_.root(), GetParam(), operation);
        try {
          replace();
        } catch (const Error& error) {
          has_failed = true;
          EXPECT_THAT(error.what(), ::testing::AllOf(::testing::HasSubstr(scratch_.root()),
                                                     ::testing::HasSubstr("Input/output error")));
        }
        if (!storage.has_injected()) break;
      }
      const std::optional<TokenIds> found = verified_tokens(output_);
      EXPECT_TRUE(found == new_ids || (has_failed && (!found || found == old_ids)));
      failures += has_failed ? 1 : 0;
    }
    EXPECT_EQ(verified_tokens(output_), new_ids);
    EXPECT_GT(failures, 40);
  }

  const Scratch scratch_;
  const std::string output_ = scratch_ / "output";
};

TEST_P(FaultInjection, AWriterLeavesAWholeDatasetOrNone) {
  check_each_operation([&] { write_one_document(output_, {1, 2, 3, 4}); });
}

TEST_P(FaultInjection, AMergeLeavesAWholeDatasetOrNone) {
  write_one_document(scratch_ / "parts/a", {1, 2, 3});
  write_one_document(scratch_ / "parts/b", {4});
  MergeOptions options{{scratch_ / "parts"}, output_};
  options.overwrite = true;
  check_each_operation([&] { merge_datasets(options); });
}

INSTANTIATE_TEST_SUITE_P(EachFault, FaultInjection, ::testing::Values(Fault::kLostReply, Fault::kCrash));

TEST(MergeFaults, AFlippedBitInAnInputIsNeverPublished) {
  const Scratch scratch;
  write_one_document(scratch / "a", {1, 2, 3});
  const FaultyStorage storage(scratch.root(), Fault::kFlippedBit, 0);
  EXPECT_THAT([&] { merge_datasets({{scratch / "a"}, scratch / "all"}); }, FailsWith("a"));
  EXPECT_FALSE(file_status(scratch / "all.idx"));
}

TEST(WriterPrefix, NamesTheFilesThatReadersOpenEvenAfterAChdir) {
  const Scratch scratch;
  const std::filesystem::path start = std::filesystem::current_path();
  create_directories(scratch / "real/inner");
  std::filesystem::create_directory_symlink("real/inner", scratch / "link");
  for (const std::string prefix : {"a", "real/", "real/.", "real/..", "", "link/../b", "./real//c"}) {
    SCOPED_TRACE(prefix);
    std::filesystem::current_path(scratch.root());
    DatasetWriter writer(prefix, DType::kInt64);
    std::filesystem::current_path(start);
    writer.add_sequence<std::int64_t>(TokenIds{1});
    writer.end_document();
    writer.finish();
    EXPECT_EQ(verified_tokens(scratch / prefix), TokenIds{1});
  }
}

}  // namespace
}  // namespace dcp::test
