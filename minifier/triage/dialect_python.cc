// Python's tracebacks, with their chains and groups.
#include "minifier/triage/dialect.h"

namespace matchstick {

const Dialect kPython = {
    {Role::kInnerTraceback, R"(Original Traceback \(most recent call last\))"},
    {Role::kTraceback, R"((?:Exception Group )?Traceback \(most recent call last\))"},
    {Role::kFrame, R"re(File "(?P<file>[^"]*)", line (?P<line>\d+)(?:, in (?P<function>[^ ]+)|$))re"},
    {Role::kCause, R"(The above exception was the direct cause of the following exception)"},
    {Role::kContext, R"(During handling of the above exception, another exception occurred)"},
    {Role::kEnd, R"(\+-[-+ \d.]*-$)"},
    {Role::kException,
     R"((?P<name>(?:[\w<>]+\.)*(?:(?:[A-Z_]\w*)?(?:Exception|ExceptionGroup)|[A-Z_]\w*Error|Unsupported)"
     R"(|BackendCompilerFailed|KeyboardInterrupt|GuardOnDataDependentSymNode|CantSplit|OutOfResources)"
     R"(|PendingUnbackedSymbolNotFound|TritonMissing|InvalidCxxCompiler|FailOnRecompileLimitHit))(?:\(\w+\))?(?:: *|$))"},
    {Role::kException, R"((?P<name>(?:torch|triton|torchdynamo|torchinductor)\.(?:\w+\.)+[A-Z]\w+): *)"},
    {Role::kPossibleException, R"((?P<name>(?:\w+\.)+_?[A-Z]\w+|[A-Z][a-z]+[A-Z]\w+|Failed)(?:: +|:?$))"},
};

}  // namespace matchstick
