#include "minifier/cli/triage_run.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "minifier/cli/commands.h"
#include "minifier/cli/pytorch_minifier.h"
#include "minifier/corpus/corpus.h"
#include "minifier/sandbox/gpus.h"
#include "minifier/triage/snippet.h"
#include "nlohmann/json.hpp"
#include "re2/re2.h"
#include "support/document.h"

namespace matchstick {
namespace {

constexpr int kScriptTimeout = 600;
constexpr const char* kSummaryFile = "summary.json";
// The script may start in this many times its limit for one compile, and may wait for ever where nothing is compiled.
constexpr int kTimeoutsForAScript = 3;

int ScriptTimeout(const Options& options) { return options.timeout > 0 ? options.timeout : kScriptTimeout; }

// Importing torch would take seconds.
std::string InstalledTorch() {
  constexpr const char* kAsk =
      "import importlib.util, os, runpy\n"
      "folder = os.path.dirname(importlib.util.find_spec('torch').origin)\n"
      "print(runpy.run_path(folder + '/version.py')['__version__'])";
  return std::string(absl::StripAsciiWhitespace(RunPrograms({{Python(), "-c", kAsk}})[0].output));
}

// A report that shows no failure may be about a wrong result.
bool MayBeWrongResult(const Report& report) {
  return std::ranges::all_of(report.thread.occurrences, [](const Occurrence& occurrence) {
    return occurrence.failure().stage == Stage::kUser || (occurrence.told && occurrence.failure().type.empty());
  });
}

// The simulated GPU that is nearest to the report's.
std::string ArchitectureFor(const Report& report) {
  const auto gpu = report.thread.versions.find("gpu");
  const std::string name = gpu == report.thread.versions.end() ? "" : gpu->second;
  if (RE2::PartialMatch(name, R"(\bG?B[123]00|RTX 50)")) return "sm_100";
  return RE2::PartialMatch(name, R"(\b(?:A\d|L4|V100|T4)|RTX)") ? "sm_80" : "sm_90";
}

// Where to run the script, until it fails in one of the places. A simulated GPU compiles, but computes no values.
std::vector<ScriptRun> PlannedRuns(const Report& report, const Options& options) {
  const std::string& script = report.thread.script;
  if (!options.simulated_gpu.empty()) return {{.simulated_gpu = options.simulated_gpu}};
  if (MovedToCpu(script) == script || (!options.cpu && !VisibleGpus().empty())) return {{}};
  const bool values = std::ranges::any_of(report.thread.occurrences,
                                          [](const Occurrence& one) { return one.failure().check->asserted; });
  if (options.cpu || options.accuracy || values) return {{.moved_to_cpu = true}};
  return {{.simulated_gpu = ArchitectureFor(report)}, {.moved_to_cpu = true}};
}

// The flags that make a run look for what the report shows.
Names FlagsFor(const Report& report, const ScriptRun& run, const Options& options) {
  Names flags = {"--bisect"};
  if (options.accuracy || MayBeWrongResult(report)) flags.insert("--accuracy");
  for (const std::string& name : options.watched) flags.insert("--" + name);
  for (const Occurrence& occurrence : report.thread.occurrences) {
    if (!Exhausts(occurrence.failure())) flags.insert(OptionFor(occurrence));  // The limits are set apart.
  }
  flags.erase("");
  if (run.simulated_gpu.empty()) return flags;
  flags.erase("--accuracy");
  flags.insert("--simulate-gpu=" + run.simulated_gpu);
  return flags;
}

// `matchstick run` on a stranger's script: away from our terminal and our folder, and without our secrets.
Command ScriptCommand(const Names& flags, const Options& options, const Path& folder) {
  static const LazyRE2 kSecret = {R"((?i)TOKEN|KEY|SECRET|PASSW|CREDENTIAL|AUTH|COOKIE|SESSION)"};
  const bool pytorchs = FindPyTorchFile(folder / "script.py").has_value();
  std::error_code ignored;
  Command command = {
      .words = {"/bin/sh", "-c", R"(exec "$@" </dev/null >&2)", "sh",
                std::filesystem::read_symlink("/proc/self/exe", ignored), pytorchs ? "minify" : "run", "--out", "run"},
      .environment = {{kSummaryVariable, kSummaryFile}},
      .folder = folder,
      .log = folder / "log"};
  const auto pass = [&](const char* name, auto value) {
    if (value > 0) command.words.push_back(absl::StrCat("--", name, "=", value));
  };
  pass("timeout", ScriptTimeout(options));
  pass("memory-limit", options.memory_limit > 0 ? options.memory_limit : FreshJob(options).memory_bytes);
  pass("jobs", options.jobs);
  pass("budget", options.budget);
  command.words.insert(command.words.end(), flags.begin(), flags.end());
  for (const std::string& release : options.releases) command.words.push_back("--torch=" + release);
  for (const std::string& python : options.pythons) {
    command.words.push_back("--python=" +
                            (absl::StrContains(python, '/') ? std::filesystem::absolute(python).string() : python));
  }
  command.words.push_back("--corpus=" + std::filesystem::absolute(TeamCorpus(options.corpus)).string());
  command.words.emplace_back("--");
  if (!pytorchs) command.words.push_back(Python());
  command.words.emplace_back("script.py");
  for (char** variable = environ; *variable != nullptr; ++variable) {
    const std::string name(*variable, std::strcspn(*variable, "="));
    if (RE2::PartialMatch(name, *kSecret)) command.environment[name] = "";
  }
  return command;
}

std::string SummaryIn(const Path& folder) {
  std::string summary;
  const auto read = [&](const nlohmann::json& json) { json.at("summary").get_to(summary); };
  return ReadJson(ReadFile(folder / kSummaryFile).value_or(""), read).ok() ? summary : "its run was cut short.";
}

// For a run that left no case. Its log shows whether the script came to its end.
void ExplainRun(int status, const Path& folder, ScriptRun& run) {
  run.summary = SummaryIn(folder);
  if (status != kNoFailure && status != kNotChecked) return;
  if (status == kNoFailure) run.ending = ScriptRun::Ending::kPasses;
  const Report log = ReadReports(folder / "log", 0).at(0);
  for (const Occurrence& occurrence : log.thread.occurrences) {
    if (occurrence.swallowed || occurrence.told) continue;
    // It may be the script's own check of a result, which is stricter than ours.
    const bool checks = occurrence.failure().type == "AssertionError";
    run.ending = checks ? ScriptRun::Ending::kUnfinished : ScriptRun::Ending::kBroken;
    run.summary = absl::StrCat("its script raises ", RootCause(occurrence.failure()));
  }
}

// The exit status of `matchstick run`.
absl::StatusOr<int> RunScript(const Report& report, const Options& options, const Path& folder, ScriptRun& run) {
  const std::string script = run.moved_to_cpu ? MovedToCpu(report.thread.script) : report.thread.script;
  run.imports = FindMissingNames(script).imports;
  RETURN_IF_ERROR(MakeFolder(folder));
  RETURN_IF_ERROR(WriteFile(folder / "script.py", WithImports(script, run.imports)));
  Console().SayPrintable(absl::StrCat("running the script of ", NameOf(report), " in ", folder.string(),
                                      run.moved_to_cpu ? ", moved to the CPU" : OnSimulatedGpu(run.simulated_gpu)));
  Command command = ScriptCommand(FlagsFor(report, run, options), options, folder);
  // What hides the real GPUs would hide the simulated one.
  if (!run.simulated_gpu.empty()) command.environment["CUDA_VISIBLE_DEVICES"] = "";
  ASSIGN_OR_RETURN(const std::unique_ptr<Process> process, Process::Start(command));
  const Path capture = RunFolder{folder / "run"}.capture();
  const absl::Duration patience = absl::Seconds(ScriptTimeout(options)) * kTimeoutsForAScript;
  const absl::Time deadline = absl::Now() + patience;
  const Stop stop;
  std::optional<int> ending;
  while (!(ending = process->Wait(absl::Milliseconds(200)))) {
    RETURN_IF_ERROR(stop.Check());
    if (absl::Now() < deadline || Exists(capture)) continue;
    run.summary = absl::StrCat("its script was stopped after ", absl::ToInt64Seconds(patience), " s. Raise --timeout.");
    return kNoRepro;
  }
  const int status = WIFEXITED(*ending) ? WEXITSTATUS(*ending) : kNoRepro;
  ExplainRun(status, folder, run);
  return status;
}

// Its run folder joins the reports, so that it shows whether the script fails as its report says.
absl::StatusOr<int> TryReport(std::vector<Report>& reports, size_t index, const Options& options, const Path& start,
                              const std::string& torch, size_t excerpt_bytes) {
  int status = kNoFailure;
  for (ScriptRun run : PlannedRuns(reports[index], options)) {
    const Path folder = start.string() + (reports[index].runs.empty() ? "" : "_cpu");
    run.torch = torch;
    ASSIGN_OR_RETURN(status, RunScript(reports[index], options, folder, run));
    const RunFolder left = {folder / "run"};
    std::string note =
        absl::StrCat(run.summary, absl::EndsWith(run.summary, ".") ? "" : ".", " See ", (folder / "log").string());
    if (Report found = Exists(left.capture()) ? ReadReports(left.path, excerpt_bytes).at(0) : Report();
        !found.thread.occurrences.empty()) {
      run.ending = ScriptRun::Ending::kFails;
      run.summary = Describe(found.thread.occurrences[0].failure());
      run.report = reports.size();
      if (found.progress >= Report::Progress::kMinified)
        note = absl::StrCat("its script gave a verified repro", OnSimulatedGpu(run.simulated_gpu), ": ",
                            left.repro().string());
      reports.push_back(std::move(found));
    }
    reports[index].run = note;
    reports[index].runs.push_back(run);
    if (run.report) break;
  }
  return status;
}

}  // namespace

absl::StatusOr<int> RunScripts(std::vector<Report>& reports, const Options& options, size_t excerpt_bytes) {
  const Path out = NewFolderFor(options, "triage");
  if (!ListFolder(out).empty()) {
    return absl::AlreadyExistsError(out.string() + " is not empty, and is never overwritten. Choose another --out.");
  }
  const std::string torch = InstalledTorch();
  int status = kNoFailure;
  for (size_t i = 0, count = reports.size(), scripts = 0; i < count; ++i) {
    const Report& report = reports[i];
    if (report.status != Report::Status::kRead || report.progress != Report::Progress::kNone) continue;
    if (!report.thread.script.empty() || !report.thread.occurrences.empty())
      reports[i].reply = out / absl::StrCat("reply_", i + 1, ".md");
    if (report.thread.script.empty()) {
      reports[i].run = "it has no script that compiles something.";
      continue;
    }
    ASSIGN_OR_RETURN(const int ending,
                     TryReport(reports, i, options, out / absl::StrCat("script_", ++scripts), torch, excerpt_bytes));
    status = std::min(status, ending);
  }
  return status;
}

}  // namespace matchstick
