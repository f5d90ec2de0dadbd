// What Matchstick itself prints and writes.
#include "absl/strings/str_join.h"
#include "minifier/checks/check.h"
#include "minifier/triage/dialect.h"

namespace matchstick {

std::string FailureNouns() {
  return absl::StrJoin(Checks(), "|", [](std::string* text, const Check* check) { *text += check->noun; });
}

const Dialect kMatchstick = {
    {Role::kRepro, R"(# A torch\.compile failure, minified by Matchstick\.)"},
    {Role::kRecord, R"(# matchstick: \{)"},
    {Role::kVerdict, "matchstick: (?P<value>(?:" + FailureNouns() + R"()(?: at run time| in \w+)?: .*))"},
};

}  // namespace matchstick
