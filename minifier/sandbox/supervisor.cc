#include "minifier/sandbox/supervisor.h"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "absl/strings/numbers.h"
#include "minifier/sandbox/descendants.h"

namespace matchstick {
namespace {

constexpr int kCannotRun = 127;

void SetSoftLimit(int resource, rlim_t value) {
  rlimit limit{};
  getrlimit(resource, &limit);
  limit.rlim_cur = std::min(value, limit.rlim_max);
  setrlimit(resource, &limit);
}

[[noreturn]] void Execute(std::vector<std::string> command, rlim_t memory, const sigset_t& mask) {
  std::vector<char*> words(command.size() + 1, nullptr);
  for (size_t i = 0; i < command.size(); ++i) words[i] = command[i].data();
  if (memory > 0) SetSoftLimit(RLIMIT_DATA, memory);
  std::signal(SIGPIPE, SIG_DFL);
  sigprocmask(SIG_SETMASK, &mask, nullptr);
  execvp(words[0], words.data());
  std::perror(words[0]);
  _exit(kCannotRun);
}

// Returns the child's wait status, or that of a killed process if the wait was given up. Polling for the engine's death
// is deliberate: PR_SET_PDEATHSIG fires when the thread that started us ends, not the process.
int Await(pid_t child, pid_t engine, const sigset_t& signals, bool patient) {
  constexpr timespec kPoll = {.tv_sec = 0, .tv_nsec = 100'000'000};
  while (getppid() == engine) {
    int status = 0;
    for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (ended == child) return status;
    }
    if (sigtimedwait(&signals, nullptr, &kPoll) == SIGTERM) break;
  }
  constexpr int kPollsOfPatience = 100;
  if (patient) kill(child, SIGTERM);
  for (int i = 0; patient && i < kPollsOfPatience && waitpid(child, nullptr, WNOHANG) == 0; ++i) {
    sigtimedwait(&signals, nullptr, &kPoll);
  }
  return SIGKILL;
}

}  // namespace

int Supervise(const std::vector<std::string>& arguments) {
  pid_t engine = 0;
  rlim_t memory = 0;
  if (arguments.size() < 4 || !absl::SimpleAtoi(arguments[0], &engine) || !absl::SimpleAtoi(arguments[1], &memory)) {
    return kCannotRun;
  }
  // The user's program stays on the terminal, to read from it and to get Ctrl-C. Our own processes leave it.
  if (arguments[2] != "foreground") {
    setsid();
    SetSoftLimit(RLIMIT_CORE, 0);
  }
  sigset_t signals;
  sigset_t original;
  sigemptyset(&signals);
  for (const int signal : {SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGQUIT}) sigaddset(&signals, signal);
  sigprocmask(SIG_BLOCK, &signals, &original);
  AdoptOrphans();

  const pid_t child = fork();
  if (child < 0) return kCannotRun;
  if (child == 0) Execute({arguments.begin() + 3, arguments.end()}, memory, original);
  // Held open here, the pipes would hide the command's death from the engine.
  close(STDIN_FILENO);
  close(STDOUT_FILENO);
  const int status = Await(child, engine, signals, arguments[2] == "patient");
  KillDescendants();
  if (WIFEXITED(status)) return WEXITSTATUS(status);
  SetSoftLimit(RLIMIT_CORE, 0);
  std::signal(WTERMSIG(status), SIG_DFL);
  sigprocmask(SIG_SETMASK, &original, nullptr);
  std::raise(WTERMSIG(status));
  return kCannotRun;
}

}  // namespace matchstick
