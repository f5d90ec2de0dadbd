#include "minifier/capture/events.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/str_split.h"
#include "minifier/outcome/outcome_json.h"
#include "nlohmann/json.hpp"
#include "support/document.h"
#include "support/status_macros.h"

namespace matchstick {
namespace {

using Json = nlohmann::json;

template <typename Field>
void Read(const Json& json, const char* key, Field& field) {
  if (json.contains(key)) json[key].get_to(field);
}

void ReadProcess(const Json& json, Events& events) {
  Read(json, "after", events.after);
  Read(json, "level", events.level);
  Read(json, "memory_limit", events.memory_limit);
  Read(json, "torch", events.torch);
  Read(json, "environment", events.environment);
}

void ReadGraph(const Json& json, GraphEvent& graph) {
  Read(json, "case", graph.subject);
  Read(json, "frame", graph.frame);
  Read(json, "scalars", graph.scalars);
  Read(json, "lowers", graph.lowers);
  Read(json, "backward", graph.backward);
  Read(json, "unsupported", graph.unsupported);
}

void ReadCall(const Json& json, CallEvent& call) {
  Read(json, "graph", call.graph);
  Read(json, "call", call.call);
  Read(json, "storages", call.storages);
}

void ReadFailure(const Json& json, FailureEvent& failure) {
  Read(json, "call", failure.call);
  Read(json, "outcome", failure.outcome);
  Read(json, "caveats", failure.outcome.caveats);
  Read(json, "differentiated", failure.differentiated);
  Read(json, "complex_loss", failure.complex_loss);
  Read(json, "sources", failure.sources);
  Read(json, "time", failure.time);
  if (json.contains("torch_calls")) failure.torch_calls = json["torch_calls"].get<Case>();
  if (json.contains("eager")) failure.eager = json["eager"].get<Outcome>();
}

void ReadEvent(const Json& json, Events& events) {
  const auto kind = json.at("event").get<std::string>();
  if (kind == "process") ReadProcess(json, events);
  if (kind == "graph") ReadGraph(json, events.graphs[json.at("id").get<int>()]);
  if (kind == "call") ReadCall(json, events.calls[json.at("id").get<int>()]);
  if (kind == "backward") ReadFailure(json, events.backwards[json.at("graph").get<int>()]);
  if (kind == "failure") ReadFailure(json, events.failures.emplace_back());
  if (kind == "caveat") events.caveats.push_back(json.at("text").get<std::string>());
  if (kind == "fatal") events.fatal = json.at("failure").get<int>();
  events.compared |= kind == "compared";
  events.rounding |= kind == "rounding";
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
