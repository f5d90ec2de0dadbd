#include "minifier/outcome/outcome_json.h"

#include <algorithm>
#include <array>

#include "nlohmann/json.hpp"

namespace matchstick {

NLOHMANN_JSON_SERIALIZE_ENUM(Outcome::Ending, {{Outcome::Ending::kLost, "lost"},
                                               {Outcome::Ending::kFinished, "finished"},
                                               {Outcome::Ending::kRaised, "raised"},
                                               {Outcome::Ending::kSignal, "signal"},
                                               {Outcome::Ending::kExited, "exited"},
                                               {Outcome::Ending::kTimedOut, "timed out"}})

void to_json(nlohmann::json& json, const Stage& value) { json = StageName(value); }
void from_json(const nlohmann::json& json, Stage& value) { value = StageNamed(json.get<std::string>()); }

constexpr auto kReachNames = std::to_array<std::string_view>({"tracing", "aot", "source", "syntax", "all"});

void to_json(nlohmann::json& json, const Reach& value) { json = kReachNames.at(static_cast<size_t>(value)); }
void from_json(const nlohmann::json& json, Reach& value) {
  const auto named = std::ranges::find(kReachNames, json.get<std::string>());
  value = named == kReachNames.end() ? Reach::kAll : static_cast<Reach>(named - kReachNames.begin());
}

void to_json(nlohmann::json& json, const Measurement& value) {
  json = value.text.empty() ? nlohmann::json(value.number) : nlohmann::json(value.text);
}

void from_json(const nlohmann::json& json, Measurement& value) {
  value = json.is_string() ? Measurement{.text = json.get<std::string>()} : Measurement{json.get<double>()};
}

MATCHSTICK_DEFINE_JSON(Frame, file, line, function)
MATCHSTICK_DEFINE_JSON(Exception, type, message, frames)
MATCHSTICK_DEFINE_JSON(Divergence, aspect, index, detail, severity, error, expression, call, raised)
MATCHSTICK_DEFINE_JSON(Onset, what, step, line, errors)
MATCHSTICK_DEFINE_JSON(GateUse, gate, use, inside, unfinished, what, about, remedy, configs, before, after)
MATCHSTICK_DEFINE_JSON(Switches, gated, detail, off, narrowed, options, prelude, uncompiled, yardstick)
MATCHSTICK_DEFINE_JSON(Outcome, ending, code, exceptions, stacks, blamed, suspects, divergences, caveats, peak_bytes,
                       seconds, output, reach, values, storages, syntax, gates, measurements, options, read_early,
                       onset, nodes)

}  // namespace matchstick
