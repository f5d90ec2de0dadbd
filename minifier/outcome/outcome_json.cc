#include "minifier/outcome/outcome_json.h"

#include "nlohmann/json.hpp"

namespace matchstick {

NLOHMANN_JSON_SERIALIZE_ENUM(Outcome::Ending, {{Outcome::Ending::kLost, "lost"},
                                               {Outcome::Ending::kFinished, "finished"},
                                               {Outcome::Ending::kRaised, "raised"},
                                               {Outcome::Ending::kSignal, "signal"},
                                               {Outcome::Ending::kExited, "exited"},
                                               {Outcome::Ending::kTimedOut, "timed out"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Failure::Kind, {{Failure::Kind::kError, "error"},
                                             {Failure::Kind::kCrash, "crash"},
                                             {Failure::Kind::kOom, "oom"},
                                             {Failure::Kind::kHang, "hang"},
                                             {Failure::Kind::kAccuracy, "accuracy"}})

MATCHSTICK_DEFINE_JSON(Frame, file, line, function)
MATCHSTICK_DEFINE_JSON(Exception, type, message, frames)
MATCHSTICK_DEFINE_JSON(Divergence, aspect, index, detail, severity, error)
MATCHSTICK_DEFINE_JSON(GateUse, gate, use, inside, unfinished, what, remedy, before, after)
MATCHSTICK_DEFINE_JSON(Switches, gated, detail, off, narrowed, options, prelude, uncompiled)
MATCHSTICK_DEFINE_JSON(Outcome, ending, code, exceptions, stacks, blamed, suspects, divergences, caveats, peak_bytes,
                       seconds, output, before_build, values, storages, syntax, gates)
MATCHSTICK_DEFINE_JSON(Failure, kind, stage, type, message, op, compiling, frames, blamed, suspects, hints, divergence,
                       peak_bytes)

}  // namespace matchstick
