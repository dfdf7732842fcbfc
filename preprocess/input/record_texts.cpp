#include "dcp/internal/record_texts.h"

#include <filesystem>
#include <format>
#include <ranges>

#include "dcp/preprocess.h"
#include "input/chunk_reader.h"
#include "input/slice.h"

namespace dcp {

void read_record_texts(const std::string& pattern, const std::vector<std::string>& keys,
                       std::vector<std::string>& notes, const TextVisitor& visit) {
  const ReadSettings settings = {keys, PreprocessOptions().max_record_bytes,
                                 std::filesystem::temp_directory_path()};
  SpareMemory spare;
  ChunkReader reader(settings, /*skip_bad_records=*/false, spare);
  TextStream stream;
  Chunk chunk{.content = {}, .text = ByteBuffer(spare)};
  for (const InputFile& input : find_inputs({pattern}, notes)) {
    const std::string name = input.display_name();
    const std::unique_ptr<ChunkSource> source =
        open_slice(input, {0, 0, input.size_bytes}, 0, settings, stream);
    ChunkTally tally;
    const auto consume = [&](const Record& record) {
      for (const std::string_view text : record.fields | std::views::join) visit(name, tally.lines, text);
    };
    try {
      for (; source->next(chunk); chunk.text.clear()) reader.read(chunk, consume, tally);
    } catch (const BadRecord& fault) {
      throw Error(std::format("{}:{}: {}", name, tally.lines, fault.what()));
    }
  }
}

}  // namespace dcp
