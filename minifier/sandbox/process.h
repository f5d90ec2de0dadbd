// A child process under a supervisor.
#ifndef MATCHSTICK_MINIFIER_SANDBOX_PROCESS_H_
#define MATCHSTICK_MINIFIER_SANDBOX_PROCESS_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "support/files.h"
#include "support/programs.h"

namespace matchstick {

struct Command {
  std::vector<std::string> words;
  std::map<std::string, std::string> environment;  // Changes to ours. An empty value removes the variable.
  Path folder = ".";
  int64_t memory_limit = 0;
  // With a log, the process runs in the background: its stderr goes there, and its stdin and stdout are our pipes.
  // Without, it shares our terminal.
  Path log;
  bool patient = false;  // It is asked to end before it is killed, as srun must be to give its allocation back.
  bool forks = false;    // Its stdin is a socket, for Fork.
};

class Process {
 public:
  static absl::StatusOr<std::unique_ptr<Process>> Start(const Command& command);
  // On another host, which sees the same files. `host` is the start of a shell command that runs the rest there, with
  // its input and output. The command must have a log.
  static absl::StatusOr<std::unique_ptr<Process>> StartThrough(const std::string& host, const Command& command);
  // Sends this process one end of a new connection, for a fork of itself to talk over. The fork, and all that it
  // starts, must end when the connection does. If this process has died, the result is one that has ended.
  absl::StatusOr<std::unique_ptr<Process>> Fork();
  // Kills the process and all that it started.
  ~Process();

  const std::string& program() const { return program_; }
  bool WriteLine(const std::string& line);
  // DeadlineExceeded if no whole line came in time; Unavailable once the pipe is closed.
  absl::StatusOr<std::string> ReadLine(absl::Duration patience);
  // The native wait status, if the process ends in time.
  std::optional<int> Wait(absl::Duration patience);

 private:
  Process(Descriptor input, Descriptor output, std::string program, pid_t supervisor = 0)
      : input_(std::move(input)), output_(std::move(output)), program_(std::move(program)), supervisor_(supervisor) {}

  Descriptor input_;
  Descriptor output_;
  std::string program_;
  pid_t supervisor_;  // None for a fork, whose supervisor is not our child.
  std::optional<int> status_;
  std::string unread_;
};

// The last thing that a process wrote to its log.
std::string LastLine(const Path& log);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_SANDBOX_PROCESS_H_
