#include "minifier/capture/ranks.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "minifier/capture/variants.h"
#include "minifier/case/values.h"
#include "minifier/case/world.h"
#include "minifier/checks/check.h"
#include "nlohmann/json.hpp"
#include "support/document.h"
#include "support/status_macros.h"

namespace matchstick {
MATCHSTICK_DEFINE_JSON(Collective, group, number, what, call, compiled, backward, stalled, after_failure)
MATCHSTICK_DEFINE_JSON(RankCall, subject, scalars, guard)
MATCHSTICK_DEFINE_JSON(RankRecord, rank, size, job, finished, whole, last_call, groups, collectives, calls, torch)

namespace {

// One rank's side of the point where two ranks part. `collective` is null if the rank has come to its end.
struct Side {
  int call() const { return collective != nullptr ? collective->call : record->last_call; }

  const RankRecord* record;
  const Collective* collective;
};

using Parting = std::pair<Side, Side>;
using Place = std::pair<std::string, int64_t>;

std::optional<Parting> FirstMismatch(const std::vector<RankRecord>& records) {
  std::map<Place, Side> seen;
  std::optional<Parting> first;
  for (const RankRecord& record : records) {
    for (const Collective& own : record.collectives) {
      const Side& known = seen.try_emplace({own.group, own.number}, Side{&record, &own}).first->second;
      if (known.collective->what == own.what || !(known.collective->stalled || own.stalled)) continue;
      const bool earlier =
          !first || (own.group == first->first.collective->group && own.number < first->first.collective->number);
      if (earlier) first = {known, {&record, &own}};
      break;
    }
  }
  return first;
}

// The first of `ahead`'s collectives that `behind` should join, and has not come to.
const Collective* FirstMissed(const RankRecord& ahead, const RankRecord& behind) {
  std::map<std::string, int64_t> reached;
  for (const Collective& own : behind.collectives) reached[own.group] = own.number;
  const auto missed = std::ranges::find_if(ahead.collectives, [&](const Collective& theirs) {
    const auto group = ahead.groups.find(theirs.group);
    return group != ahead.groups.end() && std::ranges::count(group->second, behind.rank) > 0 &&
           (reached.contains(theirs.group) ? theirs.number > reached.at(theirs.group) : behind.whole);
  });
  return missed == ahead.collectives.end() ? nullptr : &*missed;
}

// A rank that is merely behind proves nothing: it may be slow, or have failed. So it must have finished, or wait in
// its turn for the rank that waits for it. Each rank is compared with the first, to keep this linear.
std::optional<Parting> FirstOmission(const std::vector<RankRecord>& records) {
  for (const RankRecord& other : records) {
    const Side first = {records.data(), FirstMissed(records[0], other)};
    const Side second = {&other, FirstMissed(other, records[0])};
    if (first.collective != nullptr && (second.collective != nullptr || other.finished)) return {{first, second}};
    if (second.collective != nullptr && records[0].finished) return {{second, first}};
  }
  return std::nullopt;
}

std::string SideText(const Side& side) {
  const Collective* own = side.collective;
  if (own == nullptr) return absl::StrCat("rank ", side.record->rank, " has come to its end");
  return absl::StrCat(
      "rank ", side.record->rank, " calls ", own->what, " (collective ", own->number, " of group ", own->group,
      own->compiled ? own->backward ? ", in a compiled backward)" : ", in compiled code)" : ", outside compiled code)");
}

std::string LineText(const Node& node) {
  const SourceLine& line = node.source;
  return absl::StrCat(line.Place(), " (", line.code, ")");
}

// What made the two ranks compile different graphs: a number, a size or a guard, and the line where the graphs part.
Lines Causes(const Parting& parting) {
  const Side& first = parting.first;
  const Side& second = parting.second;
  const RankCall& ours = first.record->calls.at(first.call());
  const RankCall& theirs = second.record->calls.at(second.call());
  const auto on_each = [&](const std::string& what, const std::string& own, const std::string& other) {
    return absl::StrCat(what, " ", own, " on rank ", first.record->rank, " and ", other, " on rank ",
                        second.record->rank);
  };
  const auto facts = [](const RankCall& call) {
    std::map<std::string, std::string> known = call.scalars;
    for (const Node* input : Inputs(call.subject.graph)) {
      const Value& value = call.subject.calls[0].values.at(input->name);
      if (input->origin.empty()) continue;
      if (value.is_tensor()) known["the shape of " + input->origin] = TupleText(value.tensor.sizes);
      if (input->yields == Node::Yields::kScalar) known[input->origin] = value.code;
    }
    return known;
  };
  Lines causes;
  const std::map<std::string, std::string> other_facts = facts(theirs);
  for (const auto& [name, value] : facts(ours)) {
    if (causes.empty() && other_facts.contains(name) && other_facts.at(name) != value)
      causes.push_back(on_each(name + " is", value, other_facts.at(name)));
  }
  for (const auto& [side, call] : {std::pair(first, &ours), std::pair(second, &theirs)}) {
    if (!call->guard.empty() && ours.guard != theirs.guard)
      causes.push_back(absl::StrCat("rank ", side.record->rank, " recompiled, since this guard failed: ", call->guard));
  }
  const auto ops = [](const RankCall& call) {
    std::vector<Node> nodes = call.subject.graph.nodes;
    std::erase_if(nodes, [](const Node& node) { return node.source.file.empty(); });
    return nodes;
  };
  const std::vector<Node> left = ops(ours);
  const std::vector<Node> right = ops(theirs);
  const auto [own, other] = std::ranges::mismatch(left, right, [](const Node& one, const Node& another) {
    return one.target == another.target && one.source.line == another.source.line;
  });
  if (own == left.end() && other == right.end()) return causes;
  const std::string here = own == left.end() ? "the end" : LineText(*own);
  const std::string there = other == right.end() ? "the end" : LineText(*other);
  causes.push_back(here == there ? "their graphs part at " + here : on_each("their graphs part at", here, there));
  return causes;
}

std::vector<Case> DivergingVariants(const Parting& parting) {
  const auto& [first, second] = parting;
  const auto part = [](const Side& side, bool backward) {
    Case subject = side.record->calls.at(side.call()).subject;
    if (!backward) subject.differentiated.clear();
    return subject;
  };
  const auto in_backward = [](const Side& side) { return side.collective != nullptr && side.collective->backward; };
  const bool backward = in_backward(first) || in_backward(second);
  Case both = SideBySide(part(first, backward), part(second, backward), {second.record->rank});
  both.variant.label = "the graphs of two ranks";
  Case pair = both;
  DropSubgroups(pair);
  ResizeWorld(pair, 2);
  if (pair == both || both.world.size > kMostRealRanks) return {pair};
  return {pair, both};
}

}  // namespace

std::optional<RankRecord> ReadRank(const RunFolder& folder, bool calls) {
  std::optional<RankRecord> record;
  if (absl::StatusOr<RankRecord> loaded = LoadRank(folder.collectives()); loaded.ok()) record = *std::move(loaded);
  if (!record || !calls) return record;
  const Events events = ReadEvents(folder).value_or(Events());
  record->finished &= events.state.ending == ProcessState::Ending::kExit && events.state.code == 0;
  std::erase_if(record->collectives, [](const Collective& collective) { return collective.after_failure; });
  record->torch = events.torch;
  std::set<int> wanted = {record->last_call};
  for (const Collective& collective : record->collectives) wanted.insert(collective.call);
  for (const int id : wanted) {
    if (!events.calls.contains(id)) continue;
    const int graph = events.calls.at(id).graph;
    FailureEvent whole = events.backwards.contains(graph) ? events.backwards.at(graph) : FailureEvent();
    whole.call = id;
    std::vector<Case> variants = Variants(events, whole, {});
    if (variants.empty()) continue;
    InlineSmallStorages(variants[0], folder.data());
    for (auto& [name, storage] : variants[0].storages) {
      if (storage.fill.kind == Fill::Kind::kRecorded) storage.fill.kind = Fill::Kind::kSampled;
    }
    SeedSampledStorages(variants[0], folder.data());
    record->calls[id] = {variants[0], events.graphs.at(graph).scalars, events.graphs.at(graph).guard};
  }
  return record;
}

std::map<std::string, std::vector<RankRecord>> RanksByJob(const RunFolder& out, bool calls) {
  std::map<std::string, std::vector<RankRecord>> jobs;
  for (const Path& folder : ListFolder(out.processes())) {
    if (std::optional<RankRecord> record = ReadRank({folder}, calls)) {
      std::vector<RankRecord>& job = jobs[record->job];
      job.push_back(*std::move(record));
    }
  }
  for (auto& [job, records] : jobs) std::ranges::sort(records, {}, &RankRecord::rank);
  return jobs;
}

absl::Status SaveRank(const RankRecord& record, const Path& file) { return WriteFile(file, DumpDocument(record)); }

absl::StatusOr<RankRecord> LoadRank(const Path& file) {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(file));
  RankRecord record;
  RETURN_IF_ERROR(ReadDocument(text, file, [&](const nlohmann::json& json) { json.get_to(record); }));
  return record;
}

bool Mismatched(const std::vector<RankRecord>& records) { return FirstMismatch(records).has_value(); }

std::optional<Capture> CaptureDivergence(const std::vector<RankRecord>& records) {
  std::optional<Parting> parting = FirstMismatch(records);
  if (!parting) parting = FirstOmission(records);
  if (!parting) return std::nullopt;
  const auto& [first, second] = *parting;
  if (first.record->finished && second.record->finished) return std::nullopt;
  Lines clauses = {absl::StrCat(SideText(first), ", where ", SideText(second))};
  Capture capture = {.torch = first.record->torch};
  if (first.record->calls.contains(first.call()) && second.record->calls.contains(second.call())) {
    Append(clauses, Causes(*parting));
    capture.variants = DivergingVariants(*parting);
  } else {
    capture.caveats = {"One of the two had run no graph that could be recorded"};
  }
  capture.failure = Classify({.measurements = {{"ranks_differ", {.text = absl::StrJoin(clauses, "; ")}}}});
  if (capture.failure)
    capture.failure->ranks = RanksText({first.record->rank, second.record->rank}, first.record->size);
  return capture;
}

}  // namespace matchstick
