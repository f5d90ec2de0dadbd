#include "minifier/cli/console.h"

#include <unistd.h>

#include <iostream>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"

namespace matchstick {
namespace {

constexpr const char* kClearLine = "\r\033[K";
constexpr absl::Duration kLogInterval = absl::Seconds(30);

}  // namespace

Progress::Progress(std::ostream& stream, bool terminal) : stream_(stream), terminal_(terminal), start_(absl::Now()) {}

void Progress::Say(const std::string& message) {
  const std::lock_guard lock(mutex_);
  stream_ << absl::StrCat(terminal_ && !task_.empty() ? kClearLine : "", "matchstick: ", message, "\n") << std::flush;
}

void Progress::SetSize(const std::string& size) { SetTask(size.empty() ? "" : size + " left"); }

void Progress::SetTask(const std::string& task) {
  const std::lock_guard lock(mutex_);
  if (terminal_ && task.empty() && !task_.empty()) stream_ << kClearLine << std::flush;
  Show(std::exchange(task_, task) != task);
}

void Progress::SetTrials(int trials) {
  const std::lock_guard lock(mutex_);
  trials_ = trials;
  Show(/*changed=*/false);
}

double Progress::seconds() const { return absl::ToDoubleSeconds(absl::Now() - start_); }

void Progress::Show(bool changed) {
  if (task_.empty() || (!terminal_ && !changed && absl::Now() - shown_ < kLogInterval)) return;
  shown_ = absl::Now();
  stream_ << absl::StrFormat("%smatchstick: %s, %s, %.0f s%s", terminal_ ? kClearLine : "", task_,
                             Count(trials_, "trial"), seconds(), terminal_ ? "" : "\n")
          << std::flush;
}

Progress& Console() {
  static Progress& console = *new Progress(std::cerr, isatty(STDERR_FILENO) != 0);
  return console;
}

std::string Count(int64_t number, const std::string& noun) {
  return absl::StrCat(number, " ", noun, number == 1 ? "" : "s");
}

}  // namespace matchstick
