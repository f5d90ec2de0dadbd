#include <string>

#include "gmock/gmock.h"
#include "minifier/sandbox/stop.h"
#include "minifier/sandbox/supervisor.h"

int main(int argc, char** argv) {
  // The sandbox starts its supervisors by running this same program.
  if (argc > 1 && std::string(argv[1]) == matchstick::kSupervisorCommand)
    return matchstick::Supervise({argv + 2, argv + argc});
  matchstick::Stop::CatchSignals();
  testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}
