#include "cache/cache_update.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <ranges>

#include "cache/entry_builder.h"
#include "cache/resources.h"
#include "continuation/continued_order.h"
#include "continuation/identity.h"
#include "dcp/error.h"
#include "dcp/internal/parallel.h"
#include "job/sources/document_ending.h"
#include "order/blend_indices.h"

namespace dcp::index {
namespace {

bool is_missing(const Entry* entry) { return entry->state == Entry::State::kMissing; }

std::string problem_under(Naming naming, const Entry& entry) {
  return std::format("under the names of Megatron {}, {}",
                     naming == Naming::k0_19 ? "0.19" : "0.20 and later", entry.problem());
}

SampleSetReport report_of(const SetPlan& plan) {
  const SetRequest& request = *plan.request;
  SampleSetReport report{request.name, request.samples, plan.samples, {}};
  for (const auto& [i, dataset] : std::views::enumerate(plan.datasets)) {
    report.sources.push_back(
        {.prefix = dataset.source->prefix,
         .corpus = request.list.corpora.empty() ? "" : request.list.corpora[i],
         .tokens_available = dataset.tokens_per_epoch,
         .tokens_drawn = std::llround(static_cast<double>(dataset.planned_draws) * dataset.tokens_per_sample),
         .share = plan.shares[i],
         .documents = dataset.table.counts});
  }
  return report;
}

}  // namespace

bool CacheUpdate::NamedSet::is_ready() const {
  return is_wanted && std::ranges::none_of(entries, &Entry::needs_work);
}

bool CacheUpdate::Set::is_ready_under_some_names() const {
  return std::ranges::any_of(named, &NamedSet::is_ready);
}

CacheUpdate::CacheUpdate(const Job& job, std::span<const SetRequest> sets, std::span<const Names> kept)
    : job_(job),
      sources_(examine_sources(job, sets)),
      planner_(job.kind().make_planner(job, sets, sources_)) {
  const TokenFacts facts = agreed_facts(sources_, sets);
  facts.check_against(job.options.tokenizer);
  const std::optional<TokenizerInfo>& tokenizer = job.options.tokenizer || facts.witness.empty()
                                                      ? job.options.tokenizer
                                                      : sources_.at(facts.witness).tokenizer;
  if (tokenizer) tokenizer_ = &*tokenizer;
  for (const SetRequest& request : sets) {
    Set& set = sets_.emplace_back();
    set.plan = plan_set(job, request, sources_, *planner_, find_histories(request));
    set.tokens = agreed_facts(sources_, std::span(&request, 1));
    choose_names(set, kept);
    for (NamedSet& named : set.named) add_entries(set, named);
    for (const auto [first, last] : std::views::zip(set.named.front().entries, set.named.back().entries)) {
      first_entries_.insert(first);
      if (first == last) continue;
      first->twin = last;
      last->twin = first;
    }
  }
}

// A history knows its sources by their hashes, so these are taken before planning, and not during the build.
std::vector<SourceHistory> CacheUpdate::find_histories(const SetRequest& request) {
  const std::vector<std::string>& prefixes = request.list.prefixes;
  if (!request.history) return {};
  if (request.history->sources.empty()) return std::vector<SourceHistory>(prefixes.size());
  const std::optional<Record> old = read_record(job_, request);
  std::vector<IdentifiedSource> identified;
  for (const auto& [i, prefix] : std::views::enumerate(prefixes)) {
    const Source& source = sources_.at(prefix);
    SourceStamps& stamps = source_stamps_[&source];
    if (old) stamps = old->datasets[i];
    identified.push_back({&stamps, source.layout.sequences});
  }
  hash_new_sources();
  return histories_of(job_, request, identify(job_, identified));
}

void CacheUpdate::choose_names(Set& set, std::span<const Names> kept) const {
  for (const Names& names : kept) set.named.emplace_back().names = names;
  if (!kept.empty()) return;

  const SetRequest& request = *set.plan.request;
  const auto add = [&](Naming naming, bool is_wanted) {
    NamedSet& named = set.named.emplace_back();
    named.names = {naming, describe_tokenizer(
                               job_.options, tokenizer_ != nullptr ? &tokenizer_->options : nullptr, naming)};
    named.is_wanted = is_wanted;
  };
  const auto has_record = [&](Naming naming) {
    return file_status(job_.record_path(request, naming)).has_value();
  };
  const auto [first, second] = job_.namings();
  const bool is_for_megatron = tokenizer_ != nullptr && request.mixing != Mixing::kCorpora &&
                               !request.history && job_.sample_kind(request) == kMegatronSamples;
  // One naming is enough for files that only dcp reads, since it looks under both.
  if (!is_for_megatron) return add(has_record(first) || !has_record(second) ? first : second, true);
  add(first, true);
  if (!job_.options.megatron_version || has_record(second)) add(second, !job_.options.megatron_version);
}

void CacheUpdate::add_entries(Set& set, NamedSet& named) {
  named.descriptions = describe_set(job_, set.plan, named.names.tokenizer_description);
  for (const auto& [dataset, description] : std::views::zip(set.plan.datasets, named.descriptions.datasets))
    named.entries.push_back(&add_dataset(set.plan, dataset, description));
  if (named.descriptions.blend) named.entries.push_back(&add_blend(set, *named.descriptions.blend));
}

Entry& CacheUpdate::add_dataset(const SetPlan& set, const DatasetPlan& plan, const Description& description) {
  Entry& entry = entries_[description.stem];
  entry.subject = std::format("{} ({})", plan.source->prefix, set.request->name);
  entry.directory = job_.directory_of(plan.source->prefix);
  entry.description = &description;
  entry.stop = job_.options.stop;
  entry.endings = kDatasetFiles;
  entry.memory_bytes = plan.memory_bytes;
  entry.disk_bytes = description.text.size() + plan.document_index.file_bytes() +
                     plan.sample_index.file_bytes() + plan.shuffle_index.file_bytes();
  entry.write_arrays = [&plan](std::span<OutputFile> out) {
    write_dataset_indices(plan, out[0], out[1], out[2]);
  };
  if (plan.continued) {
    entry.write_arrays = [&plan, &standing = standings_[&entry]](std::span<OutputFile> out) {
      standing = plan.continued->write(plan.samples, out);
    };
  }
  source_stamps_[plan.source];
  return entry;
}

Entry& CacheUpdate::add_blend(Set& set, const Description& description) {
  const SetPlan& plan = set.plan;
  Entry& entry = entries_[description.stem];
  entry.subject = std::format("the {} blend", plan.request->name);
  entry.directory = job_.directory_of(*plan.request);
  entry.description = &description;
  entry.stop = job_.options.stop;
  entry.endings = kBlendFiles;
  entry.memory_bytes = memory_to_build(plan);
  entry.disk_bytes =
      description.text.size() + plan.dataset_index().file_bytes() + plan.dataset_sample_index().file_bytes();
  if (set.draws == nullptr) set.draws = &draws_[&entry];
  entry.write_arrays = [this, &plan, &draws = *set.draws](std::span<OutputFile> out) {
    draws = write_blend_indices(job_, plan, out[0], out[1]);
    check_draws(plan, draws);  // Megatron would trust such a blend if it were published.
  };
  return entry;
}

// Takes the stamps of the sources that a record knows, hashing only those whose size or time differs.
void CacheUpdate::recognise_sources() {
  std::map<const Source*, const SourceStamps*> recorded;
  for (const Set& set : sets_) {
    for (const NamedSet& named : set.named) {
      if (!named.old) continue;
      for (const auto& [dataset, stamps] : std::views::zip(set.plan.datasets, named.old->datasets)) {
        if (!recorded.contains(dataset.source) || stamps.idx.looks_like(dataset.source->idx_status))
          recorded[dataset.source] = &stamps;
      }
    }
  }
  parallel_for_each(
      recorded, [&](const auto& item) { source_stamps_.at(item.first) = item.first->stamps(*item.second); });
}

void CacheUpdate::hash_new_sources() {
  parallel_for_each(source_stamps_, [](auto& item) { item.second = item.first->stamps(item.second); });
}

void CacheUpdate::inspect_entries() {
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
    for (const NamedSet& named : set.named) {
      if (!named.old) continue;
      const Record& record = *named.old;
      for (const auto& [dataset, entry, old] :
           std::views::zip(set.plan.datasets, named.entries, record.datasets)) {
        const SourceStamps& now = source_stamps_.at(dataset.source);
        if (dataset.continued && old.entry.stem == entry->description->stem)
          standings_.at(entry) = old.standing;
        offer(entry, old.entry, old.idx.hash == now.idx.hash && old.mask.hash == now.mask.hash);
      }
      if (const auto& blend = named.descriptions.blend; blend && record.blend.stem == blend->stem) {
        offer(named.entries.back(), record.blend, true);  // Its name holds all that it depends on.
        *set.draws = record.draws;
      }
    }
  }
  parallel_for_each(evidence, [](const auto& item) {
    item.first->inspect(item.second.record, item.second.source_unchanged);
  });
}

