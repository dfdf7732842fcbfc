#include <algorithm>
#include <format>
#include <random>
#include <thread>

#include "dcp/add_checksums.h"
#include "dcp/checked_reader.h"
#include "dcp/indexed_dataset.h"
#include "dcp/internal/dataset_draft.h"
#include "support/cpp/scratch.h"

namespace dcp::test {
namespace {

using Tokens = std::vector<std::uint16_t>;

std::vector<Tokens> random_documents(int count, int longest, unsigned seed = 1) {
  std::mt19937 random(seed);
  std::vector<Tokens> documents(count);
  for (int i = 0; i < count; ++i) {
    documents[i].resize(i * 7919 % longest);  // The same for every seed.
    std::ranges::generate(documents[i], [&] { return static_cast<std::uint16_t>(random()); });
  }
  return documents;
}

void write_documents(const std::string& prefix, const std::vector<Tokens>& documents) {
  DatasetWriter writer(prefix, DType::kUInt16);
  for (const Tokens& tokens : documents) {
    writer.add_sequence<std::uint16_t>(tokens);
    writer.end_document();
  }
  writer.finish();
}

// One document, as a draft takes it.
struct OneDocument {
  explicit OneDocument(const Tokens& given)
      : tokens(given), length(static_cast<std::int32_t>(given.size())) {}
  DocumentBlock view() const { return {std::as_bytes(tokens), {&length, 1}, {&sequences, 1}}; }

