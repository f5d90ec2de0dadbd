// What PyTorch's own tools leave: minifier_launcher.py, repro.py, fx_graph_runnable.py and .pt2 archives. Each is run
// once under watch, and from there on is a failing program like any other.
#include "minifier/cli/open_run.h"
#include "minifier/cli/pytorch_minifier.h"
#include "re2/re2.h"

namespace matchstick {
namespace {

bool IsPyTorchScript(const Path& file) {
  static const LazyRE2 kEntry = {R"((?m)^\s*from torch\._dynamo\.repro\.\w+ import run_repro\s*$)"};
  return file.extension() == ".py" && RE2::PartialMatch(ReadFile(file).value_or(""), *kEntry);
}

}  // namespace

std::optional<Path> FindPyTorchFile(const Path& input) {
  if ((input.extension() == ".pt2" && Exists(input)) || IsPyTorchScript(input)) return input;
  for (const char* name : {"minifier_launcher.py", "minifier/minifier_launcher.py", "fx_graph_runnable.py"}) {
    if (IsPyTorchScript(input / name)) return input / name;
  }
  return std::nullopt;
}

Options ImportOptions(Options options, const Path& file) {
  static const LazyRE2 kAccuracy = {R"((?m)^\s*run_repro\(.*\baccuracy=(?:True|['"]\w))"};
  static const LazyRE2 kCheckText = {R"re((?m)^\s*run_repro\(.*\bcheck_str=(?:'([^'\\]*)'|"([^"\\]*)"))re"};
  PyTorchFlags& flags = options.pytorch;
  const std::string text = file.extension() == ".py" ? ReadFile(file).value_or("") : "";
  options.accuracy |= !flags.no_accuracy && RE2::PartialMatch(text, *kAccuracy);
  if (std::string one, other; flags.check_text.empty() && RE2::PartialMatch(text, *kCheckText, &one, &other)) {
    flags.check_text = one + other;
  }

  options.inputs = {Python(), "-m", "matchstick.pytorch_files", std::filesystem::absolute(file)};
  const auto pass = [&](bool given, const std::string& word) {
    if (given) options.inputs.push_back(word);
  };
  pass(options.accuracy, "--accuracy");
  pass(flags.only_forward, "--only-fwd");
  pass(flags.no_save_dir, "--no-save-dir");
  pass(flags.autocast.has_value(), flags.autocast.value_or(false) ? "--autocast" : "--no-autocast");
  pass(!flags.save_dir.empty(), "--save-dir=" + flags.save_dir.string());
  pass(!flags.backend.empty(), "--backend=" + flags.backend);
  pass(!flags.tracing_mode.empty(), "--tracing-mode=" + flags.tracing_mode);
  // The capture will already be what they ask for.
  flags = {.check_text = flags.check_text};
  options.imported = file;
  return options;
}

}  // namespace matchstick
