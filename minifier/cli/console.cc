#include "minifier/cli/console.h"

#include <iostream>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace matchstick {
namespace {

constexpr const char* kClearLine = "\r\033[K";
constexpr absl::Duration kLogInterval = absl::Seconds(30);

}  // namespace

void Terminal::Say(const std::string& message) {
  const std::lock_guard lock(mutex_);
  std::cerr << absl::StrCat(redraws_ && !task_.empty() ? kClearLine : "", prefix_, "matchstick: ", message, "\n")
            << std::flush;
}

void Terminal::SetTask(const std::string& task) {
  const std::lock_guard lock(mutex_);
  if (redraws_ && task.empty() && !task_.empty()) std::cerr << kClearLine << std::flush;
  Show(std::exchange(task_, task) != task);
}

void Terminal::SetTrials(int trials) {
  const std::lock_guard lock(mutex_);
  trials_ = trials;
  Show(/*changed=*/false);
}

int Terminal::Finish(int status, const std::string& summary) {
  Say(summary_ = summary);
  return status;
}

void Terminal::Show(bool changed) {
  if (task_.empty() || (!redraws_ && !changed && absl::Now() - shown_ < kLogInterval)) return;
  shown_ = absl::Now();
  std::cerr << absl::StrFormat("%smatchstick: %s, %s, %.0f s%s", redraws_ ? kClearLine : "", task_,
                               Count(trials_, "trial"), absl::ToDoubleSeconds(absl::Now() - start_),
                               redraws_ ? "" : "\n")
            << std::flush;
}

Terminal& Console() {
  static Terminal& console = *new Terminal;
  return console;
}

}  // namespace matchstick
