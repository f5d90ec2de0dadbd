#include "minifier/cli/options.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <sstream>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "boost/program_options.hpp"
#include "minifier/reductions/reduction.h"
#include "minifier/sandbox/simulation.h"
#include "re2/re2.h"
#include "simulator/models.h"
#include "support/machine.h"
#include "support/programs.h"
#include "support/status_macros.h"

namespace matchstick {
namespace {

namespace po = boost::program_options;

constexpr const char* kUsage = R"(Turns a torch.compile failure into a few lines that fail the same way.

  matchstick run [options] -- python train.py    run a program, then minify its failure
  matchstick fix [options] -- python train.py    find workarounds until it passes; writes matchstick_fixes.py
  matchstick fix --stale [matchstick_fixes.py]   say which of them this PyTorch no longer needs
  matchstick minify INPUT [options]              minify, or resume, a run folder or its launcher; or
                                                 PyTorch's own launcher, repro, runnable graph or .pt2
  matchstick analyze INPUT [options]             find the first value of a wrong result that diverges
  matchstick bisect INPUT [options]              name the stage and pass at fault, for a run or a repro.py
  matchstick verify repro.py [--git-bisect]      check that a repro still fails as recorded
  matchstick triage PATH... [options]            group the failures of reports, logs and runs; - is stdin
  matchstick corpus add INPUT...                 keep a run, a repro.py or a report as a known failure
  matchstick corpus list|check [NAME...]         show the known failures, or replay them on this PyTorch
  matchstick compile INPUT [--target T]          show our own compiler's graphs, guards and kernels
  REPRO_AFTER=auto python train.py               only capture the failure, and print its launcher

Exit status of run and minify: 0 a verified repro, 1 a failure but no verified repro, 2 bad usage
or input, 3 no compiler failure was found, 4 none was, but a check that was asked for could not be made.
Of bisect: 0 a culprit is named, 1 none is, 2 and 3 the same.
Of fix: 0 the program passes with its workarounds, 1 a failure remains, 2 to 4 the same.

)";

// `run` passes each to the program as a variable: REPRO_RECOMPILES=1 for --recompiles.
constexpr auto kWatchFlags = std::to_array<std::pair<const char*, const char*>>({
    {"suppressed", "count an error that suppress_errors would swallow as a failure"},
    {"recompiles", "count running into the recompile limit as a failure"},
    {"non-finite", "compare a step with eager only when it makes a NaN or an infinity"},
    {"performance", "also look for slow code, slow compiles, recompiles and high memory use"},
});

constexpr unsigned kHelpWidth = 100;

// Boost's own reading of a path would end at a space.
template <typename Field>
po::value_semantic* TextInto(Field& field, const char* name) {
  return po::value<std::string>()->value_name(name)->notifier([&field](const std::string& text) { field = text; });
}

// Unlike po::bool_switch, it counts as given only if it was.
po::value_semantic* SwitchOn(bool& field) { return po::value(&field)->zero_tokens(); }

po::options_description DescribeOptions(Options& options) {
  po::options_description described("Options", kHelpWidth);
  const auto texts = [](const char* name) { return po::value<std::vector<std::string>>()->value_name(name); };
  const auto number = [](const char* name) { return po::value<double>()->value_name(name); };
  auto add = described.add_options();
  add("out", TextInto(options.out, "DIR"), "the output folder (default: a new one in matchstick_debug/)");
  add("after", TextInto(options.after, "STAGE"),
      "replay Dynamo's graph (dynamo), the ATen graph (aot), or whichever fails (auto)");
  add("accuracy", SwitchOn(options.accuracy), "also compare every compiled call with eager");
  add("check-from", po::value(&options.check_from)->value_name("N"),
      "as --accuracy, from step N on; the first step is 0");
  add("check-every", po::value(&options.check_every)->value_name("N"), "as --accuracy, in every Nth step");
  add("rerun", SwitchOn(options.rerun), "for run: the program may be run again, also uncompiled as a control");
  for (const auto& [name, help] : kWatchFlags) add(name, help);
  add("timeout", number("SECONDS"), "count a longer compile or compiled call as a hang (default: 3600)");
  add("memory-limit", po::value<std::string>()->value_name("SIZE"),
      "limit the program's memory, or its GPUs' if it uses any, such as 6G");
  add("jobs,j", number("N"), "run this many trials at once (default: one a core, at most 8)");
  add("budget", number("SECONDS"), "stop searching after this long, and verify the best so far");
  add("bisect", SwitchOn(options.bisect), "for run and minify: go on to bisect the repro");
  add("rounds", po::value(&options.rounds)->value_name("N"), "for fix: try at most this many workarounds (default: 8)");
  add("stale", SwitchOn(options.stale), "for fix: only say which workarounds can go");
  add("cpu", SwitchOn(options.cpu), "move a case that was captured on a GPU to the CPU");
  add("simulate-gpu", TextInto(options.simulated_gpu, "ARCH"),
      "compile for a GPU that is not here, and computes nothing: sm_80, sm_90 or sm_100");
  add("target", TextInto(options.target, "TARGET"), "for compile: cpu (the default), or a GPU such as sm_80 or sm_90");
  add("python", po::value(&options.pythons)->value_name("PATH"),
      "also bisect across this interpreter's PyTorch; can be repeated");
  add("torch", texts("VERSIONS"), "and across these releases, such as 2.12.0,2.13.0, installing them as needed");
  add("reductions", texts("NAMES"), "use only these reductions, such as ranges,singles");
  add("skip-reductions", texts("NAMES"), "use all but these");
  add("list-reductions", "show the reductions, in the order in which they run");
  add("test", TextInto(options.test, "COMMAND"), "keep the cases for whose script this command exits with 0");
  add("slurm", SwitchOn(options.slurm), "run trials through srun, in this allocation or in new ones");
  add("srun", TextInto(options.srun, "OPTIONS"), "the same, with further options, as in --srun='--gpus=1 -p debug'");
  add("worker", po::value(&options.workers)->value_name("COMMAND"),
      "run trials through this command, such as 'ssh node7'; can be repeated");
  add("git-bisect", SwitchOn(options.git_bisect),
      "for verify: exit 0 if the repro passes, 1 if it fails as recorded, else 125");
  add("json", SwitchOn(options.json), "for triage: print JSON in place of the table");
  add("html", TextInto(options.html, "FILE"), "for triage: also write a page of the groups");
  add("run", SwitchOn(options.run), "for triage: run, minify and bisect the script in each report, with your rights");
  add("corpus", TextInto(options.corpus, "DIR"),
      "your own corpus (default: $MATCHSTICK_CORPUS, or matchstick_corpus/)");
  add("name", TextInto(options.name, "NAME"), "for corpus add: the entry's name");
  add("junit", TextInto(options.junit, "FILE"), "for corpus check: also write JUnit XML");
  add("update", SwitchOn(options.update), "for corpus check: record what each entry does on this PyTorch");
  add("help,h", "show this text");
  add("version", "show the version");
  return described;
}

po::options_description DescribeThresholds(Options& options) {
  po::options_description described("What --performance counts, each of which implies it", kHelpWidth);
  for (const ThresholdName& name : kThresholdNames) {
    const std::string help = absl::StrCat(name.help, " (default: ", Thresholds().*name.field, ")");
    described.add_options()(name.flag, po::value(&(options.thresholds.*name.field))->value_name("N"), help.c_str());
  }
  return described;
}

po::options_description DescribePyTorchFlags(Options& options) {
  PyTorchFlags& flags = options.pytorch;
  po::options_description described("The flags of PyTorch's launcher", kHelpWidth);
  auto add = described.add_options();
  add("strict-accuracy", SwitchOn(options.accuracy),
      "the same as --accuracy, which compares integers and booleans too");
  add("no-accuracy", SwitchOn(flags.no_accuracy), "do not compare with eager, even if a wrong result was captured");
  add("save-dir", TextInto(flags.save_dir, "DIR"), "where the saved inputs are, if they have moved");
  add("no-save-dir", SwitchOn(flags.no_save_dir), "use random inputs in place of the saved ones");
  add("check-str", TextInto(flags.check_text, "TEXT"), "keep only cases whose failure mentions this text");
  add("tracing-mode", TextInto(flags.tracing_mode, "MODE"),
      "compile with symbolic sizes (symbolic), or fixed ones (real, fake)");
  add("backend", TextInto(flags.backend, "NAME"), "compile with this backend");
  add("autocast", "make the calls under torch.autocast");
  add("no-autocast", "or without it");
  add("only-fwd", SwitchOn(flags.only_forward), "run no backward");
  return described;
}

// Those that only tune PyTorch's own search. They are accepted, and change nothing.
void AddIdleFlags(po::options_description& known) {
  for (const char* name : {"isolate", "no-isolate", "skip-saving-eager-intermediates", "offload-to-disk", "skip-sanity",
                           "skip-saving-inductor-intermediates", "skip-saving-float64-intermediates",
                           "skip-check-deterministic", "stable-hash"}) {
    known.add_options()(name, "");
  }
  for (const char* name : {"max-granularity", "minifier-export-mode", "skip-export-error"}) {
    known.add_options()(name, po::value<std::string>());
  }
}

absl::StatusOr<double> Positive(const po::variables_map& given, const std::string& name, double most) {
  if (!given.contains(name)) return 0;
  const auto value = given[name].as<double>();
  if (value > 0 && value <= most) return value;
  return UsageError(
      absl::StrCat("--", name, " must be above 0 and at most ", static_cast<int64_t>(most), ", not ", value));
}

// "6G", "512M", "1.5GiB" or a number of bytes.
absl::StatusOr<int64_t> ParseSize(const std::string& text) {
  static const LazyRE2 kSize = {R"(\s*(\d+\.?\d*)\s*([KMGT]?)(?:I?B)?\s*)"};
  constexpr double kLeast = 1 << 20;
  constexpr double kMost = 0x1p60;
  double bytes = 0;
  std::string unit;
  if (RE2::FullMatch(absl::AsciiStrToUpper(text), *kSize, &bytes, &unit)) {
    bytes = std::ldexp(bytes, 10 * static_cast<int>(std::string(" KMGT").find(unit)));
    if (bytes >= kLeast && bytes <= kMost) return static_cast<int64_t>(bytes);
  }
  return UsageError(absl::StrCat("'", text, "' is not a memory size of at least 1M, such as 6G or 512M"));
}

// The items of an option that takes a list and can be repeated.
std::vector<std::string> Listed(const po::variables_map& given, const char* name) {
  if (!given.contains(name)) return {};
  return absl::StrSplit(absl::StrJoin(given[name].as<std::vector<std::string>>(), ","), absl::ByAnyChar(", "),
                        absl::SkipEmpty());
}

std::string Answer(const po::variables_map& given, Options& options) {
  std::ostringstream text;
  if (given.contains("help")) {
    text << kUsage << DescribeOptions(options) << "\n"
         << DescribeThresholds(options) << "\n"
         << DescribePyTorchFlags(options);
  } else if (given.contains("version")) {
    text << "matchstick " MATCHSTICK_VERSION "\n";
  } else if (given.contains("list-reductions")) {
    for (const Reduction& one : Reductions()) text << absl::StrFormat("%-15s %s\n", one.name, one.description);
  }
  return text.str();
}

absl::Status ReadLimits(const po::variables_map& given, Options& options) {
  constexpr double kMostSeconds = 1e8;
  constexpr double kMostJobs = 1024;
  ASSIGN_OR_RETURN(const double timeout, Positive(given, "timeout", kMostSeconds));
  ASSIGN_OR_RETURN(const double jobs, Positive(given, "jobs", kMostJobs));
  ASSIGN_OR_RETURN(options.budget, Positive(given, "budget", kMostSeconds));
  options.timeout = static_cast<int>(std::ceil(timeout));
  options.jobs = static_cast<int>(std::ceil(jobs));
  if (given.contains("memory-limit")) {
    ASSIGN_OR_RETURN(options.memory_limit, ParseSize(given["memory-limit"].as<std::string>()));
  }
  return absl::OkStatus();
}

absl::Status ReadTrialOptions(const po::variables_map& given, Options& options) {
  for (const std::string& release : options.releases = Listed(given, "torch")) {
    if (!RE2::FullMatch(release, R"(\d+\.\d+[\w.+]*)"))
      return UsageError(absl::StrCat("--torch takes versions such as 2.13.0, not '", release, "'"));
  }
  options.bisect |=
      options.command == "bisect" || options.command == "fix" || given.contains("python") || given.contains("torch");
  options.slurm |= given.contains("srun");
  if (given.contains("test") && options.test.empty()) return UsageError("--test needs a command");
  if (std::ranges::count(options.workers, "") > 0) return UsageError("--worker needs a command");
  if (!options.test.empty() && options.bisect) return UsageError("bisection needs a failure, and cannot go by --test");
  if (options.slurm && !CanRun("srun")) return UsageError("--slurm needs srun, which is not on PATH");
  const std::vector<std::string> only = Listed(given, "reductions");
  if (given.contains("reductions") && only.empty()) return UsageError("--reductions needs a name");
  ASSIGN_OR_RETURN(options.skipped_reductions, ReductionsToSkip(only, Listed(given, "skip-reductions")));
  return absl::OkStatus();
}

absl::Status ReadChecks(const po::variables_map& given, Options& options) {
  if (options.check_from < 0) return UsageError("--check-from takes a step, counted from 0");
  if (given.contains("check-every") && options.check_every < 1)
    return UsageError("--check-every takes a number of steps, at least 1");
  if (options.rerun && options.command != "run" && options.command != "fix")
    return UsageError("--rerun runs a program again, and so goes only with `matchstick run`");
  if (options.rounds < 1) return UsageError("--rounds takes a number of rounds, at least 1");
  if ((given.contains("rounds") || options.stale) && options.command != "fix")
    return UsageError("--rounds and --stale go only with `matchstick fix`");
  for (const ThresholdName& name : kThresholdNames) {
    if (!given.contains(name.flag)) continue;
    if (const double value = options.thresholds.*name.field; value <= name.least || !std::isfinite(value))
      return UsageError(absl::StrCat("--", name.flag, " must be above ", name.least, ", not ", value));
    options.watched.insert("performance");
  }
  options.accuracy |= given.contains("check-from") || given.contains("check-every");
  return absl::OkStatus();
}

absl::Status ReadSimulation(const po::variables_map& given, Options& options) {
  if (!given.contains("simulate-gpu")) options.simulated_gpu = SimulatedGpu();  // That of the command above this one.
  if (!given.contains("simulate-gpu") && options.simulated_gpu.empty()) return absl::OkStatus();
  if (FindGpuModel(options.simulated_gpu) == nullptr)
    return UsageError(absl::StrCat("--simulate-gpu takes sm_80, sm_90 or sm_100, not '", options.simulated_gpu, "'"));
  const bool level = GetEnv("REPRO_LEVEL", GetEnv("TORCHDYNAMO_REPRO_LEVEL")) == "4" && !options.pytorch.no_accuracy;
  if (options.accuracy || level || options.command == "analyze" || options.watched.contains("non-finite"))
    return UsageError("a simulated GPU computes no values, so results cannot be checked. That takes a real one");
  if (options.watched.contains("performance"))
    return UsageError("a simulated GPU runs no kernels, so nothing can be timed. --performance takes a real one");
  return absl::OkStatus();
}

absl::Status ReadPyTorchFlags(const po::variables_map& given, PyTorchFlags& flags) {
  for (const std::string name : {"accuracy", "autocast", "save-dir"}) {
    if (given.contains("no-" + name) && (given.contains(name) || given.contains("strict-" + name))) {
      return absl::InvalidArgumentError(absl::StrCat("--", name, " and --no-", name, " conflict. Give one of them."));
    }
  }
  if (given.contains("autocast") || given.contains("no-autocast")) flags.autocast = given.contains("autocast");
  const std::string& mode = flags.tracing_mode;
  if (given.contains("tracing-mode") && mode != "real" && mode != "fake" && mode != "symbolic") {
    return absl::InvalidArgumentError(absl::StrCat("--tracing-mode must be real, fake or symbolic, not '", mode, "'."));
  }
  if (!given.contains("save-dir") || Exists(flags.save_dir)) return absl::OkStatus();
  return absl::NotFoundError(
      absl::StrCat("--save-dir ", flags.save_dir.string(), " does not exist. Check the path, or use --no-save-dir."));
}

}  // namespace