void CacheUpdate::find_endings() {
  EndingFinder finder(sources_);
  for (Set& set : sets_) set.tokens.endings = finder.endings(*set.plan.request, set.named.front().old);
}

std::vector<std::string> CacheUpdate::inspect() {
  parallel_for_each(sets_, [&](Set& set) {
    for (NamedSet& named : set.named) named.old = read_record(job_, *set.plan.request, named.names.naming);
  });
  recognise_sources();
  find_endings();
  inspect_entries();

  std::vector<std::string> problems;
  for (const Set& set : sets_) {
    if (set.draws != nullptr) check_draws(set.plan, *set.draws);
    const NamedSet& first = set.named.front();
    const NamedSet& last = set.named.back();
    // A cache that was prepared for one release alone is still a hit, and report() says what it lacks.
    const bool checks_last = last.is_wanted && (last.old || !std::ranges::all_of(last.entries, is_missing));
    for (const auto [entry, twin] : std::views::zip(first.entries, last.entries)) {
      if (entry->needs_work()) {
        problems.push_back(entry->problem());
      } else if (checks_last && twin->needs_work()) {
        problems.push_back(problem_under(last.names.naming, *twin));
      }
    }
    if (!first.old && problems.empty()) problems.push_back(set.plan.request->name + " has no record");
  }
  return problems;
}

