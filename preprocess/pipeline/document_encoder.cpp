#include "pipeline/document_encoder.h"

#include <tbb/parallel_pipeline.h>
#include <tbb/task_arena.h>

#include <cstring>
#include <limits>

#include "pipeline/output/narrow.h"

namespace dcp {
namespace {

constexpr std::size_t kPieceBytes = 64 << 10;  // Its ids stay in the cache until they are stored.
constexpr std::size_t kSharedTextBytes = 4 * kChunkBytes;
constexpr std::size_t kMostKeptIds = 1 << 20;

void store_ids(std::span<const std::int32_t> ids, DType dtype, ByteBuffer& tokens) {
  if (dtype == DType::kInt32) {
    std::memcpy(tokens.extend(ids.size_bytes()).data(), ids.data(), ids.size_bytes());
  } else if (!narrow_ids(ids, reinterpret_cast<std::uint16_t*>(tokens.extend(2 * ids.size()).data()))) {
    throw Error("the tokenizer gave an id above 65,535, although its size calls for 16-bit tokens");
  }
}

// Builds one document.
class DocumentBuilder {
 public:
  DocumentBuilder(const Job& job, Workers& workers, EncodedDocuments& out)
      : job_(job), workers_(workers), worker_(workers.current()), out_(out) {}

  void build(const std::vector<std::string_view>& texts) {
    for (const std::string_view text : texts) add_sequence([&] { add_text(text); });
    out_.sequences_per_document.push_back(finish());
  }

  // Builds a document of one text that is already encoded, and returns its number of sequences.
  std::uint32_t build_from(std::span<const std::int32_t> ids) {
    add_sequence([&] { store(ids); });
    return finish();
  }

 private:
  struct Piece {
    std::size_t begin = 0;
    std::size_t end = 0;
    TokenBuffer* ids = nullptr;
  };

  template <typename AddIds>
  void add_sequence(const AddIds& add_ids) {
    length_ = 0;
    store(job_.framing.before_sequence);
    add_ids();
    store(job_.framing.after_sequence);
    if (length_ == 0) return;
    if (length_ >= std::numeric_limits<std::int32_t>::max())
      throw BadRecord("a text has 2^31 tokens or more");
    out_.sequence_lengths.push_back(static_cast<std::int32_t>(length_));
    ++sequences_;
  }

  std::uint32_t finish() {
    if (const std::optional<std::int32_t>& eod = job_.framing.after_document; eod && sequences_ != 0) {
      store({&*eod, 1});
      ++out_.sequence_lengths.back();
    }
    return sequences_;
  }

  void add_text(std::string_view text) {
    if (text.size() > kSharedTextBytes && workers_.count() > 1) {
      encode_shared(text);
    } else {
      Piece piece{.ids = &worker_.ids};
      do {
        piece = cut(text, piece.end, piece.ids);
        encode(text, piece, *worker_.encoder);
        store(worker_.ids.ids());
      } while (piece.end < text.size());
      if (worker_.ids.capacity() > kMostKeptIds) worker_.ids = {};
    }
  }

  Piece cut(std::string_view text, std::size_t begin, TokenBuffer* ids) const {
    const bool is_last = text.size() - begin < 2 * kPieceBytes;
    return {begin, is_last ? text.size() : job_.tokenizer.next_cut(text, begin + kPieceBytes), ids};
  }

  static void encode(std::string_view text, const Piece& piece, Encoder& encoder) {
    piece.ids->truncate(0);
    text = text.substr(piece.begin, piece.end - piece.begin);
    try {
      piece.begin == 0 ? encoder.encode(text, *piece.ids) : encoder.encode_after_cut(text, *piece.ids);
    } catch (const Error& error) {
      throw BadRecord(error.what());
    }
  }

  void encode_shared(std::string_view text) {
    constexpr int kMostHelpers = 16;  // More would only wait for the stage that stores.
    std::vector<TokenBuffer> ring(2 * std::min(workers_.count(), kMostHelpers));
    std::size_t issued = 0;
    Piece last;
    const auto issue = [&](tbb::flow_control& control) {
      if (last.end < text.size()) return last = cut(text, last.end, &ring[issued++ % ring.size()]);
      control.stop();
      return last;
    };
    const auto work = [&](const Piece& piece) {
      encode(text, piece, *workers_.current().encoder);
      return piece.ids;
    };
    const auto keep = [&](const TokenBuffer* ids) { store(ids->ids()); };
    // Isolated, so that this thread does not start another chunk in the buffers that hold the text.
    tbb::this_task_arena::isolate([&] {
      using tbb::filter_mode;
      tbb::task_group_context context(tbb::task_group_context::isolated);
      tbb::parallel_pipeline(ring.size(),
                             tbb::make_filter<void, Piece>(filter_mode::serial_in_order, issue) &
                                 tbb::make_filter<Piece, TokenBuffer*>(filter_mode::parallel, work) &
                                 tbb::make_filter<TokenBuffer*, void>(filter_mode::serial_in_order, keep),
                             context);
    });
  }

