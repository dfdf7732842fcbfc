#include "samples/chats/chat_kind.h"

#include <algorithm>
#include <format>
#include <ranges>

#include "dcp/error.h"
#include "samples/chats/loss_mask_reader.h"

namespace dcp::index {

namespace {

[[noreturn]] void refuse_missing_mask(const std::string& location) {
  throw Error(loss_mask_prefix(location) +
              ".bin: --sft needs this loss mask. Make the data with dcp-preprocess --sft, or give "
              "--use-varlen-dataset");
}

bool has_any_chats(const Job& job) {
  return std::ranges::any_of(job.sets, [&](const SetRequest& set) {
    return std::ranges::any_of(set.list.prefixes, [&](const std::string& prefix) {
      return file_status(loss_mask_prefix(job.start.resolve(prefix)) + ".bin").has_value();
    });
  });
}

}  // namespace

void ChatKind::examine(const IdxFile& idx, Source& source) const {
  check_documents_cover_sequences(idx, source);
  // dcp-preprocess gives chats and pairs this name, which still tells when a copy has left other files
  // behind.
  const bool is_named_as_chats = source.location.ends_with("_messages_document");
  const bool has_two_sequences_each = source.layout.sequences == 2 * (source.layout.document_bounds - 1);
  if (source.has_preference_pairs.value_or(is_named_as_chats && has_two_sequences_each)) {
    throw Error(
        source.prefix +
        " holds preference pairs, so --sft would train on the rejected answers too. Give --preference");
  }
  const std::string mask = loss_mask_prefix(source.location);
  source.mask_status = file_status(mask + ".bin");
  if (source.mask_status) return;

  // Chats that have lost their mask must not pass for plain text.
  if (source.needs_loss_mask) refuse_lost_loss_mask(source.location);
  // The manifest may be missing too, or too old to say that there was a mask, and then the names decide.
  const std::string& key = source.json_key;
  if (is_named_as_chats || key == "messages" || key == "conversations" || file_status(mask + ".idx"))
    refuse_missing_mask(source.location);
  // Chats can come from any key but "text", and their template ends them in place of an EOD.
  if (!key.empty() && key != "text" && !source.eod_written) {
    throw Error(std::format(
        "{}.bin: --sft needs this loss mask, because {} may hold chats: it was made from the key \"{}\", "
        "without an EOD. If it is plain text, make it again with dcp-preprocess --append-eod",
        mask, source.prefix, key));
  }
}

std::unique_ptr<DatasetPlanner> ChatKind::make_planner(const Job& job, std::span<const SetRequest> sets,
                                                       const Sources& sources) const {
  const auto has_mask = [](const Source& source) { return source.mask_status.has_value(); };
  if (std::ranges::none_of(sources | std::views::values, has_mask) && !has_any_chats(job))
    refuse_missing_mask(job.start.resolve(sets.front().list.prefixes.front()));
  return DocumentKind::make_planner(job, sets, sources);
}

batch::Encoding ChatKind::encoding(const Job&, const SetRequest&, const Record&) const {
  return batch::Encoding::kFlagged;
}

void ChatKind::add_samples(const DataOptions& options, const DocumentRange& range,
                           DocumentTable& table) const {
  if (!range.source.mask_status) return DocumentKind::add_samples(options, range, table);
  LossMaskReader mask(range.source, range.index);
  add_documents(options, range, table,
                [&](std::int64_t first, std::int64_t size) { return mask.count(first, size); });
}

}  // namespace dcp::index
