// Triage for programs. docs/triage.md describes the fields.
#include <array>

#include "minifier/disk/document.h"
#include "minifier/triage/triage.h"
#include "minifier/verdict/signature.h"
#include "nlohmann/json.hpp"

namespace matchstick {
namespace {

using Json = nlohmann::json;

Json OrNull(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json SightedJson(const Failure& failure) {
  return {{"kind", KindName(failure.kind)},     {"stage", failure.stage},   {"type", failure.type},
          {"message", failure.message},         {"op", OrNull(failure.op)}, {"label", OrNull(Label(failure))},
          {"fingerprint", Fingerprint(failure)}};
}

Json KnownName(const Group& group) {
  return !group.matches.empty() && group.matches[0].likeness == Likeness::kSame ? Json(group.matches[0].entry->name())
                                                                                : Json();
}

Json SightingJson(const Triage& triage, const Member& member) {
  const Sighting& sighting = triage.sighting(member);
  const Group& group = triage.groups[triage.group_of[member.report][member.sighting]];
  Json json = SightedJson(sighting.failure());
  json["user_frame"] = OrNull(UserFrame(sighting.failure()));
  json["own_frame"] = OrNull(UserFrame(sighting.failure(), /*own=*/true));
  json["frames"] = sighting.failure().frames;
  json["native_frames"] = sighting.native_frames;
  json["detail"] = OrNull(sighting.detail);
  json["line"] = sighting.line;
  json["count"] = sighting.count;
  json["cut"] = sighting.cut;
  json["swallowed"] = sighting.swallowed;
  json["symptom_of"] = sighting.symptom_of ? Json(*sighting.symptom_of) : Json();
  json["group"] = group.key;
  json["known"] = sighting.symptom_of ? Json() : KnownName(group);
  json["next"] = OrNull(NextCommand(triage, member));
  return json;
}

Json ReportJson(const Triage& triage, size_t index) {
  constexpr std::array<const char*, 3> kStatuses = {"read", "binary", "refused"};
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
  for (size_t i = 0; i < report.thread.sightings.size(); ++i)
    json["failures"].push_back(SightingJson(triage, {index, i}));
  return json;
}

Json GroupJson(const Triage& triage, const Group& group) {
  const Identity& identity = triage.sighting(group.members[0]).identity;
  Json json = SightedJson(identity.failure);
  json["key"] = group.key;
  json["count"] = group.reports;
  json["marks"] = identity.marks;
  json["loose"] = identity.loose();
  json["torch"] = TorchVersions(triage, group);
  json["near"] = group.near;
  json["known"] = KnownName(group);
  json["near_known"] = Json::array();
  json["next"] = OrNull(NextCommand(triage, group.members[0]));
  for (const Member& member : group.members) json["reports"].push_back(NameOf(triage.reports[member.report]));
  for (const Match& match : group.matches) {
    if (match.likeness == Likeness::kNear) json["near_known"].push_back(match.entry->name());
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