  void store(std::span<const std::int32_t> ids) {
    if (ids.empty()) return;
    length_ += ids.size();
    store_ids(ids, job_.dtype, out_.tokens);
  }

  const Job& job_;
  Workers& workers_;
  Worker& worker_;
  EncodedDocuments& out_;
  std::uint64_t length_ = 0;  // Of the sequence so far.
  std::uint32_t sequences_ = 0;
};

// Drops everything after the first `documents`.
void roll_back(EncodedDocuments& out, std::size_t documents, std::size_t sequences, std::size_t token_bytes) {
  out.sequences_per_document.resize(documents);
  out.sequence_lengths.resize(sequences);
  out.tokens.truncate(token_bytes);
}

void encode_fields(std::span<const std::vector<std::string_view>> fields, const Job& job, Workers& workers,
                   std::span<EncodedDocuments> outputs) {
  EncodedDocuments& out = outputs[0];
  const std::size_t documents = out.sequences_per_document.size();
  const std::size_t sequences = out.sequence_lengths.size();
  const std::size_t token_bytes = out.tokens.size();
  try {
    DocumentBuilder(job, workers, out).build(fields[0]);
    if (fields.size() > 1) encode_fields(fields.subspan(1), job, workers, outputs.subspan(1));
  } catch (const BadRecord&) {
    roll_back(out, documents, sequences, token_bytes);
    throw;
  }
}

}  // namespace

void EncodedDocuments::clear() {
  if (sequence_lengths.capacity() > kChunkBytes) sequence_lengths = std::vector<std::int32_t>();
  tokens.clear();
  sequence_lengths.clear();
  sequences_per_document.clear();
}

DocumentEncoder::DocumentEncoder(const Job& job, Workers& workers, std::span<EncodedDocuments> outputs)
    : job_(job), workers_(workers), worker_(workers.current()), outputs_(outputs) {
  worker_.batch.clear();  // A chunk that failed may have left some.
}

void DocumentEncoder::add(const Record& record) {
  const bool is_one_text = record.fields.size() == 1 && record.fields[0].size() == 1;
  if (!is_one_text || record.fields[0][0].size() > kPieceBytes) {
    flush();
    return encode_fields(record.fields, job_, workers_, outputs_);
  }
  try {
    worker_.encoder->add_to_batch(record.fields[0][0], worker_.batch);
  } catch (const Error& error) {
    worker_.encoder->finish_batch();
    store_batch();
    throw BadRecord(error.what());
  }
  outputs_[0].sequences_per_document.emplace_back();
  batch_bytes_ += record.fields[0][0].size();
  if (batch_bytes_ >= kPieceBytes) flush();
}

void DocumentEncoder::flush() {
  if (worker_.batch.ends.empty()) return;
  worker_.encoder->finish_batch();
  store_batch();
}

void DocumentEncoder::store_batch() {
  EncodedTexts& batch = worker_.batch;
  auto sequences = outputs_[0].sequences_per_document.end() - std::ssize(batch.ends);
  std::size_t start = 0;
  for (const std::size_t end : batch.ends) {
    *sequences++ =
        DocumentBuilder(job_, workers_, outputs_[0]).build_from(batch.ids.ids().subspan(start, end - start));
    start = end;
  }
  batch.clear();
  batch_bytes_ = 0;
}

void encode_chat_record(const Record& record, const Job& job, Workers& workers,
                        std::span<EncodedDocuments> outputs, ChunkTally& tally) {
  const EncodedChats& chats = workers.current().chat->encode(record.json);
  store_ids(chats.ids.ids(), job.dtype, outputs[0].tokens);
  outputs[1].tokens.append(chats.flags);
  for (EncodedDocuments& out : outputs) {
    if (job.chat && job.chat->shape.is_preference) {
      out.sequence_lengths.append_range(chats.lengths);
      out.sequences_per_document.push_back(2);
      continue;
    }
    for (const std::int32_t length : chats.lengths) {
      if (length != 0) out.sequence_lengths.push_back(length);
      out.sequences_per_document.push_back(length != 0 ? 1 : 0);
    }
  }
  tally.replaced_surrogates += chats.replaced_surrogates;
  add_counts(chats.counts, tally.chat_counts);
}

}  // namespace dcp
