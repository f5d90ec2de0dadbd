// Where workers run, when that is not here: --worker and --slurm.
#ifndef MATCHSTICK_MINIFIER_CLI_HOSTS_H_
#define MATCHSTICK_MINIFIER_CLI_HOSTS_H_

#include <string>
#include <vector>

#include "minifier/cli/options.h"

namespace matchstick {

// For Interpreter::hosts. Without --jobs, each gets one worker.
std::vector<std::string> Hosts(const Options& options);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_CLI_HOSTS_H_
