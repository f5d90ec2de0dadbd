#include "minifier/search/session.h"

#include "minifier/emit/emit_script.h"
#include "support/status_macros.h"

namespace matchstick {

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
