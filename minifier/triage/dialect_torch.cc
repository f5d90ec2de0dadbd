// What PyTorch writes around its exceptions, and into TORCH_LOGS. A log line's prefix is part of the margin.
#include "minifier/triage/dialect.h"

namespace matchstick {

const Dialect kTorch = {
    {Role::kUserStack,
     R"(from user code:|Original traceback:|Found from ?:|User code traceback:|User Stack \(most recent call last\))"
     R"(|The following call raised this error:|=+ .*while processing .*=$)"},
    // Programs that catch it often print only its message.
    {Role::kException, R"((?:- \*\*Exception Message:\*\* )?(?P<value>backend='\w+' raised:.*))",
     "BackendCompilerFailed"},
    {Role::kSwallowed, R"(WON'T CONVERT |=+ TorchDynamo Stack Trace =)"},
    {Role::kRecompileLimit, R"(torch\._?dynamo hit (?:config\.)?(?:accumulated_)?(?:recompile|cache_size)_limit)"},
    {Role::kRecompiled, R"(function: '(?P<function>[^']+)' \((?P<file>.*):(?P<line>\d+)\)$)"},
    {Role::kFailedGuard, R"((?:last reason|reasons): +)"},
    {Role::kEnd,
     R"(Set TORCH(?:_LOGS|DYNAMO_VERBOSE)=|Set torch\._dynamo\.config\.verbose|You can suppress this exception)"},
};

}  // namespace matchstick
