#include "minifier/triage/reports.h"

#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "minifier/triage/junit_report.h"
#include "minifier/triage/unpack.h"

namespace matchstick {
namespace {

Report Refused(const std::string& path, absl::string_view why) {
  return {.path = path, .status = Report::Status::kRefused, .problem = std::string(why)};
}

Report FromText(Report report, std::string text, size_t excerpt_bytes) {
  absl::StatusOr<Thread> thread = ReadThread(std::move(text), excerpt_bytes, report.title);
  if (thread.ok()) {
    report.thread = *std::move(thread);
  } else {
    report.status = absl::IsInvalidArgument(thread.status()) ? Report::Status::kBinary : Report::Status::kRefused;
    report.problem = std::string(thread.status().message());
  }
  return report;
}

Report FromRunFolder(const std::string& path) {
  const RunFolder folder = {path};
  Report report = {.path = path, .progress = Report::Progress::kCaptured};
  Result result;
  if (Exists(folder.result())) {
    absl::StatusOr<Result> read = ReadResult(folder);
    if (!read.ok()) return Refused(path, read.status().message());
    result = *std::move(read);
  } else {
    const absl::StatusOr<Capture> capture = LoadCapture(folder);
    if (!capture.ok()) return Refused(path, capture.status().message());
    result = {.failure = capture->failure, .torch = capture->torch};
  }
  const bool verified = result.status == Result::Status::kVerified;
  if (verified) report.progress = result.bisection ? Report::Progress::kBisected : Report::Progress::kMinified;
  if (!result.torch.empty()) report.thread.versions["torch"] = result.torch;
  if (result.failure && result.status != Result::Status::kNoFailure) {
    result.failure->stage = StageAtFault(result);
    report.thread.occurrences = {
        {.identity = IdentityOf(*result.failure, verified ? result.repro : ""),
         .evidence = verified ? Occurrence::Evidence::kRepro : Occurrence::Evidence::kTraceback,
         .excerpt = result.repro}};
  }
  result.graph = {};
  report.result = std::move(result);
  return report;
}

}  // namespace

std::string NameOf(const Report& report) {
  return report.number > 0 ? absl::StrCat(report.path, "#", report.number) : report.path;
}

std::vector<Report> ReadReportText(const std::string& path, std::string text, size_t excerpt_bytes) {
  for (const auto unwrap : {DecodeUtf16, UnwrapJunit}) {
    if (const absl::Status status = unwrap(text); !status.ok()) return {Refused(path, status.message())};
  }
  absl::StatusOr<std::vector<Posting>> postings = ReadPostings(path, text);
  if (absl::IsInvalidArgument(postings.status())) return {Refused(path, postings.status().message())};
  if (!postings.ok() || postings->empty())
    return {
        FromText({.path = path, .problem = std::string(postings.status().message())}, std::move(text), excerpt_bytes)};
  std::vector<Report> reports;
  for (Posting& posting : *postings)
    reports.push_back(FromText(posting.report, std::move(posting.text), excerpt_bytes));
  return reports;
}

std::vector<Report> ReadReports(const std::string& path, size_t excerpt_bytes) {
  std::error_code ignored;
  if (const RunFolder run = {Path(path).parent_path()}; run.launcher() == path && Exists(run.capture())) {
    return {FromRunFolder(run.path.empty() ? "." : run.path)};
  }
  if (path == "-" || !std::filesystem::is_directory(path, ignored)) {
    absl::StatusOr<std::string> text = ReadUnpacked(path, kMostReportBytes);
    if (!text.ok()) return {Refused(path, text.status().message())};
    return ReadReportText(path, *std::move(text), excerpt_bytes);
  }
  // A script that was bisected by itself leaves no capture.
  const RunFolder run = {path};
  if (Exists(run.capture()) || (Exists(run.result()) && Exists(run.journal()))) return {FromRunFolder(path)};
  if (Exists(run.events()) && Exists(run.state()))
    return {Refused(path, "its run has not ended. Wait for it, or if it was killed, give it to `matchstick minify`.")};
  std::vector<Report> reports;
  for (const Path& entry : ListFolder(path)) {
    // A link to a folder may lead in a circle, and a pipe may never end.
    const bool folder = std::filesystem::is_directory(std::filesystem::symlink_status(entry, ignored));
    if (absl::StartsWith(entry.filename().string(), ".") ||
        !(folder || std::filesystem::is_regular_file(entry, ignored))) {
      continue;
    }
    for (Report& report : ReadReports(entry, excerpt_bytes)) reports.push_back(std::move(report));
  }
  return reports;
}

}  // namespace matchstick
