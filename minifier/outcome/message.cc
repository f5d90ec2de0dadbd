#include "minifier/outcome/message.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "re2/re2.h"

namespace matchstick {
namespace {

// Whether PyTorch appends this line to a message on the exception's way out.
bool IsAppended(absl::string_view line) {
  static const LazyRE2 kAppended = {
      R"(from user code:|Set TORCH|Set torch\._dynamo|You can suppress|target: |While executing %|Minifier script )"};
  re2::StringPiece start(line.data(), line.size());
  return RE2::Consume(&start, *kAppended);
}

// The next line that is not blank, without its indentation; "" at the end of the exception's own words.
absl::string_view NextLine(absl::string_view& rest) {
  rest = absl::StripLeadingAsciiWhitespace(rest);
  const absl::string_view line = rest.substr(0, rest.find('\n'));
  if (IsAppended(line)) return {};
  rest.remove_prefix(line.size());
  return absl::StripTrailingAsciiWhitespace(line);
}

absl::string_view LineAfter(absl::string_view text, absl::string_view prefix) {
  const size_t at = text.find(prefix);
  absl::string_view rest = at == absl::string_view::npos ? "" : text.substr(at + prefix.size());
  return NextLine(rest);
}

// From "KeyError('words')", or the start of that, to "KeyError: words".
std::string FromRepr(absl::string_view repr) {
  static const LazyRE2 kRepr = {R"(^(\w+)\(['"](.*?)(?:['"]\))?$)"};
  std::string text(repr);
  RE2::Replace(&text, *kRepr, R"(\1: \2)");
  return text;
}

bool AlwaysWraps(const std::string& type) {
  return type == "BackendCompilerFailed" || type == "InductorError" || type == "LoweringException" ||
         type == "SubgraphLoweringException";
}

}  // namespace

std::string Headline(const std::string& message) {
  static const LazyRE2 kCompilerError = {R"((?m)^\S+: (?:fatal |internal compiler )?error(?: C\d+)?: (.*))"};
  static const LazyRE2 kTritonPlace = {R"(at \d+:\d+:.*)"};
  if (std::string error; absl::StrContains(message, " error") && RE2::PartialMatch(message, *kCompilerError, &error)) {
    return error;
  }
  if (const size_t fake = message.find("with fake tensors"); fake != std::string::npos) {
    const absl::string_view call = absl::string_view(message).substr(fake);
    const absl::string_view got = LineAfter(call, absl::StrContains(call, "): got ") ? "): got " : ": got ");
    if (absl::EndsWith(got, "(")) return absl::StrCat(got, LineAfter(call, absl::StrCat(got, "\n")));
    if (!got.empty()) return FromRepr(got.substr(0, got.find("\\n")));
  }
  absl::string_view rest = message;
  const absl::string_view first = NextLine(rest);
  if (absl::StartsWith(first, "Failed running call_")) {
    if (const absl::string_view cause = LineAfter(message, "):\n"); !cause.empty()) return std::string(cause);
  }
  // Triton shows the kernel's source down to a caret, and then the error.
  if (RE2::FullMatch({first.data(), first.size()}, *kTritonPlace)) return std::string(LineAfter(rest, "^\n"));
  absl::string_view second = NextLine(rest);
  return absl::ConsumePrefix(&second, "Explanation:") ? absl::StrCat(first, ":", second) : std::string(first);
}

bool IsWrapper(const Exception& exception) {
  if (AlwaysWraps(exception.type)) return true;
  // These speak for themselves in some versions.
  const bool internal = exception.type == "InternalTorchDynamoError";
  if (!internal && exception.type != "TorchRuntimeError" && exception.type != "CompilationError") return false;
  return Headline(exception.message).empty() || (internal && Quoted(exception));
}

std::optional<Exception> Quoted(const Exception& wrapper) {
  static const LazyRE2 kQuote = {
      R"(\s*(?:(?:backend=.*?|\S+) raised:?\s+(?:\[rank\d+\]: +)*)?(?:SubprocException: .* subprocess:\s+)?)"
      R"((?:\w+\.)*([A-Z]\w*[a-z]\w*)(?::[ ]?|\n|$))"};
  if (!AlwaysWraps(wrapper.type) && wrapper.type != "InternalTorchDynamoError") return std::nullopt;
  re2::StringPiece rest(wrapper.message);
  Exception quoted;
  if (!RE2::Consume(&rest, *kQuote, &quoted.type)) return std::nullopt;
  quoted.message = std::string(rest);
  return quoted;
}

bool IsRefusal(const std::string& type) {
  return type == "Unsupported" || type == "UserError" || type == "UncapturedHigherOrderOpError";
}

}  // namespace matchstick
