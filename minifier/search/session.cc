#include "minifier/search/session.h"

#include "minifier/emit/emit_script.h"
#include "support/document.h"
#include "support/status_macros.h"

namespace matchstick {
namespace {

constexpr const char* kInstallationScript = R"(import os, platform, torch
files = [os.path.join(folder, name) for folder, _, names in os.walk(torch.__path__[0]) for name in names
         if name.endswith((".py", ".so"))]
print(torch.__file__, torch.__version__, platform.node(), max(map(os.path.getmtime, files)))
)";

}  // namespace

absl::StatusOr<std::string> Session::Installation(Job job, const Stop& stop) {
  job.script = kInstallationScript;
  ASSIGN_OR_RETURN(const Outcome outcome, runner.Run(job, stop));
  return Digest(outcome.output);
}

absl::StatusOr<Trial> Session::Conduct(const std::string& key, int size, bool alone,
                                       absl::FunctionRef<absl::StatusOr<Trial>()> run) {
  const auto whole = alone ? std::unique_lock(machine_) : std::unique_lock<std::shared_mutex>();
  const auto share = alone ? std::shared_lock<std::shared_mutex>() : std::shared_lock(machine_);
  ASSIGN_OR_RETURN(Trial trial, run());
  RETURN_IF_ERROR(journal.AddTrial(key, size, trial));
  observer.SetTrials(journal.trials());
  return trial;
}

void Session::AddOther(const std::string& name, Case subject, const Failure& failure) {
  ForgetObservations(subject);
  const std::lock_guard lock(mutex_);
  const auto [entry, added] = others_.try_emplace(name);
  if (added || SizeOf(subject) < SizeOf(entry->second.subject)) entry->second = {std::move(subject), failure};
}

}  // namespace matchstick
