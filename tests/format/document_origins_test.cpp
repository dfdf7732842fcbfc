#include <format>
#include <random>

#include "dcp/internal/dataset_draft.h"
#include "dcp/origins.h"
#include "support/cpp/scratch.h"

namespace dcp::test {
namespace {

using Origins = std::vector<std::optional<DocumentOrigin>>;

// Writes a dataset of empty documents.
void write_with_origins(const std::string& prefix, std::size_t documents,
                        const std::function<void(OriginsWriter&)>& add) {
  DatasetDraft draft(prefix + "-draft", DType::kUInt16);
  const std::vector<std::uint32_t> sequences(documents);
  const DocumentBlock block{{}, {}, sequences};
  add(draft.origins());
  draft.seal(draft.write(draft.reserve(block), block), {});
  DatasetDraft::publish(prefix + "-draft", prefix);
}

TEST(DocumentOrigins, AreFoundAsWrittenHoweverTheyWereDividedIntoRuns) {
  const Scratch scratch;
  std::mt19937_64 random(1);
  std::vector<OriginRun> runs;
  Origins expected;
  const auto name_of_file = [](const OriginRun& run) { return std::format("file {}", run.file); };
  for (OriginRun run{.line = 1}; runs.size() < 30'000; run.line = run.last_line() + random() % 3) {
    if (random() % 20 == 0) expected.resize(expected.size() + 2);
    if (random() % 20 == 0) run.file = random() % 200;
    if (random() % 20 == 0) run.line = random() >> (1 + random() % 63);
    run = {expected.size(), 1 + random() % 6, run.file, run.line, random() % 3};
    runs.push_back(run);
    for (std::uint64_t i = 0; i < run.count; ++i)
      expected.emplace_back(DocumentOrigin{name_of_file(run), run.line + i * run.step});
  }
  expected.emplace_back();
  write_with_origins(scratch / "runs", expected.size(), [&](OriginsWriter& writer) {
    for (const OriginRun& run : runs) writer.add(run, name_of_file(run));
  });
  write_with_origins(scratch / "singly", expected.size(), [&](OriginsWriter& writer) {
    for (std::uint64_t i = 0; i < expected.size(); ++i) {
      if (const auto& origin = expected[i]) writer.add({i, 1, 0, origin->line}, origin->file);
    }
  });
  EXPECT_TRUE(read_file(origins_path(scratch / "runs")) == read_file(origins_path(scratch / "singly")));
  const DocumentOrigins origins(scratch / "runs");
  for (std::uint64_t i = 0; i < expected.size(); i += 1 + random() % 9)
    ASSERT_EQ(origins.find(i), expected[i]) << i;
  EXPECT_EQ(origins.find(expected.size() - 1), std::nullopt);
  EXPECT_EQ(origins.find(UINT64_MAX), std::nullopt);
}

TEST(DocumentOrigins, ALaterVersionOrARunPastTheEndIsRefused) {
  const Scratch scratch;
  const std::string prefix = scratch / "d";
  write_with_origins(prefix, 2, [](OriginsWriter& writer) { writer.add({0, 3, 0, 1, 1}, "in"); });
  EXPECT_THAT([&] { return DocumentOrigins(prefix); }, FailsWith("d.dcp/origins", "past the end"));
  std::string later = read_file(origins_path(prefix));
  later[8] = 2;
  Checksum checksum;
  checksum.append(std::as_bytes(std::span(later)));
  attach_origins(scratch.write("later", later), checksum, prefix);
  EXPECT_THAT([&] { return DocumentOrigins(prefix); }, FailsWith("Upgrade dcp"));
}

}  // namespace
}  // namespace dcp::test
