// report.md: a result, under the headings of PyTorch's form for torch.compile bugs.
#ifndef MATCHSTICK_MINIFIER_REPORT_MARKDOWN_H_
#define MATCHSTICK_MINIFIER_REPORT_MARKDOWN_H_

#include <string>

#include "minifier/pipeline/result.h"

namespace matchstick {

// GitHub refuses a longer issue.
inline constexpr size_t kMostIssueBytes = 65'536;

std::string Markdown(const Result& result);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_REPORT_MARKDOWN_H_
