#include "minifier/triage/triage.h"

#include <algorithm>
#include <tuple>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "minifier/checks/signature.h"
#include "support/text.h"

namespace matchstick {
namespace {

// A group is compared with this many of the largest that share its words or its place, so that the work stays linear.
constexpr size_t kMostCandidates = 8;
constexpr size_t kMostNear = 3;

std::vector<Group> GroupsOf(const Triage& triage, const std::vector<Member>& members) {
  std::vector<Group> groups;
  std::map<std::string, size_t> places;    // By key.
  std::map<std::string, size_t> stuck_in;  // Hangs are the same if they share a frame.
  for (const Member& member : members) {
    const Identity& identity = triage.occurrence(member).identity;
    const auto [place, fresh] = places.try_emplace(KeyOf(identity), groups.size());
    if (fresh && identity.failure.check->sampled && identity.failure.compiling) {
      for (const std::string& frame : identity.failure.frames) {
        if (stuck_in.contains(frame)) place->second = std::min(place->second, stuck_in[frame]);
      }
      for (const std::string& frame : identity.failure.frames) stuck_in.try_emplace(frame, place->second);
    }
    if (place->second == groups.size()) groups.push_back({.key = place->first});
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
    std::set<size_t> candidates;
    for (const std::string& name : names) {
      std::vector<size_t>& bucket = buckets[absl::StrCat(failure.type, " ", name)];
      candidates.insert(bucket.begin(), bucket.end());
      if (bucket.size() < kMostCandidates) bucket.push_back(index);
    }
    for (const size_t candidate : candidates) {
      Group& other = triage.groups[candidate];
      if (group.near.size() == kMostNear || Liken(identity, triage.best(other).identity) == Match::kDifferent) continue;
      group.near.push_back(other.key);
      if (other.near.size() < kMostNear) other.near.push_back(group.key);
    }
  }
}

// A path that a shell passes on as it is, and that no command takes for an option.
std::string PathWord(const std::string& path) { return ShellWord(absl::StartsWith(path, "-") ? "./" + path : path); }

std::string OptionsFor(const Occurrence& occurrence) {
  if (const std::string option = occurrence.failure().check->option; !option.empty()) return " " + option;
  return occurrence.swallowed ? " --suppressed" : "";
}

std::set<std::string> Symptoms(const Triage& triage, const Group& group) {
  constexpr size_t kMostSymptoms = 3;
  std::set<std::string> symptoms;
  for (const Member& member : group.members) {
    const std::vector<Occurrence>& occurrences = triage.reports[member.report].thread.occurrences;
    // They stand between their cause and the compiler's next failure.
    for (size_t i = member.occurrence + 1; i < occurrences.size() && occurrences[i].symptom_of == member.occurrence;
         ++i) {
      if (symptoms.size() < kMostSymptoms) symptoms.insert(RootCause(occurrences[i].failure()));
    }
  }
  return symptoms;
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

std::string NextCommand(const Triage& triage, const Member& member) {
  const Report& report = triage.reports[member.report];
  const Occurrence& occurrence = triage.occurrence(member);
  if (occurrence.symptom_of) return "";
  if (const Entry* known = triage.group_of(member).known()) return "matchstick corpus list " + PathWord(known->name());
  if (report.progress == Report::Progress::kCaptured) return "matchstick minify " + PathWord(report.path);
  if (report.progress == Report::Progress::kMinified) return "matchstick bisect " + PathWord(report.path);
  if (report.progress == Report::Progress::kBisected) return "matchstick corpus add " + PathWord(report.path);
  const std::string program =
      "python " + (occurrence.program.empty() ? "YOUR_SCRIPT.py" : PathWord(occurrence.program));
  if (occurrence.failure().stage == Stage::kUser) return "TORCH_COMPILE_DISABLE=1 " + program;
  if (report.thread.script.empty()) return absl::StrCat("matchstick run", OptionsFor(occurrence), " -- ", program);
  // --run on a list of issues would run the scripts of all of them.
  if (!report.url.empty()) {
    return absl::StrCat("gh issue view ", PathWord(report.url), " --json body,comments | matchstick triage --run -");
  }
  return "matchstick triage --run " + (report.path == "-" ? "-" : PathWord(report.path));
}

std::set<std::string> TorchVersions(const Triage& triage, const Group& group) {
  std::set<std::string> versions;
  for (const Member& member : group.members) {
    const auto& named = triage.reports[member.report].thread.versions;
    if (named.contains("torch")) versions.insert(named.at("torch"));
  }
  return versions;
}

std::vector<std::pair<std::string, std::string>> Facts(const Triage& triage, const Group& group) {
  const Occurrence& occurrence = triage.best(group);
  const Failure& failure = occurrence.failure();
  std::vector<std::pair<std::string, std::string>> facts;
  const auto add = [&](const char* name, const std::string& value) {
    if (!value.empty()) facts.emplace_back(name, value);
  };
  add("detail", occurrence.detail);
  add("op", failure.op.empty() && occurrence.evidence == Occurrence::Evidence::kRepro
                ? absl::StrJoin(occurrence.identity.features, " ")
                : failure.op);
  add("raised in", failure.frames.empty() || !IsCompilers(failure) ? "" : failure.frames[0]);
  add("in C++", occurrence.native_frames.empty() ? "" : occurrence.native_frames[0]);
  add("line", UserFrame(failure));
  if (UserFrame(failure, /*own=*/true) != UserFrame(failure)) add("own line", UserFrame(failure, /*own=*/true));
  add("label", Label(failure));
  add("torch", absl::StrJoin(TorchVersions(triage, group), ", "));
  for (const std::string& symptom : Symptoms(triage, group)) add("symptom", symptom);
  if (occurrence.cut) add("note", "its traceback is cut off");
  if (occurrence.swallowed) add("note", "it was only logged, and the program went on");
  if (occurrence.identity.loose()) add("note", "without a repro, such failures cannot be told apart");
  add("near", absl::StrJoin(group.near, ", "));
  for (const KnownMatch& match : group.matches) add("corpus", MatchText(match));
  add("next", NextCommand(triage, group.members[0]));
  return facts;
}

std::string NoteOn(const Report& report) {
  if (report.status != Report::Status::kRead) return report.problem;
  std::vector<std::string> notes = {report.problem, "", report.run};
  if (report.thread.occurrences.empty()) {
    const bool untried = !report.thread.script.empty() && report.run.empty();
    notes[1] = untried ? "it shows no failure, but has a script that --run would try." : "it shows no failure.";
  }
  std::erase(notes, "");
  return absl::StrJoin(notes, " ");
}

std::string Tally(const Triage& triage) {
  int64_t failures = 0;
  for (const Group& group : triage.groups) failures += std::ssize(group.members);
  return absl::StrCat(Count(std::ssize(triage.reports), "report"), ", ", Count(failures, "failure"), " in ",
                      Count(std::ssize(triage.groups), "group"));
}

}  // namespace matchstick
