#include "minifier/report/wording.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "minifier/corpus/identity.h"
#include "minifier/outcome/message.h"
#include "re2/re2.h"
#include "support/text.h"

namespace matchstick {
namespace {

constexpr size_t kTitleWidth = 160;
constexpr size_t kMostLogBytes = 40'000;

std::string LineText(const SourceLine& line) {
  return absl::StrCat(line.file, ":", line.line, ", in ", line.function, ": ", line.code);
}

std::string FramesText(const Stack& stack, bool innermost_first) {
  std::vector<std::string> lines;
  for (const Frame& frame : stack) {
    if (RE2::PartialMatch(frame.file, R"(/matchstick/(trial|accuracy)/\w+\.py$|^<frozen runpy)")) continue;
    lines.push_back(absl::StrCat("  File \"", frame.file, "\", line ", frame.line, innermost_first ? " in " : ", in ",
                                 frame.function, "\n"));
  }
  if (innermost_first) std::reverse(lines.begin(), lines.end());
  return absl::StrJoin(lines, "");
}

std::string TracebackText(const Exception& exception) {
  return absl::StrCat("Traceback (most recent call last):\n", FramesText(exception.frames, false), exception.type,
                      exception.message.empty() ? "" : ": ", absl::StripTrailingAsciiWhitespace(exception.message),
                      "\n");
}

}  // namespace

std::vector<std::string> Advice(const Failure& failure) {
  constexpr size_t kLineWidth = 400;
  std::vector<std::string> advice = {failure.check->describe(failure).nature};
  if (advice[0].empty()) return {};
  const std::vector<SourceLine>& lines = failure.blamed;
  const auto own = std::find_if(lines.begin(), lines.end(), [](const SourceLine& line) { return !line.library; });
  if (own != lines.begin()) advice.push_back(OneLine("It happens at " + LineText(lines[0]), kLineWidth));
  if (own != lines.end()) advice.push_back(OneLine("Your line is " + LineText(*own), kLineWidth));
  for (const std::string& hint : failure.hints) advice.push_back("PyTorch's hint: " + hint);
  return advice;
}

std::string Title(const Result& result) {
  if (!result.failure) return "A torch.compile failure";
  const Failure& failure = *result.failure;
  const Stage at_fault = StageAtFault(result);
  const std::string stage = at_fault == Stage::kUnknown ? "" : absl::StrCat("[", StageName(at_fault), "] ");
  std::vector<std::string> ops;
  for (const Node& node : result.graph.nodes) {
    if (node.kind != Node::Kind::kInput && std::count(ops.begin(), ops.end(), OpName(node)) == 0)
      ops.push_back(OpName(node));
  }
  const std::string subject = ops.empty() || ops.size() > 4 ? "" : " for " + absl::StrJoin(ops, ", ");
  const std::string title = failure.check->describe(failure).title;
  const std::string what = title.empty() ? RootCause(failure) : absl::StrCat(title, " under torch.compile", subject);
  return PrintableLine(stage + what, kTitleWidth);
}

std::string GroupKey(const Result& result) {
  if (!result.failure) return "";
  return KeyOf(IdentityOf(*result.failure, result.status == Result::Status::kVerified ? result.repro : ""));
}

std::string Standing(const Result& result) {
  const std::string reduced =
      result.ops_after == result.ops_before
          ? ""
          : absl::StrCat(" It was reduced from ", Count(result.ops_before, result.unit == "line" ? "line" : "op"),
                         " to ", result.ops_after, ".");
  const std::string flaky = !result.rate ? ""
                                         : absl::StrCat(" The failure is flaky: ", result.rate->failures, " of ",
                                                        result.rate->runs, " single attempts failed.");
  return absl::StrCat("The repro fails this way in a fresh interpreter with cold caches, and passes uncompiled.",
                      reduced, flaky);
}

std::string EvidenceText(const Culprit& culprit) {
  return culprit.confirmed ? "switching it off cures the failure, and switching off the others of its kind does not"
                           : "switching it off cures the failure, but it may only lead up to the real cause";
}

std::string CulpritRemark(const Findings& findings, const Culprit& culprit) {
  std::string remark = absl::StrCat(culprit.about, culprit.about.empty() ? "" : "; ", EvidenceText(culprit));
  for (const Culprit& other : findings.culprits) {
    if (other.cause == culprit.cause && other.name != culprit.name)
      absl::StrAppend(&remark, "; together with ", other.name);
  }
  return culprit.application.empty() ? remark : absl::StrCat(remark, "; ", culprit.application);
}

std::vector<std::pair<std::string, std::string>> VersionFacts(const Result& result) {
  const bool simulated = !result.simulated_gpu.empty();
  const Findings findings = result.bisection.value_or(Findings());
  std::vector<std::pair<std::string, std::string>> facts = {{"PyTorch version", result.torch},
                                                            {"Platform", result.machine}};
  for (const auto& fact : result.toolchain) {
    if (!simulated || !fact.first.starts_with("GPU")) facts.push_back(fact);
  }
  facts.insert(facts.end(), {{"GPU", simulated ? result.simulated_gpu + ", simulated: no kernel was run" : ""},
                             {"Last good version", findings.last_good},
                             {"First bad version", findings.first_bad},
                             {"Matchstick version", MATCHSTICK_VERSION}});
  return facts;
}

std::string WithoutLongLines(const std::string& text) {
  constexpr size_t kLongestLine = 800;
  static const LazyRE2 kEnds = {R"((.{100}).*(.{40}))"};
  std::vector<std::string> lines = absl::StrSplit(text, '\n');
  for (std::string& line : lines) {
    if (line.size() > kLongestLine && !line.starts_with("# matchstick: ")) RE2::Replace(&line, *kEnds, R"(\1 ... \2)");
  }
  return absl::StrJoin(lines, "\n");
}

std::string Sentence(std::string words) {
  if (words.empty()) return words;
  words[0] = absl::ascii_toupper(words[0]);
  return absl::EndsWith(words, ".") ? words : words + ".";
}

std::string BlamedText(const Result& result) {
  std::vector<SourceLine> lines = result.failure.value_or(Failure()).blamed;
  // Before the search they are guesses, and the repro shows which were right.
  const auto cleared = [&](const SourceLine& line) {
    return std::ranges::none_of(result.graph.nodes, [&](const Node& node) {
      return node.source.file == line.file && node.source.line == line.line;
    });
  };
  if (!std::all_of(lines.begin(), lines.end(), cleared)) std::erase_if(lines, cleared);
  std::string text;
  for (const SourceLine& line : lines) text += LineText(line) + "\n";
  return text;
}

std::string LogOf(const Outcome& outcome) {
  std::string log;
  if (const std::vector<Exception>& chain = outcome.exceptions; !chain.empty()) {
    // A wrapper has the frames and the message of what it wraps.
    log = TracebackText(chain[0]);
    if (chain.size() > 1 && IsWrapper(chain[0]) && !Quoted(chain[0])) {
      log = absl::StrCat(TracebackText(chain[1]),
                         "\nThe above exception was the direct cause of the following exception:\n\n", log);
    }
  } else if (const std::optional<Failure> failure = Classify(outcome); failure && !outcome.stacks.empty()) {
    log = absl::StrCat(failure->check->sampled ? "Stuck" : "Fatal Python error: " + failure->message,
                       "\n\nCurrent thread (most recent call first):\n", FramesText(outcome.stacks.back(), true));
  }
  RE2::GlobalReplace(&log, R"("[^"\n]*/repro\.py")", R"("repro.py")");
  return Abridged(log, kMostLogBytes);
}

}  // namespace matchstick
