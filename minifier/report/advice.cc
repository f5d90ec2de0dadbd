#include "minifier/report/advice.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "minifier/emit/python_text.h"
#include "minifier/outcome/message.h"

namespace matchstick {
namespace {

constexpr size_t kLineWidth = 400;

}  // namespace

std::string Nature(const Failure& failure) {
  if (failure.stage != "dynamo" || failure.kind != Failure::Kind::kError) return "";
  if (failure.type == "FailOnRecompileLimitHit")
    return "This is not a bug: the two calls differ in what that guard checks.";
  const bool refused = IsRefusal(failure.type) || failure.type == "ConstraintViolationError";
  const auto hinted = [&](const char* words) {
    return std::any_of(failure.hints.begin(), failure.hints.end(),
                       [&](auto& hint) { return absl::StrContains(hint, words); });
  };
  if (!refused) return "This is a bug in the tracer: the same code runs uncompiled.";
  if (hinted("likely to be a Dynamo bug")) return "This is a graph break, and PyTorch takes it for a bug of its own.";
  return "This is a limit of the tracer, not a bug: change the code, or let the graph break there.";
}

std::vector<std::string> Advice(const Failure& failure) {
  if (Nature(failure).empty()) return {};
  std::vector<std::string> advice = {Nature(failure)};
  const std::vector<SourceLine>& lines = failure.blamed;
  const auto own = std::find_if(lines.begin(), lines.end(), [](const SourceLine& line) { return !line.library; });
  const auto add = [&](const char* what, const SourceLine& line) {
    advice.push_back(
        OneLine(absl::StrCat(what, line.file, ":", line.line, ", in ", line.function, ": ", line.code), kLineWidth));
  };
  if (own != lines.begin()) add("It happens at ", lines[0]);
  if (own != lines.end()) add("Your line is ", *own);
  for (const std::string& hint : failure.hints) advice.push_back("PyTorch's hint: " + hint);
  return advice;
}

}  // namespace matchstick