absl::Status UsageError(const std::string& message) {
  return absl::InvalidArgumentError(message + ". See `matchstick --help`.");
}

absl::StatusOr<Options> ParseOptions(const std::vector<std::string>& words) {
  const auto dashes = std::find(words.begin(), words.end(), "--");
  Options options;
  po::options_description known = DescribeOptions(options);
  AddIdleFlags(known.add(DescribeThresholds(options)).add(DescribePyTorchFlags(options)));
  known.add_options()("words", po::value(&options.inputs));
  po::variables_map given;
  try {
    po::store(po::command_line_parser({words.begin(), dashes})
                  .options(known)
                  .positional(po::positional_options_description().add("words", -1))
                  .style(po::command_line_style::unix_style ^ po::command_line_style::allow_guessing)
                  .run(),
              given);
    po::notify(given);
  } catch (const po::error& error) {
    const bool misplaced = !words.empty() && (words[0] == "run" || words[0] == "fix") && dashes == words.end();
    return UsageError(absl::StrCat(error.what(), misplaced ? " (put `--` before your program's command)" : ""));
  }
  if (std::string answer = Answer(given, options); !answer.empty()) return Options{.answer = std::move(answer)};
  if (options.inputs.empty()) return UsageError("no command was given");

  options.command = options.inputs[0];
  options.inputs.erase(options.inputs.begin());
  if (dashes != words.end()) options.inputs.insert(options.inputs.end(), dashes + 1, words.end());
  if (options.stale && options.inputs.empty()) options.inputs = {GetEnv("MATCHSTICK_FIXES", kFixesName)};
  if (given.contains("after") && options.after != "auto" && options.after != "dynamo" && options.after != "aot")
    return UsageError(absl::StrCat("--after must be auto, dynamo or aot, not '", options.after, "'"));
  for (const auto& [name, help] : kWatchFlags) {
    if (given.contains(name)) options.watched.insert(name);
  }
  RETURN_IF_ERROR(ReadLimits(given, options));
  RETURN_IF_ERROR(ReadChecks(given, options));
  RETURN_IF_ERROR(ReadSimulation(given, options));
  RETURN_IF_ERROR(ReadTrialOptions(given, options));
  RETURN_IF_ERROR(ReadPyTorchFlags(given, options.pytorch));
  if (!RE2::FullMatch(options.target, R"(cpu|sm_[1-9]\d\d?)"))
    return UsageError("--target takes cpu, or a GPU's architecture such as sm_90");
  return options;
}

}  // namespace matchstick
