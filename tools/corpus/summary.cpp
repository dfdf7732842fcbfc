#include "corpus/summary.h"

#include <format>

#include "common/terminal.h"
#include "common/units.h"

namespace dcp::tools {

void print_row(std::string_view label, std::string_view value) { print_line("  {:<11}{}", label, value); }

void print_counts(DType dtype, const DatasetCounts& counts) {
  const std::string empty = std::format(" ({} empty)", format_count(counts.empty_documents));
  print_row("documents", format_count(counts.documents) + (counts.empty_documents == 0 ? "" : empty));
  if (counts.sequences != counts.documents - counts.empty_documents)
    print_row("sequences", format_count(counts.sequences));
  print_row("tokens", std::format("{} ({}, {})", format_count(counts.tokens), name_of(dtype),
                                  format_bytes(static_cast<double>(counts.tokens * size_of(dtype)))));
}

void print_tokenizer(const TokenizerInfo& tokenizer) {
  const TokenizerOptions& options = tokenizer.options;
  print_row("tokenizer", std::format("{}{}{}, {} ids", options.type, options.model.empty() ? "" : " ",
                                     options.model, format_count(tokenizer.vocab_size)));
}

void print_notes(const std::vector<std::string>& notes) {
  for (const std::string& note : notes) print_line("Note: {}.", note);
}

}  // namespace dcp::tools
