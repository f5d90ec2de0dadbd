// A runner that answers from a function, and a session on it, for testing all that is above the sandbox.
#ifndef MATCHSTICK_TESTS_FAKE_RUNNER_H_
#define MATCHSTICK_TESTS_FAKE_RUNNER_H_

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "minifier/search/session.h"
#include "tests/cases.h"

namespace matchstick {

inline Outcome Raises(const std::string& type, const std::string& message = "it broke") {
  return {.ending = Outcome::Ending::kRaised, .exceptions = {{type, message}}};
}

inline bool Calls(const Job& job, const std::string& op) { return absl::StrContains(job.script, op + "("); }

// It sees nothing of a script but its text. Every node is observed as a tensor of four elements.
class FakeRunner : public Runner {
 public:
  using Behaviour = std::function<absl::StatusOr<Outcome>(const Job&)>;

  explicit FakeRunner(Path scratch) : scratch_(std::move(scratch)) {}

  absl::Status Prepare(int /*workers*/) override { return absl::OkStatus(); }
  absl::Status PrepareFresh() override { return absl::OkStatus(); }
  Path NewFolder() override { return scratch_; }
  std::string torch_version() const override { return "2.0"; }

  absl::StatusOr<Outcome> Run(const Job& job, const Stop& stop) override {
    if (absl::Status stopped = stop.Check(); !stopped.ok()) return stopped;
    ++runs;
    if (job.mode != Job::Mode::kObserve) return (job.mode == Job::Mode::kEager ? eager : compiled)(job);
    Outcome observed = {.values = {{}}};
    for (int i = 1; i < 100; ++i) {
      const std::string name = absl::StrCat("v", i);
      observed.storages[name] = {.size = 4, .fill = {.kind = Fill::Kind::kNormal}};
      observed.values[0][name].tensor = {.storage = name, .sizes = {4}, .strides = {1}};
    }
    return observed;
  }

  absl::StatusOr<Outcome> RunFresh(const Job& job, const Stop& stop) override {
    return fresh && job.mode == Job::Mode::kCompiled ? fresh(job) : Run(job, stop);
  }

  Behaviour eager = [](const Job& /*job*/) { return Outcome(); };
  Behaviour compiled = eager;
  Behaviour fresh;  // For a compiled job in a new interpreter, if that is to differ.
  std::atomic<int> runs = 0;

 private:
  const Path scratch_;
};

class SessionTest : public FolderTest {
 protected:
  // As a new command would have it: the journal is read from its file.
  Session& NewSession(int jobs = 1) {
    journal = Journal::Open(folder / "journal.jsonl").value();
    session_ = std::make_unique<Session>(runner, *journal, observer, jobs);
    return *session_;
  }

  FakeRunner runner{folder / "scratch"};
  std::unique_ptr<Journal> journal;

 private:
  std::unique_ptr<Session> session_;
};

}  // namespace matchstick

#endif  // MATCHSTICK_TESTS_FAKE_RUNNER_H_
