// What the user sees on stderr: messages, and a line of progress that is redrawn on a terminal and plain elsewhere.
#ifndef MATCHSTICK_MINIFIER_CLI_CONSOLE_H_
#define MATCHSTICK_MINIFIER_CLI_CONSOLE_H_

#include <unistd.h>

#include <mutex>
#include <string>

#include "absl/time/clock.h"
#include "minifier/sandbox/observer.h"
#include "support/text.h"

namespace matchstick {

inline constexpr size_t kMessageWidth = 600;

class Terminal : public Observer {
 public:
  void Say(const std::string& message) override;
  // For a message that quotes other people's text.
  void SayPrintable(const std::string& message) { Say(PrintableLine(message, kMessageWidth)); }
  void SetTask(const std::string& task) override;
  void SetTrials(int trials) override;

  // From now on each message names the rank, as PyTorch's own do.
  void SetRank(int rank) { prefix_ = "[rank" + std::to_string(rank) + "]: "; }

  // Says what the command came to, keeps that for a program that started it, and returns `status`.
  int Finish(int status, const std::string& summary);
  const std::string& summary() const { return summary_; }

 private:
  void Show(bool changed);

  const bool redraws_ = isatty(STDERR_FILENO) != 0;
  const absl::Time start_ = absl::Now();
  std::mutex mutex_;
  absl::Time shown_;
  std::string prefix_;
  std::string task_;
  int trials_ = 0;
  std::string summary_;
};

Terminal& Console();

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_CLI_CONSOLE_H_
