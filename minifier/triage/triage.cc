#include "minifier/triage/triage.h"

#include <algorithm>
#include <tuple>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "minifier/checks/signature.h"
#include "minifier/outcome/message.h"
#include "re2/re2.h"

namespace matchstick {
namespace {

// A group is compared with this many of the largest that share its words or its place, so that the work stays linear.
constexpr size_t kMostCandidates = 8;
constexpr size_t kMostNear = 3;
// The start of a message that is this long is seldom that of another.
constexpr size_t kTellingBytes = 24;

// A culprit that is a whole pass, rule or op has one owner. A flag or a kind of fusion may hide any number of bugs.
std::string CulpritKey(const Failure& failure, std::vector<std::string> culprits) {
  static const LazyRE2 kSpecific = {R"(^(?:custom_pass|rule|pass|decomposition|lowering):|^codegen:choice_of)"};
  const auto specific = [](const std::string& name) { return RE2::PartialMatch(name, *kSpecific); };
  std::ranges::sort(culprits);
  return std::ranges::any_of(culprits, specific) ? absl::StrCat(failure.check->name, " ", absl::StrJoin(culprits, " "))
                                                 : "";
}

// Whether one message is the start of the other, and long enough to tell. The last word of a cut one may be cut too.
bool OneIsCut(const Failure& left, const Failure& right) {
  const std::string one = MaskMessage(left.message);
  const std::string other = MaskMessage(right.message);
  return left.check == right.check && (left.type == right.type || left.type.empty() || right.type.empty()) &&
         one != other && std::min(one.size(), other.size()) >= kTellingBytes &&
         (absl::StartsWith(one, other) || absl::StartsWith(other, one));
}

// Whether a run has found what its report shows, however little that is.
bool Agrees(const Occurrence& reported, const Failure& found) {
  const Failure& failure = reported.failure();
  // "It crashes" is said of any failure.
  if (failure.type.empty() && (failure.message.empty() || reported.titled))
    return !found.check->asserted && (failure.stage == Stage::kUnknown || failure.stage == found.stage);
  if (failure.check != found.check) return false;
  if (!failure.check->worded || reported.identity.loose() || (reported.told && *failure.check->option != '\0'))
    return true;
  if (Resembles(failure, found) || OneIsCut(failure, found)) return true;
  if (failure.type.empty()) return MaskMessage(failure.message) == MaskMessage(found.message);
  // A bare wrapper stands for whatever it wraps.
  return failure.message.empty() && (failure.type == found.type || (IsWrapper({failure.type}) && found.compiling));
}

const Occurrence* FoundByRunning(const std::vector<Report>& reports, const Report& report) {
  const std::optional<size_t> folder = report.runs.empty() ? std::nullopt : report.runs.back().report;
  return !folder || reports[*folder].thread.occurrences.empty() ? nullptr : reports[*folder].thread.occurrences.data();
}

// The key that each member is grouped under. Keys are joined where a run or a culprit shows them to be one bug's.
std::vector<std::string> KeysOf(const Triage& triage, const std::vector<Member>& members) {
  std::map<std::string, std::string> parents;
  const auto root = [&](std::string key) {
    for (auto parent = parents.find(key); parent != parents.end(); parent = parents.find(key)) key = parent->second;
    return key;
  };
  const auto join = [&](const std::string& key, const std::string& with) {
    if (root(key) != root(with)) parents[root(key)] = root(with);
  };
  std::vector<std::string> keys;
  for (const Member& member : members) {
    const Report& report = triage.reports[member.report];
    const Occurrence& occurrence = triage.occurrence(member);
    std::string key = KeyOf(occurrence.identity);
    const Occurrence* found = FoundByRunning(triage.reports, report);
    if (found != nullptr && !found->loose() && Agrees(occurrence, found->failure())) {
      // The other reports under a loose key have no part in it.
      if (!occurrence.loose()) join(key, KeyOf(found->identity));
      key = KeyOf(found->identity);
    }
    if (const std::string culprit = CulpritKey(occurrence.failure(), CulpritsOf(report));
        !culprit.empty() && !occurrence.loose())
      join(key, culprit);
    keys.push_back(std::move(key));
  }
  for (std::string& key : keys) key = root(key);
  return keys;
}

std::vector<Group> GroupsOf(const Triage& triage, const std::vector<Member>& members) {
  std::vector<Group> groups;
  std::map<std::string, size_t> places;    // By key.
  std::map<std::string, size_t> stuck_in;  // Hangs are the same if they share a frame.
  const std::vector<std::string> keys = KeysOf(triage, members);
  for (size_t i = 0; i < members.size(); ++i) {
    const Member& member = members[i];
    const Identity& identity = triage.occurrence(member).identity;
    const auto [place, fresh] = places.try_emplace(keys[i], groups.size());
    if (fresh && identity.failure.check->sampled && identity.failure.compiling) {
      for (const std::string& frame : identity.failure.frames) {
        if (stuck_in.contains(frame)) place->second = std::min(place->second, stuck_in[frame]);
      }
      for (const std::string& frame : identity.failure.frames) stuck_in.try_emplace(frame, place->second);
    }
    if (place->second == groups.size()) groups.emplace_back();
    Group& group = groups[place->second];
    group.reports += static_cast<size_t>(group.members.empty() || group.members.back().report != member.report);
    group.members.push_back(member);
  }
  return groups;
}

void RankGroups(Triage& triage) {
  for (Group& group : triage.groups) {
    const auto worth = [&](const Member& member) {
      const Occurrence& occurrence = triage.occurrence(member);
      return std::tuple(triage.reports[member.report].progress, occurrence.evidence, !occurrence.cut);
    };
    const auto best = std::ranges::max_element(group.members, {}, worth);
    std::rotate(group.members.begin(), best, best + 1);
    group.key = KeyOf(triage.best(group).identity);
  }
  std::ranges::stable_sort(triage.groups, std::greater(), &Group::reports);
}

void LinkNearGroups(Triage& triage) {
  std::map<std::string, std::vector<size_t>> buckets;
  for (size_t index = 0; index < triage.groups.size(); ++index) {
    Group& group = triage.groups[index];
    const Identity& identity = triage.best(group).identity;
    const Failure& failure = identity.failure;
    std::vector<std::string> names = {"at " + absl::StrJoin(failure.frames, ","),
                                      "says " + MaskMessage(failure.message)};
    if (IsVague(failure)) {
      names.resize(failure.check->rare ? 1 : 0);
      names.insert(names.end(), identity.features.begin(), identity.features.end());
    }
    for (std::string& name : names) name = absl::StrCat(failure.type, " ", name);
    if (failure.check->worded) names.push_back("starts " + MaskMessage(failure.message).substr(0, kTellingBytes));
    const std::vector<std::string> culprits = CulpritsOf(triage.reports[group.members[0].report]);
    if (!culprits.empty()) names.push_back("by " + culprits[0]);
    std::set<size_t> candidates;
    for (const std::string& name : names) {
      std::vector<size_t>& bucket = buckets[name];
      candidates.insert(bucket.begin(), bucket.end());
      if (bucket.size() < kMostCandidates) bucket.push_back(index);
    }
    for (const size_t candidate : candidates) {
      Group& other = triage.groups[candidate];
      const Occurrence& theirs = triage.best(other);
      const bool near = Liken(identity, theirs.identity) != Match::kDifferent ||
                        (failure.check->worded && OneIsCut(failure, theirs.failure())) ||
                        (!culprits.empty() && culprits == CulpritsOf(triage.reports[other.members[0].report]));
      if (group.near.size() == kMostNear || !near) continue;
      group.near.push_back(other.key);
      if (other.near.size() < kMostNear) other.near.push_back(group.key);
    }
  }
}

}  // namespace

Triage Gather(std::vector<Report> reports, const Corpus& corpus) {
  Triage triage = {.reports = std::move(reports)};
  std::vector<Member> causes;
  for (size_t report = 0; report < triage.reports.size(); ++report) {
    const std::vector<Occurrence>& occurrences = triage.reports[report].thread.occurrences;
    for (size_t index = 0; index < occurrences.size(); ++index) {
      if (!occurrences[index].symptom_of) causes.push_back({report, index});
    }
  }
  triage.groups = GroupsOf(triage, causes);
  RankGroups(triage);
  LinkNearGroups(triage);
  for (size_t index = 0; index < triage.groups.size(); ++index) {
    Group& group = triage.groups[index];
    group.matches = Lookup(corpus, triage.best(group).identity);
    for (const Member& member : group.members) triage.places[{member.report, member.occurrence}] = index;
  }
  return triage;
}

Reproduction ReproductionOf(const std::vector<Report>& reports, const Report& report) {
  if (report.runs.empty()) return Reproduction::kNotRun;
  switch (report.runs.back().ending) {
    case ScriptRun::Ending::kPasses:
      return Reproduction::kPasses;
    case ScriptRun::Ending::kBroken:
      return Reproduction::kBroken;
    case ScriptRun::Ending::kUnfinished:
      return Reproduction::kUnfinished;
    case ScriptRun::Ending::kFails:
      break;
  }
  const Occurrence* found = FoundByRunning(reports, report);
  const std::vector<Occurrence>& reported = report.thread.occurrences;
  const auto agrees = [&](const Occurrence& one) { return found != nullptr && Agrees(one, found->failure()); };
  return reported.empty() || std::ranges::any_of(reported, agrees) ? Reproduction::kSame : Reproduction::kOther;
}

std::vector<std::string> CulpritsOf(const Report& report) {
  std::vector<std::string> names;
  if (!report.result || !report.result->bisection) return names;
  for (const Culprit& culprit : report.result->bisection->culprits) {
    if (culprit.confirmed) names.push_back(culprit.name);
  }
  return names;
}

}  // namespace matchstick
