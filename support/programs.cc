#include "support/programs.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "support/machine.h"

// clang-format off
#if __has_include("boost/process/v1.hpp")
#include "boost/process/v1.hpp"
#include "boost/process/v1/extend.hpp"
namespace process = boost::process::v1;
#else
#include "boost/process/args.hpp"
#include "boost/process/child.hpp"
#include "boost/process/env.hpp"
#include "boost/process/exe.hpp"
#include "boost/process/extend.hpp"
#include "boost/process/search_path.hpp"
#include "boost/process/start_dir.hpp"
namespace process = boost::process;
#endif
// clang-format on

namespace matchstick {
namespace {

// Empty if it is not on PATH, whose default is the C library's.
std::string Locate(const std::string& program) {
  if (program.find('/') != std::string::npos) return program;
  const std::vector<std::string> folders = absl::StrSplit(std::getenv("PATH") ? GetEnv("PATH") : "/bin:/usr/bin", ':');
  return process::search_path(program, {folders.begin(), folders.end()});
}

std::string Contents(const Descriptor& file) {
  return ReadFile(absl::StrCat("/proc/self/fd/", file.get())).value_or("");
}

}  // namespace

absl::StatusOr<pid_t> StartProgram(const Invocation& invocation) try {
  const std::string program = Locate(invocation.words[0]);
  if (program.empty()) return absl::UnavailableError(std::generic_category().message(ENOENT));
  process::environment environment = boost::this_process::environment();
  for (const auto& [name, value] : invocation.environment) {
    environment.erase(name);
    if (!value.empty()) environment[name] = value;
  }
  // If one of our own streams is closed, a given descriptor may have its number, and would be overwritten.
  std::vector<Descriptor> streams;
  for (const int given : invocation.streams) {
    if (streams.emplace_back(fcntl(given, F_DUPFD_CLOEXEC, 3)).get() < 0 && given >= 0) {
      throw std::system_error(errno, std::generic_category());
    }
  }
  // Until it executes the program, the child shares our memory, so none of our signal handlers may run in it.
  sigset_t all, mask;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &mask);
  const absl::Cleanup unblock = [&] { pthread_sigmask(SIG_SETMASK, &mask, nullptr); };
  const auto in_child = [&](auto& /*executor*/) {
    for (int stream = 0; stream < std::ssize(streams); ++stream) dup2(streams[stream].get(), stream);
    for (int signal = 1; signal < NSIG; ++signal) {
      if (std::signal(signal, SIG_DFL) == SIG_IGN) std::signal(signal, SIG_IGN);
    }
    pthread_sigmask(SIG_SETMASK, &mask, nullptr);
  };
  process::child child(process::exe = program,
                       process::args = std::vector(invocation.words.begin() + 1, invocation.words.end()), environment,
                       process::start_dir = invocation.folder.string(), process::posix::use_vfork,
                       process::extend::on_exec_setup = in_child);
  child.detach();
  return child.id();
} catch (const std::system_error& error) {
  return absl::UnavailableError(error.code().message());
}

int AwaitProgram(pid_t child) {
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  return status;
}

std::vector<ProgramResult> RunPrograms(const std::vector<std::vector<std::string>>& commands) {
  // Files in memory, unlike pipes, need nobody to read them while the programs run.
  std::vector<Descriptor> outputs, errors;
  std::vector<absl::StatusOr<pid_t>> children;
  for (const std::vector<std::string>& words : commands) {
    outputs.emplace_back(memfd_create("stdout", MFD_CLOEXEC));
    errors.emplace_back(memfd_create("stderr", MFD_CLOEXEC));
    children.push_back(StartProgram({.words = words, .streams = {-1, outputs.back().get(), errors.back().get()}}));
  }
  std::vector<ProgramResult> results(commands.size());
  for (size_t i = 0; i < commands.size(); ++i) {
    results[i].errors = std::string(children[i].status().message());
    if (children[i].ok())
      results[i] = {true, AwaitProgram(*children[i]) == 0, Contents(outputs[i]), Contents(errors[i])};
  }
  return results;
}

bool CanRun(const std::string& program) { return access(Locate(program).c_str(), X_OK) == 0; }

}  // namespace matchstick
