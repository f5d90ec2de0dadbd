// --rerun: starts the further runs of the program that the control asks for, and minifies what they point at.
#include <sys/wait.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "minifier/cli/program.h"
#include "minifier/pipeline/control.h"
#include "minifier/report/wording.h"
#include "minifier/sandbox/simulation.h"
#include "nlohmann/json.hpp"
#include "support/document.h"

namespace matchstick {
namespace {

constexpr int kSeed = 0;

Path RerunsOf(const RunFolder& out) { return std::filesystem::absolute(out.reruns()); }

void Order(const Orders& orders, const Path& folder, bool first, Command& command) {
  nlohmann::json json = {{"folder", folder},
                         {"seed", kSeed},
                         {"describe", first},
                         {"uncompiled", orders.uncompiled},
                         {"same_draws", orders.same_draws},
                         {"keeps_inputs", orders.waits},
                         {"record_frames", orders.record_frames},
                         {"until", orders.until}};
  if (orders.frames) json["frames"] = *orders.frames;
  command.environment["MATCHSTICK_RERUN"] = DumpJson(json);
  if (orders.uncompiled) command.environment["MATCHSTICK_FIXES"] = "";
  if (orders.waits) command.environment[kSynchronousLaunches] = "1";
  command.environment["PYTHONHASHSEED"] = GetEnv("PYTHONHASHSEED", absl::StrCat(kSeed));
  MakeFolder(folder).IgnoreError();  // The program says so itself if it cannot write there.
}

absl::StatusOr<ProgramRun> ReadRun(const Path& folder, int status) {
  ASSIGN_OR_RETURN(Traces traces, ReadTraces(folder));
  // On a simulated GPU only how a run ends means anything.
  for (auto& [name, trace] : traces) trace.crossings.resize(SimulatedGpu().empty() ? trace.crossings.size() : 0);
  const bool exited = WIFEXITED(status);
  return ProgramRun{
      std::move(traces),
      {exited ? Outcome::Ending::kExited : Outcome::Ending::kSignal, exited ? WEXITSTATUS(status) : WTERMSIG(status)},
      folder / "data"};
}

class Rerunner {
 public:
  Rerunner(Options options, RunFolder out) : options_(std::move(options)), out_(std::move(out)) {}

  absl::StatusOr<int> Settle(const ProgramEnding& ending, const Conclusion& all, const NoCase& earlier) {
    if (all.failure && !GpuFault(*all.failure).empty()) {
      ASSIGN_OR_RETURN(const bool verified, WaitForEachKernel(all));
      if (verified) return kVerifiedRepro;
    }
    ASSIGN_OR_RETURN(const ProgramRun first, ReadRun(RerunsOf(out_) / "0", ending.status));
    const bool crossed = std::ranges::any_of(first.traces, [](const auto& entry) { return entry.second.begun > 0; });
    // A run that was stopped at a wrong result did not fail by itself.
    const bool stopped = all.failure && all.failure->diverges();
    // On a simulated GPU, all that can tell two runs apart is that only the compiled one fails.
    const bool blind = !options_.simulated_gpu.empty() && !all.failure;
    if (!crossed || !ending.stuck.empty() || (blind && ending.status == 0))
      return all.kept ? earlier.status : Console().Finish(earlier.status, earlier.text);
    const bool may_check = all.level != 4 && options_.simulated_gpu.empty();
    const Launch launch = [this](const Orders& orders) { return Plainly(orders); };
    const bool checked = all.coverage.calls > 0 && all.coverage.whole_calls == all.coverage.calls;
    ASSIGN_OR_RETURN(const ProgramRun compiled, stopped ? Plainly({}) : first);
    ASSIGN_OR_RETURN(const Control control, RunControl(compiled, checked && !stopped, launch, Console()));
    if (blind && control.finding != Control::Finding::kDiffers) return Console().Finish(earlier.status, earlier.text);
    if (control.finding == Control::Finding::kUnexplained) return Console().Finish(kNoRepro, control.words);
    if (control.finding == Control::Finding::kFailsToo && earlier.status != kNoRepro)
      return Console().Finish(kNoFailure, control.words);
    if (control.finding == Control::Finding::kAgrees && control.partial && may_check && !all.failure) {
      Console().SayPrintable(control.words);
      ASSIGN_OR_RETURN(const bool verified, CheckEachCall(control));
      return verified ? kVerifiedRepro : Console().Finish(checked_.status, checked_.text);
    }
    const std::string so_far = earlier.status == kNoRepro ? "no repro could be verified." : earlier.text;
    if (control.finding != Control::Finding::kDiffers)
      return Console().Finish(earlier.status, absl::StrCat(so_far, "\n  ", Sentence(control.words)));
    Console().SayPrintable(control.words);

    ASSIGN_OR_RETURN(bool verified, may_check && !all.failure ? CheckEachCall(control) : false);
    std::optional<GuiltyFrame> frame;
    if (!verified && !(all.failure && all.failure->compiling)) {
      ASSIGN_OR_RETURN(frame, BisectFrames(control, launch, Console()));
    }
    const std::string guilt = !frame ? ""
                                     : absl::StrCat(" It takes compiling ", frame->line.function, ", at ",
                                                    frame->line.file, ":", frame->line.line, ".");
    if (frame) Console().SayPrintable(guilt.substr(1));
    if (frame && frame->capture) {
      ASSIGN_OR_RETURN(verified, Verifies(*frame->capture, frame->data));
    }
    if (const std::optional<Capture> script = verified ? std::nullopt : CaptureScript(first, control)) {
      Console().Say("reducing the script itself. Its trials cannot change files outside their own folder");
      ASSIGN_OR_RETURN(verified, Verifies(*script, out_.data()));
    }
    return verified
               ? kVerifiedRepro
               : Console().Finish(kNoRepro, absl::StrCat(control.words, guilt, " No repro of that could be verified."));
  }

