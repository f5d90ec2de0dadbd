#include "minifier/sandbox/sandbox.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <tuple>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "minifier/case/case_json.h"
#include "minifier/case/variables.h"
#include "minifier/outcome/outcome_json.h"
#include "minifier/sandbox/kills.h"
#include "minifier/sandbox/scratch.h"
#include "minifier/sandbox/simulation.h"
#include "nlohmann/json.hpp"
#include "support/document.h"
#include "support/status_macros.h"

namespace matchstick {
namespace {

constexpr absl::Duration kPoll = absl::Milliseconds(20);
// The worker enforces a job's time limit. This is for a worker that was itself stopped.
constexpr absl::Duration kGrace = absl::Seconds(10);

// An empty line asks the worker to end its job. It answers all the same. The line is repeated, since the worker may
// have read the first together with the job.
absl::StatusOr<std::string> AwaitAnswer(Process& process, const Job& job, const Stop& stop) {
  for (const absl::Time deadline = absl::Now() + absl::Seconds(job.seconds + job.time_limit) + kGrace;;) {
    RETURN_IF_ERROR(stop.Check());
    if (job.unwanted && job.unwanted()) process.WriteLine("");
    absl::StatusOr<std::string> line = process.ReadLine(kPoll);
    if (!absl::IsDeadlineExceeded(line.status()) || absl::Now() > deadline) return line;
  }
}

// How often a job must end like this before it is believed. A scheduler, an administrator or the kernel may have been
// the cause, and the journal would remember it as the candidate's doing.
int RunsToBelieve(const Outcome& outcome) {
  if (outcome.ending == Outcome::Ending::kLost) return 3;
  if (WasKilledFromOutside(outcome)) return 4;
  return WasKilled(outcome) ? 2 : 1;
}

// A full disk makes any trial fail, and must not be taken for a verdict on the candidate.
bool RanOutOfSpace(const Outcome& outcome) {
  const auto says_so = [](const std::string& text) {
    return absl::StrContains(text, "No space left on device") || absl::StrContains(text, "Disk quota exceeded");
  };
  if (outcome.ending == Outcome::Ending::kFinished) return false;
  return says_so(outcome.output) || std::ranges::any_of(outcome.exceptions, says_so, &Exception::message);
}

// Whether warm workers are forks of one zygote. Which GPUs a process sees is settled before it imports torch.
bool Forks(const Interpreter& interpreter) { return interpreter.hosts.empty() && interpreter.gpus.size() <= 1; }

}  // namespace

std::vector<std::string> ShellSettings() {
  std::vector<std::string> names;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    std::string name(*variable, std::strcspn(*variable, "="));
    if (!IsInheritedVariable(name)) names.push_back(std::move(name));
  }
  return names;
}

absl::StatusOr<int> RunToEnd(const Command& command, const Stop& stop) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Process> process, Process::Start(command));
  for (;;) {
    const std::optional<int> status = process->Wait(absl::Milliseconds(200));
    RETURN_IF_ERROR(stop.Check());
    if (status) return *status;
  }
}

Sandbox::Sandbox(Interpreter interpreter, const Path& scratch, Observer& observer)
    : interpreter_(std::move(interpreter)),
      wanted_(std::filesystem::absolute(scratch)),
      scratch_(MakeScratch(wanted_, /*may_move=*/interpreter_.hosts.empty())),
      observer_(observer),
      warm_(
          std::in_place, [this] { return WorkerCommand(std::nullopt); }, interpreter_.hosts, observer) {}

Sandbox::~Sandbox() {
  ahead_.clear();
  warm_.reset();
  RemoveScratch(wanted_);
}

Path Sandbox::NewFolder() { return scratch_ / absl::StrCat(++folders_); }

std::string Sandbox::torch_version() const {
  const std::lock_guard lock(mutex_);
  return torch_version_;
}

absl::StatusOr<Command> Sandbox::WorkerCommand(std::optional<Job::Mode> fresh, bool imports_ahead) {
  const Path folder = NewFolder();
  RETURN_IF_ERROR(MakeFolder(folder));
  Command command = {.words = {interpreter_.python, "-m", "matchstick.trial.worker"},
                     .environment = interpreter_.environment,
                     .folder = folder,
                     .log = folder / "log"};
  command.words.push_back(fresh ? "fresh" : interpreter_.uses_inductor ? "inductor" : "dynamo");
  command.words.push_back(fresh ? folder / "kernels" : scratch_ / "kernels");
  command.words.push_back(scratch_ / "kernels");
  command.forks = !fresh && Forks(interpreter_);
  if (command.forks) command.words.emplace_back("zygote");
  if (imports_ahead) {
    command.words.emplace_back(fresh == Job::Mode::kCompiled && interpreter_.uses_inductor ? "compiler" : "torch");
  }
  // A repro proves nothing if it fails only under a setting that its recipient will not have.
  for (const std::string& name : ShellSettings()) {
    if (!interpreter_.inherits) command.environment.try_emplace(name, "");
  }
  for (const char* name :
       {"REPRO_AFTER", "TORCHDYNAMO_REPRO_AFTER", "TORCH_COMPILE_DISABLE", "TORCHDYNAMO_DISABLE", "MATCHSTICK_FIXES"}) {
    command.environment[name] = "";
  }
  command.environment.merge(SimulationVariables());
  if (!interpreter_.gpus.empty())
    command.environment["CUDA_VISIBLE_DEVICES"] = TurnedGpus(interpreter_.gpus, workers_++);
  if (fresh == Job::Mode::kEager) command.environment["TORCH_COMPILE_DISABLE"] = "1";
  return command;
}

