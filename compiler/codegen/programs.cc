#include "compiler/codegen/programs.h"

#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "compiler/codegen/store.h"

namespace matchstick::compiler {

std::vector<Ran> RunPrograms(const std::vector<std::vector<std::string>>& commands) {
  const Scratch scratch;
  std::vector<Ran> runs(commands.size());
  std::vector<pid_t> children(commands.size());
  for (size_t i = 0; i < commands.size(); ++i) {
    std::vector<char*> words;
    for (const std::string& word : commands[i]) words.push_back(const_cast<char*>(word.c_str()));
    words.push_back(nullptr);
    const std::string log = scratch / std::to_string(i);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT, S_IRUSR | S_IWUSR);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    const int error = posix_spawnp(&children[i], words[0], &actions, nullptr, words.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    runs[i] = {.started = error == 0, .output = std::strerror(error)};
  }
  for (size_t i = 0; i < commands.size(); ++i) {
    if (!runs[i].started) continue;
    int status = 0;
    while (waitpid(children[i], &status, 0) < 0 && errno == EINTR) {
    }
    runs[i].succeeded = status == 0;
    runs[i].output = ReadWhole(scratch / std::to_string(i));
  }
  return runs;
}

int UsableCores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

}  // namespace matchstick::compiler
