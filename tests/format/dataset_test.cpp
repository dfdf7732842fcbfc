#include <random>
#include <thread>

#include "dcp/dataset_writer.h"
#include "dcp/indexed_dataset.h"
#include "support/cpp/scratch.h"

namespace dcp::test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using Document = std::vector<std::vector<int>>;

Manifest write_dataset(const std::string& prefix, const std::vector<Document>& documents,
                       DType dtype = DType::kUInt16, const Provenance& provenance = {}) {
  DatasetWriter writer(prefix, dtype);
  for (const Document& document : documents) {
    for (const std::vector<int>& sequence : document) {
      visit_dtype(dtype, [&]<typename T>(T) {
        writer.add_sequence<T>(std::vector<T>(sequence.begin(), sequence.end()));
      });
    }
    writer.end_document();
  }
  return writer.finish(provenance);
}

template <typename... Values>
std::string packed(Values... values) {
  return (std::string(reinterpret_cast<const char*>(&values), sizeof(values)) + ...);
}

const std::string kMagic("MMIDIDX\0\0", 9);

Checksum checksum_of(const std::string& path) {
  const std::string contents = read_file(path);
  Checksum checksum;
  checksum.append(std::as_bytes(std::span(contents)));
  return checksum;
}

TEST(Dataset, HasMegatronsBytes) {
  const Scratch scratch;
  const Manifest manifest = write_dataset(scratch / "d", {{{1, 2, 3}}, {}, {{4}, {5, 6}}});
  EXPECT_EQ(read_file(scratch / "d.bin"), std::string("\1\0\2\0\3\0\4\0\5\0\6\0", 12));
  EXPECT_EQ(read_file(scratch / "d.idx"),
            kMagic + packed(1L, '\10', 3L, 4L, 3, 1, 2, 0L, 6L, 8L, 0L, 1L, 1L, 3L));
  EXPECT_EQ(manifest.counts,
            (DatasetCounts{.documents = 3, .empty_documents = 1, .sequences = 3, .tokens = 6}));
  EXPECT_EQ(manifest.bin, checksum_of(scratch / "d.bin"));
  EXPECT_EQ(manifest.idx, checksum_of(scratch / "d.idx"));
  EXPECT_THAT(scratch.entries(),
              ElementsAre("d.bin", "d.dcp", "d.dcp/checksums", "d.dcp/manifest.json", "d.idx"));
}

TEST(Dataset, EveryDtypeReadsBackThroughBothKindsOfAccess) {
  const Scratch scratch;
  for (std::uint8_t code = 1; code <= 8; ++code) {
    write_dataset(scratch / "d", {{{1, 127}, {}, {3}}, {}, {{9}}}, DType{code});
    for (const Access access : {Access::kMapped, Access::kPread}) {
      const IndexedDataset dataset(scratch / "d", access);
      EXPECT_EQ(dataset.index().dtype(), dtype_named(name_of(DType{code})));
      EXPECT_EQ(dataset.index().token_count(), 4);
      EXPECT_THAT(dataset.document(0), ElementsAre(1, 127, 3));
      EXPECT_THAT(dataset.document(1), IsEmpty());
      EXPECT_THAT(dataset.sequence(3), ElementsAre(9));
      EXPECT_THAT([&] { dataset.sequence(4); }, FailsWith("no sequence 4"));
      EXPECT_THAT([&] { dataset.document(3); }, FailsWith("no document 3"));
    }
  }
}

TEST(Dataset, MayBeEmpty) {
  const Scratch scratch;
  write_dataset(scratch / "d", {});
  EXPECT_EQ(IndexedDataset(scratch / "d").index().document_count(), 0);
}

TEST(Dataset, KeepsModes) {
  const Scratch scratch;
  DatasetWriter writer(scratch / "d", DType::kInt32, /*multimodal=*/true);
  writer.add_sequence<std::int32_t>(std::vector{7}, 2);
  writer.add_sequence<std::int32_t>(std::vector{8}, -1);
  writer.end_document();
  writer.finish();
  const DatasetIndex index(scratch / "d");
  ASSERT_EQ(index.modes().size(), 2);
  EXPECT_EQ(index.modes()[0], 2);
  EXPECT_EQ(index.modes()[1], -1);
}

TEST(Dataset, ReadsPastFourGibibytes) {
  const Scratch scratch;
  constexpr int kLength = 1 << 30;
  constexpr long kLast = 4L * kLength + 4L * kLength;
  scratch.write("d.idx",
                kMagic + packed(1L, '\4', 3L, 2L, kLength, kLength, 1, 0L, 4L * kLength, kLast, 0L, 3L));
  const std::string token = packed(70000);
  File::create(scratch / "d.bin").write_at(kLast, std::as_bytes(std::span(token)));  // Sparse.
  EXPECT_THAT(IndexedDataset(scratch / "d").sequence(2), ElementsAre(70000));
}

