#include "minifier/capture/events.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "nlohmann/json.hpp"
#include "support/document.h"
#include "support/status_macros.h"

namespace matchstick {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(InFlight, call, count)

namespace {

using Json = nlohmann::json;
using Fields = Json::object_t;

void ReadProcess(const Fields& object, Events& value) {
  NLOHMANN_JSON_PASTE(MATCHSTICK_READ_FIELD, after, level, memory_limit, torch, environment)
}

void ReadRankEvent(const Fields& object, RankEvent& value) {
  NLOHMANN_JSON_PASTE(MATCHSTICK_READ_FIELD, rank, size, job)
}

void ReadGraph(const Fields& object, GraphEvent& value) {
  if (object.contains("case")) object.at("case").get_to(value.subject);
  NLOHMANN_JSON_PASTE(MATCHSTICK_READ_FIELD, frame, scalars, lowers, backward, parent, guard, unsupported)
}

void ReadCall(const Fields& object, CallEvent& value) {
  NLOHMANN_JSON_PASTE(MATCHSTICK_READ_FIELD, graph, call, storages, definitions)
}

void ReadFailure(const Fields& object, FailureEvent& value) {
  NLOHMANN_JSON_PASTE(MATCHSTICK_READ_FIELD, call, outcome, differentiated, complex_loss, sources, time, settings,
                      minor, cache_hits, outer, traced, gpu, in_flight)
  for (const char* key : {"passes", "overwritten", "retained"}) {
    if (object.contains(key)) Json{{key, object.at(key)}}.get_to(value.backward);
  }
  if (object.contains("caveats")) object.at("caveats").get_to(value.outcome.caveats);
  if (object.contains("torch_calls")) value.torch_calls = object.at("torch_calls").get<Case>();
  if (object.contains("eager")) value.eager = object.at("eager").get<Outcome>();
}

// What has been used so far. Each of these events takes the place of the one before.
void ReadUsage(const Json& json, Profile& profile) {
  json.at("seconds").get_to(profile.seconds);
  json.at("breaks").get_to(profile.breaks);
  std::ranges::stable_sort(profile.breaks, std::greater(), &BreakCost::seconds);
  for (GraphCost& graph : profile.graphs) graph.calls = json.at("calls").value(absl::StrCat(graph.graph), graph.calls);
}

void ReadCost(const std::string& kind, const Json& json, Events& events) {
  if (kind != "compile" && kind != "sample" && kind != "usage") return;
  Profile& profile = events.profile ? *events.profile : events.profile.emplace();
  if (kind == "usage") return ReadUsage(json, profile);
  if (kind == "sample") {
    GraphCost graph = json;
    std::erase_if(profile.graphs, [&](const GraphCost& earlier) { return earlier.graph == graph.graph; });
    return profile.graphs.push_back(std::move(graph));
  }
  const CompileCost& compile = profile.compiles.emplace_back(json.get<CompileCost>());
  profile.seconds = std::max(profile.seconds, compile.start + compile.seconds);
}

void ReadEvent(const Json& json, Events& events) {
  const auto kind = json.at("event").get<std::string>();
  const auto& fields = json.get_ref<const Fields&>();
  if (kind == "process") ReadProcess(fields, events);
  if (kind == "rank") ReadRankEvent(fields, events.rank);
  if (kind == "graph") ReadGraph(fields, events.graphs[json.at("id").get<int>()]);
  if (kind == "call") ReadCall(fields, events.calls[json.at("id").get<int>()]);
  if (kind == "backward") ReadFailure(fields, events.backwards[json.at("graph").get<int>()]);
  if (kind == "failure") ReadFailure(fields, events.failures.emplace_back());
  if (kind == "recompiled") ReadFailure(fields, events.recompiled[json.at("function").get<int>()] = {});
  ReadCost(kind, json, events);
  if (kind == "coverage") json.get_to(events.coverage);
  if (kind == "swallowed") {
    events.coverage.caught = {absl::StrCat("A compile failed, and PyTorch fell back to eager: ",
                                           json.at("text").get<std::string>(), ". --suppressed would minify that.")};
  }
  if (kind == "fatal" && json.contains("outcome")) ReadFailure(fields, events.outside.emplace());
  if (kind == "read") events.coverage.simulated_read = json.at("line").get<std::string>();
  if (kind == "fatal") events.fatal = json.at("failure").get<int>();
}

}  // namespace

ProcessState ReadState(const RunFolder& folder) {
  ProcessState state;
  const std::string bytes = ReadFile(folder.state()).value_or("");
  if (bytes.size() == sizeof(state)) std::memcpy(&state, bytes.data(), sizeof(state));
  return state;
}

absl::StatusOr<Events> ReadEvents(const RunFolder& folder) {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(folder.events()));
  std::vector<std::string> lines = absl::StrSplit(text, '\n');
  lines.pop_back();
  Events events = {.state = ReadState(folder)};
  for (const std::string& line : lines) {
    RETURN_IF_ERROR(ReadDocument(line, folder.events(), [&](const Json& json) { ReadEvent(json, events); }));
  }
  return events;
}

}  // namespace matchstick
