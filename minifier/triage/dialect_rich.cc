// The boxed tracebacks of rich, which Accelerate and Typer print. The box's left side is part of the margin.
#include "minifier/triage/dialect.h"

namespace matchstick {

const Dialect kRich = {
    {Role::kTraceback, R"(╭(?:─)+ Traceback \(most recent call last\))"},
    {Role::kListedFrame, R"((?P<file>\S+\.py):(?P<line>\d+)(?: in)? +(?:(?P<function>[\w<>]+) +)?│$)"},
    {Role::kListedFrame, R"((?P<file>\S+\.py):(?P<line>\d+) in(?: +(?P<function>[\w<>]+))?$)"},
    {Role::kListing, R"(❱ *(?P<line>\d+))"},
};

}  // namespace matchstick
