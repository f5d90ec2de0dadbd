// A batch of reports, with their failures in groups of duplicates, and what is known of each group.
#ifndef MATCHSTICK_MINIFIER_TRIAGE_TRIAGE_H_
#define MATCHSTICK_MINIFIER_TRIAGE_TRIAGE_H_

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "minifier/corpus/corpus.h"
#include "minifier/triage/reports.h"

namespace matchstick {

struct Member {
  size_t report = 0;
  size_t occurrence = 0;
};

struct Group {
  // The entry for this very failure, or null.
  const Entry* known() const {
    return !matches.empty() && matches[0].likeness == Match::kSame ? matches[0].entry : nullptr;
  }

  std::string key;
  std::vector<Member> members;      // The one that shows it best comes first.
  size_t reports = 0;               // How many they are in.
  std::vector<std::string> near;    // The keys of groups that are like it.
  std::vector<KnownMatch> matches;  // In the corpus.
};

// It points into the corpus, which must outlive it.
struct Triage {
  const Occurrence& occurrence(const Member& member) const {
    return reports[member.report].thread.occurrences[member.occurrence];
  }
  const Occurrence& best(const Group& group) const { return occurrence(group.members[0]); }
  // For a symptom, its cause's.
  const Group& group_of(const Member& member) const {
    return groups[places.at({member.report, occurrence(member).symptom_of.value_or(member.occurrence)})];
  }

  std::vector<Report> reports;
  std::vector<Group> groups;                           // The commonest first. A symptom is in none.
  std::map<std::pair<size_t, size_t>, size_t> places;  // In `groups`, by report and occurrence.
};

Triage Gather(std::vector<Report> reports, const Corpus& corpus);

// What to run next, as a shell would need it, or "".
std::string NextCommand(const Triage& triage, const Member& member);
// Rows of a name and a value: all that is known of a group beyond its kind, stage and root cause.
std::vector<std::pair<std::string, std::string>> Facts(const Triage& triage, const Group& group);
std::set<std::string> TorchVersions(const Triage& triage, const Group& group);
// Why a report is in no group, and what came of running it; or "".
std::string NoteOn(const Report& report);
// "3 reports, 4 failures in 2 groups".
std::string Tally(const Triage& triage);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_TRIAGE_TRIAGE_H_
