// Datasets and their caches.
#include <cstring>

#include "dcp/batch_reader.h"
#include "dcp/dataset_writer.h"
#include "dcp/index_cache.h"
#include "dcp/inspect.h"
#include "dcp/internal/origins_writer.h"
#include "dcp/npy.h"
#include "dcp/origins.h"
#include "fuzz/targets.h"
#include "job/job.h"
#include "support/cpp/scratch.h"

namespace dcp::fuzz {
namespace {

using test::Scratch;

Manifest write_dataset(const std::string& prefix, bool multimodal = false) {
  DatasetWriter writer(prefix, DType::kUInt16, multimodal);
  for (const std::vector<int>& lengths : {std::vector{5, 3}, {}, {12}, {2}}) {
    for (const int length : lengths)
      writer.add_sequence<std::uint16_t>(std::vector<std::uint16_t>(length, length));
    writer.end_document();
  }
  return writer.finish({.tokenizer = TokenizerInfo{.options = {},
                                                   .hash = "h",
                                                   .directory = {},
                                                   .vocab_size = 99,
                                                   .bos_id = {},
                                                   .eos_id = 3,
                                                   .eod_id = 3,
                                                   .pad_id = 4},
                        .eod_written = true,
                        .json_key = "text",
                        .inputs = {{"in", 1, 2}},
                        .job = "job"});
}

BatchOptions small_job(const Scratch& scratch, bool variable_length = false) {
  BatchOptions options;
  options.data.data_path = {scratch / "d"};
  options.data.data_cache_path = scratch / "cache";
  options.data.split = "1";
  options.data.seq_length = 4;
  options.data.global_batch_size = 2;
  options.data.train_iters = 3;
  options.data.use_varlen_dataset = variable_length;
  if (variable_length) options.data.overflow = Overflow::kSplit;
  options.data.builder_threads = 1;
  return options;
}

void read_first_steps(const BatchOptions& options) {
  const BatchReader reader(options);
  for (std::int64_t step = 0; step < std::min<std::int64_t>(reader.steps(), 3); ++step)
    reader.read_step(step);
}

// A fault that only a later reader shows must not hide behind an earlier reader's refusal.
void run_all(std::initializer_list<std::function<void()>> readers) {
  std::exception_ptr refusal;
  for (const auto& read : readers) try {
      read();
    } catch (const Error&) {
      refusal = std::current_exception();
    }
  if (refusal) std::rethrow_exception(refusal);
}

void read_dataset(const Scratch& scratch, const std::string& idx) {
  scratch.write("d.idx", idx);
  const DatasetIndex index(scratch / "d");
  scratch.write("d.bin", std::string(std::min<std::uint64_t>(index.bin_bytes(), 1 << 16), '\1'));
  const auto train = [&](bool variable_length) {
    if (index.is_legacy()) return;
    remove_tree(scratch / "cache");
    read_first_steps(small_job(scratch, variable_length));
  };
  const IndexedDataset dataset(index);
  run_all({[&] { measure_documents(index); }, [&] { verify_contents(dataset, std::nullopt, std::nullopt); },
           [&] {
             for (std::uint64_t i = 0; i < index.document_count(); ++i) dataset.document(i);
           },
           [&] { train(false); }, [&] { train(true); }});
}

Target idx() {
  const auto scratch = std::make_shared<Scratch>();
  write_dataset(*scratch / "plain");
  write_dataset(*scratch / "modes", true);
  return {{read_file(*scratch / "plain.idx"), read_file(*scratch / "modes.idx")},
          [=](const std::string& input) { read_dataset(*scratch, input); }};
}

Target legacy_idx() {
  const auto scratch = std::make_shared<Scratch>();
  const std::vector<std::int64_t> words = {1, 8, 2, 2, 2, 3, 0, 1, 2, 0, 5, 8, 5, 3, 0, 1, 2};
  return {
      {std::string("TNTIDX\0\0", 8).append(reinterpret_cast<const char*>(words.data()), 8 * words.size())},
      [=](const std::string& input) { read_dataset(*scratch, input); }};
}

Target npy() {
  const auto scratch = std::make_shared<Scratch>();
  std::vector<std::string> examples;
  for (const NpyShape shape : {NpyShape{NpyType::kInt16, 9}, {NpyType::kInt64, 3, 2}, {NpyType::kUInt32, 0}})
    examples.push_back(shape.header() + std::string(shape.element_count() * shape.element_bytes(), 'x'));
  return {examples, [=](const std::string& input) {
            const NpyArray array(File::open(scratch->write("a.npy", input)));
            require(array.shape().file_bytes() == input.size(), "the shape fits the file");
            std::vector<std::int64_t> values(array.shape().element_count());
            array.read(0, values);
          }};
}

Target manifest() {
  const auto scratch = std::make_shared<Scratch>();
  return {{to_json(write_dataset(*scratch / "d"))}, [=](const std::string& input) {
            scratch->write("d.dcp/manifest.json", input);
            const std::optional<Manifest> read = read_manifest(*scratch / "d");
            scratch->write("d.dcp/manifest.json", to_json(read.value_or(Manifest())));
            require(read_manifest(*scratch / "d") == read, "a manifest reads as it was written");
            find_existing_output(*scratch / "d", "job");
            prepare_cache(small_job(*scratch).data, CacheAction::kDryRun);
          }};
}

// The header's own checksum is put right, so that damage gets past that check.
Target checksums() {
  const auto scratch = std::make_shared<Scratch>();
  const std::string prefix = *scratch / "d";
  write_dataset(prefix);
  const std::vector<std::int64_t> first = IndexedDataset(prefix).document(0);
  return {{read_file(checksums_path(prefix))}, [=](std::string input) {
            constexpr std::size_t kCoveredBytes = 60;
            if (input.size() >= kCoveredBytes + sizeof(std::uint32_t)) {
              const std::uint32_t crc = crc32_of(std::as_bytes(std::span(input)).first(kCoveredBytes));
              std::memcpy(input.data() + kCoveredBytes, &crc, sizeof(crc));
            }
            scratch->write("d.dcp/checksums", input);
            const IndexedDataset dataset(prefix);
            run_all({[&] { require(dataset.document(0) == first, "checksums never change what is read"); },
                     [&] { verify_contents(dataset, read_manifest(prefix), std::nullopt); }});
          }};
}

// The manifest gets the input's checksum, so that damage gets past that check.
Target origins() {
  const auto scratch = std::make_shared<Scratch>();
  const std::string prefix = *scratch / "d";
  Manifest manifest = write_dataset(prefix);
  OriginsWriter writer(origins_path(prefix));
  writer.add({0, 2, 0, 300, 1}, "a");
  writer.add({2, 1, 0, 400, 0}, "a");
  writer.add({3, 1, 0, 1, 0}, "b");
  writer.finish();
  return {{read_file(origins_path(prefix))}, [=](const std::string& input) mutable {
            scratch->write("d.dcp/origins", input);
            manifest.origins.emplace().append(std::as_bytes(std::span(input)));
            scratch->write("d.dcp/manifest.json", to_json(manifest));
            const DocumentOrigins found(prefix);
            for (std::uint64_t i = 0; i < manifest.counts.documents; ++i) found.find(i);
            require(!found.find(manifest.counts.documents), "only documents have origins");
          }};
}

// The examples lack their fingerprints, as older records do, so that damage gets past that check.
template <bool kVariableLength>
Target cache_record() {
  const auto scratch = std::make_shared<Scratch>();
  write_dataset(*scratch / "d");
  write_dataset(*scratch / "e");
  BatchOptions options = small_job(*scratch, kVariableLength);
  options.data.data_path = {"2", *scratch / "d", "1", *scratch / "e"};
  options.eod_mask_loss = !kVariableLength;
  prepare_cache(options.data);
  const index::Job job(options.data);
  const std::string name = "cache/" + job.record_name(job.sets[0]);
  const std::string record = read_file(*scratch / name);
  return {{record.substr(0, record.find(",\"fingerprint\"")) + "}"}, [=](const std::string& input) {
            const auto read_as = [&, options = options](int rank) mutable {
              scratch->write(name, input);
              options.grid = Grid::megatron({.dp = 2});
              options.rank = rank;
              read_first_steps(options);
            };
            run_all({std::bind(read_as, 0), std::bind(read_as, 1), [&] {
                       scratch->write(name, input);
                       prepare_cache(options.data);
                     }});
          }};
}

// The first byte says which flag names the file.
Target blend_list() {
  const auto scratch = std::make_shared<Scratch>();
  return {{"00.7 data/a\r\n3_0e-2 data/b\n", "0a b c",
           R"(1{"train": [1, "a", "2.5", "b"], "valid": "a b", "test": null})",
           "2\xEF\xBB\xBF"
           "0.3 a.bin web\n\n0.25 b web\r+1 c\n"},
          [=](const std::string& input) {
            DataOptions options = small_job(*scratch).data;
            options.data_path.clear();
            options.split.clear();
            const std::array flags = {&options.data_args_path, &options.per_split_data_args_path,
                                      &options.data_file_list};
            *flags.at(static_cast<std::uint8_t>(input[0]) % 3) =
                scratch->write("list", input.substr(input.empty() ? 0 : 1));
            const index::Job job(options);
            for (const index::SetRequest& set : job.sets) {
              const index::BlendList& list = set.list;
              require(list.weights.empty() || list.weights.size() == list.prefixes.size(),
                      "each prefix has a weight");
              job.record_path(set);
            }
          }};
}

}  // namespace

std::vector<NamedTarget> dataset_targets() {
  return {{"idx", idx},
          {"legacy_idx", legacy_idx},
          {"npy", npy},
          {"manifest", manifest},
          {"checksums", checksums},
          {"origins", origins},
          {"cache_record", cache_record<false>},
          {"cache_record_varlen", cache_record<true>},
          {"blend_list", blend_list}};
}

}  // namespace dcp::fuzz