absl::Status Sandbox::ImportAhead() { return Forks(interpreter_) ? warm_->StartZygote() : absl::OkStatus(); }

bool Sandbox::Serves(const Interpreter& other) const {
  const auto facts = [](const Interpreter& one) {
    return std::tuple(one.python, one.environment, one.uses_inductor, one.hosts, one.inherits,
                      one.gpus.empty() ? "" : TurnedGpus(one.gpus, 0));
  };
  return facts(interpreter_) == facts(other);
}

absl::Status Sandbox::Prepare(int workers) { return warm_->Prepare(workers); }

absl::Status Sandbox::PrepareFresh() {
  if (!interpreter_.hosts.empty()) return absl::OkStatus();
  const std::lock_guard lock(mutex_);
  for (const Job::Mode mode : {Job::Mode::kCompiled, Job::Mode::kEager}) {
    const auto recipe = [this, mode] { return WorkerCommand(mode, /*imports_ahead=*/true); };
    RETURN_IF_ERROR(ahead_.try_emplace(mode, recipe, interpreter_.hosts, observer_).first->second.Prepare(1));
  }
  return absl::OkStatus();
}

// A relayed job is run by a fresh worker that this one starts, on its own host and within its own allocation.
absl::StatusOr<Outcome> Sandbox::RunOn(Worker& worker, const Job& job, bool relayed, const Stop& stop) {
  constexpr std::array<const char*, 4> kModes = {"eager", "observe", "compiled", "compared"};
  if (const std::lock_guard lock(mutex_); !worker.torch.empty()) torch_version_ = worker.torch;
  const Path folder = NewFolder();
  RETURN_IF_ERROR(MakeFolder(folder));
  RETURN_IF_ERROR(WriteFile(folder / "repro.py", job.script));
  const nlohmann::json request = {{"folder", folder},
                                  {"mode", kModes.at(static_cast<size_t>(job.mode))},
                                  {"seconds", job.seconds + job.time_limit},
                                  {"memory_bytes", job.memory_bytes},
                                  {"home", job.home.empty() ? folder : std::filesystem::absolute(job.home)},
                                  {"sample_seconds", job.time_limit},
                                  {"sources", job.sources},
                                  {"aspect", job.aspect},
                                  {"whole_calls", job.whole_calls},
                                  {"confined", job.confined},
                                  {"imports_from_home", job.imports_from_home},
                                  {"reach", job.reach},
                                  {"dry", job.dry},
                                  {"relayed", relayed},
                                  {"timing_lock", job.timing_lock},
                                  {"switches", job.switches}};
  worker.process->WriteLine(DumpJson(request));
  const absl::StatusOr<std::string> reply = AwaitAnswer(*worker.process, job, stop);
  Outcome outcome;
  if (!reply.ok() || !ReadJson(*reply, [&](const nlohmann::json& json) { json.get_to(outcome); }).ok()) {
    worker.process.reset();
    outcome = {.ending = Outcome::Ending::kLost, .output = LastLine(worker.log)};
  }
  RemoveTree(folder);
  if (absl::IsCancelled(reply.status())) return reply.status();
  if (job.unwanted && job.unwanted()) return absl::AbortedError("the job is no longer wanted");
  if (RanOutOfSpace(outcome)) return CannotWrite(scratch_, std::make_error_code(std::errc::no_space_on_device));
  return outcome;
}

absl::StatusOr<Outcome> Sandbox::RunIn(WorkerPool& pool, const Job& job, bool relayed, const Stop& stop) {
  for (std::map<Outcome::Ending, int> runs;;) {
    ASSIGN_OR_RETURN(std::unique_ptr<Worker> worker, pool.Take(stop));
    absl::StatusOr<Outcome> outcome = RunOn(*worker, job, relayed, stop);
    if (&pool != &*warm_) worker->process.reset();  // It is fresh only once.
    pool.Return(std::move(worker));
    if (!outcome.ok() || ++runs[outcome->ending] >= RunsToBelieve(*outcome)) return outcome;
  }
}

absl::StatusOr<Outcome> Sandbox::Run(const Job& job, const Stop& stop) {
  return RunIn(*warm_, job, /*relayed=*/false, stop);
}

absl::StatusOr<Outcome> Sandbox::RunFresh(const Job& job, const Stop& stop) {
  if (!interpreter_.hosts.empty()) return RunIn(*warm_, job, /*relayed=*/true, stop);
  std::unique_lock lock(mutex_);
  auto ahead = ahead_.extract(job.mode);
  lock.unlock();
  if (ahead && job.ours_alone) {
    ASSIGN_OR_RETURN(Outcome outcome, RunIn(ahead.mapped(), job, /*relayed=*/false, stop));
    // A setting that the imports have already read came too late.
    if (std::ranges::find_first_of(job.settings, outcome.read_early) == job.settings.end()) return outcome;
  }
  WorkerPool fresh([&] { return WorkerCommand(job.mode); }, {}, observer_);
  return RunIn(fresh, job, /*relayed=*/false, stop);
}

}  // namespace matchstick