  std::span<const std::uint16_t> tokens;
  std::int32_t length;
  std::uint32_t sequences = 1;
};

void flip_bit(const std::string& path, std::uint64_t bit) {
  const File file = File::open_for_update(path);
  std::byte byte{};
  file.read_at(bit / 8, {&byte, 1});
  byte ^= std::byte{1} << (bit % 8);
  file.write_at(bit / 8, {&byte, 1});
}

void write_over(const std::string& path, const std::string& contents) {
  File::open_for_update(path).write_at(0, std::as_bytes(std::span(contents)));
}

CheckedReader open_checked(const std::string& prefix, PairFile file, Access access) {
  auto checksums = BlockChecksums::find(prefix, std::filesystem::file_size(prefix + ".idx"),
                                        std::filesystem::file_size(prefix + ".bin"), access);
  if (!checksums) throw std::logic_error("there are no checksums");
  FileReader data(File::open(checksums->path_of(file)), access);
  return {std::move(data), file, std::make_shared<BlockChecksums>(std::move(*checksums))};
}

std::string read(const CheckedReader& reader, std::uint64_t offset, std::size_t size) {
  std::string bytes(size, '\0');
  reader.read(offset, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

TEST(CheckedReader, ReturnsAnyRangeAndRefusesJustThoseThatTouchADamagedBlock) {
  const Scratch scratch;
  write_documents(scratch / "d", random_documents(4001, 200));
  std::mt19937 random(1);
  for (const PairFile file : {PairFile::kIdx, PairFile::kBin}) {
    const std::string path = scratch / (file == PairFile::kIdx ? "d.idx" : "d.bin");
    const std::string good = read_file(path);
    const std::uint64_t block = block_bytes_of(file);
    for (const Access access : {Access::kMapped, Access::kMappedScattered, Access::kPread}) {
      const CheckedReader reader = open_checked(scratch / "d", file, access);
      EXPECT_TRUE(read(reader, 0, good.size()) == good);
      EXPECT_THAT([&] { read(reader, good.size() - 1, 2); }, FailsWith(path, "cannot read 2 bytes"));
      EXPECT_THAT([&] { read(reader, ~0ULL, 2); }, FailsWith(path, "cannot read 2 bytes"));
      for (int round = 0; round < 300; ++round) {
        const std::uint64_t size = 1 + random() % std::min<std::size_t>(good.size(), 4 << random() % 19);
        const std::uint64_t offset =
            round % 9 == 0 ? good.size() - size : random() % (good.size() - size + 1);
        const std::uint64_t near = offset + random() % (size + 4 * block);
        const std::uint64_t damaged = std::clamp(near, 2 * block, good.size() - 1 + 2 * block) - 2 * block;
        flip_bit(path, 8 * damaged + round % 8);
        if (damaged / block >= offset / block && damaged / block <= (offset + size - 1) / block) {
          EXPECT_THAT([&] { read(reader, offset, size); },
                      FailsWith(path, std::format("offset {} ", damaged / block * block)));
        } else {
          EXPECT_TRUE(read(reader, offset, size) == good.substr(offset, size));
        }
        flip_bit(path, 8 * damaged + round % 8);
      }
    }
  }
}

TEST(CheckedReader, RefusesAnotherDatasetWrittenOverWithItsChecksums) {
  const Scratch scratch;
  write_documents(scratch / "d", random_documents(50, 200, 1));
  write_documents(scratch / "other", random_documents(50, 200, 2));
  const CheckedReader reader = open_checked(scratch / "d", PairFile::kBin, Access::kMapped);
  for (const char* name : {".bin", ".dcp/checksums"})
    write_over(scratch / "d" + name, read_file(scratch / "other" + name));
  EXPECT_THAT([&] { read(reader, 2000, 10); }, FailsWith("was replaced"));
  EXPECT_NO_THROW(read(open_checked(scratch / "d", PairFile::kBin, Access::kMapped), 2000, 10));
}

TEST(IndexedDataset, BlamesEveryFlippedBitOnItsOwnFile) {
  const Scratch scratch;
  write_documents(scratch / "d", random_documents(17, 80));
  const auto read_all = [&] {
    const IndexedDataset dataset(scratch / "d");
    for (std::uint64_t d = 0; d < dataset.index().document_count(); ++d) dataset.document(d);
    dataset.index().checksums()->check_own_file();
  };
  read_all();
  for (const std::string name : {"d.idx", "d.bin", "d.dcp/checksums"}) {
    const std::string path = scratch / name;
    for (std::uint64_t bit = 0; bit < 8 * std::filesystem::file_size(path); bit += 5) {
      flip_bit(path, bit);
      ASSERT_THAT(read_all,
                  FailsWith(path + (name.ends_with("sums") ? ": this checksum file" : ": the block")))
          << bit;
      flip_bit(path, bit);
    }
  }
}

TEST(IndexedDataset, ReadsOnlyWithinAPlace) {
  const Scratch scratch;
  write_documents(scratch / "d", {{1}, {2, 3, 4}, {5}});
  const IndexedDataset dataset(scratch / "d");
  Tokens out(2);
  const auto read_from = [&](std::uint64_t first) {
    dataset.read(dataset.find(1), first, std::as_writable_bytes(std::span(out)));
  };
  read_from(1);
  EXPECT_EQ(out, (Tokens{3, 4}));
  for (const std::uint64_t first : {2, 4}) EXPECT_THAT([&] { read_from(first); }, FailsWith("has 3 tokens"));
}

TEST(BlockChecksums, AreTheSameHoweverTheTokensArrive) {
  const Scratch scratch;
  for (const int longest : {2, 300, 5000}) {
    const std::vector<Tokens> documents = random_documents(700, longest);
    write_documents(scratch / "serial", documents);
    DatasetWriter writer(scratch / "shuffled", DType::kUInt16);
    std::vector<std::pair<DatasetCounts, OneDocument>> blocks;
    blocks.reserve(documents.size());
    for (const Tokens& tokens : documents)
      blocks.emplace_back(writer.reserve(OneDocument(tokens).view()), tokens);
    std::ranges::shuffle(blocks, std::mt19937(1));
    {
      const auto write_half = [&](std::size_t first) {
        for (std::size_t i = first; i < blocks.size(); i += 2)
          writer.write(blocks[i].first, blocks[i].second.view());
      };
      const std::jthread even(write_half, 0);
      const std::jthread odd(write_half, 1);
    }
    writer.finish();
    const std::string expected = read_file(checksums_path(scratch / "serial"));
    EXPECT_TRUE(read_file(checksums_path(scratch / "shuffled")) == expected);
    remove_tree(scratch / "shuffled.dcp");
    EXPECT_EQ(add_checksums({scratch / "shuffled"}).at(0).error, "");
    EXPECT_TRUE(read_file(checksums_path(scratch / "shuffled")) == expected);
  }
}

// The writer replays its scratch file 60 MiB of tokens at a time.
TEST(BlockChecksums, CoverFilesThatEndAtOrNearAnyBoundary) {
  const Scratch scratch;
  for (const std::size_t bytes :
       {0, 2, 1024, 1026, 15 << 10, (15 << 10) + 2, (60 << 20) - 2, (60 << 20) + 2}) {
    write_documents(scratch / "d", {Tokens(bytes / 2, 7)});
    EXPECT_EQ(read(open_checked(scratch / "d", PairFile::kBin, Access::kMapped), 0, bytes).size(), bytes);
  }
}

TEST(BlockChecksums, SurviveReopeningADraftWhateverBecameOfTheirScratchFile) {
  const std::vector<Tokens> documents = random_documents(40, 3000);
  for (const std::string_view fate : {"kept", "lost", "cut", "damaged", "damaged with the tokens"}) {
    SCOPED_TRACE(fate);
    const Scratch scratch;
    DraftExtent kept;
    {
      DatasetDraft draft(scratch / "draft", DType::kUInt16);
      for (std::size_t i = 0; i < 30; ++i) {
        // What comes after the checkpoint differs from what the next run writes.
        const OneDocument block(documents[i < 20 ? i : i % 7]);
        const DraftExtent extent = draft.write(draft.reserve(block.view()), block.view());
        if (i < 20) kept.append(extent);
      }
      draft.sync(kept);
    }
    const std::string crcs = scratch / "draft/token-crcs";
    ASSERT_TRUE(file_status(crcs));
    if (fate == "lost") remove_file(crcs);
    if (fate == "cut") std::filesystem::resize_file(crcs, 9);
    if (fate.starts_with("damaged")) flip_bit(crcs, 99);
    if (fate.ends_with("tokens")) {
      flip_bit(scratch / "draft/tokens", 99);
      EXPECT_THAT([&] { DatasetDraft(scratch / "draft", DType::kUInt16, false, kept); },
                  FailsWith("damaged"));
      continue;
    }
    DatasetDraft draft(scratch / "draft", DType::kUInt16, false, kept);
    for (std::size_t i = 20; i < documents.size(); ++i) {
      const OneDocument block(documents[i]);
      kept.append(draft.write(draft.reserve(block.view()), block.view()));
    }
    draft.seal(kept, {});
    DatasetDraft::publish(scratch / "draft", scratch / "resumed");
    write_documents(scratch / "whole", documents);
    EXPECT_EQ(read_file(checksums_path(scratch / "resumed")), read_file(checksums_path(scratch / "whole")));
  }
}

TEST(AddChecksums, LeavesADatasetThatIsBeingWrittenToItsWriter) {
  const Scratch scratch;
  write_documents(scratch / "d", {{1, 2}});
  remove_tree(scratch / "d.dcp");
  DatasetWriter writer(scratch / "d", DType::kUInt16);
  EXPECT_THAT(add_checksums({scratch / "d"}).at(0).error, ::testing::HasSubstr("another job is writing"));
  writer.add_sequence<std::uint16_t>(Tokens{3, 4});
  writer.end_document();
  writer.finish();
  EXPECT_THAT(IndexedDataset(scratch / "d").document(0), ::testing::ElementsAre(3, 4));
}

}  // namespace
}  // namespace dcp::test
