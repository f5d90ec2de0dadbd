#include "minifier/case/devices.h"
#include "minifier/checks/repro.h"
#include "minifier/checks/signature.h"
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

}  // namespace
}  // namespace matchstick
