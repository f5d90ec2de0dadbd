#include "minifier/triage/account.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "minifier/triage/writing.h"
#include "support/text.h"

namespace matchstick {
namespace {

// GitHub's limit for an issue. Beyond it, a text is a log.
constexpr size_t kMostProseBytes = 65'536;

// The title says that something fails, or is that of a bug report, and is no wish.
std::optional<Occurrence> Complaint(const Prose& prose) {
  static const LazyRE2 kBugForm = {R"((?i)^[#*].*(?:describe the bug|bug description|\bbug$))"};
  const Saying& title = prose.title;
  const bool filed = !title.text.empty() && std::ranges::any_of(prose.lines, [](const Saying& line) {
    return HasMatch(line.text, *kBugForm);
  });
  static const LazyRE2 kBroken = {
      R"((?i)\bbreaks?\b|\bbroken?\b|(?:n'?t|not) work|incompatible|\b(?:cannot|can't|unable to) |\bbug\b)"
      R"(|\b(?:issues?|problems?|regression|out.of.bounds|explodes|blows up|chokes|mishandles|rejects|refuses)\b)"
      R"(|\b(?:invalid|illegal|malformed|ill-formed|uncompilable|undeclared|undefined|unsupported|not supported)\b)",
      RE2::Latin1};
  static const LazyRE2 kWish = {
      R"((?i)^(?:\[[^\]]*\]:? *)*(?:add|improve|better|support|allow|document|make|show)\b)"
      R"(|\b(?:rfc|feature|docs?|tracker|tracking|(?:bad|confusing|unclear) error|slow(?:er)?|perf\w*)\b)",
      RE2::Latin1};
  if ((!filed && !SpeaksOfError(title.text) && !HasMatch(title.text, *kBroken)) || HasMatch(title.text, *kWish))
    return std::nullopt;
  return Told({}, title);
}

}  // namespace

Account ReadAccount(absl::string_view text, absl::string_view title) {
  text = text.substr(0, kMostProseBytes);
  const bool compiles = SpeaksOfCompiler(title) || SpeaksOfCompiler(text);
  const Prose prose = ProseOf(text, title);
  // A quoted error is a failure, whoever raised it.
  if (!compiles) {
    std::optional<Occurrence> quoted = prose.written ? ExceptionIn(prose) : std::nullopt;
    return {.exception = quoted && !quoted->failure().message.empty() ? quoted : std::nullopt};
  }
  Account account = {.title = OneLine(prose.title.text, kSentenceWidth),
                     .about_compiling = prose.written,
                     .headline = SymptomIn(prose.title, /*title=*/true),
                     .exception = ExceptionIn(prose),
                     .remark = SymptomInSentences(prose)};
  // In "wrong strides raise an error", what is wrong is only the cause of the failure.
  static const LazyRE2 kQuiet = {
      R"((?i)silent|(?:absolute|relative|numerical|rounding) error|ignored|swallow|(?:n't|not|fails to|no longer) (?:raise|throw))"};
  if (account.headline && account.headline->failure().check->asserted && SpeaksOfError(prose.title.text) &&
      !HasMatch(prose.title.text, *kQuiet)) {
    account.remark = std::exchange(account.headline, std::nullopt);
  }
  if (!account.remark) account.remark = Complaint(prose);
  // Only the end of an exception of Dynamo's has these words.
  if (!account.exception && absl::StrContains(text, "\nfrom user code:"))
    account.remark = Told({.stage = Stage::kDynamo, .compiling = true}, prose.title);
  return account;
}

}  // namespace matchstick
