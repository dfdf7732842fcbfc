#include "input/arrow/arrow_batch.h"

#include <array>

#include "support/cpp/scratch.h"

namespace dcp::test {
namespace {

using ::testing::ElementsAre;

template <typename T>
void count_release(T* structure) {
  ++*static_cast<int*>(structure->private_data);
}

// Parquet gives no sliced arrays, but other sources of Arrow batches do, at every level.
TEST(ArrowBatch, HonoursOffsetsAndReleasesOnce) {
  const std::array<std::int32_t, 6> text_ends = {0, 1, 2, 3, 5, 6};
  const std::array<std::int32_t, 6> list_ends = {0, 0, 1, 3, 3, 4};
  const std::uint8_t list_validity = 0b10111;
  std::array<const void*, 3> text_buffers = {nullptr, text_ends.data(), "xyabcd"};
  std::array<const void*, 2> list_buffers = {&list_validity, list_ends.data()};
  const void* no_nulls = nullptr;
  int releases = 0;

  ArrowArray texts{4, 0, 1, 3, 0, text_buffers.data(), nullptr, nullptr, nullptr, nullptr};
  ArrowArray* text_pointer = &texts;
  ArrowArray lists{4, 1, 1, 2, 1, list_buffers.data(), &text_pointer, nullptr, nullptr, nullptr};
  ArrowArray* list_pointer = &lists;
  const ArrowArray array{3, 0, 1, 1, 1, &no_nulls, &list_pointer, nullptr, count_release, &releases};
  ArrowSchema text_type{"u", "item", nullptr, 0, 0, nullptr, nullptr, nullptr, nullptr};
  ArrowSchema* text_type_pointer = &text_type;
  ArrowSchema list_type{"+l", "text", nullptr, 0, 1, &text_type_pointer, nullptr, nullptr, nullptr};
  ArrowSchema* list_type_pointer = &list_type;
  const ArrowSchema schema{"+s", "", nullptr, 0, 1, &list_type_pointer, nullptr, count_release, &releases};

  {
    const std::vector<std::string> keys = {"text"};
    const ArrowBatch batch(schema, array, keys);
    ByteBuffer storage;
    Record record;
    ASSERT_TRUE(batch.read_row(0, 3, storage, record));
    EXPECT_THAT(record.fields[0], ElementsAre("a", "bc"));
    EXPECT_THAT([&] { or_throw(batch.read_row(0, 2, storage, record)); },
                FailsWith<BadRecord>("limit of 2 bytes"));
    EXPECT_THAT([&] { or_throw(batch.read_row(1, 3, storage, record)); }, FailsWith<BadRecord>("is null"));
    ASSERT_TRUE(batch.read_row(2, 3, storage, record));
    EXPECT_THAT(record.fields[0], ElementsAre("d"));
  }
  EXPECT_THAT([&] { ArrowBatch(schema, array, {"body"}); }, FailsWith("has \"text\""));
  EXPECT_EQ(releases, 4);
}

}  // namespace
}  // namespace dcp::test