 private:
  // What the program prints goes to a file, since the user has seen it once.
  absl::StatusOr<ProgramEnding> Start(const Options& options, const Orders& orders, const RunFolder& folder) const {
    RETURN_IF_ERROR(MakeFolder(folder.processes()));
    Command command = ProgramCommand(options, folder);
    command.environment["REPRO_LEVEL"] = options.accuracy ? "4" : "";
    command.words.insert(command.words.begin(),
                         {"/bin/sh", "-c", R"(exec "$@" </dev/null >"$0" 2>&1)", folder.path / "log"});
    Order(orders, folder.path, /*first=*/false, command);
    return RunProgram(command, options, folder);
  }

  RunFolder NextFolder() { return {RerunsOf(out_) / absl::StrCat(++runs_)}; }

  absl::StatusOr<ProgramRun> Plainly(const Orders& orders) {
    Options plain = options_;
    plain.accuracy = false;
    plain.watched.erase("non-finite");
    const RunFolder folder = NextFolder();
    ASSIGN_OR_RETURN(const ProgramEnding ending, Start(plain, orders, folder));
    RETURN_IF_ERROR(stop_.Check());
    RemoveTree(folder.processes());
    return ReadRun(folder.path, ending.status);
  }

  absl::StatusOr<bool> WaitForEachKernel(const Conclusion& all) {
    Console().Say("running it again, and waiting for each kernel, since a GPU reports such a fault late");
    const RunFolder folder = NextFolder();
    ASSIGN_OR_RETURN(const ProgramEnding ending, Start(options_, {.waits = true}, folder));
    RETURN_IF_ERROR(stop_.Check());
    ASSIGN_OR_RETURN(const Conclusion found, GatherCases(options_, folder, ending));
    if (found.kept) {
      ASSIGN_OR_RETURN(const Capture capture, LoadCapture(folder));
      return Verifies(capture, folder.data());
    }
    Console().Say("no compiled kernel faults that way, so the graphs that were in flight are tried");
    ASSIGN_OR_RETURN(const int status, MinifyFolder(out_, options_, all));
    return status == kVerifiedRepro;
  }

  absl::StatusOr<bool> CheckEachCall(const Control& control) {
    Console().Say("running it again, and comparing each call with eager");
    Options checking = options_;
    checking.accuracy = true;
    const RunFolder folder = NextFolder();
    ASSIGN_OR_RETURN(const ProgramEnding ending, Start(checking, {.until = control.orders.until}, folder));
    RETURN_IF_ERROR(stop_.Check());
    ASSIGN_OR_RETURN(const Conclusion found, GatherCases(checking, folder, ending));
    checked_ = found.failure ? NoCase{kNoRepro, Describe(*found.failure) + ". No repro of that could be verified."}
                             : ExplainNoCase(checking, ending.status, found, /*watched=*/true);
    if (!found.failure || !found.failure->diverges()) return false;
    ASSIGN_OR_RETURN(const Capture capture, LoadCapture(folder));
    return Verifies(capture, folder.data());
  }

  // The capture takes the place of whichever could not be verified before it.
  absl::StatusOr<bool> Verifies(const Capture& capture, const Path& data) {
    for (const Path& stale : {out_.journal(), out_.repro(), out_.result()}) RemoveTree(stale);
    RETURN_IF_ERROR(SaveCapture(capture, out_, data));
    ASSIGN_OR_RETURN(const int status, MinifyFolder(out_, options_, {.failure = capture.failure.value_or(Failure())}));
    if (status != kVerifiedRepro) RETURN_IF_ERROR(stop_.Check());
    return status == kVerifiedRepro;
  }

  const Options options_;
  const RunFolder out_;
  const Stop stop_;
  int runs_ = 0;
  NoCase checked_;  // What CheckEachCall came to, if that is no repro.
};

}  // namespace

void OrderFirstRun(const RunFolder& out, Command& command) { Order({}, RerunsOf(out) / "0", /*first=*/true, command); }

absl::StatusOr<int> Rerun(const Options& options, const RunFolder& out, const ProgramEnding& ending,
                          const Conclusion& all, const NoCase& earlier) {
  return earlier.status == kVerifiedRepro ? kVerifiedRepro : Rerunner(options, out).Settle(ending, all, earlier);
}

}  // namespace matchstick
