// The small library that Python loads into a watched program and into trials, for what Python cannot do: act on a fatal
// signal, learn the exit status, and apply the engine's rules. python/matchstick/probe.py binds it.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <utility>

#include "minifier/capture/state.h"
#include "minifier/case/secrets.h"
#include "minifier/case/variables.h"
#include "minifier/checks/comparison.h"
#include "minifier/checks/timing.h"
#include "minifier/sandbox/descendants.h"

namespace matchstick {
namespace {

constexpr unsigned kReportSeconds = 30;
constexpr size_t kSignalStackBytes = 8 << 20;

ProcessState unmapped;
ProcessState* state = &unmapped;
pid_t owner = 0;    // A fork of the watched process is not the watched process.
int watcher = -1;   // A socket to the process that offers the launcher.
pid_t working = 0;  // The thread that is in the compiler or in compiled code.
void (*report)(int) = nullptr;
std::atomic<bool> dying = false;
std::array<struct sigaction, NSIG> previous;

// Lets the watcher have the last word before the shell shows its prompt.
void End(ProcessState::Ending ending, int code) {
  state->code = code;
  state->ended = MonotonicSeconds();
  state->ending = ending;
  if (watcher < 0) return;
  shutdown(watcher, SHUT_WR);
  for (char byte = 0; read(watcher, &byte, 1) < 0 && errno == EINTR;) {
  }
}

// Python is not safe to run in a signal handler, so it runs in a copy of the process, where a second crash or a
// deadlock costs only the report. fork() itself would take the allocator's locks, which the crash may hold.
void ReportFromCopy(int signal) {
  const auto copy = static_cast<pid_t>(syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0));
  if (copy == 0) {
    std::signal(SIGALRM, SIG_DFL);
    alarm(kReportSeconds);
    report(signal);
    _exit(0);
  }
  while (copy > 0 && waitpid(copy, nullptr, 0) < 0 && errno == EINTR) {
  }
}

void OnSignal(int signal) {
  if (getpid() == owner) {
    const bool busy = state->phase != ProcessState::Phase::kIdle && signal != SIGTERM;
    // A kernel often crashes on a pool thread, which has no Python stack and cannot take the GIL.
    const bool passed_on = busy && syscall(SYS_gettid) != working && syscall(SYS_tgkill, owner, working, signal) == 0;
    if (passed_on || dying.exchange(true)) {
      while (true) pause();
    }
    if (busy) ReportFromCopy(signal);
    End(ProcessState::Ending::kSignal, signal);
  }
  sigaction(signal, &previous.at(signal), nullptr);
  std::raise(signal);
}

void InstallHandlers() {
  stack_t stack = {.ss_size = kSignalStackBytes};
  stack.ss_sp = mmap(nullptr, stack.ss_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (stack.ss_sp != MAP_FAILED) sigaltstack(&stack, nullptr);
  struct sigaction action = {};
  action.sa_handler = OnSignal;
  action.sa_flags = SA_ONSTACK;
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGTERM}) {
    sigaction(signal, nullptr, &previous.at(signal));
    if (signal != SIGTERM || previous.at(signal).sa_handler == SIG_DFL) sigaction(signal, &action, nullptr);
  }
  on_exit([](int status, void* /*unused*/) { getpid() == owner ? End(ProcessState::Ending::kExit, status) : void(); },
          nullptr);
}

// Asked anew each time, since a program may load its secrets into its environment as it runs.
std::vector<std::string> SecretsOfThisProcess() {
  std::vector<std::string> variables;
  for (char** variable = environ; *variable != nullptr; ++variable) variables.emplace_back(*variable);
  std::vector<std::string> arguments;
  std::ifstream command("/proc/self/cmdline");
  for (std::string word; std::getline(command, word, '\0');) arguments.push_back(word);
  return GivenSecrets(variables, arguments);
}

}  // namespace
}  // namespace matchstick

#define MATCHSTICK_EXPORT extern "C" __attribute__((visibility("default")))

