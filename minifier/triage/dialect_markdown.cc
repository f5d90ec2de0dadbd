// The parts of a Markdown issue that set one paste apart from the next.
#include "minifier/triage/dialect.h"

namespace matchstick {

const Dialect kMarkdown = {
    {Role::kFence, R"((?:```+|~~~+)[\w+-]*$|</?details>|#{2,3} \S|\f)"},
    {Role::kGap, R"(\[?(?:\.{3,}|(?:…)+)\]?$)"},
    {Role::kGap,
     R"((?:[\[(<]|\.{3}|# \[) ?(?:[\w ]{0,30} )?(?:snip|truncated|omitted|skipped|left out)[\w ]{0,30}\W*$)"},
};

}  // namespace matchstick
