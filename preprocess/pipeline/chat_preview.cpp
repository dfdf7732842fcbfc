#include "dcp/chat_preview.h"

#include <filesystem>
#include <format>
#include <map>

#include "pipeline/plan.h"
#include "pipeline/workers.h"

namespace dcp {
namespace {

std::vector<MaskedConversation> split_conversations(const EncodedChats& chats) {
  std::vector<MaskedConversation> conversations;
  std::size_t first = 0;
  for (const std::size_t length : chats.lengths) {
    conversations.push_back({{std::from_range, chats.ids.ids().subspan(first, length)},
                             {std::from_range, std::string_view(chats.flags).substr(first, length)}});
    first += length;
  }
  return conversations;
}

}  // namespace

ChatPreview preview_chats(const PreprocessOptions& given, const Tokenizer& tokenizer,
                          std::size_t max_records) {
  if (!given.chat) throw UsageError("--preview needs --sft or --preference");
  PreprocessOptions options = given;
  if (options.output_prefix.empty()) options.output_prefix = "preview";
  options.task.reset();
  options.skip_bad_records = true;
  ChatPreview preview;
  const Job job(options, tokenizer, preview.notes);
  ReadSettings reading = job.reading;
  reading.scratch_directory = std::filesystem::temp_directory_path();
  SpareMemory spare;
  Worker worker(job, spare);
  TextStream stream([&] {
    if (options.stop != nullptr && *options.stop) throw Interrupted("the preview was interrupted");
  });
  Chunk chunk{.content = {}, .text = ByteBuffer(spare)};
  NamedCounts counts;

  for (const InputSlice& slice : slices_of_part(job.inputs, 0, 1)) {
    if (preview.records.size() == max_records) break;
    const InputFile& input = job.inputs[slice.input];
    const std::unique_ptr<ChunkSource> source = open_slice(input, slice, 0, reading, stream);
    ChunkTally tally;
    while (preview.records.size() < max_records && source->next(chunk)) {
      std::map<std::uint64_t, ChatPreview::Entry> by_line;
      const auto consume = [&](const Record& record) {
        if (preview.records.size() + by_line.size() + tally.rejects.size() >= max_records) return;
        const EncodedChats& chats = worker.chat->encode(record.json);
        by_line[tally.lines].conversations = split_conversations(chats);
        add_counts(chats.counts, counts);
      };
      worker.reader.read(chunk, consume, tally);
      chunk.text.clear();
      for (const Reject& reject : std::exchange(tally.rejects, {})) by_line[reject.line].error = reject.cause;
      for (auto& [line, entry] : by_line) {
        entry.place = std::format("{}:{}", input.display_name(), line);
        if (preview.records.size() < max_records) preview.records.push_back(std::move(entry));
      }
    }
  }
  preview.notes.append_range(describe_chat_counts(counts));
  return preview;
}

}  // namespace dcp
