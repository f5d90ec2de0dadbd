#include "minifier/triage/advice.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "re2/re2.h"
#include "support/text.h"

namespace matchstick {
namespace {

// A path that a shell passes on as it is, and that no command takes for an option.
std::string PathWord(const std::string& path) { return ShellWord(absl::StartsWith(path, "-") ? "./" + path : path); }

const Findings* FindingsOf(const Triage& triage, const Group& group) {
  const std::optional<Result>& result = triage.reports[group.members[0].report].result;
  return result && result->bisection ? &*result->bisection : nullptr;
}

std::set<std::string> Symptoms(const Triage& triage, const Group& group) {
  constexpr size_t kMostSymptoms = 3;
  std::set<std::string> symptoms;
  for (const Member& member : group.members) {
    const std::vector<Occurrence>& occurrences = triage.reports[member.report].thread.occurrences;
    // They stand between their cause and the compiler's next failure.
    for (size_t i = member.occurrence + 1; i < occurrences.size() && occurrences[i].symptom_of == member.occurrence;
         ++i) {
      if (symptoms.size() < kMostSymptoms) symptoms.insert(RootCause(occurrences[i].failure()));
    }
  }
  return symptoms;
}

}  // namespace

std::string Label(const Failure& failure) {
  static const LazyRE2 kSymbolic = {
      R"(GuardOnDataDependent|ConstraintViolation|Unbacked|Sym(?:Int|Float|Bool|Node)|[Ss]ymbolic[ _](?:si|sh))"
      R"(|data-dependent expression|_sympy/|sym_node\.py)"};
  static const LazyRE2 kDispatcher = {R"( (?:_subclasses/|_meta_registrations|_decomp/|_refs/|_prims|_library/))"};
  if (failure.stage == Stage::kUnknown || failure.stage == Stage::kUser || failure.stage == Stage::kBackend) return "";
  if (failure.stage == Stage::kMinifier) return "module: minifier";
  const std::string innermost = failure.frames.empty() ? "" : " " + failure.frames[0];
  if (RE2::PartialMatch(absl::StrCat(failure.type, " ", failure.message, innermost), *kSymbolic)) {
    return "module: dynamic shapes";
  }
  if (failure.stage == Stage::kInductor || failure.stage == Stage::kRuntime) return "module: inductor";
  return failure.stage == Stage::kAot || RE2::PartialMatch(innermost, *kDispatcher) ? "module: pt2-dispatcher"
                                                                                    : "module: dynamo";
}

std::vector<std::string> Labels(const Triage& triage, const Group& group) {
  const Failure& failure = triage.best(group).failure();
  if (failure.stage == Stage::kUser) return {};
  const Findings* findings = FindingsOf(triage, group);
  std::vector<std::string> labels = {"oncall: pt2", Label(failure)};
  if (failure.check->asserted && !failure.check->performance) labels.emplace_back("module: correctness (silent)");
  if (absl::StartsWith(failure.type, "SIG") && !Exhausts(failure)) labels.emplace_back("module: crash");
  if (findings != nullptr && !findings->first_bad.empty()) labels.emplace_back("module: regression");
  if (WorkaroundFor(triage, group) != nullptr) labels.emplace_back("has workaround");
  std::erase(labels, "");
  return labels;
}

const Workaround* WorkaroundFor(const Triage& triage, const Group& group) {
  if (const Findings* findings = FindingsOf(triage, group); findings != nullptr && findings->workaround)
    return &*findings->workaround;
  const Entry* known = group.known();
  return known != nullptr && known->workaround ? &*known->workaround : nullptr;
}

std::string RunCommandFor(const Occurrence& occurrence, const std::string& program) {
  const std::string option = OptionFor(occurrence);
  return absl::StrCat("matchstick run ", option, option.empty() ? "" : " ", "-- python ", PathWord(program));
}

std::string NextCommand(const Triage& triage, const Member& member) {
  const Report& report = triage.reports[member.report];
  const Occurrence& occurrence = triage.occurrence(member);
  if (occurrence.symptom_of) return "";
  if (const Entry* known = triage.group_of(member).known()) return "matchstick corpus list " + PathWord(known->name());
  if (report.progress == Report::Progress::kCaptured) return "matchstick minify " + PathWord(report.path);
  if (report.progress == Report::Progress::kMinified) return "matchstick bisect " + PathWord(report.path);
  if (report.progress == Report::Progress::kBisected) return "matchstick corpus add " + PathWord(report.path);
  const std::string program = occurrence.program.empty() ? kAnyProgram : occurrence.program;
  if (occurrence.failure().stage == Stage::kUser) return "TORCH_COMPILE_DISABLE=1 python " + PathWord(program);
  // PyTorch's own runnable graph comes after Dynamo.
  const bool too_late =
      occurrence.failure().stage == Stage::kDynamo && absl::StrContains(report.thread.script, "repro.after_aot");
  if (report.thread.script.empty() || too_late || !report.runs.empty()) return RunCommandFor(occurrence, program);
  const std::string option = Exhausts(occurrence.failure()) ? "" : OptionFor(occurrence);
  const std::string run = absl::StrCat("matchstick triage --run ", option, option.empty() ? "" : " ");
  // --run on a list of issues would run the scripts of all of them.
  if (!report.url.empty())
    return absl::StrCat("gh issue view ", PathWord(report.url), " --json title,url,body,comments | ", run, "-");
  return run + (report.path == "-" ? "-" : PathWord(report.path));
}

std::set<std::string> TorchVersions(const Triage& triage, const Group& group) {
  std::set<std::string> versions;
  for (const Member& member : group.members) {
    const auto& named = triage.reports[member.report].thread.versions;
    if (named.contains("torch")) versions.insert(named.at("torch"));
  }
  return versions;
}

std::vector<std::pair<std::string, std::string>> Facts(const Triage& triage, const Group& group) {
  const Occurrence& occurrence = triage.best(group);
  const Failure& failure = occurrence.failure();
  std::vector<std::pair<std::string, std::string>> facts;
  const auto add = [&](const char* name, const std::string& value) {
    if (!value.empty()) facts.emplace_back(name, value);
  };
  add("detail", occurrence.detail);
  add("op", failure.op.empty() && occurrence.evidence == Occurrence::Evidence::kRepro
                ? absl::StrJoin(occurrence.identity.features, " ")
                : failure.op);
  add("raised in", failure.frames.empty() || failure.type.empty() || !IsCompilers(failure) ? "" : failure.frames[0]);
  add("in C++", occurrence.native_frames.empty() ? "" : occurrence.native_frames[0]);
  add("line", UserFrame(failure));
  if (UserFrame(failure, /*own=*/true) != UserFrame(failure)) add("own line", UserFrame(failure, /*own=*/true));
  add("hint", failure.hints.empty() ? "" : failure.hints[0]);
  const Report& report = triage.reports[group.members[0].report];
  add("culprit", absl::StrJoin(CulpritsOf(report), ", "));
  if (const Findings* findings = FindingsOf(triage, group)) {
    if (findings->workaround)
      add("workaround", absl::StrCat(findings->workaround->words, ": ", findings->workaround->code));
    add("first bad", findings->first_bad);
  }
  if (report.progress >= Report::Progress::kMinified) add("repro", RunFolder{report.path}.repro());
  add("labels", absl::StrJoin(Labels(triage, group), ", "));
  add("torch", absl::StrJoin(TorchVersions(triage, group), ", "));
  for (const std::string& symptom : Symptoms(triage, group)) add("symptom", symptom);
  if (occurrence.cut) add("note", "its traceback is cut off");
  if (occurrence.titled) add("note", "it shows no exception, so this is its title");
  if (occurrence.told && !occurrence.titled) add("note", "only the author's words say so");
  if (occurrence.stage_guessed) add("note", "its stage is a guess from the message");
  if (occurrence.swallowed) add("note", "it was only logged, and the program went on in eager mode");
  if (occurrence.loose()) add("note", "without a repro, such failures cannot be told apart");
  add("near", absl::StrJoin(group.near, ", "));
  for (const KnownMatch& match : group.matches) add("corpus", MatchText(match));
  add("next", NextCommand(triage, group.members[0]));
  return facts;
}

std::string NoteOn(const Report& report) {
  if (report.status != Report::Status::kRead) return report.problem;
  std::vector<std::string> notes = {report.problem, "", report.run};
  if (report.thread.occurrences.empty()) {
    const bool untried = !report.thread.script.empty() && report.run.empty();
    notes[1] = untried ? "it shows no failure, but has a script that --run would try." : "it shows no failure.";
  }
  if (!report.reply.empty()) notes.push_back("Reply: " + report.reply.string());
  std::erase(notes, "");
  return absl::StrJoin(notes, " ");
}

std::string Tally(const Triage& triage) {
  int64_t failures = 0;
  for (const Group& group : triage.groups) failures += std::ssize(group.members);
  return absl::StrCat(Count(std::ssize(triage.reports), "report"), ", ", Count(failures, "failure"), " in ",
                      Count(std::ssize(triage.groups), "group"));
}

}  // namespace matchstick
