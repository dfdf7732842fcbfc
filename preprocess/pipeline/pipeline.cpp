#include "pipeline/pipeline.h"

#include <tbb/parallel_pipeline.h>

#include <algorithm>
#include <exception>
#include <format>
#include <ranges>

#include "pipeline/document_encoder.h"
#include "pipeline/output/rejects.h"

namespace dcp {
namespace {

// A chunk, and all that the stages make of it.
struct Item {
  enum class Role { kChunk, kEndOfSlice, kFiller };

  explicit Item(SpareMemory& spare) : chunk{.content = {}, .text = ByteBuffer(spare)} {}

  // Notes that the next document comes from the line that was counted last.
  void note_origin(std::size_t document) {
    if (origins.empty() || !origins.back().extend(tally.lines))
      origins.push_back({.document = document, .count = 1, .line = tally.lines});
  }

  Role role = Role::kChunk;
  std::size_t slice = 0;
  Chunk chunk;
  ChunkTally tally;
  std::exception_ptr failure;  // Thrown in order, so that the first fault is the one reported.
  std::vector<EncodedDocuments> documents;
  std::vector<OriginRun> origins;  // Their documents and lines count from the start of the chunk.
  std::uint64_t lines_before = 0;
  std::vector<DatasetCounts> places;
  std::vector<DraftExtent> extents;
  std::string rejects;
};
using ItemPointer = std::unique_ptr<Item>;

// Last in, first out: few items are in use unless a long document holds the rest up, and those stay warm.
class ItemPool {
 public:
  explicit ItemPool(std::size_t most_kept) : most_kept_(most_kept) {}

  ItemPointer take(SpareMemory& spare) {
    const std::scoped_lock lock(mutex_);
    if (free_.empty()) return std::make_unique<Item>(spare);
    ItemPointer item = std::move(free_.back());
    free_.pop_back();
    return item;
  }
  void give_back(ItemPointer item) {
    const std::scoped_lock lock(mutex_);
    if (free_.size() < most_kept_) free_.push_back(std::move(item));
  }

 private:
  const std::size_t most_kept_;
  std::mutex mutex_;
  std::vector<ItemPointer> free_;
};

class Pipeline {
 public:
  Pipeline(const Job& job, const std::vector<InputSlice>& slices, PartWriter& writer, Workers& workers,
           Meter& meter, int lanes)
      : job_(job),
        slices_(slices),
        writer_(writer),
        workers_(workers),
        meter_(meter),
        // Enough that the others go on past a document of 24 MB, and few enough to keep a checkpoint recent.
        most_in_flight_(std::max(8, std::clamp(4 * workers.count(), 128, 192) / lanes)),
        checkpoint_bytes_(job.options.checkpoint_bytes / lanes),
        pool_(std::max(8, 4 * workers.count() / lanes)),
        next_slice_(std::min(writer.state().slice, slices.size())),
        position_(writer.state().position),
        reserved_slice_(next_slice_),
        reserved_lines_(writer.state().lines) {
    for (std::size_t i = 0; i < next_slice_; ++i) slice_start_bytes_ += slices[i].end - slices[i].begin;
    for (const InputSlice& slice : slices) total_bytes_ += slice.end - slice.begin;
  }

  void run() {
    using tbb::filter_mode;
    const auto stage = [this](filter_mode mode, void (Pipeline::*step)(Item&)) {
      return tbb::make_filter<ItemPointer, ItemPointer>(mode, [this, step](ItemPointer item) {
        attempt(step, *item);
        return item;
      });
    };
    const auto first = [this](tbb::flow_control& control) {
      ItemPointer item = issue();
      if (!item) control.stop();
      return item;
    };
    const auto last = [this](ItemPointer item) {
      attempt(&Pipeline::commit, *item);
      pool_.give_back(std::move(item));
    };
    tbb::task_group_context context(tbb::task_group_context::isolated);
    tbb::parallel_pipeline(most_in_flight_,
                           tbb::make_filter<void, ItemPointer>(filter_mode::serial_in_order, first) &
                               stage(filter_mode::parallel, &Pipeline::encode) &
                               stage(filter_mode::serial_in_order, &Pipeline::reserve) &
                               stage(filter_mode::parallel, &Pipeline::write) &
                               tbb::make_filter<ItemPointer, void>(filter_mode::serial_in_order, last),
                           context);
    if (failure_) std::rethrow_exception(failure_);
    meter_.add_serial_seconds(issue_seconds_, reserve_seconds_ + commit_seconds_);
    if (next_slice_ < slices_.size() && job_.is_repeatable()) writer_.start_checkpoint();
    writer_.wait_for_checkpoint();
    if (next_slice_ < slices_.size()) meter_.throw_if_stopped();
  }

