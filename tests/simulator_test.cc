#include <elf.h>

#include <random>

#include "gmock/gmock.h"
#include "simulator/device.h"

namespace matchstick {
namespace {

constexpr LaunchShape kSmallLaunch = {{1, 1, 1}, {128, 1, 1}, 0};

TEST(Simulator, LaunchesKeepToTheDevicesLimits) {
  Devices devices(kGpuModels[0], 1, {});
  SimulatedKernel kernel = {"k", {.registers = 255}};
  EXPECT_EQ(kernel.most_threads(), 256);
  EXPECT_EQ(devices.Launch(kernel, kSmallLaunch), kCudaOk);
  EXPECT_EQ(devices.Launch(kernel, {{1, 1, 1}, {512, 1, 1}, 0}), kLaunchOutOfResources);
  EXPECT_EQ(devices.Launch(kernel, {{1, 65536, 1}, {32, 1, 1}, 0}), kInvalidValue);
  EXPECT_EQ(devices.Launch(kernel, {{1, 1, 1}, {32, 1, 1}, 64 << 10}), kInvalidValue);
  kernel.most_dynamic_bytes = 64 << 10;
  EXPECT_EQ(devices.Launch(kernel, {{1, 1, 1}, {32, 1, 1}, 64 << 10}), kCudaOk);
}

TEST(Simulator, EachDeviceHasItsOwnMemory) {
  Devices devices(kGpuModels[0], 2, {});
  void* first = nullptr;
  void* second = nullptr;
  ASSERT_EQ(devices.Allocate(0, size_t{50} << 30, &first), kCudaOk);
  EXPECT_EQ(devices.Allocate(0, size_t{50} << 30, &second), kOutOfDeviceMemory);
  EXPECT_EQ(devices.Allocate(1, size_t{50} << 30, &second), kCudaOk);
  devices.Free(first);
  devices.Free(second);
  EXPECT_EQ(devices.FreeBytes(0), devices.total_bytes());
}

TEST(Simulator, AFaultShowsLateAndThenStays) {
  Devices devices(kGpuModels[1], 1, {.kernel = "sinh", .from = 2, .lag = 1});
  for (const char* name : {"fused_sinh", "fused_cos", "fused_sinh", "fused_cos"})
    ASSERT_EQ(devices.Launch({name}, kSmallLaunch), kCudaOk);
  EXPECT_EQ(devices.Launch(), kIllegalAddress);
  EXPECT_EQ(devices.Check(), kIllegalAddress);
}

TEST(Simulator, AKernelInAGraphFaultsOnlyWhenThatIsLaunched) {
  Devices devices(kGpuModels[1], 1, {.kernel = "sinh", .blocking = true});
  devices.BeginCapture(nullptr);
  EXPECT_EQ(devices.Launch({"sinh"}, kSmallLaunch), kCudaOk);
  EXPECT_EQ(devices.Wait(), kNotWhileCapturing);
  EXPECT_EQ(devices.LaunchGraph(devices.EndCapture()), kIllegalAddress);
}

TEST(Simulator, JunkIsNoCubin) {
  std::mt19937 random(1);  // NOLINT(cert-msc51-cpp)
  for (size_t size = 0; size < 300; ++size) {
    std::string junk = ELFMAG;
    while (junk.size() < size) junk += static_cast<char>(random() % 4);
    EXPECT_THAT(ReadCubin(junk), testing::IsEmpty());
  }
  EXPECT_EQ(CubinAt(".version 8.0"), "");
}

}  // namespace
}  // namespace matchstick
