#include "dcp/preprocess.h"

#include <fmt/core.h>
#include <simdjson.h>
#include <tbb/enumerable_thread_specific.h>
#include <tbb/info.h>
#include <tbb/parallel_pipeline.h>
#include <tbb/task_arena.h>

#include "dcp/dataset_writer.h"
#include "dcp/file.h"
#include "preprocess/input/byte_buffer.h"

namespace dcp {
namespace {

constexpr std::uint64_t kChunkBytes = 256 << 10;

struct Output {
  ByteBuffer tokens;
  std::vector<std::int32_t> lengths;
  std::vector<std::uint32_t> sizes;
  DatasetWriter::Reservation place;
  DocumentBlock block() const { return {tokens.bytes(), lengths, sizes}; }
};

struct Chunk {
  std::uint64_t begin = 0;
  std::uint64_t lines = 0;
  std::string error;
  std::vector<Output> outputs;
};

struct Worker {
  ByteBuffer input;
  simdjson::dom::parser parser;
  TokenBuffer ids;
  std::unique_ptr<Encoder> encoder;
};

// The lines that start in the chunk at `begin`.
std::string_view read_lines(const File& file, std::uint64_t size, std::uint64_t begin, ByteBuffer& buffer) {
  const std::uint64_t from = begin == 0 ? 0 : begin - 1;
  const std::uint64_t own = std::min(size, begin + kChunkBytes) - from;
  buffer.clear();
  file.read_at(from, buffer.extend(own));
  const std::size_t first = begin == 0 ? 0 : std::min(buffer.text().find('\n'), own - 1) + 1;
  if (first == own) return {};
  std::size_t end = 0;
  for (std::size_t searched = own - 1;
       (end = buffer.text().find('\n', searched)) == std::string_view::npos;) {
    searched = buffer.size();
    if (from + searched == size) return buffer.text().substr(first);
    file.read_at(from + searched, buffer.extend(std::min<std::uint64_t>(32 << 10, size - from - searched)));
  }
  return buffer.text().substr(first, end + 1 - first);
}

void encode_field(simdjson::dom::element field, const PreprocessOptions& options, const Tokenizer& tokenizer,
                  Worker& worker, Output& out) {
  const TokenizerInfo& info = tokenizer.info();
  TokenBuffer& ids = worker.ids;
  ids.truncate(0);
  std::uint32_t sequences = 0;
  const auto add = [&](std::string_view text) {
    const std::size_t start = ids.size();
    if (options.prepend_bos && std::ranges::count(tokenizer.prefix_ids(), info.bos_id) == 0) {
      ids.push_back(info.bos_id.value_or(0));
    }
    ids.append(tokenizer.prefix_ids());
    worker.encoder->encode(text, ids);
    ids.append(tokenizer.suffix_ids());
    if (ids.size() == start) return;
    out.lengths.push_back(static_cast<std::int32_t>(ids.size() - start));
    ++sequences;
  };
  if (field.is_array()) {
    for (const std::string_view text : simdjson::dom::array(field)) add(text);
  } else {
    add(field);
  }
  if (options.append_eod && sequences != 0) {
    ids.push_back(info.eod_id.value_or(0));
    ++out.lengths.back();
  }
  out.sizes.push_back(sequences);
  visit_dtype(dtype_for_vocabulary(info.vocab_size), [&]<typename T>(T) {
    std::copy_n(ids.ids().data(), ids.size(),
                reinterpret_cast<T*>(out.tokens.extend(ids.size() * sizeof(T)).data()));
  });
}

}  // namespace

PreprocessReport preprocess(const PreprocessOptions& options, const Tokenizer& tokenizer) {
  const TokenizerInfo& info = tokenizer.info();
  if (options.append_eod && !info.eod_id) {
    throw UsageError("--append-eod: this tokenizer names no end-of-text token; choose one with --eod-token");
  }
  if (options.prepend_bos && !info.bos_id) throw UsageError("--prepend-bos: this tokenizer has no BOS token");
  PreprocessReport report;
  report.workers = options.workers > 0 ? options.workers : tbb::info::default_concurrency();
  std::vector<DatasetWriter> writers;
  writers.reserve(options.json_keys.size());
  for (const std::string& key : options.json_keys) {
    writers.emplace_back(fmt::format("{}_{}_document", options.output_prefix, key),
                         dtype_for_vocabulary(info.vocab_size));
  }
  tbb::enumerable_thread_specific<Worker> workers;
  std::vector<Chunk> chunks(4 * report.workers);
  tbb::task_arena arena(report.workers);
  std::vector<InputRecord> inputs;
  for (const std::string& path : options.inputs) {
    const File file = File::open(path);
    const std::uint64_t size = file.status().size_bytes;
    inputs.push_back({path, size, file.status().modified_ns});
    std::uint64_t next = 0;
    std::uint64_t lines = 0;
    const auto issue = [&](tbb::flow_control& control) -> Chunk* {
      if (next * kChunkBytes >= size) {
        control.stop();
        return nullptr;
      }
      Chunk& chunk = chunks[next % chunks.size()];
      chunk.begin = next++ * kChunkBytes;
      return &chunk;
    };
    const auto encode = [&](Chunk* chunk) {
      Worker& worker = workers.local();
      if (!worker.encoder) worker.encoder = tokenizer.make_encoder();
      chunk->lines = 0;
      chunk->outputs.resize(writers.size());
      for (Output& out : chunk->outputs) {
        out.tokens.clear();
        out.lengths.clear();
        out.sizes.clear();
      }
      std::string_view rest = read_lines(file, size, chunk->begin, worker.input);
      try {
        while (!rest.empty()) {
          const std::string_view line = rest.substr(0, rest.find('\n'));
          rest.remove_prefix(std::min(rest.size(), line.size() + 1));
          ++chunk->lines;
          const simdjson::dom::element record = worker.parser.parse(line.data(), line.size(), false);
          for (std::size_t k = 0; k < writers.size(); ++k) {
            encode_field(record[options.json_keys[k]], options, tokenizer, worker, chunk->outputs[k]);
          }
        }
      } catch (const std::exception& error) {
        chunk->error = error.what();
      }
      return chunk;
    };
    const auto reserve = [&](Chunk* chunk) {
      lines += chunk->lines;
      if (!chunk->error.empty()) throw Error(fmt::format("{}:{}: {}", path, lines, chunk->error));
      for (std::size_t k = 0; k < writers.size(); ++k) {
        chunk->outputs[k].place = writers[k].reserve(chunk->outputs[k].block());
      }
      return chunk;
    };
    const auto write = [&](Chunk* chunk) {
      for (std::size_t k = 0; k < writers.size(); ++k) {
        writers[k].write(chunk->outputs[k].place, chunk->outputs[k].block());
      }
      return chunk;
    };
    using tbb::filter_mode;
    arena.execute([&] {
      // The last stage frees chunks in order, so that they can be reused in turn.
      tbb::parallel_pipeline(chunks.size(),
                             tbb::make_filter<void, Chunk*>(filter_mode::serial_in_order, issue) &
                                 tbb::make_filter<Chunk*, Chunk*>(filter_mode::parallel, encode) &
                                 tbb::make_filter<Chunk*, Chunk*>(filter_mode::serial_in_order, reserve) &
                                 tbb::make_filter<Chunk*, Chunk*>(filter_mode::parallel, write) &
                                 tbb::make_filter<Chunk*, void>(filter_mode::serial_in_order, [](Chunk*) {}));
    });
  }
  const bool bos = options.prepend_bos || std::ranges::count(tokenizer.prefix_ids(), info.bos_id) != 0;
  for (std::size_t k = 0; k < writers.size(); ++k) {
    report.datasets.push_back(
        writers[k].finish({info, bos, options.append_eod, options.json_keys[k], inputs}));
  }
  return report;
}

}  // namespace dcp