 private:
  // After a failure the remaining items pass through untouched: oneTBB would leak them if it saw the
  // exception.
  void attempt(void (Pipeline::*step)(Item&), Item& item) {
    try {
      if (!draining_) (this->*step)(item);
    } catch (...) {
      if (!draining_.exchange(true)) failure_ = std::current_exception();
      failed_ = true;
    }
  }

  ItemPointer issue() {
    const Stopwatch stopwatch(issue_seconds_);
    if (next_slice_ == slices_.size() || failed_ || meter_.should_stop()) return nullptr;
    ItemPointer item = pool_.take(workers_.spare_memory());
    item->slice = next_slice_;
    item->tally = {};
    // A large chunk counts as several, so that memory is bounded in bytes.
    if (fillers_ > 0) {
      --fillers_;
      item->role = Item::Role::kFiller;
      return item;
    }
    try {
      if (!source_) open_source();
      if (source_->next(item->chunk)) {
        item->role = Item::Role::kChunk;
        fillers_ = std::max<std::uint64_t>(item->chunk.text_bytes / kChunkBytes, 1) - 1;
      } else {
        item->role = Item::Role::kEndOfSlice;
        source_.reset();
        ++next_slice_;
      }
    } catch (...) {
      item->failure = std::current_exception();
      failed_ = true;
    }
    return item;
  }

  // A pipe's writer may stay silent for ever, so a failure or a stop must not wait for it.
  void give_up_if_stopped() const {
    meter_.throw_if_stopped();
    if (failed_)
      throw Error("an earlier chunk failed");  // Never reported, since failures are thrown in order.
  }

  void open_source() {
    const InputSlice& slice = slices_[next_slice_];
    source_ = next_source_ ? std::move(next_source_)
                           : open_slice(job_.inputs[slice.input], slice, std::exchange(position_, 0),
                                        job_.reading, stream_);
    if (next_slice_ + 1 == slices_.size()) return;
    const InputSlice& next = slices_[next_slice_ + 1];
    next_source_ = open_slice_early(job_.inputs[next.input], next, job_.reading);
  }

  void encode(Item& item) {
    if (item.failure || item.role != Item::Role::kChunk) return;
    while (item.documents.size() < job_.prefixes.size()) item.documents.emplace_back(workers_.spare_memory());
    item.origins.clear();
    try {
      DocumentEncoder encoder(job_, workers_, item.documents);
      const auto consume = [&](const Record& record) {
        const std::vector<std::uint32_t>& documents = item.documents[0].sequences_per_document;
        const std::size_t before = documents.size();
        job_.chat ? encode_chat_record(record, job_, workers_, item.documents, item.tally)
                  : encoder.add(record);
        for (std::size_t document = before; document < documents.size(); ++document)
          item.note_origin(document);
      };
      workers_.current().reader.read(item.chunk, consume, item.tally);
      encoder.flush();
    } catch (...) {
      item.failure = std::current_exception();
      failed_ = true;
    }
    item.chunk.content = {};
    item.chunk.text.clear();
  }

  void reserve(Item& item) {
    const Stopwatch stopwatch(reserve_seconds_);
    if (std::exchange(reserved_slice_, item.slice) != item.slice) reserved_lines_ = 0;
    item.lines_before = std::exchange(reserved_lines_, reserved_lines_ + item.tally.lines);
    if (item.failure) fail(item);
    if (item.role != Item::Role::kChunk) return;
    item.places.clear();
    for (auto&& [draft, documents] : std::views::zip(writer_.drafts(), item.documents))
      item.places.push_back(draft.reserve(documents.block()));
  }

  [[noreturn]] void fail(const Item& item) const {
    const InputSlice& slice = slices_[item.slice];
    const InputFile& input = job_.inputs[slice.input];
    const auto place = [&] {
      return std::format("{}:{}", input.display_name(), count_lines_before(input, slice) + reserved_lines_);
    };
    try {
      std::rethrow_exception(item.failure);
    } catch (const BadRecord& fault) {
      throw Error(std::format("{}: {}. Fix the record, or skip such records with --on-error skip", place(),
                              fault.what()));
    } catch (const std::bad_alloc&) {
      throw Error((item.tally.lines == 0 ? input.display_name() : place()) +
                  ": out of memory. Allow more, or lower --workers or --max-record-bytes");
    }
  }

  void write(Item& item) {
    // Only now has every worker finished reading the file.
    if (item.role == Item::Role::kEndOfSlice) job_.inputs[slices_[item.slice].input].check_unchanged();
    if (item.role != Item::Role::kChunk) return;
    item.extents.clear();
    for (auto&& [draft, place, documents] : std::views::zip(writer_.drafts(), item.places, item.documents)) {
      item.extents.push_back(draft.write(place, documents.block()));
      documents.clear();
    }
    item.rejects = encode_rejects(slices_[item.slice].input, item.lines_before, item.tally.rejects);
  }

