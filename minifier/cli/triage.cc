// Reads reports and prints their groups. With --run, it also runs and minifies the script of each.
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <iostream>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "minifier/cli/commands.h"
#include "minifier/report/report.h"
#include "nlohmann/json.hpp"
#include "re2/re2.h"
#include "support/document.h"

namespace matchstick {
namespace {

constexpr size_t kShownExcerptBytes = 3000;
constexpr int kScriptTimeout = 600;
constexpr const char* kSummaryFile = "summary.json";
// The script may start in this many times its limit for one compile, and may wait for ever where nothing is compiled.
constexpr int kTimeoutsForAScript = 3;

int ScriptTimeout(const Options& options) { return options.timeout > 0 ? options.timeout : kScriptTimeout; }

size_t TerminalWidth() {
  constexpr size_t kForAPipe = 160;
  winsize size = {};
  return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : kForAPipe;
}

// `matchstick run` on a stranger's script: away from our terminal and our folder, and without our secrets.
Command ScriptCommand(const Report& report, const Options& options, const Path& folder) {
  static const LazyRE2 kSecret = {R"((?i)TOKEN|KEY|SECRET|PASSW|CREDENTIAL|AUTH|COOKIE|SESSION)"};
  std::error_code ignored;
  Command command = {.words = {"/bin/sh", "-c", R"(exec "$@" </dev/null >&2)", "sh",
                               std::filesystem::read_symlink("/proc/self/exe", ignored), "run", "--out", "run"},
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
  // A report that shows no failure may be about a wrong result.
  Names flags;
  if (options.accuracy || report.thread.occurrences.empty()) flags.insert("--accuracy");
  for (const std::string& name : options.watched) flags.insert("--" + name);
  for (const Occurrence& occurrence : report.thread.occurrences) {
    if (occurrence.swallowed) flags.insert("--suppressed");
    if (!Exhausts(occurrence.failure())) flags.insert(occurrence.failure().check->option);  // The limits are set above.
  }
  flags.erase("");
  if (!options.simulated_gpu.empty()) flags.erase("--accuracy");
  command.words.insert(command.words.end(), flags.begin(), flags.end());
  if (options.bisect) command.words.emplace_back("--bisect");
  command.words.push_back("--corpus=" + std::filesystem::absolute(TeamCorpus(options.corpus)).string());
  command.words.insert(command.words.end(), {"--", Python(), "script.py"});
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

// The exit status of `matchstick run`, with what came of it in `report.run`.
absl::StatusOr<int> RunScript(Report& report, const Options& options, const Path& folder) {
  RETURN_IF_ERROR(MakeFolder(folder));
  RETURN_IF_ERROR(WriteFile(folder / "script.py", report.thread.script));
  Console().SayPrintable(absl::StrCat("running the script of ", NameOf(report), " in ", folder.string()));
  ASSIGN_OR_RETURN(const std::unique_ptr<Process> process, Process::Start(ScriptCommand(report, options, folder)));
  const RunFolder run = {folder / "run"};
  const absl::Duration patience = absl::Seconds(ScriptTimeout(options)) * kTimeoutsForAScript;
  const absl::Time deadline = absl::Now() + patience;
  const Stop stop;
  std::optional<int> status;
  while (!(status = process->Wait(absl::Milliseconds(200)))) {
    RETURN_IF_ERROR(stop.Check());
    if (absl::Now() < deadline || Exists(run.capture())) continue;
    report.run = absl::StrCat("its script was stopped after ", absl::ToInt64Seconds(patience), " s. Raise --timeout.");
    return kNoRepro;
  }
  report.run = HasVerifiedRepro(run) ? absl::StrCat("its script gave a verified repro",
                                                    OnSimulatedGpu(options.simulated_gpu), ": ", run.repro().string())
                                     : absl::StrCat(SummaryIn(folder), " See ", (folder / "log").string());
  return WIFEXITED(*status) ? WEXITSTATUS(*status) : kNoRepro;
}

// Each run folder joins the reports, so that it shows whether the script fails as its report says.
absl::StatusOr<int> RunScripts(std::vector<Report>& reports, const Options& options) {
  const Path out = NewFolderFor(options, "triage");
  if (!ListFolder(out).empty()) {
    return absl::AlreadyExistsError(out.string() + " is not empty, and is never overwritten. Choose another --out.");
  }
  int status = kNoFailure;
  for (size_t i = 0, count = reports.size(), scripts = 0; i < count; ++i) {
    if (reports[i].status != Report::Status::kRead || reports[i].progress != Report::Progress::kNone) continue;
    if (reports[i].thread.script.empty()) {
      reports[i].run = "it has no script that imports torch and compiles something.";
      continue;
    }
    const Path folder = out / absl::StrCat("script_", ++scripts);
    ASSIGN_OR_RETURN(const int ending, RunScript(reports[i], options, folder));
    status = std::min(status, ending);
    if (Exists(RunFolder{folder / "run"}.capture()))
      reports.push_back(ReadReports(folder / "run", kShownExcerptBytes)[0]);
  }
  return status;
}

}  // namespace

absl::Status CheckReplaceable(const Path& path, const std::string& option, const std::string& start) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored) ||
      absl::StartsWith(start, ReadFile(path, std::ssize(start)).value_or(""))) {
    return absl::OkStatus();
  }
  return absl::AlreadyExistsError(
      absl::StrCat("--", option, " would overwrite ", path.string(),
                   ", which is another kind of file. Give it the name of the file to write."));
}

absl::StatusOr<int> TriageCommand(const Options& options) {
  if (!options.corpus.empty() && !Exists(options.corpus)) {
    return absl::NotFoundError(absl::StrCat("there is no corpus in ", options.corpus.string(), ". Check the path."));
  }
  RETURN_IF_ERROR(CheckReplaceable(options.html, "html", "<!DOCTYPE html>"));
  // Reading leaves nothing to clean up, and may be waiting for a terminal.
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, SIG_DFL);
  std::vector<Report> reports;
  for (const std::string& path : options.inputs) {
    for (Report& report : ReadReports(path, options.html.empty() ? 0 : kShownExcerptBytes))
      reports.push_back(std::move(report));
  }
  if (reports.empty())
    return absl::NotFoundError(options.inputs[0] + " holds no files. Pass reports, logs or run folders.");
  int status = 0;
  if (options.run) {
    Stop::CatchSignals();
    ASSIGN_OR_RETURN(status, RunScripts(reports, options));
  }
  std::signal(SIGPIPE, SIG_DFL);
  const Corpus corpus = LoadKnown(options.corpus);
  for (const std::string& problem : corpus.problems) Console().SayPrintable(problem);
  const Triage triage = Gather(std::move(reports), corpus);
  const absl::Status page = options.html.empty() ? absl::OkStatus() : WriteFile(options.html, TriagePage(triage));
  std::cout << (options.json ? TriageJson(triage) : TriageTable(triage, TerminalWidth())) << std::flush;
  if (!std::cout) return CannotWrite("standard output", {errno, std::generic_category()});
  RETURN_IF_ERROR(page);
  for (const Report& report : triage.reports) {
    if (report.status != Report::Status::kRefused) continue;
    if (options.json) Console().SayPrintable(absl::StrCat(NameOf(report), ": ", report.problem));
    status = kBadInput;
  }
  return status;
}

}  // namespace matchstick
