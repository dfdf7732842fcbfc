#include <algorithm>
#include <format>
#include <print>

#include "common/command.h"
#include "common/decoded_text.h"
#include "common/json_text.h"
#include "common/terminal.h"
#include "common/units.h"
#include "corpus/masked_text.h"
#include "corpus/summary.h"
#include "dcp/add_checksums.h"
#include "dcp/config/settings.h"
#include "dcp/error.h"
#include "dcp/inspect.h"
#include "dcp/internal/joined.h"
#include "dcp/loss_mask.h"
#include "dcp/origins.h"
#include "dcp/tokenizer.h"

namespace dcp::tools {
namespace {

// Returns the document's conversations, or nothing if the dataset has no loss mask.
std::optional<std::vector<MaskedConversation>> read_conversations(const IndexedDataset& dataset,
                                                                  std::int64_t document) {
  const DatasetIndex& index = dataset.index();
  if (!has_loss_mask(index.prefix())) return std::nullopt;
  check_loss_mask(index);
  const IndexedDataset mask(loss_mask_prefix(index.prefix()), Access::kPread);
  std::vector<MaskedConversation> conversations;
  for (auto [sequence, end] = index.sequences_of(document); sequence < end; ++sequence)
    conversations.push_back({dataset.sequence(sequence), mask.sequence(sequence)});
  return conversations;
}

void show_document(const IndexedDataset& dataset, std::int64_t number, const Tokenizer* tokenizer,
                   bool is_pair, bool json) {
  const std::vector<std::int64_t> ids = dataset.document(number);
  const std::optional<std::string> text =
      tokenizer != nullptr ? std::optional(tokenizer->decode(ids)) : std::nullopt;
  const std::optional<std::vector<MaskedConversation>> conversations = read_conversations(dataset, number);
  const std::optional<DocumentOrigin> origin = DocumentOrigins(dataset.index().prefix()).find(number);
  if (json) {
    Json result = {{"document", number}};
    result.update(describe_origin(origin));
    result.update({{"tokens", ids}, {"text", or_null(text)}});
    if (conversations) result["conversations"] = describe_masked(*conversations, tokenizer);
    return print_json(result);
  }
  // Standard output holds only the document, so that it can be piped.
  if (origin)
    std::println(stderr, "Document {} comes from {}:{}", number, printable(origin->file), origin->line);
  if (!text)
    std::println(stderr, "No tokenizer is recorded, so these are ids. Give --tokenizer-model for text.");
  if (conversations) return print_masked(*conversations, tokenizer, is_pair);
  std::println("{}", text ? shown_document(*text) : joined(ids, " "));
}

std::pair<std::uint64_t, std::uint64_t> bucket_bounds(std::size_t bucket) {
  const std::uint64_t end = std::uint64_t{1} << bucket;
  return {end / 2, end - 1};
}

std::size_t first_bucket(const LengthStatistics& lengths) { return std::bit_width(lengths.shortest); }

struct Findings {
  DatasetCounts counts;
  LengthStatistics lengths;
  std::optional<TokenizerInfo> tokenizer;
  std::optional<Manifest> manifest;
  std::optional<IdRange> ids;
  std::vector<std::string> notes;

