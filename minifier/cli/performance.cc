// Goes through the findings of --performance.
#include "minifier/cli/program.h"
#include "minifier/report/report.h"

namespace matchstick {
namespace {

void ForgetFinding(const RunFolder& out) {
  for (const Path& file :
       {out.capture(), out.launcher(), out.data(), out.journal(), out.result(), out.report(), out.page()})
    RemoveTree(file);
}

// The first of the profile's findings moves from its own folder into the run's.
absl::Status Promote(const RunFolder& out, Profile& profile) {
  const RunFolder own = {out.path / std::exchange(profile.findings[0].folder, "")};
  ASSIGN_OR_RETURN(Capture capture, LoadCapture(own));
  capture.profile = profile;
  RETURN_IF_ERROR(SaveCapture(capture, out, own.data()));
  RemoveTree(own.path);
  std::error_code not_empty;
  std::filesystem::remove(out.others(), not_empty);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::optional<int>> MinifyFindings(const RunFolder& out, const Options& options, const Conclusion& all) {
  Profile profile = all.findings.value_or(Profile());
  Console().Say("what the compiler cost this run:" + ProfileText(profile, out.path));
  for (;;) {
    ASSIGN_OR_RETURN(const int status, MinifyFolder(out, options, all));
    if (status != kNoFailure || profile.findings.empty()) return status;
    ForgetFinding(out);
    profile.findings.erase(profile.findings.begin());
    if (profile.findings.empty()) return std::nullopt;
    RETURN_IF_ERROR(Promote(out, profile));
  }
}

}  // namespace matchstick
