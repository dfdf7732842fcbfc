#include "scan/corpus.h"

#include <algorithm>
#include <format>
#include <ranges>

#include "dcp/error.h"
#include "dcp/indexed_dataset.h"
#include "dcp/inspect.h"
#include "dcp/internal/dataset_tokenizer.h"
#include "dcp/internal/parallel.h"
#include "dcp/manifest.h"
#include "queries.h"

namespace dcp::finding {
namespace {

[[noreturn]] void refuse_without_tokenizer(const std::string& prefix) {
  if (file_status(manifest_path(prefix)) && !read_current_manifest(prefix)) {
    throw Error(
        std::format("{0} was damaged or replaced after its tokenizer was recorded. Check it with dcp-inspect "
                    "--verify {0}, or "
                    "name the tokenizer with --tokenizer-model",
                    prefix));
  }
  throw UsageError(prefix + " records no tokenizer, so name it with --tokenizer-model");
}

}  // namespace

Codec::Codec(std::unique_ptr<Tokenizer> given, const FindOptions& options, std::vector<std::string>& warnings)
    : tokenizer(std::move(given)),
      table(*tokenizer),
      texts(texts_to_find(options, *tokenizer, warnings)),
      matcher(texts, options.words) {
  if (options.words == 0 && texts.size() <= TokenFilter::kMaxPatterns) filter.emplace(table, texts);
}

ScannedDataset::ScannedDataset(const std::string& prefix, std::size_t given_number, const Codec& given_codec)
    : number(given_number), codec(given_codec), index(prefix) {
  if (index.dtype() == DType::kFloat32 || index.dtype() == DType::kFloat64)
    throw Error(prefix + " holds floating-point numbers, not token ids");
  index.check_all();
  index.check_document_bounds();
  measure_documents(index);  // This checks that each sequence starts where the one before it ends.
  File file = open_bin(index);
  file.expect_sequential_reads();
  bin = CheckedReader(FileReader(std::move(file), Access::kPread), PairFile::kBin, index.checksums());
}

std::int64_t ScannedDataset::first_token_of(std::int64_t document) const {
  const auto sequence = static_cast<std::uint64_t>(index.document_bounds()[document]);
  if (sequence == index.sequence_count()) return static_cast<std::int64_t>(index.token_count());
  return index.offsets_bytes()[sequence] / static_cast<std::int64_t>(size_of(index.dtype()));
}

Corpus::Corpus(std::vector<std::string> prefixes, const FindOptions& options,
               std::vector<std::string>& warnings)
    : prefixes_(std::move(prefixes)) {
  std::vector<std::optional<TokenizerInfo>> recorded(prefixes_.size());
  std::vector<std::uint64_t> sizes(prefixes_.size());
  parallel_for(prefixes_.size(), [&](std::size_t i) {
    const std::optional<FileStatus> bin = file_status(prefixes_[i] + ".bin");
    // Opening a dataset that lacks a file gives an error with a remedy.
    const bool is_whole = bin && file_status(prefixes_[i] + ".idx");
    sizes[i] = is_whole ? bin->size_bytes : IndexedDataset(prefixes_[i]).index().bin_bytes();
    if (const std::optional<Manifest> manifest = read_current_manifest(prefixes_[i]))
      recorded[i] = manifest->provenance.tokenizer;
  });
  TokenizerOptions named = options.tokenizer;
  if (!named.named() && options.job) {
    if (const std::optional<TokenizerInfo>& of_job = options.job->data.tokenizer) named = of_job->options;
  }
  for (std::size_t i = 0; i < prefixes_.size(); ++i) {
    const std::optional<TokenizerInfo>& info = recorded[i];
    const std::string hash = info ? info->hash : "";
    if (!codecs_.contains(hash)) {
      std::unique_ptr<Tokenizer> tokenizer = tokenizer_of(prefixes_[i], info, named);
      if (!tokenizer) refuse_without_tokenizer(prefixes_[i]);
      codecs_.try_emplace(hash, std::move(tokenizer), options, warnings);
    }
    codec_of_dataset_.push_back(&codecs_.at(hash));
    total_bytes_ += sizes[i];
  }
}

CorpusPart Corpus::next_part() {
  // Small parts keep all threads close together in the file, which the read-ahead of object storage needs.
  constexpr std::int64_t kPartBytes = 1 << 20;
  if (!rest_.dataset) {
    rest_.dataset =
        std::make_shared<const ScannedDataset>(prefixes_[opened_], opened_, *codec_of_dataset_[opened_]);
    rest_.first_document = 0;
    rest_.end_document = static_cast<std::int64_t>(rest_.dataset->index.document_count());
    ++opened_;
  }
  CorpusPart part = rest_;
  const ScannedDataset& dataset = *part.dataset;
  const auto width = static_cast<std::int64_t>(size_of(dataset.index.dtype()));
  const std::int64_t limit = dataset.first_token_of(part.first_document) + kPartBytes / width;
  const auto documents = std::views::iota(part.first_document, part.end_document);
  const auto end = std::ranges::partition_point(
      documents, [&](std::int64_t document) { return dataset.first_token_of(document) < limit; });
  rest_.first_document = part.end_document =
      part.first_document + static_cast<std::int64_t>(end - documents.begin());
  if (end == documents.end()) rest_.dataset.reset();
  return part;
}

}  // namespace dcp::finding