TEST(DatasetWriter, BlocksWrittenInAnyOrderGiveTheSameFiles) {
  struct Block {
    std::vector<std::uint16_t> tokens;
    std::vector<std::int32_t> lengths;
    std::vector<std::uint32_t> sizes;
    DocumentBlock view() const { return {std::as_bytes(std::span(tokens)), lengths, sizes}; }
  };
  std::mt19937 random(1);
  std::vector<Block> blocks(16);
  std::vector<Document> documents;
  for (Block& block : blocks) {
    // Enough documents in all to pass the writer's buffers.
    for (auto count = random() % 3 * 12000; count > 0; --count) {
      Document& document = documents.emplace_back(random() % 3);
      block.sizes.push_back(document.size());
      for (std::vector<int>& sequence : document) {
        sequence.assign(random() % 4, static_cast<int>(random() % 1000));
        block.lengths.push_back(static_cast<std::int32_t>(sequence.size()));
        block.tokens.insert(block.tokens.end(), sequence.begin(), sequence.end());
      }
    }
  }
  const Scratch scratch;
  DatasetWriter writer(scratch / "blocks", DType::kUInt16);
  std::vector<DatasetWriter::Reservation> places(blocks.size());
  for (std::size_t i = 0; i < blocks.size(); ++i) places[i] = writer.reserve(blocks[i].view());
  {
    std::vector<std::jthread> threads;
    for (std::size_t i = blocks.size(); i-- > 0;) {
      threads.emplace_back([&, i] { writer.write(places[i], blocks[i].view()); });
    }
  }
  const Manifest manifest = writer.finish();
  EXPECT_EQ(manifest, write_dataset(scratch / "serial", documents));
  EXPECT_EQ(manifest.bin, checksum_of(scratch / "blocks.bin"));
  EXPECT_EQ(manifest.idx, checksum_of(scratch / "blocks.idx"));
}

TEST(DatasetWriter, LeavesTheOldDatasetUntilItFinishes) {
  const Scratch scratch;
  write_dataset(scratch / "d", {{{1, 2}}});
  const auto before = scratch.entries();
  {
    DatasetWriter abandoned(scratch / "d", DType::kInt32);
    DatasetWriter abandoned_first(scratch / "other", DType::kInt32);
    abandoned.add_sequence<std::int32_t>(std::vector<std::int32_t>(1 << 20));
    abandoned.end_document();
    EXPECT_THAT(IndexedDataset(scratch / "d").document(0), ElementsAre(1, 2));
  }
  EXPECT_EQ(scratch.entries(), before);
}

TEST(DatasetWriter, RefusesMisuse) {
  const Scratch scratch;
  DatasetWriter writer(scratch / "d", DType::kUInt16);
  EXPECT_THAT([&] { writer.add_sequence<std::int16_t>({}); }, FailsWith("must be uint16"));
  const std::vector<std::int32_t> lengths = {3};
  const std::vector<std::uint32_t> sizes = {1};
  const DocumentBlock block{{}, lengths, sizes};
  EXPECT_THAT([&] { writer.write(writer.reserve(block), block); }, FailsWith("do not add up"));
  EXPECT_THAT([&] { writer.finish(); }, FailsWith("not written"));
  writer.add_sequence<std::uint16_t>({});
  EXPECT_THAT([&] { writer.finish(); }, FailsWith("end_document"));
}

TEST(IndexedDataset, RefusesCutAndSwappedFiles) {
  const Scratch scratch;
  const auto open = [&] { IndexedDataset dataset(scratch / "d"); };
  write_dataset(scratch / "d", {{{1, 2, 3}}});
  EXPECT_THAT([&] { DatasetIndex index(scratch / "d.bin"); }, FailsWith("without its extension"));
  std::filesystem::resize_file(scratch / "d.bin", 5);
  EXPECT_THAT(open, FailsWith("d.bin", "has 5 bytes", "describes 6"));
  std::filesystem::resize_file(scratch / "d.idx", 61);
  EXPECT_THAT(open, FailsWith("d.idx", "has 61 bytes", "need 62"));
  scratch.write("d.idx", std::string(62, 'x'));
  EXPECT_THAT(open, FailsWith("d.idx", "not a Megatron index"));
}

TEST(IndexedDataset, RefusesABinReplacedAfterItsIndexWasRead) {
  const Scratch scratch;
  write_dataset(scratch / "d", {{{1, 2}}, {{3}}});
  const DatasetIndex index(scratch / "d");
  write_dataset(scratch / "d", {{{4}}, {{5, 6}}});
  EXPECT_THAT([&] { IndexedDataset dataset(index); }, FailsWith("was replaced"));
}

TEST(IndexedDataset, ADamagedIndexNeverReadsOutsideTheData) {
  const Scratch scratch;
  write_dataset(scratch / "d", {{{1, 2}, {3}}, {{4, 5, 6}}});
  remove_tree(scratch / "d.dcp");  // Its checksums would refuse all damage.
  const std::string good = read_file(scratch / "d.idx");
  std::mt19937 random(2);
  int refused = 0;
  for (int round = 0; round < 500; ++round) {
    std::string damaged = good;
    damaged[random() % damaged.size()] = static_cast<char>(random());
    scratch.write("d.idx", damaged);
    try {
      const IndexedDataset dataset(scratch / "d");
      for (std::uint64_t d = 0; d < dataset.index().document_count(); ++d)
        EXPECT_LE(dataset.document(d).size(), 18);
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 400);
}

TEST(Manifest, ReadsBackAndRefusesWhatItCannotTrust) {
  const Scratch scratch;
  EXPECT_FALSE(read_manifest(scratch / "d"));
  Provenance provenance;
  TokenizerInfo& tokenizer = provenance.tokenizer.emplace();
  tokenizer.options.special_tokens = {"<é>"};
  tokenizer.eod_id = 7;
  provenance.inputs = {{"a \"b\".jsonl", 1ULL << 40, 1'700'000'000'123'456'789}};
  const Manifest written = write_dataset(scratch / "d", {{{1}}}, DType::kInt32, provenance);
  EXPECT_EQ(read_manifest(scratch / "d"), written);
  scratch.write("d.dcp/manifest.json", R"({"version": 2})");
  EXPECT_THAT([&] { read_manifest(scratch / "d"); }, FailsWith("version 2", "Upgrade"));
  scratch.write("d.dcp/manifest.json", R"({"version": 1)");
  EXPECT_THAT([&] { read_manifest(scratch / "d"); }, FailsWith("manifest.json", "damaged"));
}

}  // namespace
}  // namespace dcp::test
