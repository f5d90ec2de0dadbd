#include "minifier/pipeline/control.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "minifier/checks/check.h"
#include "support/status_macros.h"
#include "support/text.h"

namespace matchstick {
namespace {

using Finding = Control::Finding;

// What one call cannot show, many calls' rounding can add up to.
constexpr double kLeastErrorAfterChecks = 0.25;
constexpr const char* kSameDraws = "torch._inductor.config.fallback_random = True";

std::optional<Failure> FailureOf(const ProgramRun& run) {
  const bool past = std::ranges::any_of(run.traces, [](const auto& entry) { return entry.second.past; });
  if (past || !Classify(run.ending)) return std::nullopt;
  for (const auto& [name, trace] : run.traces) {
    if (trace.fatal) return Classify(*trace.fatal);
  }
  return Classify(run.ending);
}

// Those of the exception that ended it, outermost first.
Stack UsersLines(const ProgramRun& run) {
  for (const auto& [name, trace] : run.traces) {
    if (!trace.fatal || trace.fatal->exceptions.empty()) continue;
    Stack lines = trace.fatal->exceptions[0].frames;
    std::erase_if(lines, [](const Frame& frame) { return absl::StrContains(frame.file, "-packages/"); });
    return lines;
  }
  return {};
}

bool Draws(const ProgramRun& run) {
  return std::ranges::any_of(
      run.traces, [](const auto& entry) { return std::ranges::any_of(entry.second.crossings, &Crossing::drew); });
}

// The compiler's own error has no frames inside the compiled function, so `run` may have failed further in.
bool EndsAlike(const ProgramRun& run, const ProgramRun& compiled) {
  const std::optional<Failure> theirs = FailureOf(run);
  const std::optional<Failure> ours = FailureOf(compiled);
  if (!ours || !theirs || ours->check != theirs->check || run.ending.ending != compiled.ending.ending) return false;
  const Stack their_lines = UsersLines(run);
  const Stack our_lines = UsersLines(compiled);
  if (our_lines.empty() || their_lines.empty()) return run.ending.code == compiled.ending.code;
  return std::ranges::any_of(their_lines, [&](const Frame& frame) {
    return frame.file == our_lines.back().file && frame.line == our_lines.back().line;
  });
}

std::string AgreementText(const Agreement& agreement) {
  const std::string empty =
      agreement.empty == 0 ? "" : absl::StrCat(" ", Count(agreement.empty, "call"), " took and returned no numbers.");
  if (agreement.compared == 0) return "No results of the two runs could be compared." + empty;
  return absl::StrCat(
      "An uncompiled run from the same seeds is close in what crosses ", agreement.drifted ? "the first " : "",
      agreement.compared, " compiled calls and backwards.",
      agreement.drifted ? " After those the two runs are too far apart to compare, which rounding can cause." : "",
      empty);
}

std::string DifferenceText(const Difference& difference) {
  return absl::StrCat(OnsetText(difference.onset), " (", difference.detail, ")");
}

Control Concluded(Control control, Finding finding, std::string words) {
  control.finding = finding;
  control.words = std::move(words);
  return control;
}

bool Differs(const ProgramRun& run, const Control& control) {
  if (control.failure) return EndsAlike(run, control.compiled);
  return CompareTraces(run.traces, control.uncompiled.traces).difference.has_value();
}

const ProcessTrace& SuspectProcess(const Traces& traces, const Control& control) {
  const auto found = std::ranges::find_if(traces, [&](const auto& entry) {
    return control.difference ? entry.first == control.difference->process : entry.second.fatal.has_value();
  });
  return found == traces.end() ? traces.begin()->second : found->second;
}

}  // namespace

absl::StatusOr<Control> RunControl(const ProgramRun& first, bool checked, const Launch& launch, Observer& observer) {
  const double least = checked ? kLeastErrorAfterChecks : 0;
  Control control;
  control.compiled = first;
  control.failure = FailureOf(first);
  for (const auto& [name, trace] : control.failure ? first.traces : Traces()) control.orders.until[name] = trace.begun;
  const Orders uncompiled = {.uncompiled = true, .until = control.orders.until};
  observer.Say("running the program again uncompiled, as a control");
  ASSIGN_OR_RETURN(control.uncompiled, launch(uncompiled));
  const std::optional<Failure> own = FailureOf(control.uncompiled);
  Agreement agreement = CompareTraces(first.traces, control.uncompiled.traces, least);
  if (Draws(control.uncompiled) && (agreement.difference || (control.failure && !own))) {
    observer.Say("running it compiled again, with the random numbers that the control drew");
    control.orders.same_draws = true;
    ASSIGN_OR_RETURN(control.compiled, launch(control.orders));
    agreement = CompareTraces(control.compiled.traces, control.uncompiled.traces, least);
  }
  const bool failed = control.failure.has_value();
  const bool alike = EndsAlike(control.uncompiled, first);
  control.failure = alike || (own && Exhausts(*own)) ? std::nullopt : FailureOf(control.compiled);
  control.partial = agreement.drifted || agreement.empty > 0;
  // Of two runs that fail alike, either may have made one call more.
  if (alike && agreement.difference && agreement.difference->of_count) agreement.difference.reset();
  if (!agreement.difference && alike) {
    return Concluded(control, Finding::kFailsToo,
                     absl::StrCat("the program fails uncompiled too (", RootCause(*own),
                                  "), so this is not the compiler's fault. ", AgreementText(agreement)));
  }
  if (!agreement.difference && own && !control.failure) {
    return Concluded(
        control, Finding::kUnexplained,
        absl::StrCat("the program ", failed ? "fails in another way" : "fails only", " when it is not compiled (",
                     RootCause(*own), "). ", AgreementText(agreement), " Mend that failure, and run this again."));
  }
  if (!agreement.difference && !control.failure) {
    if (!failed) return Concluded(control, Finding::kAgrees, AgreementText(agreement));
    return Concluded(control, Finding::kUnexplained,
                     "the program passes uncompiled, and also compiled once it draws eager's random numbers. So its "
                     "failure depends on which numbers are drawn: try other seeds, uncompiled.");
  }

  observer.Say("running the control again, to see whether the program is deterministic");
  ASSIGN_OR_RETURN(const ProgramRun again, launch(uncompiled));
  const std::optional<Difference> noise = CompareTraces(again.traces, control.uncompiled.traces).difference;
  // A loop that runs for a given time makes another number of calls in each run.
  const bool chance =
      noise && agreement.difference && (noise->index <= agreement.difference->index || agreement.difference->of_count);
  if (const std::optional<Failure> now = FailureOf(again); now.has_value() != own.has_value()) {
    return Concluded(control, Finding::kNotDeterministic,
                     absl::StrCat("the program is not deterministic: of two uncompiled runs one fails (",
                                  RootCause(now ? *now : *own), ") and one does not."));
  }
  if (chance && !control.failure) {
    return Concluded(control, Finding::kNotDeterministic,
                     absl::StrCat("the program is not deterministic, so its runs cannot be compared. Two uncompiled "
                                  "runs from the same seeds differ in ",
                                  DifferenceText(*noise), "."));
  }
  if (!control.failure && !control.orders.same_draws) {
    observer.Say("running it compiled again, since the first run may have left files behind");
    ASSIGN_OR_RETURN(control.compiled, launch(control.orders));
    const Agreement now = CompareTraces(control.compiled.traces, control.uncompiled.traces, least);
    if (!now.difference) {
      return Concluded(
          control, Finding::kNotDeterministic,
          absl::StrCat("the program is not deterministic: its first run differs from later ones, compiled ",
                       "or not, in ", DifferenceText(*agreement.difference), ". ", AgreementText(now)));
    }
    agreement = now;
  }
  if (!chance) control.difference = agreement.difference;
  if (control.difference && !control.failure) {
    for (const auto& [name, trace] : first.traces) control.orders.until[name] = control.difference->index + 1;
  }
  const std::string ending = control.failure ? "the program fails in that way only when it is compiled."
                                             : "the program behaves differently when it is compiled.";
  return Concluded(control, Finding::kDiffers,
                   control.difference
                       ? absl::StrCat(ending, " The first difference is in ", DifferenceText(*control.difference), ".")
                       : ending);
}

absl::StatusOr<std::optional<GuiltyFrame>> BisectFrames(const Control& control, const Launch& launch,
                                                        Observer& observer) {
  if (control.compiled.traces.empty()) return std::nullopt;
  const std::vector<CompiledFrame>& frames = SuspectProcess(control.compiled.traces, control).frames;
  if (frames.empty()) return std::nullopt;
  Orders orders = control.orders;
  int innocent = 0;
  int guilty = static_cast<int>(frames.size());
  while (guilty - innocent > 1) {
    const int middle = (innocent + guilty) / 2;
    orders.frames = middle;
    observer.Say(
        absl::StrCat("running it with only the first ", middle, " of its ", frames.size(), " frames compiled"));
    ASSIGN_OR_RETURN(const ProgramRun run, launch(orders));
    (Differs(run, control) ? guilty : innocent) = middle;
  }
  GuiltyFrame found = {frames[guilty - 1].line};
  if (!control.difference) return found;

  orders.frames = guilty;
  orders.record_frames = true;
  ASSIGN_OR_RETURN(const ProgramRun run, launch(orders));
  if (run.traces.empty()) return found;
  // What follows a graph break has no source of its own, and belongs to the frame before it.
  const ProcessTrace& trace = SuspectProcess(run.traces, control);
  for (size_t i = 0; i < std::min<size_t>(guilty, trace.frames.size()); ++i) {
    std::optional<Case> subject = trace.frames[i].subject;
    if (!subject || !VerifyCase(*subject).ok()) continue;
    subject->variant.form = Variant::Form::kSource;
    subject->aspect = Aspect::kOutputs;
    subject->environment = trace.environment;
    found.capture = {.variants = {*subject}, .torch = trace.torch};
  }
  found.data = run.data;
  return found;
}

std::optional<Capture> CaptureScript(const ProgramRun& first, const Control& control) {
  constexpr double kLeastTolerance = 0.01;
  if (first.traces.size() != 1 || first.traces.begin()->second.script.empty()) return std::nullopt;
  const ProcessTrace& trace = first.traces.begin()->second;
  Case subject = {.variant = {Variant::Form::kScript, "the source of " + trace.script},
                  .calls = {Call()},
                  .definitions = {{{kWholeScript},
                                   control.failure ? trace.text : trace.function,
                                   "is what is left of " + trace.script}},
                  .source_level = true,
                  .environment = trace.environment};
  if (control.orders.same_draws) subject.settings = {{kSameDraws}};
  std::optional<Failure> failure = control.failure;
  if (!failure && control.difference) {
    const Divergence divergence = {.aspect = Aspect::kProgram,
                                   .detail = control.difference->onset.what + " differs from an uncompiled run's",
                                   .severity = 1};
    failure = Classify({.divergences = {divergence}});
    subject.tolerance = std::max(kLeastTolerance, std::floor(10 * control.difference->error / 4) / 10);
  }
  if (failure && control.difference) failure->onset = control.difference->onset;
  Arm({}, failure, subject);
  return Capture{failure, {subject}, {}, trace.torch};
}

}  // namespace matchstick