  void commit(Item& item) {
    const Stopwatch stopwatch(commit_seconds_);
    if (item.role == Item::Role::kFiller) return;
    Checkpoint& state = writer_.state();
    const std::uint64_t slice_bytes = slices_[item.slice].end - slices_[item.slice].begin;
    if (item.role == Item::Role::kEndOfSlice) {
      advance_to(slice_start_bytes_ += slice_bytes);
      if (item.slice + 1 == slices_.size()) return;
      state.slice = item.slice + 1;
      state.position = state.lines = 0;
      return;
    }
    for (auto&& [draft, extent] : std::views::zip(state.drafts, item.extents)) draft.append(extent);
    state.position = item.chunk.next_position;
    state.lines += item.tally.lines;
    state.skipped_records += item.tally.rejects.size();
    state.replaced_surrogates += item.tally.replaced_surrogates;
    add_counts(item.tally.chat_counts, state.chat_counts);
    writer_.add_rejects(item.rejects);
    for (const OriginRun& run : item.origins) {
      writer_.add_origins({item.places[0].documents + run.document, run.count, slices_[item.slice].input,
                           item.lines_before + run.line, run.step});
    }
    const bool is_pipe = job_.inputs[slices_[item.slice].input].kind == InputKind::kPipe;
    const std::uint64_t stored =
        is_pipe ? item.chunk.stored_bytes : std::min(item.chunk.stored_bytes, slice_bytes);
    const std::uint64_t gain = std::max(advance_to(slice_start_bytes_ + stored), item.chunk.text_bytes);
    unsaved_bytes_ += gain;
    period_bytes_ += gain;
    const bool ends_period = period_bytes_ >= checkpoint_bytes_;
    if (ends_period) period_bytes_ = 0;
    if ((ends_period || wants_extra_checkpoint()) && job_.is_repeatable()) {
      writer_.start_checkpoint();
      unsaved_bytes_ = 0;
    }
  }

  // Extra checkpoints come ever closer together near the end, if the disk keeps up. The final sync cannot
  // overlap with any work, and they leave it little to do.
  bool wants_extra_checkpoint() const {
    constexpr std::uint64_t kMinGapBytes = 6 << 20;
    const std::uint64_t left_bytes = total_bytes_ - std::min(total_bytes_, writer_.state().done_bytes);
    return left_bytes >= kMinGapBytes / 2 && unsaved_bytes_ >= std::max(left_bytes, kMinGapBytes) &&
           !writer_.is_storing_checkpoint();
  }

  std::uint64_t advance_to(std::uint64_t done_bytes) {
    const std::uint64_t gain = done_bytes - std::min(done_bytes, writer_.state().done_bytes);
    writer_.state().done_bytes += gain;
    meter_.add_done(gain);
    return gain;
  }

  const Job& job_;
  const std::vector<InputSlice>& slices_;
  PartWriter& writer_;
  Workers& workers_;
  Meter& meter_;
  const std::size_t most_in_flight_;
  const std::uint64_t checkpoint_bytes_;
  ItemPool pool_;
  std::atomic<bool> failed_ = false;    // Nothing more is issued,
  std::atomic<bool> draining_ = false;  // and nothing more is done.
  std::exception_ptr failure_;

  // Each ordered stage has its own members: issue(),
  TextStream stream_{[this] { give_up_if_stopped(); }};
  std::unique_ptr<ChunkSource> source_;
  std::unique_ptr<ChunkSource> next_source_;
  std::size_t next_slice_;
  std::uint64_t position_;
  std::uint64_t fillers_ = 0;
  double issue_seconds_ = 0;
  // reserve(),
  std::size_t reserved_slice_;
  std::uint64_t reserved_lines_;
  double reserve_seconds_ = 0;
  // and commit().
  std::uint64_t slice_start_bytes_ = 0;
  std::uint64_t total_bytes_ = 0;
  std::uint64_t unsaved_bytes_ = 0;
  std::uint64_t period_bytes_ = 0;  // Since the last regular checkpoint.
  double commit_seconds_ = 0;
};

}  // namespace

void run_pipeline(const Job& job, const std::vector<InputSlice>& slices, PartWriter& writer, Workers& workers,
                  Meter& meter, int lanes) {
  meter.add_done(writer.state().done_bytes, /*resumed=*/true);
  Pipeline(job, slices, writer, workers, meter, lanes).run();
}

}  // namespace dcp
