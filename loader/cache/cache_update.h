// Brings the cache of some sample sets up to date, in steps that a dry run or a check can stop after.
// The steps run on oneTBB, in the caller's arena.
#pragma once

#include <cstdint>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "cache/entry.h"
#include "cache/record.h"
#include "dcp/index_cache.h"
#include "order/plan.h"

namespace dcp::index {

// All that tells one set of file names from another.
struct Names {
  Naming naming = Naming::k0_19;
  std::string tokenizer_description;
};

class CacheUpdate {
 public:
  // Examines the sources and plans. `kept` has the names that earlier builds chose, in place of the job's
  // own.
  CacheUpdate(const Job& job, std::span<const SetRequest> sets, std::span<const Names> kept = {});
  CacheUpdate(const CacheUpdate&) = delete;
  CacheUpdate& operator=(const CacheUpdate&) = delete;

  const Sources& sources() const { return sources_; }
  // The tokenizer that the files are named for: the job's, or else a manifest's. Null if neither is known.
  const TokenizerInfo* tokenizer() const { return tokenizer_; }

  // Of one of the sets, by its place. Its endings are known after find_endings() or inspect().
  const TokenFacts& tokens(std::size_t set) const { return sets_.at(set).tokens; }
  const SetPlan& plan(std::size_t set) const { return sets_.at(set).plan; }
  void find_endings();

  // Compares the cache with the plan, and returns what is wrong with it. Writes nothing.
  std::vector<std::string> inspect();
  // After inspect(): builds what is needed, and returns each set's record, stored if the folder allows.
  std::vector<Record> build();

  CacheReport report() const;

 private:
  // A set's files under one naming, which has a record of its own.
  struct NamedSet {
    Names names;
    bool is_wanted = true;  // If not, it is only a source of arrays to link to.
    SetDescriptions descriptions;
    std::vector<Entry*> entries;  // The datasets', and then any blend's.
    std::optional<Record> old;

    bool is_ready() const;
  };
  struct Set {
    SetPlan plan;
    TokenFacts tokens;
    std::list<NamedSet> named;                   // One or two. The first is wanted.
    std::vector<std::int64_t>* draws = nullptr;  // Of a blend.

    bool is_ready_under_some_names() const;
  };

  std::vector<SourceHistory> find_histories(const SetRequest& request);
  void choose_names(Set& set, std::span<const Names> kept) const;
  void add_entries(Set& set, NamedSet& named);
  Entry& add_dataset(const SetPlan& set, const DatasetPlan& plan, const Description& description);
  Entry& add_blend(Set& set, const Description& description);
  void recognise_sources();
  void hash_new_sources();
  void inspect_entries();
  void link_twins();
  // A warning, if a set is ready under one of the wanted namings alone.
  std::optional<std::string> lacking_names() const;
  Record record_of(const Set& set, const NamedSet& named) const;
  void store(const Set& set, Naming naming, const Record& record);

  const Job& job_;
  Sources sources_;
  std::unique_ptr<DatasetPlanner> planner_;
  const TokenizerInfo* tokenizer_ = nullptr;
  std::deque<Set> sets_;
  std::map<std::string, Entry> entries_;  // By stem: sets may share an entry.
  std::set<Entry*> first_entries_;        // Those under each set's first names, so one of each pair of twins.
  std::map<const Entry*, std::vector<std::int64_t>> draws_;
  std::map<const Entry*, Standing> standings_;           // Of datasets that go on from a history.
  std::map<const Source*, SourceStamps> source_stamps_;  // A stamp without a hash is still to be taken.
  std::vector<std::string> warnings_;
};

}  // namespace dcp::index
