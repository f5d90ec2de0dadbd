#include "minifier/outcome/outcome_json.h"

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
MATCHSTICK_DEFINE_JSON(GateUse, gate, use, inside, unfinished, what, remedy, before, after)
MATCHSTICK_DEFINE_JSON(Switches, gated, detail, off, narrowed, options, prelude, uncompiled)
MATCHSTICK_DEFINE_JSON(Outcome, ending, code, exceptions, stacks, blamed, suspects, divergences, caveats, peak_bytes,
                       seconds, output, before_build, values, storages, syntax, gates, measurements, options,
                       read_early, onset)

}  // namespace matchstick
