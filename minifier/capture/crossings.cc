#include "minifier/capture/crossings.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "minifier/case/case_json.h"
#include "minifier/outcome/outcome_json.h"
#include "nlohmann/json.hpp"
#include "support/document.h"
#include "support/status_macros.h"

namespace matchstick {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(CrossingPart, text, length, projections, coarse, discrete)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Crossing, name, line, parts, drew)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ProcessTrace, torch, environment, script, text, function)

namespace {

constexpr double kFineTolerance = 0.01;
constexpr double kCoarseTolerance = 0.2;
constexpr double kLeastJump = 30;
constexpr double kMostDrift = 0.03;
// Past this much drift, a near tie may go either way.
constexpr double kMostDriftForDecisions = 1e-4;

void ReadTraceEvent(const nlohmann::json& json, ProcessTrace& trace) {
  const auto kind = json.at("event").get<std::string>();
  if (kind == "process") json.get_to(trace);
  if (kind == "crossing") json.get_to(trace.crossings.emplace_back());
  if (kind == "fatal") trace.fatal = json.at("outcome").get<Outcome>();
  if (kind == "frame") json.at("line").get_to(trace.frames.emplace_back().line);
  if (kind == "frame" && json.contains("case")) trace.frames.back().subject = json["case"].get<Case>();
  trace.begun += static_cast<int>(kind == "begin");
  trace.past |= kind == "past";
}

double ErrorOf(const CrossingPart& ours, const CrossingPart& theirs, double scale) {
  double distance = std::abs(ours.length - theirs.length);
  for (size_t i = 0; i < std::min(ours.projections.size(), theirs.projections.size()); ++i)
    distance = std::max(distance, std::abs(ours.projections[i] - theirs.projections[i]));
  return distance == 0 ? 0 : distance / scale;
}

void CompareProcess(const ProcessTrace& compiled, const ProcessTrace& uncompiled, double least, Agreement& agreement) {
  std::map<std::string, double> scales;  // A loss that falls towards zero is still measured against what it was.
  std::map<std::string, int> steps;
  double drift = 0;
  for (size_t index = 0; index < std::min(compiled.crossings.size(), uncompiled.crossings.size()); ++index) {
    const Crossing& ours = compiled.crossings[index];
    const Crossing& theirs = uncompiled.crossings[index];
    const auto differ = [&](const std::string& what, const std::string& how, double error) {
      agreement.difference = {.index = static_cast<int>(index),
                              .onset = {absl::StrCat(what, " of ", ours.name), steps[ours.name], ours.line},
                              .detail = how,
                              .error = error};
    };
    const bool decided_alike = drift <= kMostDriftForDecisions;
    const bool same_call = ours.name == theirs.name && ours.line == theirs.line;
    if (!same_call && decided_alike)
      return differ("the call", "the uncompiled run calls " + theirs.name + " instead", 0);
    agreement.drifted |= !same_call || drift > kMostDrift;
    if (!same_call || drift > kMostDrift) return;
    double largest = 0;
    bool numbers = false;
    for (const auto& [name, part] : ours.parts) {
      const auto other = theirs.parts.find(name);
      if (other == theirs.parts.end()) continue;
      const bool non_finite = part.text.starts_with("not finite") && other->second.text.starts_with("finite");
      if (part.text != other->second.text && (decided_alike || non_finite))
        return differ(name, absl::StrCat("it is ", part.text, ", and uncompiled ", other->second.text), 0);
      numbers |= !part.projections.empty();
      double& scale = scales[ours.name + name];
      scale = std::max({scale, part.length, other->second.length});
      const double error = ErrorOf(part, other->second, scale);
      const double allowed = std::max({least, part.coarse ? kCoarseTolerance : kFineTolerance, kLeastJump * drift});
      if (error > allowed && (decided_alike || !part.discrete))
        return differ(name, absl::StrFormat("it is off by about %.0f%%", 100 * error), error);
      if (!part.discrete) largest = std::max(largest, error);
    }
    drift = std::max(drift, largest);
    ++steps[ours.name];
    ++(numbers ? agreement.compared : agreement.empty);
  }
  const size_t ours = compiled.crossings.size();
  const size_t theirs = uncompiled.crossings.size();
  const ProcessTrace& shorter = ours < theirs ? compiled : uncompiled;
  if (ours == theirs || shorter.past || shorter.fatal || shorter.begun > std::ssize(shorter.crossings)) return;
  agreement.drifted |= drift > kMostDriftForDecisions;
  if (drift > kMostDriftForDecisions) return;
  const Crossing& extra = (ours < theirs ? uncompiled : compiled).crossings[std::min(ours, theirs)];
  agreement.difference = {.index = static_cast<int>(std::min(ours, theirs)),
                          .onset = {"the number of calls of " + extra.name, steps[extra.name], extra.line},
                          .detail = absl::StrCat("there are ", ours, " calls in all, and uncompiled ", theirs),
                          .of_count = true};
}

}  // namespace

absl::StatusOr<Traces> ReadTraces(const Path& folder) {
  Traces traces;
  for (const Path& file : ListFolder(folder)) {
    if (file.extension() != ".jsonl") continue;
    ASSIGN_OR_RETURN(const std::string text, ReadFile(file));
    std::vector<std::string> lines = absl::StrSplit(text, '\n');
    lines.pop_back();  // It is empty, or was cut short.
    ProcessTrace& trace = traces[file.filename()];
    for (const std::string& line : lines)
      RETURN_IF_ERROR(ReadDocument(line, file, [&](const nlohmann::json& json) { ReadTraceEvent(json, trace); }));
  }
  return traces;
}

Agreement CompareTraces(const Traces& compiled, const Traces& uncompiled, double least) {
  Agreement agreement;
  for (const auto& [name, trace] : compiled) {
    if (uncompiled.contains(name)) CompareProcess(trace, uncompiled.at(name), least, agreement);
    if (!agreement.difference) continue;
    agreement.difference->process = name;
    break;
  }
  return agreement;
}

}  // namespace matchstick
