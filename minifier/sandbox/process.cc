#include "minifier/sandbox/process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "minifier/sandbox/supervisor.h"
#include "support/status_macros.h"
#include "support/text.h"

namespace matchstick {
namespace {

struct Pipe {
  Descriptor source;
  Descriptor sink;
};

// Both ends of a socket can be read and written.
Pipe OpenPipe(bool socket) {
  std::array<int, 2> ends{};
  if ((socket ? socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) : pipe2(ends.data(), O_CLOEXEC)) != 0) {
    throw std::system_error(errno, std::generic_category());
  }
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

absl::Status CannotStart(const std::string& program, absl::string_view why) {
  return absl::UnavailableError(absl::StrCat("cannot start ", program, ": ", why));
}

void SendDescriptor(int socket, int descriptor) {
  char byte = 0;
  iovec data = {.iov_base = &byte, .iov_len = 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  const msghdr message = {
      .msg_iov = &data, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
  cmsghdr* header = CMSG_FIRSTHDR(&message);
  header->cmsg_len = CMSG_LEN(sizeof(int));
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(header), &descriptor, sizeof(int));
  sendmsg(socket, &message, MSG_NOSIGNAL);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Process>> Process::Start(const Command& command) try {
  const bool background = !command.log.empty();
  const char* mode = command.patient ? "patient" : (background ? "background" : "foreground");
  Invocation invocation = {
      .words = {"/proc/self/exe", kSupervisorCommand, absl::StrCat(getpid()), absl::StrCat(command.memory_limit), mode},
      .environment = command.environment,
      .folder = command.folder};
  invocation.words.insert(invocation.words.end(), command.words.begin(), command.words.end());
  Pipe input = OpenPipe(/*socket=*/command.forks);
  Pipe output = OpenPipe(/*socket=*/false);
  const Descriptor log(background ? open(command.log.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0660) : -1);
  if (background && log.get() < 0) throw std::system_error(errno, std::generic_category(), command.log);
  if (background) invocation.streams = {input.source.get(), output.sink.get(), log.get()};
  const absl::StatusOr<pid_t> supervisor = StartProgram(invocation);
  if (!supervisor.ok()) return CannotStart(command.words[0], supervisor.status().message());
  return std::unique_ptr<Process>(
      new Process(std::move(input.sink), std::move(output.source), command.words[0], *supervisor));
} catch (const std::system_error& error) {
  return CannotStart(command.words[0], error.what());
}

// ssh hands its arguments to a shell, and srun or docker do not. So the host only ever runs `sh`, which reads the real
// command from its input. A second supervisor there ends the command when the connection does.
absl::StatusOr<std::unique_ptr<Process>> Process::StartThrough(const std::string& host, const Command& command) {
  std::error_code ignored;
  std::string line = "cd " + ShellWord(std::filesystem::absolute(command.folder)) + " && exec env";
  std::string assignments;
  for (const auto& [name, value] : command.environment) {
    if (value.empty()) absl::StrAppend(&line, " -u ", ShellWord(name));
    if (!value.empty()) absl::StrAppend(&assignments, " ", ShellWord(absl::StrCat(name, "=", value)));
  }
  // Given to env, a path with "=" in it would be taken for one more assignment.
  absl::StrAppend(&line, " --", assignments, R"( sh -c 'exec "$@"' sh )",
                  ShellWord(std::filesystem::read_symlink("/proc/self/exe", ignored)), " ", kSupervisorCommand,
                  " $PPID ", command.memory_limit, " background");
  for (const std::string& word : command.words) absl::StrAppend(&line, " ", ShellWord(word));
  ASSIGN_OR_RETURN(std::unique_ptr<Process> process,
                   Start({.words = {"/bin/sh", "-c", "exec " + host + " sh"}, .log = command.log, .patient = true}));
  process->WriteLine(line + "; exit 1");
  return process;
}

absl::StatusOr<std::unique_ptr<Process>> Process::Fork() try {
  Pipe ends = OpenPipe(/*socket=*/true);
  SendDescriptor(input_.get(), ends.source.get());
  Descriptor output(fcntl(ends.sink.get(), F_DUPFD_CLOEXEC, 0));
  return std::unique_ptr<Process>(new Process(std::move(ends.sink), std::move(output), program()));
} catch (const std::system_error& error) {
  return CannotStart(program(), error.what());
}

Process::~Process() {
  if (status_) return;
  if (supervisor_ == 0) {
    shutdown(input_.get(), SHUT_WR);
    Wait(absl::Seconds(5));
    return;
  }
  kill(supervisor_, SIGTERM);
  kill(supervisor_, SIGCONT);
  AwaitProgram(supervisor_);
}

bool Process::WriteLine(const std::string& line) {
  const std::string text = line + "\n";
  return write(input_.get(), text.data(), text.size()) == std::ssize(text);
}

absl::StatusOr<std::string> Process::ReadLine(absl::Duration patience) {
  size_t end = unread_.find('\n');
  while (end == std::string::npos) {
    pollfd ready = {.fd = output_.get(), .events = POLLIN};
    if (poll(&ready, 1, static_cast<int>(absl::ToInt64Milliseconds(patience))) <= 0) {
      return absl::DeadlineExceededError("no answer");
    }
    std::array<char, 1 << 16> buffer{};
    const ssize_t count = read(ready.fd, buffer.data(), buffer.size());
    if (count <= 0) return absl::UnavailableError("the process has ended");
    unread_.append(buffer.data(), count);
    end = unread_.find('\n', unread_.size() - count);
  }
  std::string line = unread_.substr(0, end);
  unread_.erase(0, end + 1);
  return line;
}

std::optional<int> Process::Wait(absl::Duration patience) {
  for (const absl::Time deadline = absl::Now() + patience; !status_; absl::SleepFor(absl::Milliseconds(5))) {
    if (supervisor_ == 0) {
      if (pollfd hung_up = {.fd = output_.get()}; poll(&hung_up, 1, 0) > 0) status_ = SIGKILL;
    } else if (int status = 0; waitpid(supervisor_, &status, WNOHANG) > 0) {
      status_ = status;
    }
    if (status_ || absl::Now() >= deadline) break;
  }
  return status_;
}

std::string LastLine(const Path& log) {
  const std::vector<std::string> lines = absl::StrSplit(ReadFile(log).value_or(""), '\n', absl::SkipWhitespace());
  return lines.empty() ? "it printed nothing" : lines.back();
}

}  // namespace matchstick
