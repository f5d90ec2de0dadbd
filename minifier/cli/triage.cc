// Reads reports and prints their groups. With --run, it also writes a reply to each.
#include <sys/ioctl.h>
#include <unistd.h>

#include <csignal>
#include <iostream>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "minifier/cli/commands.h"
#include "minifier/cli/triage_run.h"
#include "minifier/report/report.h"

namespace matchstick {
namespace {

constexpr size_t kShownExcerptBytes = 3000;

size_t TerminalWidth() {
  constexpr size_t kForAPipe = 160;
  winsize size = {};
  return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : kForAPipe;
}

absl::Status WriteReplies(const Triage& triage) {
  for (size_t index = 0; index < triage.reports.size(); ++index) {
    const Path& reply = triage.reports[index].reply;
    if (reply.empty()) continue;
    RETURN_IF_ERROR(MakeFolder(reply.parent_path()));
    RETURN_IF_ERROR(WriteFile(reply, TriageReply(triage, index)));
  }
  return absl::OkStatus();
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
    ASSIGN_OR_RETURN(status, RunScripts(reports, options, kShownExcerptBytes));
  }
  std::signal(SIGPIPE, SIG_DFL);
  const Corpus corpus = LoadKnown(options.corpus);
  for (const std::string& problem : corpus.problems) Console().SayPrintable(problem);
  const Triage triage = Gather(std::move(reports), corpus);
  absl::Status written = WriteReplies(triage);
  if (!options.html.empty()) written.Update(WriteFile(options.html, TriagePage(triage)));
  std::cout << (options.json ? TriageJson(triage) : TriageTable(triage, TerminalWidth())) << std::flush;
  if (!std::cout) return CannotWrite("standard output", {errno, std::generic_category()});
  RETURN_IF_ERROR(written);
  for (const Report& report : triage.reports) {
    if (report.status == Report::Status::kRead) continue;
    if (options.json) Console().SayPrintable(absl::StrCat(NameOf(report), ": ", report.problem));
    status = kBadInput;
  }
  return status;
}

}  // namespace matchstick
