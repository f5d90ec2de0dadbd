// Where workers run, when that is not here: --worker and --slurm.
#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "minifier/cli/open_run.h"
#include "re2/re2.h"
#include "support/machine.h"

namespace matchstick {
namespace {

constexpr int kJobsToAskSlurmFor = 4;
// The search seldom has more edits in hand that are worth trying at once.
constexpr int kMostSlurmSteps = 32;

int SlurmNumber(const char* variable) {
  int number = 0;
  return absl::SimpleAtoi(GetEnv(variable), &number) ? std::max(number, 0) : 0;
}

}  // namespace

std::vector<std::string> Hosts(const Options& options, int gpus) {
  std::vector<std::string> hosts = options.workers;
  if (!options.slurm) return hosts;
  const bool allocated = SlurmNumber("SLURM_JOB_ID") > 0;
  const int nodes = std::max(SlurmNumber("SLURM_JOB_NUM_NODES"), 1);
  const bool real_gpus = gpus > 0 && options.simulated_gpu.empty();
  // srun refuses --relative beside either of these.
  const bool names_nodes = RE2::PartialMatch(options.srun, R"((^|\s)(-[wx]|--nodelist|--exclude\b))");
  const bool names_gpus = RE2::PartialMatch(options.srun, R"((^|\s)(-G|--gpus|--gres\b|--tres-per-task))");
  const int fitting =
      allocated ? std::min(std::max(nodes, SlurmNumber("SLURM_NTASKS")), kMostSlurmSteps) : kJobsToAskSlurmFor;
  for (int i = 0; i < (options.jobs > 0 ? options.jobs : fitting); ++i) {
    // Outside an allocation each worker is a job of its own, so that one that is pre-empted takes no other with it.
    // Inside, steps that did not overlap would each wait for the whole node, or for the step that runs this engine.
    std::string own = allocated ? " --overlap" : "";
    if (allocated && !names_nodes) absl::StrAppend(&own, " --relative=", i % nodes);
    if (!allocated && real_gpus && !names_gpus) absl::StrAppend(&own, " --gpus=", gpus);
    // The steps on a node all see its GPUs, so each starts from another.
    const std::string turn = allocated && real_gpus ? absl::StrCat(" env MATCHSTICK_GPU_TURN=", i / nodes) : "";
    hosts.push_back(absl::StrCat("srun --job-name=matchstick --nodes=1 --ntasks=1", own, " ", options.srun, turn));
  }
  return hosts;
}

}  // namespace matchstick