// Starts watching this process. `state_file` and `watcher` are descriptors or -1. Returns 0 or an errno.
MATCHSTICK_EXPORT int matchstick_watch(int state_file, int watcher, void (*report)(int)) {
  using matchstick::ProcessState;
  if (state_file >= 0) {
    // Written, not just sized: a store to a mapped hole on a full disk is a SIGBUS.
    const ProcessState initial;
    if (write(state_file, &initial, sizeof(initial)) < 0) return errno;
    void* mapped = mmap(nullptr, sizeof(initial), PROT_READ | PROT_WRITE, MAP_SHARED, state_file, 0);
    if (mapped == MAP_FAILED) return errno;
    matchstick::state = static_cast<ProcessState*>(mapped);
  }
  if (matchstick::report == nullptr) matchstick::InstallHandlers();
  matchstick::owner = getpid();
  matchstick::watcher = watcher;
  matchstick::report = report;
  return 0;
}

// For a fork of the watched process, which must not write to its parent's state.
MATCHSTICK_EXPORT void matchstick_detach() { matchstick::state = &matchstick::unmapped; }

// Ends the watch as a failed exit would, for an interactive process that will go on.
MATCHSTICK_EXPORT void matchstick_fail_now() {
  const int watcher = std::exchange(matchstick::watcher, -1);
  matchstick::state->phase = matchstick::ProcessState::Phase::kIdle;
  matchstick::End(matchstick::ProcessState::Ending::kExit, 1);
  matchstick_detach();
  if (watcher >= 0) close(watcher);
}

MATCHSTICK_EXPORT void matchstick_enter(int phase, int call, int thread) {
  matchstick::working = thread;
  matchstick::state->since = matchstick::MonotonicSeconds();
  matchstick::state->call = call;
  matchstick::state->phase = static_cast<matchstick::ProcessState::Phase>(phase);
}

MATCHSTICK_EXPORT void matchstick_compare(const double* compiled, const double* eager, const double* spread,
                                          size_t count, double epsilon, matchstick::Comparison* comparison) {
  *comparison = matchstick::Compare({compiled, count}, {eager, count}, {spread, count}, epsilon);
}

MATCHSTICK_EXPORT void matchstick_compare_types(const char* dtype, const int64_t* sizes, size_t rank,
                                                const char* eager_dtype, const int64_t* eager_sizes, size_t eager_rank,
                                                matchstick::Comparison* comparison) {
  *comparison = matchstick::CompareTypes({dtype, {sizes, rank}}, {eager_dtype, {eager_sizes, eager_rank}});
}

MATCHSTICK_EXPORT void matchstick_compare_aliasing(const int64_t* compiled, const int64_t* eager, size_t count,
                                                   matchstick::AliasingDifference* difference) {
  *difference = matchstick::CompareAliasing({compiled, count}, {eager, count});
}

MATCHSTICK_EXPORT int matchstick_same_layout(const int64_t* sizes, const int64_t* compiled, const int64_t* eager,
                                             size_t rank) {
  return matchstick::SameLayout({sizes, rank}, {compiled, rank}, {eager, rank});
}

MATCHSTICK_EXPORT int matchstick_timed_enough(const double* eager, const double* compiled, size_t count, int backward) {
  const auto thresholds = matchstick::WithBackward(matchstick::ThresholdsFromEnvironment(), backward != 0);
  return matchstick::JudgePairs({eager, count}, {compiled, count}, thresholds).settled;
}

MATCHSTICK_EXPORT double matchstick_recompile_count() {
  return matchstick::ThresholdsFromEnvironment().recompile_count;
}
MATCHSTICK_EXPORT void matchstick_mask_secrets(char* text, size_t size) {
  matchstick::MaskSecrets({text, size}, matchstick::SecretsOfThisProcess());
}

MATCHSTICK_EXPORT int matchstick_is_secret_under(const char* name, const char* text) {
  return matchstick::IsSecretUnder(name, text);
}

MATCHSTICK_EXPORT int matchstick_is_prose(const char* text) { return matchstick::IsProse(text); }
MATCHSTICK_EXPORT double matchstick_tolerance(double epsilon) { return matchstick::RelativeTolerance(epsilon); }
MATCHSTICK_EXPORT int matchstick_is_minor(const char* aspect) { return matchstick::IsMinorAspect(aspect); }
MATCHSTICK_EXPORT int matchstick_records_variable(const char* name) { return matchstick::IsRecordedVariable(name); }
MATCHSTICK_EXPORT void matchstick_adopt_orphans() { matchstick::AdoptOrphans(); }
MATCHSTICK_EXPORT void matchstick_kill_descendants() { matchstick::KillDescendants(); }
