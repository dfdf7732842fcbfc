// bench-encode CORPUS.jsonl TOKENIZER: one core's time for simdjson alone and for the C++ Encoder alone, from
// memory to memory, starting with an empty cache.
#include <simdjson.h>

#include <cstdio>
#include <print>

#include "dcp/tokenizer.h"
#include "programs/stopwatch.h"

namespace {

using dcp::bench::seconds_for;

void measure(const std::string& corpus_path, const std::string& model) {
  dcp::TokenizerOptions options;
  options.model = model;
  std::unique_ptr<dcp::Tokenizer> tokenizer;
  const double load_seconds = seconds_for([&] { tokenizer = dcp::Tokenizer::load(options); });
  const std::unique_ptr<dcp::Encoder> encoder = tokenizer->make_encoder();

  static_assert(simdjson::SIMDJSON_PADDING >= dcp::kTextPadding);
  const simdjson::padded_string corpus = simdjson::padded_string::load(corpus_path);
  simdjson::ondemand::parser parser;
  dcp::TokenBuffer ids;
  double parse_seconds = 0;
  double encode_seconds = 0;
  for (std::string_view rest = corpus; !rest.empty();) {
    const std::size_t size = std::min(rest.find('\n'), rest.size() - 1) + 1;
    std::string_view text;
    parse_seconds += seconds_for([&] {
      simdjson::ondemand::document record =
          parser.iterate(rest.data(), size, size + simdjson::SIMDJSON_PADDING);
      text = record["text"];
    });
    encode_seconds += seconds_for([&] { encoder->encode(text, ids); });
    ids.truncate(0);
    rest.remove_prefix(size);
  }
  std::print(R"({{"seconds": {}, "parse_seconds": {}, "encode_seconds": {}}})",
             load_seconds + parse_seconds + encode_seconds, parse_seconds, encode_seconds);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw std::runtime_error("usage: bench-encode CORPUS.jsonl TOKENIZER");
  measure(argv[1], argv[2]);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
