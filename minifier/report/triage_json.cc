// Triage for programs. docs/triage.md describes the fields.
#include <array>

#include "minifier/checks/signature.h"
#include "minifier/report/report.h"
#include "nlohmann/json.hpp"
#include "support/document.h"

namespace matchstick {
namespace {

using Json = nlohmann::json;

Json OrNull(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json FailureFields(const Failure& failure) {
  Json json = Failure{.check = failure.check, .stage = failure.stage, .type = failure.type, .message = failure.message};
  json.update({{"op", OrNull(failure.op)}, {"label", OrNull(Label(failure))}, {"fingerprint", Fingerprint(failure)}});
  return json;
}

Json KnownName(const Group& group) { return group.known() != nullptr ? Json(group.known()->name()) : Json(); }

Json OccurrenceJson(const Triage& triage, const Member& member) {
  const Occurrence& occurrence = triage.occurrence(member);
  const Group& group = triage.group_of(member);
  Json json = FailureFields(occurrence.failure());
  json["user_frame"] = OrNull(UserFrame(occurrence.failure()));
  json["own_frame"] = OrNull(UserFrame(occurrence.failure(), /*own=*/true));
  json["frames"] = occurrence.failure().frames;
  json["native_frames"] = occurrence.native_frames;
  json["detail"] = OrNull(occurrence.detail);
  json["line"] = occurrence.line;
  json["count"] = occurrence.count;
  json["cut"] = occurrence.cut;
  json["told"] = occurrence.told || occurrence.titled;
  json["stage_guessed"] = occurrence.stage_guessed;
  json["swallowed"] = occurrence.swallowed;
  json["symptom_of"] = occurrence.symptom_of ? Json(*occurrence.symptom_of) : Json();
  json["group"] = group.key;
  json["known"] = occurrence.symptom_of ? Json() : KnownName(group);
  json["next"] = OrNull(NextCommand(triage, member));
  return json;
}

Json ReportJson(const Triage& triage, size_t index) {
  constexpr std::array<const char*, 3> kStatuses = {"read", "binary", "refused"};
  constexpr std::array kReproductions = {"not_run", "same", "other", "passes", "broken", "unfinished"};
  const Report& report = triage.reports[index];
  Json json = {{"path", report.path},
               {"status", kStatuses.at(static_cast<size_t>(report.status))},
               {"problem", OrNull(report.problem)},
               {"versions", report.thread.versions},
               {"has_script", !report.thread.script.empty()},
               {"failures", Json::array()}};
  if (report.number > 0) json["number"] = report.number;
  if (!report.title.empty()) json["title"] = report.title;
  if (!report.url.empty()) json["url"] = report.url;
  if (!report.run.empty()) json["run"] = report.run;
  if (!report.reply.empty()) {
    json["reply"] = report.reply.string();
    json["reproduction"] = kReproductions.at(static_cast<size_t>(ReproductionOf(triage.reports, report)));
  }
  for (size_t i = 0; i < report.thread.occurrences.size(); ++i)
    json["failures"].push_back(OccurrenceJson(triage, {index, i}));
  return json;
}

Json GroupJson(const Triage& triage, const Group& group) {
  const Identity& identity = triage.best(group).identity;
  Json json = FailureFields(identity.failure);
  json["key"] = group.key;
  json["count"] = group.reports;
  json["marks"] = identity.features;
  json["loose"] = triage.best(group).loose();
  json["labels"] = Labels(triage, group);
  json["culprits"] = CulpritsOf(triage.reports[group.members[0].report]);
  json["torch"] = TorchVersions(triage, group);
  json["near"] = group.near;
  json["known"] = KnownName(group);
  json["near_known"] = Json::array();
  json["next"] = OrNull(NextCommand(triage, group.members[0]));
  for (const Member& member : group.members) json["reports"].push_back(NameOf(triage.reports[member.report]));
  for (const KnownMatch& match : group.matches) {
    if (match.likeness == Match::kSimilar) json["near_known"].push_back(match.entry->name());
  }
  return json;
}

}  // namespace

std::string TriageJson(const Triage& triage) {
  Json json = {{"reports", Json::array()}, {"groups", Json::array()}};
  for (size_t index = 0; index < triage.reports.size(); ++index) json["reports"].push_back(ReportJson(triage, index));
  for (const Group& group : triage.groups) json["groups"].push_back(GroupJson(triage, group));
  return DumpDocument(std::move(json), 2);
}

}  // namespace matchstick
