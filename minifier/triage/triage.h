// A batch of reports, with their failures in groups of duplicates, and what is known of each group.
#ifndef MATCHSTICK_MINIFIER_TRIAGE_TRIAGE_H_
#define MATCHSTICK_MINIFIER_TRIAGE_TRIAGE_H_

#include <map>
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

// What a report's script did, against what the report says.
enum class Reproduction { kNotRun, kSame, kOther, kPasses, kBroken, kUnfinished };
Reproduction ReproductionOf(const std::vector<Report>& reports, const Report& report);
// The confirmed culprits of a bisected run folder, by name.
std::vector<std::string> CulpritsOf(const Report& report);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_TRIAGE_TRIAGE_H_
