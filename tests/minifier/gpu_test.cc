#include "minifier/case/devices.h"
#include "minifier/checks/repro.h"
#include "minifier/checks/signature.h"
#include "minifier/cli/open_run.h"
#include "minifier/emit/emit_script.h"
#include "minifier/emit/summary.h"
#include "minifier/sandbox/gpus.h"
#include "minifier/search/search.h"
#include "tests/cases.h"

namespace matchstick {
namespace {

using testing::HasSubstr;
using testing::Not;

Case OnGpu() {
  Case subject;
  AddInput(subject, "x", {4});
  subject.storages["x"].device = "cuda:1";
  AddOp(subject, "like", "torch.ones_like", {"x"}).kwargs = {{"device", Argument::Code(R"(torch.device("cuda:1"))")}};
  subject.calls[0].modes = {R"(torch.autocast("cuda"))"};
  return subject;
}

TEST(Gpus, ACaseMovesToTheCpuWhole) {
  Case subject = OnGpu();
  EXPECT_THAT(GpusOf(subject), testing::Contains(1));
  EXPECT_THAT(Needs(subject), testing::Contains("a GPU"));
  MoveToCpu(subject);
  EXPECT_THAT(ScriptOf(subject), Not(HasSubstr("cuda")));
  EXPECT_THAT(Needs(subject), Not(testing::Contains("a GPU")));
}

TEST(Gpus, AReproLimitsTheMemoryThatRanOut) {
  Case subject = OnGpu();
  subject.memory_limit = int64_t{3} << 30;
  EXPECT_THAT(ScriptOf(subject), HasSubstr("RLIMIT_DATA"));
  subject.limits_gpu = true;
  EXPECT_THAT(ScriptOf(subject),
              testing::AllOf(HasSubstr("min(1.0, 3072 * 2**20 / torch.cuda.get_device_properties(1).total_memory), 1)"),
                             Not(HasSubstr("RLIMIT"))));
}

TEST(Gpus, AFaultThatSurfacedLateResemblesItselfAtItsKernel) {
  const Failure late = {
      .type = "AcceleratorError", .message = "CUDA error: device-side assert triggered", .frames = {"a.py:empty"}};
  const Failure pinned = {.type = "RuntimeError",
                          .message = "Triton Error [CUDA]: device-side assert triggered",
                          .frames = {"b.py:launch"}};
  EXPECT_TRUE(Resembles(late, pinned));
  EXPECT_FALSE(Resembles(
      late, {.type = "RuntimeError", .message = "Triton Error [CUDA]: an illegal memory access was encountered"}));
}

TEST(Gpus, TrialsFitTheVisibleDevicesAndTakeTurns) {
  const std::string table = "0, GPU-aa11, 80000\n1, GPU-bb22, 9000\n2, GPU-cc33, 40000\n";
  EXPECT_EQ(TurnedGpus(ParseGpus(table, nullptr), 4), "1,2,0");
  EXPECT_EQ(TrialsThatFit(ParseGpus(table, nullptr), int64_t{3} << 30), 6);
  EXPECT_EQ(TurnedGpus(ParseGpus(table, "GPU-cc,0,7,1"), 1), "0,GPU-cc");
  EXPECT_EQ(TrialsThatFit(ParseGpus(table, "2"), int64_t{60} << 30), 1);
  EXPECT_THAT(ParseGpus(table, ""), testing::IsEmpty());
  EXPECT_THAT(ParseGpus("No devices were found\n", nullptr), testing::IsEmpty());
}

TEST(Gpus, FullOnesAreLeftOutWhileEnoughRemain) {
  const std::vector<Gpu> gpus = ParseGpus("0, GPU-a, 100\n1, GPU-b, 9000\n2, GPU-c, 0\n", nullptr);
  EXPECT_EQ(TurnedGpus(WithRoom(gpus, 1 << 30, 1), 0), "1");
  EXPECT_EQ(TurnedGpus(WithRoom(gpus, 1 << 30, 2), 0), "0,1");
}

TEST(Gpus, AReproStartsFromTheFirstDevice) {
  Case subject = OnGpu();
  AddInput(subject, "y", {4});
  subject.storages["y"].device = "cuda:5";
  subject.definitions = {{{"f"}, R"(def f(x): return x.cuda(1).to("cuda:5"))"}};
  Case from_five = subject;
  RenumberGpus(from_five, 5, /*keeps_current=*/false);
  EXPECT_EQ(from_five.storages["y"].device, "cuda:0");
  EXPECT_EQ(from_five.definitions[0].text, R"(def f(x): return x.cuda(1).to("cuda:0"))");
  subject.calls[0].modes.clear();
  RenumberGpus(subject, 3, /*keeps_current=*/true);
  EXPECT_THAT(GpusOf(subject), testing::ElementsAre(1, 2));
}

TEST(Gpus, AnOomGetsTheRoomThatTheCallHad) {
  const Failure failure = *Classify({.ending = Outcome::Ending::kRaised,
                                     .exceptions = {{.type = "OutOfMemoryError", .message = "CUDA out of memory"}},
                                     .measurements = {{"gpu_room_bytes", {3 << 20}}}});
  Case subject = OnGpu();
  subject.storages["x"].size = 1 << 20;
  Arm({}, failure, subject);
  EXPECT_THAT(ScriptOf(subject), HasSubstr("min(1.0, 7 * 2**20"));
}

TEST(Gpus, FailuresOfTritonsPassesDifferInWhatTheyPrinted) {
  const auto failing = [](const Measurements& measurements) {
    return *Classify({.ending = Outcome::Ending::kRaised,
                      .exceptions = {{.type = "RuntimeError", .message = "PassManager::run failed"}},
                      .measurements = measurements});
  };
  const Failure first = failing({{"diagnostic", {.text = "Unsupported conversion from f64 to f8"}}});
  EXPECT_EQ(MatchOf(first, failing({{"diagnostic", {.text = "operand #0 does not dominate"}}})), Match::kSimilar);
  EXPECT_EQ(MatchOf(first, first), Match::kSame);
  EXPECT_TRUE(Resembles(failing({}), first));  // The program's own stderr is not seen.
}

TEST(Gpus, SlurmIsAskedForOneUnlessTheUserHas) {
  Options options = {.jobs = 2, .slurm = true};
  EXPECT_THAT(Hosts(options, 1).at(0), HasSubstr("--gpus=1"));
  EXPECT_THAT(Hosts(options, 0).at(0), Not(HasSubstr("--gpus")));
  options.srun = "--gres=gpu:a100:1";
  EXPECT_THAT(Hosts(options, 1).at(0), Not(HasSubstr("--gpus")));
  setenv("SLURM_JOB_ID", "7", /*overwrite=*/1);
  options.srun = "-w node3";
  EXPECT_THAT(Hosts(options, 1).at(1), AllOf(HasSubstr("GPU_TURN=1"), Not(HasSubstr("--relative"))));
  unsetenv("SLURM_JOB_ID");
}

TEST(Gpus, ASimulatedOneRefusesWhatNeedsValues) {
  const auto error = [](const std::vector<std::string>& words) { return ParseOptions(words).status().ToString(); };
  EXPECT_THAT(error({"run", "--simulate-gpu", "h100"}), HasSubstr("sm_80, sm_90 or sm_100"));
  for (const char* flag : {"--accuracy", "--non-finite", "--check-every=5"})
    EXPECT_THAT(error({"run", "--simulate-gpu", "sm_80", flag}), HasSubstr("computes no values"));
}

}  // namespace
}  // namespace matchstick