std::vector<Record> CacheUpdate::build() {
  std::vector<Entry*> work;
  for (auto& [stem, entry] : entries_) {
    if (first_entries_.contains(&entry) && entry.needs_work() && !entry.has_ready_twin())
      work.push_back(&entry);
  }
  EntryBuilder builder(job_.options, planner_->kept_bytes());
  const auto hash = [&] {
    try {
      hash_new_sources();
    } catch (...) {
      builder.abandon();
      throw;
    }
  };
  parallel_invoke(hash, [&] { builder.build(work); });
  builder.publish();
  link_twins();

  std::vector<Record> records;
  for (const Set& set : sets_) {
    std::optional<Record> first;
    for (const NamedSet& named : set.named) {
      if (!named.is_ready()) continue;
      Record record = record_of(set, named);
      if (record != named.old) store(set, named.names.naming, record);
      if (!first) first = std::move(record);
    }
    if (!first) throw std::logic_error("a set was built under none of its names");
    records.push_back(std::move(*first));
  }
  return records;
}

// Each entry that still needs work has a ready twin by now.
void CacheUpdate::link_twins() {
  const auto is_stuck = [](const Entry* entry) {
    return entry->needs_work() && !is_writable(entry->directory);
  };
  std::map<std::string_view, Entry*> work;
  for (const Set& set : sets_) {
    for (const NamedSet& named : set.named) {
      // A read-only cache that is right under some names stays in use.
      if (!named.is_wanted ||
          (set.is_ready_under_some_names() && std::ranges::any_of(named.entries, is_stuck)))
        continue;
      for (Entry* entry : named.entries) {
        if (entry->needs_work()) work[entry->description->stem] = entry;
      }
    }
  }
  EntryBuilder linker(job_.options, planner_->kept_bytes());
  linker.build(work | std::views::values | std::ranges::to<std::vector>());
  linker.publish();
}

Record CacheUpdate::record_of(const Set& set, const NamedSet& named) const {
  Record record{set.plan.samples, named.names.tokenizer_description, set.tokens, {}, {}, {}};
  for (const auto& [dataset, entry] : std::views::zip(set.plan.datasets, named.entries)) {
    const auto [table, counts] = dataset.table;
    record.datasets.push_back(
        {source_stamps_.at(dataset.source), dataset.source->layout, entry->record, counts, table});
    if (set.plan.request->split == Split::kTrain)
      record.datasets.back().standing = dataset.continued ? standings_.at(entry) : standing_of(dataset);
  }
  if (set.draws != nullptr) {
    record.blend = named.entries.back()->record;
    record.draws = *set.draws;
  }
  return record;
}

void CacheUpdate::store(const Set& set, Naming naming, const Record& record) {
  const std::string name = job_.record_name(*set.plan.request, naming);
  const std::string json = to_json(record);
  try {
    const StagingDirectory staging(job_.directory_of(*set.plan.request));
    File file = staging.create(name);
    file.write_at(0, std::as_bytes(std::span(json)));
    file.close();
    staging.sync(std::span(&name, 1));
    staging.publish(name);
  } catch (const Error& error) {
    const std::string start = std::format(
        "the {} cache is right, but each start will have to check it again: ", set.plan.request->name);
    if (warnings_.empty() || !warnings_.back().starts_with(start)) warnings_.push_back(start + error.what());
  }
}

std::optional<std::string> CacheUpdate::lacking_names() const {
  for (const Set& set : sets_) {
    for (const NamedSet& named : set.named) {
      if (!named.is_wanted || named.is_ready() || !set.is_ready_under_some_names()) continue;
      const Entry& entry = **std::ranges::find_if(named.entries, &Entry::needs_work);
      return std::format("{}. dcp-prepare-cache adds these names, and builds nothing, if it can write to {}",
                         problem_under(named.names.naming, entry), entry.directory);
    }
  }
  return std::nullopt;
}

CacheReport CacheUpdate::report() const {
  CacheReport report;
  report.warnings = warnings_;
  for (const Set& set : sets_) report.sets.push_back(report_of(set.plan));
  for (const Entry* entry : first_entries_) {
    const auto either_is = [&](Entry::State state) {
      return entry->state == state || (entry->twin != nullptr && entry->twin->state == state);
    };
    report.cache_bytes += entry->disk_bytes;
    if (either_is(Entry::State::kBuilt)) {
      ++report.built;
    } else if (either_is(Entry::State::kReused)) {
      ++report.reused;
    } else if (either_is(Entry::State::kAdopted)) {
      ++report.adopted;
    }
    if (either_is(Entry::State::kLinked) && !either_is(Entry::State::kBuilt)) ++report.linked;
  }
  if (std::optional<std::string> warning = lacking_names()) report.warnings.push_back(std::move(*warning));
  return report;
}

}  // namespace dcp::index
