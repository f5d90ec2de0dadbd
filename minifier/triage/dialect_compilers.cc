// The errors of C++ compilers and of Triton, where they stand outside an exception's message.
#include "minifier/triage/dialect.h"

namespace matchstick {

const Dialect kCompilers = {
    {Role::kDiagnostic, R"(\S+\.(?:cpp|cc|cu|c|h|hpp)(?::[\d:]+|\([\d,]+\):) (?:fatal )?error(?: C\d+)?: )",
     "CppCompileError"},
    {Role::kDiagnostic, R"((?:loc\(.*\)|\S+\.py:\d+:\d+): error: )", "CompilationError"},
    {Role::kDiagnostic, R"(error: (?P<value>'\w+\.[\w.]+' op .*))", "CompilationError"},
    {Role::kDiagnostic, R"(ptxas .*(?:fatal|error) *: )", "CompilationError"},
    {Role::kDiagnostic, R"(LLVM ERROR: )", "SIGABRT"},
};

}  // namespace matchstick