  double mean_length() const {
    return static_cast<double>(lengths.tokens) /
           static_cast<double>(std::max<std::uint64_t>(counts.documents, 1));
  }
  std::optional<std::int32_t> bos_id() const {
    return tokenizer && manifest && manifest->provenance.bos_written ? tokenizer->bos_id : std::nullopt;
  }
  std::optional<std::int32_t> eod_id() const {
    return tokenizer && manifest && manifest->provenance.eod_written ? tokenizer->eod_id : std::nullopt;
  }
};

void print_as_json(const config::InspectSettings& flags, const DatasetIndex& index, const Findings& found) {
  const bool has_blocks = index.checksums() != nullptr;
  Json histogram = Json::array();
  for (std::size_t bucket = first_bucket(found.lengths); bucket < found.lengths.histogram.size(); ++bucket) {
    const auto [low, high] = bucket_bounds(bucket);
    histogram.push_back({{"from", low}, {"to", high}, {"documents", found.lengths.histogram[bucket]}});
  }
  Json result = config::describe_dataset(index.prefix(), index.dtype(), found.counts);
  result.update({{"layout", index.is_legacy() ? "TNTIDX" : "MMIDIDX"},
                 {"multimodal", !index.modes().empty()},
                 {"tokenizer", found.tokenizer ? config::describe_tokenizer(*found.tokenizer) : Json()},
                 {"bos_id", or_null(found.bos_id())},
                 {"eod_id", or_null(found.eod_id())},
                 {"shortest", found.lengths.shortest},
                 {"mean", found.mean_length()},
                 {"longest", found.lengths.longest},
                 {"histogram", histogram},
                 {"verified", flags.verify},
                 {"block_checksums", has_blocks},
                 {"checksums_verified", flags.verify && (has_blocks || found.manifest)},
                 {"id_range", found.ids ? Json{found.ids->lowest, found.ids->highest} : Json()},
                 {"notes", found.notes}});
  print_json(result);
}

void print_histogram(const LengthStatistics& lengths) {
  if (lengths.histogram.empty()) return;
  constexpr std::uint64_t kWidth = 40;
  const std::uint64_t most = std::ranges::max(lengths.histogram);
  std::println("\n  {:>23} {:>13}", "tokens", "documents");
  for (std::size_t bucket = first_bucket(lengths); bucket < lengths.histogram.size(); ++bucket) {
    const auto [low, high] = bucket_bounds(bucket);
    const std::uint64_t count = lengths.histogram[bucket];
    std::println("  {:>23} {:>13} {}", format_count(low) + (low == high ? "" : " - " + format_count(high)),
                 format_count(count), std::string((count * kWidth + most - 1) / most, '#'));
  }
}

void print_as_text(const config::InspectSettings& flags, const DatasetIndex& index, const Findings& found) {
  print_line("{}{}{}", index.prefix(), index.is_legacy() ? " (older TNTIDX layout)" : "",
             index.modes().empty() ? "" : " (multimodal)");
  print_counts(index.dtype(), found.counts);
  found.tokenizer ? print_tokenizer(*found.tokenizer) : print_row("tokenizer", "not recorded");
  if (found.manifest && found.manifest->provenance.tokenizer) {
    const auto show = [](std::optional<std::int32_t> id) { return id ? std::to_string(*id) : "none"; };
    print_row("BOS", show(found.bos_id()));
    print_row("EOD", show(found.eod_id()));
  }
  if (found.manifest && found.manifest->provenance.skipped_records != 0) {
    print_row("skipped", format_count(found.manifest->provenance.skipped_records) + " bad record(s)");
  }
  print_row("length",
            std::format("shortest {}, mean {:.1f}, longest {}", format_count(found.lengths.shortest),
                        found.mean_length(), format_count(found.lengths.longest)));
  print_row("checksums", index.checksums() ? "for each block, checked on every read"
                                           : "no block checksums; dcp-inspect --add-checksums adds them");
  if (flags.verify) {
    print_row(
        "verified",
        std::format(
            "structure{}{}",
            index.checksums() || found.manifest ? ", checksums" : " (no checksums are recorded)",
            found.ids ? std::format(", ids from {} to {}", found.ids->lowest, found.ids->highest) : ""));
  }
  print_histogram(found.lengths);
  print_notes(found.notes);
}

// Tab completion gives a file's name, or stops at the dot.
std::string without_ending(std::string prefix) {
  for (const std::string_view ending : {".bin", ".idx", "."}) {
    if (prefix.ends_with(ending) && !file_status(prefix + ".idx"))
      prefix.resize(prefix.size() - ending.size());
  }
  return prefix;
}

void add_and_report(const std::vector<std::string>& prefixes, bool json) {
  using enum ChecksumOutcome::Status;
  Json datasets = Json::array();
  std::vector<std::string> errors;
  for (const ChecksumOutcome& outcome : add_checksums(prefixes)) {
    if (outcome.status == kFailed) {
      errors.push_back(outcome.error);
    } else if (json) {
      datasets.push_back(
          {{"prefix", outcome.prefix}, {"status", outcome.status == kAdded ? "added" : "up_to_date"}});
    } else {
      print_line("{}: {}", outcome.prefix,
                 outcome.status == kAdded ? "checksums added" : "checksums are up to date");
    }
  }
  if (json) print_json({{"datasets", datasets}});
  if (errors.empty()) return;
  // An error is one line, so only the last is thrown.
  for (const std::string& error : std::span(errors).first(errors.size() - 1))
    std::println(stderr, "dcp-inspect: error: {}", printable(error));
  throw Error(errors.back());
}

void inspect(const std::string& prefix, const config::Settings& settings) {
  const config::InspectSettings& flags = settings.inspect;
  const IndexedDataset dataset(prefix, Access::kPread);
  const DatasetIndex& index = dataset.index();
  Findings found;
  // Verifying reports what is otherwise taken for another dataset's manifest.
  found.manifest = flags.verify ? read_manifest(prefix) : read_current_manifest(prefix);
  if (!found.manifest && file_status(manifest_path(prefix))) {
    found.notes.push_back(manifest_path(prefix) + " describes other files, and is ignored");
  }
  if (!index.checksums() && file_status(checksums_path(prefix))) {
    const std::string left = std::format(
        "{} describes files of other sizes. If another tool has replaced the dataset, delete {} and run "
        "dcp-inspect --add-checksums {}",
        checksums_path(prefix), sidecar_directory(prefix), prefix);
    if (flags.verify) throw Error(left);
    found.notes.push_back(left);
  }
  if (index.uncovered_sequences() != 0) {
    found.notes.push_back(std::format("the last {} sequences are in no document; --verify says what to do",
                                      index.uncovered_sequences()));
  }
  if (found.manifest && found.manifest->provenance.loss_mask && !has_loss_mask(prefix)) {
    if (flags.verify) refuse_lost_loss_mask(prefix);
    found.notes.push_back("this is chat data whose loss mask is missing; --verify says what to do");
  }
  if (found.manifest) found.tokenizer = found.manifest->provenance.tokenizer;
  std::unique_ptr<Tokenizer> tokenizer;
  if (settings.tokenizer.named() || flags.document)
    tokenizer = tokenizer_of(prefix, found.tokenizer, settings.tokenizer);
  if (tokenizer && !found.tokenizer) found.tokenizer = tokenizer->info();

  if (flags.verify || !flags.document) {
    index.check_all();
    found.lengths = measure_documents(index);
  }
  if (flags.verify) {
    found.ids =
        verify_contents(dataset, found.manifest,
                        found.tokenizer ? found.tokenizer->vocab_size : settings.tokenizer.vocab_size);
    const DocumentOrigins checked(prefix);
  }
  const bool is_pair = found.manifest && found.manifest->provenance.preference_pairs;
  if (flags.document) return show_document(dataset, *flags.document, tokenizer.get(), is_pair, settings.json);
  found.counts = {index.document_count(), found.lengths.histogram.empty() ? 0 : found.lengths.histogram[0],
                  index.sequence_count(), index.token_count()};
  settings.json ? print_as_json(flags, index, found) : print_as_text(flags, index, found);
}

}  // namespace

void inspect_main(const config::Settings& settings) {
  std::vector<std::string> prefixes = settings.inspect.prefixes;
  for (std::string& prefix : prefixes) prefix = without_ending(prefix);
  if (settings.inspect.add_checksums) return add_and_report(prefixes, settings.json);
  if (prefixes.size() != 1) throw UsageError("name one dataset; only --add-checksums takes several");
  inspect(prefixes[0], settings);
}

}  // namespace dcp::tools
