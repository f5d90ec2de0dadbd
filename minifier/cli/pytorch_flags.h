// The flags of PyTorch's own launcher, and what they do to a case.
#ifndef MATCHSTICK_MINIFIER_CLI_PYTORCH_FLAGS_H_
#define MATCHSTICK_MINIFIER_CLI_PYTORCH_FLAGS_H_

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "minifier/capture/run_folder.h"

namespace boost::program_options {
class options_description;
class variables_map;
}  // namespace boost::program_options

namespace matchstick {

struct PyTorchFlags {
  bool no_accuracy = false;
  bool only_forward = false;
  bool no_save_dir = false;
  std::optional<bool> autocast;
  Path save_dir;
  std::string backend;
  std::string tracing_mode;
  std::string check_text;
};

boost::program_options::options_description DescribePyTorchFlags();
// Those that only tune PyTorch's own search. They are accepted, and change nothing.
boost::program_options::options_description DescribeIdleFlags();
absl::StatusOr<PyTorchFlags> ReadPyTorchFlags(const boost::program_options::variables_map& given);

void ApplyFlags(const PyTorchFlags& flags, const Path& data, Case& subject);
// Gives the folder the data files of --save-dir that it lacks.
absl::Status BorrowSavedData(const PyTorchFlags& flags, const RunFolder& folder);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_CLI_PYTORCH_FLAGS_H_
