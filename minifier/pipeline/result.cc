#include "minifier/pipeline/result.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "minifier/checks/signature.h"
#include "nlohmann/json.hpp"
#include "support/document.h"
#include "support/status_macros.h"

namespace matchstick {

NLOHMANN_JSON_SERIALIZE_ENUM(Result::Status, {{Result::Status::kUnverified, "unverified"},
                                              {Result::Status::kVerified, "verified"},
                                              {Result::Status::kNotReproduced, "not_reproduced"},
                                              {Result::Status::kNoFailure, "no_failure"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Milestone, seconds, size)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Rate, failures, runs)
// The fields that every release has stored as they are. ResultJson and ReadFields add the others.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Result, status, summary, finished, trials, seconds, torch, needs, caveats, others)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Culprit, name, cause, confirmed, application, before, after, about)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Workaround, code, words, checked, gain, cost, fix)

Stage StageAtFault(const std::string& name) {
  for (const auto& stages : {kCompilerStages, kExportStages}) {
    if (const auto found = std::ranges::find(stages, name, &CompilerStage::name); found != stages.end())
      return found->stage;
  }
  return Stage::kUnknown;
}

std::string VerdictText(Verdict verdict) {
  constexpr std::array kTexts = {"fails",     "fails in another way", "passes", "fails uncompiled",
                                 "times out", "cannot be run"};
  return kTexts.at(static_cast<size_t>(verdict));
}

void to_json(nlohmann::json& json, const NamedVerdict& value) {
  json = {{"name", value.name}, {"verdict", VerdictText(value.verdict)}, {"detail", value.detail}};
}

void from_json(const nlohmann::json& json, NamedVerdict& value) {
  value = {.name = json.value("name", ""), .detail = json.value("detail", "")};
  for (const Verdict verdict : {Verdict::kSame, Verdict::kOther, Verdict::kPasses, Verdict::kInvalid}) {
    if (json.value("verdict", "") == VerdictText(verdict)) value.verdict = verdict;
  }
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Findings, summary, stage, ladder, versions, last_good, first_bad,
                                                alternatives)

namespace {

double Tenths(double seconds) { return std::round(seconds * 10) / 10; }

nlohmann::json ResultJson(const Result& result) {
  nlohmann::json json = result;
  json["failure"] = nullptr;
  json["ops"] = {{"before", result.ops_before}, {"after", result.ops_after}, {"unit", result.unit}};
  json["seconds"] = Tenths(result.seconds);
  json.update({{"minimal", result.minimal}, {"machine", result.machine}, {"log", result.log}});
  json.update(nlohmann::json(result.variant));
  if (result.failure) (json["failure"] = *result.failure)["fingerprint"] = Fingerprint(*result.failure);
  if (!result.simulated_gpu.empty()) json["simulated_gpu"] = result.simulated_gpu;
  if (result.profile) json["performance"] = *result.profile;
  for (const auto& [name, value] : result.toolchain) json["toolchain"].push_back({{"name", name}, {"value", value}});
  if (result.rate) json["rate"] = *result.rate;
  for (const Milestone& step : result.history) json["history"].push_back(Milestone{Tenths(step.seconds), step.size});
  if (!result.graph.nodes.empty()) json["graph"] = result.graph;
  if (const std::optional<Findings>& findings = result.bisection) {
    json["bisection"] = *findings;
    json["bisection"]["hiders"] = findings->also_needed;
    json["culprits"] = findings->culprits;
    if (findings->workaround) json["workaround"] = *findings->workaround;
  }
  return json;
}

void ReadFields(const nlohmann::json& json, Result& result) {
  json.get_to(result);
  if (!json.at("failure").is_null()) result.failure = json["failure"].get<Failure>();
  json.at("ops").at("before").get_to(result.ops_before);
  json.at("ops").at("after").get_to(result.ops_after);
  json.at("ops").at("unit").get_to(result.unit);
  result.machine = json.value("machine", "");
  result.simulated_gpu = json.value("simulated_gpu", "");
  for (const nlohmann::json& fact : json.value("toolchain", nlohmann::json::array()))
    result.toolchain.emplace_back(fact.at("name"), fact.at("value"));
  result.log = json.value("log", "");
  json.get_to(result.variant);
  result.minimal = json.value("minimal", false);
  if (json.contains("performance")) result.profile = json["performance"].get<Profile>();
  if (json.contains("rate")) result.rate = json["rate"].get<Rate>();
  if (json.contains("history")) json["history"].get_to(result.history);
  if (json.contains("graph")) json["graph"].get_to(result.graph);
  if (json.contains("bisection")) {
    Findings& findings = result.bisection.emplace(json["bisection"].get<Findings>());
    json.at("culprits").get_to(findings.culprits);
    findings.also_needed = json["bisection"].value("hiders", findings.also_needed);
    findings.at_fault = StageAtFault(findings.stage);
    if (json.contains("workaround")) findings.workaround = json["workaround"].get<Workaround>();
  }
}

}  // namespace

std::string OnSimulatedGpu(const std::string& architecture) {
  return architecture.empty() ? "" : absl::StrCat(", on a simulated GPU (", architecture, ")");
}

absl::StatusOr<Result> ReadResult(const RunFolder& folder) {
  if (!Exists(folder.result())) {
    return absl::NotFoundError(
        absl::StrCat(folder.path.string(), " has no result.json. Make one with `matchstick minify`."));
  }
  ASSIGN_OR_RETURN(const std::string text, ReadFile(folder.result()));
  Result result;
  RETURN_IF_ERROR(ReadDocument(text, folder.result(), [&](const nlohmann::json& json) { ReadFields(json, result); }));
  if (Exists(folder.repro())) {
    ASSIGN_OR_RETURN(result.repro, ReadFile(folder.repro()));
  }
  return result;
}

bool HasVerifiedRepro(const RunFolder& folder) {
  const absl::StatusOr<Result> result = ReadResult(folder);
  return result.ok() && result->status == Result::Status::kVerified && !result->repro.empty();
}

absl::Status WriteResult(const Result& result, const RunFolder& folder) {
  return WriteFile(folder.result(), DumpDocument(ResultJson(result), 2));
}

Stage StageAtFault(const Result& result) {
  const Stage stage = result.failure ? result.failure->stage : Stage::kUnknown;
  return stage == Stage::kUnknown && result.bisection ? result.bisection->at_fault : stage;
}

}  // namespace matchstick
