#include "loader/index/cache_update.h"

#include <tbb/parallel_for.h>
#include <tbb/parallel_for_each.h>
#include <tbb/parallel_invoke.h>

#include <algorithm>
#include <cmath>
#include <format>
#include <ranges>

#include "dcp/error.h"
#include "loader/index/blend_indices.h"
#include "loader/index/dataset_indices.h"
#include "loader/index/entry_builder.h"

namespace dcp::index {
namespace {

SampleSetReport report_of(const SetPlan& plan, std::int64_t seq_length) {
  const SetRequest& request = *plan.request;
  SampleSetReport report{request.name, request.samples, plan.samples, {}};
  for (const auto& [i, dataset] : std::views::enumerate(plan.datasets)) {
    const auto [table, counts] = dataset.table_summary();
    const double tokens_per_sample =
        dataset.documents ? static_cast<double>(table.tokens) / static_cast<double>(table.items())
                          : seq_length;
    report.sources.push_back(
        {.prefix = dataset.source->prefix,
         .corpus = request.list.corpora.empty() ? "" : request.list.corpora[i],
         .tokens_available = dataset.documents ? table.tokens : dataset.part.tokens,
         .tokens_drawn = std::llround(static_cast<double>(dataset.planned_draws) * tokens_per_sample),
         .share = plan.shares[i],
         .documents = counts});
  }
  return report;
}

}  // namespace

CacheUpdate::CacheUpdate(const Job& job, std::span<const SetRequest> sets,
                         const std::optional<std::string>& tokenizer_description)
    : job_(job), sources_(survey(job, sets)), tabulator_(job, sets, sources_) {
  const TokenFacts facts = agreed_facts(sources_, sets);
  facts.check_against(job.options.tokenizer);
  const std::optional<TokenizerInfo>& tokenizer = job.options.tokenizer || facts.witness.empty()
                                                      ? job.options.tokenizer
                                                      : sources_.at(facts.witness).tokenizer;
  if (tokenizer) tokenizer_ = &*tokenizer;
  tokenizer_description_ = tokenizer_description.value_or(
      describe_tokenizer(job.options, tokenizer ? &tokenizer->options : nullptr));
  for (const SetRequest& request : sets) {
    Set& set = sets_.emplace_back();
    set.plan = plan_set(job, request, sources_, tokenizer_description_, tabulator_);
    set.tokens = agreed_facts(sources_, std::span(&request, 1));
    for (const DatasetPlan& dataset : set.plan.datasets)
      set.datasets.push_back(&add_dataset(set.plan, dataset));
    if (set.plan.blend) set.blend = &add_blend(set.plan, *set.plan.blend);
  }
}

Entry& CacheUpdate::add_dataset(const SetPlan& set, const DatasetPlan& plan) {
  Entry& entry = entries_[plan.description.stem];
  entry.subject = std::format("{} ({})", plan.source->prefix, set.request->name);
  entry.directory = job_.directory_of(plan.source->prefix);
  entry.description = &plan.description;
  entry.stop = job_.options.stop;
  entry.endings = kDatasetFiles;
  entry.memory_bytes = memory_to_build(plan);
  entry.disk_bytes = plan.description.text.size() + plan.document_index.file_bytes() +
                     plan.sample_index.file_bytes() + plan.shuffle_index.file_bytes();
  entry.write_arrays = [&plan](std::span<OutputFile> out) {
    write_dataset_indices(plan, out[0], out[1], out[2]);
  };
  source_stamps_[plan.source];
  return entry;
}

Entry& CacheUpdate::add_blend(const SetPlan& plan, const Description& description) {
  Entry& entry = entries_[description.stem];
  entry.subject = std::format("the {} blend", plan.request->name);
  entry.directory = job_.directory_of(*plan.request);
  entry.description = &description;
  entry.stop = job_.options.stop;
  entry.endings = kBlendFiles;
  entry.memory_bytes = memory_to_build(plan);
  entry.disk_bytes =
      description.text.size() + plan.dataset_index().file_bytes() + plan.dataset_sample_index().file_bytes();
  entry.write_arrays = [this, &plan, &draws = draws_[&entry]](std::span<OutputFile> out) {
    draws = write_blend_indices(job_, plan, out[0], out[1]);
    check_draws(plan, draws);  // Megatron would trust such a blend if it were published.
  };
  return entry;
}

// Takes the stamps of the sources that a record knows, hashing only those whose size or time differs.
void CacheUpdate::recognise_sources() {
  std::map<const Source*, const SourceStamps*> recorded;
  for (const Set& set : sets_) {
    for (std::size_t i = 0; set.old && i < set.datasets.size(); ++i) {
      const Source* source = set.plan.datasets[i].source;
      const SourceStamps& stamps = set.old->datasets[i];
      if (!recorded.contains(source) || stamps.idx.looks_like(source->idx_status)) recorded[source] = &stamps;
    }
  }
  tbb::parallel_for_each(
      recorded, [&](const auto& item) { source_stamps_.at(item.first) = item.first->stamps(*item.second); });
}

void CacheUpdate::hash_new_sources() {
  tbb::parallel_for_each(source_stamps_, [](auto& item) { item.second = item.first->stamps(item.second); });
}

std::vector<std::string> CacheUpdate::inspect() {
  tbb::parallel_for_each(sets_, [&](Set& set) { set.old = read_record(job_, *set.plan.request); });
  recognise_sources();

  struct Evidence {
    const EntryRecord* record = nullptr;
    bool source_unchanged = false;
  };
  std::map<Entry*, Evidence> evidence;
  const auto offer = [&](Entry* entry, const EntryRecord& record, bool source_unchanged) {
    Evidence& best = evidence[entry];
    if (record.stem == entry->description->stem && !best.source_unchanged) best = {&record, source_unchanged};
  };
  for (auto& [stem, entry] : entries_) evidence[&entry];
  for (const Set& set : sets_) {
    if (!set.old) continue;
    for (std::size_t i = 0; i < set.datasets.size(); ++i) {
      const DatasetRecord& old = set.old->datasets[i];
      const SourceStamps& now = source_stamps_.at(set.plan.datasets[i].source);
      offer(set.datasets[i], old.entry, old.idx.hash == now.idx.hash && old.mask.hash == now.mask.hash);
    }
    if (set.blend != nullptr && set.old->blend.stem == set.blend->description->stem) {
      offer(set.blend, set.old->blend, true);  // Its name holds all that it depends on.
      draws_.at(set.blend) = set.old->draws;
    }
  }
  tbb::parallel_for_each(evidence, [](const auto& item) {
    item.first->inspect(item.second.record, item.second.source_unchanged);
  });

  std::vector<std::string> problems;
  for (const Set& set : sets_) {
    if (set.blend != nullptr) check_draws(set.plan, draws_.at(set.blend));
    for (const Entry* entry : set.datasets) {
      if (entry->needs_work()) problems.push_back(entry->problem());
    }
    if (set.blend != nullptr && set.blend->needs_work()) problems.push_back(set.blend->problem());
    if (!set.old && problems.empty()) problems.push_back(set.plan.request->name + " has no record");
  }
  return problems;
}

std::vector<Record> CacheUpdate::build() {
  std::vector<Entry*> work;
  for (auto& [stem, entry] : entries_) {
    if (entry.needs_work()) work.push_back(&entry);
  }
  EntryBuilder builder(job_.options, tabulator_.kept_bytes());
  tbb::parallel_invoke([&] { hash_new_sources(); }, [&] { builder.build(work); });
  builder.publish();

  std::vector<Record> records;
  for (const Set& set : sets_) {
    const Record& record = records.emplace_back(record_of(set));
    if (record != set.old) store(set, record);
  }
  return records;
}

Record CacheUpdate::record_of(const Set& set) const {
  Record record{set.plan.samples, tokenizer_description_, set.tokens, {}, {}, {}};
  for (std::size_t i = 0; i < set.datasets.size(); ++i) {
    const Source* source = set.plan.datasets[i].source;
    const auto [table, counts] = set.plan.datasets[i].table_summary();
    record.datasets.push_back(
        {source_stamps_.at(source), source->layout, set.datasets[i]->record, counts, table});
  }
  if (set.blend != nullptr) {
    record.blend = set.blend->record;
    record.draws = draws_.at(set.blend);
  }
  return record;
}

void CacheUpdate::store(const Set& set, const Record& record) {
  const std::string name = job_.record_name(*set.plan.request);
  const std::string json = to_json(record);
  try {
    const StagingDirectory staging(job_.directory_of(*set.plan.request));
    File file = staging.create(name);
    file.write_at(0, std::as_bytes(std::span(json)));
    file.close();
    staging.sync(std::span(&name, 1));
    staging.publish(name);
  } catch (const Error& error) {
    warnings_.push_back(std::format("the {} cache is right, but each start will have to check it again: {}",
                                    set.plan.request->name, error.what()));
  }
}

CacheReport CacheUpdate::report() const {
  CacheReport report;
  report.warnings = warnings_;
  for (const Set& set : sets_) report.sets.push_back(report_of(set.plan, job_.options.seq_length));
  for (const auto& [stem, entry] : entries_) {
    report.cache_bytes += entry.disk_bytes;
    report.built += entry.state == Entry::State::kBuilt ? 1 : 0;
    report.reused += entry.state == Entry::State::kReused ? 1 : 0;
    report.adopted += entry.state == Entry::State::kAdopted ? 1 : 0;
  }
  return report;
}

}  // namespace dcp::index
