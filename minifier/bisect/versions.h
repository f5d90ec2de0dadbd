// Which version of PyTorch brought a failure in.
#ifndef MATCHSTICK_MINIFIER_BISECT_VERSIONS_H_
#define MATCHSTICK_MINIFIER_BISECT_VERSIONS_H_

#include <functional>
#include <string>
#include <vector>

#include "minifier/checks/repro.h"
#include "minifier/pipeline/findings.h"
#include "minifier/sandbox/sandbox.h"

namespace matchstick {

struct Version {
  std::string number;
  std::string python;  // Empty for a release that is to be installed, if it is needed.
};

// In the order of Python's packaging rules, as far as PyTorch uses them: 2.9.1, 2.10.0.dev20251001, 2.10.0rc1, 2.10.0.
bool IsOlder(const std::string& left, const std::string& right);

// Tries both ends and then bisects, passing over the versions that neither pass nor fail as recorded. Fills in
// `versions`, `last_good` and `first_bad`, and returns the answer in words.
absl::StatusOr<std::string> BisectVersions(std::vector<Version> versions,
                                           const std::function<absl::StatusOr<NamedVerdict>(const Version&)>& try_on,
                                           Findings& findings);

// Runs a repro in other interpreters, which need not have Matchstick.
struct VersionTrials {
  // Installs a release if need be. Its `python` is empty if pip cannot do that.
  absl::StatusOr<Interpreter> InterpreterOf(const Version& version) const;
  absl::StatusOr<Version> Identify(const std::string& python) const;
  absl::StatusOr<NamedVerdict> Try(const Version& version, const Job& job, const ReproRecord& record) const;

  std::string python;  // Makes the environments for releases.
  Path scratch;
  const Stop& stop;
  Observer& observer;
  int jobs = 1;
};

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_BISECT_VERSIONS_H_
