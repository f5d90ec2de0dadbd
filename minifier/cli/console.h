// What the user sees on stderr: messages, and a line of progress that is redrawn on a terminal and plain elsewhere.
#ifndef MATCHSTICK_MINIFIER_CLI_CONSOLE_H_
#define MATCHSTICK_MINIFIER_CLI_CONSOLE_H_

#include <mutex>
#include <ostream>
#include <string>

#include "absl/time/time.h"

namespace matchstick {

class Progress {
 public:
  Progress(std::ostream& stream, bool terminal);

  void Say(const std::string& message);
  // The size of the best case. Nothing is shown until it is set, or after it is set to "".
  void SetSize(const std::string& size);
  // The same for work that has no size.
  void SetTask(const std::string& task);
  void SetTrials(int trials);
  double seconds() const;

 private:
  void Show(bool changed);

  std::ostream& stream_;
  const bool terminal_;
  const absl::Time start_;
  std::mutex mutex_;
  absl::Time shown_;
  std::string task_;
  int trials_ = 0;
};

// The one that writes to stderr.
Progress& Console();

// "1 op", "2 ops".
std::string Count(int64_t number, const std::string& noun);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_CLI_CONSOLE_H_
