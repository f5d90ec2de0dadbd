// The stage ladder: runs a script on more and more of the compiler, to find the stage at which it starts to fail.
#include "absl/strings/str_join.h"
#include "minifier/bisect/phases.h"
#include "minifier/emit/python_text.h"
#include "support/status_macros.h"

namespace matchstick {

absl::StatusOr<Ladder> ClimbLadder(const Experiment& experiment, const Keywords& options, int jobs) {
  constexpr size_t kCount = kCompilerStages.size();
  const Argument inductor = Argument::String(kCompilerStages.back().backend);
  const Argument backend = FindOption(options, "backend").value_or(inductor);
  std::vector<Switches> all;
  all.reserve(kCount + 1);
  for (const CompilerStage& stage : kCompilerStages) all.push_back({.options = {{"backend", Quote(stage.backend)}}});
  if (backend == inductor) all.pop_back();
  all.emplace_back();
  ASSIGN_OR_RETURN(const std::vector<Trial> trials, RunAll(experiment, all, jobs));
  const auto fails = [&](size_t index) { return trials[index].verdict == Verdict::kSame; };

  Ladder ladder;
  for (size_t i = 0; i < trials.size(); ++i) {
    ladder.stages.push_back(VerdictOn(i < kCount ? kCompilerStages.at(i).name : "its own backend", trials[i]));
  }
  size_t first = trials.size() - 1;
  if (!fails(first)) return ladder;
  // The script's own backend may be any of the stages, and need not stand on all of them.
  for (size_t i = kCount; backend != inductor && i-- > 0;) {
    if (fails(i) && (i == 0 || backend == Argument::String(kCompilerStages.at(i).backend))) first = i;
  }
  // A stage that fails below one that passes has another bug, which the script as it is does not meet.
  while (first > 0 && first < kCount && fails(first - 1)) --first;
  for (size_t i = 0; i < (first == kCount ? kCount : kCount - 1); ++i) {
    if (trials[i].verdict == Verdict::kPasses) ladder.passing_backend = kCompilerStages.at(i).backend;
  }
  ladder.first_failing = first;
  ladder.switches = all[first];
  return ladder;
}

absl::StatusOr<Ladder> ClimbExportLadder(const Experiment& experiment, const std::string& compiler,
                                         const Keywords& options, int jobs) {
  std::vector<const char*> names;
  std::vector<Switches> all;
  for (const CompilerStage& stage : kExportStages) {
    const bool packages = compiler == "through_aot_inductor" && stage.stage == Stage::kInductor;
    if (!names.empty() && !packages && !FindOption(options, stage.backend)) continue;
    names.push_back(stage.name);
    all.push_back({.options = {{"backend", Quote(stage.backend)}}});
  }
  all.back() = {};
  ASSIGN_OR_RETURN(const std::vector<Trial> trials, RunAll(experiment, all, jobs));
  Ladder ladder;
  for (size_t i = 0; i < trials.size(); ++i) ladder.stages.push_back(VerdictOn(names[i], trials[i]));
  for (size_t i = trials.size(); i-- > 0 && trials[i].verdict == Verdict::kSame;) ladder.first_failing = i;
  if (ladder.first_failing) ladder.switches = all[*ladder.first_failing];
  return ladder;
}

NamedVerdict VerdictOn(std::string name, const Trial& trial) {
  if (trial.verdict == Verdict::kPasses || trial.verdict == Verdict::kSame) return {std::move(name), trial.verdict};
  return {std::move(name), trial.verdict,
          trial.verdict == Verdict::kToolError ? absl::StrJoin(trial.caveats, " ") : Describe(trial.failure)};
}

}  // namespace matchstick
