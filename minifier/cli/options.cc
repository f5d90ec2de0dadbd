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
#include "minifier/sandbox/process.h"
#include "re2/re2.h"
#include "support/status_macros.h"

namespace matchstick {
namespace {

namespace po = boost::program_options;

constexpr const char* kUsage = R"(Turns a torch.compile failure into a few lines that fail the same way.

  matchstick run [options] -- python train.py    run a program, then minify its failure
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
or input, 3 no compiler failure. Of bisect: 0 a culprit is named, 1 none is, 2 and 3 the same.

)";

// `run` passes each to the program as a variable: REPRO_RECOMPILES=1 for --recompiles.
constexpr auto kWatchFlags = std::to_array<std::pair<const char*, const char*>>({
    {"suppressed", "count an error that suppress_errors would swallow as a failure"},
    {"recompiles", "count running into the recompile limit as a failure"},
});

po::options_description Described() {
  constexpr unsigned kWidth = 100;
  po::options_description described("Options", kWidth);
  const auto text = [](const char* name) { return po::value<std::string>()->value_name(name); };
  const auto number = [](const char* name) { return po::value<double>()->value_name(name); };
  auto add = described.add_options();
  add("out", text("DIR"), "the output folder (default: a new one in matchstick_debug/)");
  add("after", text("STAGE"), "replay Dynamo's graph (dynamo), the ATen graph (aot), or whichever fails (auto)");
  add("accuracy", "also compare every compiled call with eager");
  for (const auto& [name, help] : kWatchFlags) add(name, help);
  add("timeout", number("SECONDS"), "count a longer compile or compiled call as a hang (default: 3600)");
  add("memory-limit", text("SIZE"), "limit the program's memory, or its GPUs' if it uses any, such as 6G");
  add("jobs,j", number("N"), "run this many trials at once (default: one a core, at most 8)");
  add("budget", number("SECONDS"), "stop searching after this long, and verify the best so far");
  add("bisect", "for run and minify: go on to bisect the repro");
  add("cpu", "move a case that was captured on a GPU to the CPU");
  add("target", text("TARGET"), "for compile: cpu (the default), or a GPU such as sm_80 or sm_90");
  const auto texts = [](const char* name) { return po::value<std::vector<std::string>>()->value_name(name); };
  add("python", texts("PATH"), "also bisect across this interpreter's PyTorch; can be repeated");
  add("torch", texts("VERSIONS"), "and across these releases, such as 2.12.0,2.13.0, installing them as needed");
  add("reductions", texts("NAMES"), "use only these reductions, such as ranges,singles");
  add("skip-reductions", texts("NAMES"), "use all but these");
  add("list-reductions", "show the reductions, in the order in which they run");
  add("test", text("COMMAND"), "keep the cases for whose script this command exits with 0");
  add("slurm", "run trials through srun, in this allocation or in new ones");
  add("srun", text("OPTIONS"), "the same, with further options, as in --srun='--gpus=1 -p debug'");
  add("worker", texts("COMMAND"), "run trials through this command, such as 'ssh node7'; can be repeated");
  add("git-bisect", "for verify: exit 0 if the repro passes, 1 if it fails as recorded, else 125");
  add("json", "for triage: print JSON in place of the table");
  add("html", text("FILE"), "for triage: also write a page of the groups");
  add("run", "for triage: run and minify the script in each report, with your rights");
  add("corpus", text("DIR"), "your own corpus (default: $MATCHSTICK_CORPUS, or matchstick_corpus/)");
  add("name", text("NAME"), "for corpus add: the entry's name");
  add("junit", text("FILE"), "for corpus check: also write JUnit XML");
  add("update", "for corpus check: record what each entry does on this PyTorch");
  add("help,h", "show this text");
  add("version", "show the version");
  return described;
}

absl::Status Bad(const std::string& message) {
  return absl::InvalidArgumentError(message + ". See `matchstick --help`.");
}

absl::StatusOr<double> Positive(const po::variables_map& given, const std::string& name, double most) {
  if (given.count(name) == 0) return 0;
  const auto value = given[name].as<double>();
  if (value > 0 && value <= most) return value;
  return Bad(absl::StrCat("--", name, " must be above 0 and at most ", static_cast<int64_t>(most), ", not ", value));
}

// The items of an option that takes a list and can be repeated.
std::vector<std::string> Listed(const po::variables_map& given, const char* name) {
  if (given.count(name) == 0) return {};
  return absl::StrSplit(absl::StrJoin(given[name].as<std::vector<std::string>>(), ","), absl::ByAnyChar(", "),
                        absl::SkipEmpty());
}

std::string Answer(const po::variables_map& given) {
  std::ostringstream text;
  if (given.count("help") > 0) {
    text << kUsage << Described() << "\n" << DescribePyTorchFlags();
  } else if (given.count("version") > 0) {
    text << "matchstick " MATCHSTICK_VERSION "\n";
  } else if (given.count("list-reductions") > 0) {
    for (const Reduction& one : Reductions()) text << absl::StrFormat("%-13s %s\n", one.name, one.description);
  }
  return text.str();
}

absl::Status ReadVersions(const po::variables_map& given, Options& options) {
  if (given.count("python") > 0) options.pythons = given["python"].as<std::vector<std::string>>();
  for (const std::string& release : options.releases = Listed(given, "torch")) {
    if (!RE2::FullMatch(release, R"(\d+\.\d+[\w.+]*)"))
      return Bad(absl::StrCat("--torch takes versions such as 2.13.0, not '", release, "'"));
  }
  options.bisect =
      options.command == "bisect" || given.count("bisect") + given.count("python") + given.count("torch") > 0;
  return absl::OkStatus();
}

void ReadTriageOptions(const po::variables_map& given, Options& options) {
  const auto text = [&](const char* name) { return given.count(name) > 0 ? given[name].as<std::string>() : ""; };
  options.json = given.count("json") > 0;
  options.run = given.count("run") > 0;
  options.update = given.count("update") > 0;
  options.html = text("html");
  options.junit = text("junit");
  options.corpus = text("corpus");
  options.name = text("name");
}

absl::Status ReadTrialOptions(const po::variables_map& given, Options& options) {
  if (given.count("test") > 0) options.test = given["test"].as<std::string>();
  if (given.count("srun") > 0) options.srun = given["srun"].as<std::string>();
  if (given.count("worker") > 0) options.workers = given["worker"].as<std::vector<std::string>>();
  options.cpu = given.count("cpu") > 0;
  options.slurm = given.count("slurm") + given.count("srun") > 0;
  if (given.count("test") > 0 && options.test.empty()) return Bad("--test needs a command");
  if (std::count(options.workers.begin(), options.workers.end(), "") > 0) return Bad("--worker needs a command");
  if (!options.test.empty() && options.bisect) return Bad("bisection needs a failure, and cannot go by --test");
  if (options.slurm && !CanRun("srun")) return Bad("--slurm needs srun, which is not on PATH");
  if (given.count("reductions") > 0 && Listed(given, "reductions").empty()) return Bad("--reductions needs a name");
  ASSIGN_OR_RETURN(options.skipped_reductions,
                   ReductionsToSkip(Listed(given, "reductions"), Listed(given, "skip-reductions")));
  ASSIGN_OR_RETURN(options.pytorch, ReadPyTorchFlags(given));
  return absl::OkStatus();
}

absl::Status ReadValues(const po::variables_map& given, Options& options) {
  constexpr double kMostSeconds = 1e8;
  constexpr double kMostJobs = 1024;
  if (given.count("out") > 0) options.out = given["out"].as<std::string>();
  if (given.count("after") > 0) options.after = given["after"].as<std::string>();
  if (given.count("after") > 0 && options.after != "auto" && options.after != "dynamo" && options.after != "aot") {
    return Bad(absl::StrCat("--after must be auto, dynamo or aot, not '", options.after, "'"));
  }
  options.accuracy = given.count("accuracy") + given.count("strict-accuracy") > 0;
  for (const auto& [name, help] : kWatchFlags) {
    if (given.count(name) > 0) options.watched.insert(name);
  }
  options.git_bisect = given.count("git-bisect") > 0;
  ASSIGN_OR_RETURN(const double timeout, Positive(given, "timeout", kMostSeconds));
  ASSIGN_OR_RETURN(const double jobs, Positive(given, "jobs", kMostJobs));
  ASSIGN_OR_RETURN(options.budget, Positive(given, "budget", kMostSeconds));
  options.timeout = static_cast<int>(std::ceil(timeout));
  options.jobs = static_cast<int>(std::ceil(jobs));
  if (given.count("memory-limit") > 0) {
    ASSIGN_OR_RETURN(options.memory_limit, ParseSize(given["memory-limit"].as<std::string>()));
  }
  return absl::OkStatus();
}

}  // namespace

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
  return Bad(absl::StrCat("'", text, "' is not a memory size of at least 1M, such as 6G or 512M"));
}

absl::StatusOr<Options> ParseOptions(const std::vector<std::string>& words) {
  const auto dashes = std::find(words.begin(), words.end(), "--");
  po::options_description known = Described();
  known.add(DescribePyTorchFlags()).add(DescribeIdleFlags());
  known.add_options()("words", po::value<std::vector<std::string>>());
  po::variables_map given;
  try {
    po::store(po::command_line_parser({words.begin(), dashes})
                  .options(known)
                  .positional(po::positional_options_description().add("words", -1))
                  .style(po::command_line_style::unix_style ^ po::command_line_style::allow_guessing)
                  .run(),
              given);
  } catch (const po::error& error) {
    const bool misplaced = !words.empty() && words[0] == "run" && dashes == words.end();
    return Bad(absl::StrCat(error.what(), misplaced ? " (put `--` before your program's command)" : ""));
  }
  if (std::string answer = Answer(given); !answer.empty()) return Options{.answer = std::move(answer)};
  if (given.count("words") == 0) return Bad("no command was given");

  Options options = {.inputs = given["words"].as<std::vector<std::string>>()};
  options.command = options.inputs[0];
  options.inputs.erase(options.inputs.begin());
  if (dashes != words.end()) options.inputs.insert(options.inputs.end(), dashes + 1, words.end());
  RETURN_IF_ERROR(ReadValues(given, options));
  RETURN_IF_ERROR(ReadVersions(given, options));
  RETURN_IF_ERROR(ReadTrialOptions(given, options));
  ReadTriageOptions(given, options);
  if (given.count("target") > 0) options.target = given["target"].as<std::string>();
  if (!RE2::FullMatch(options.target, R"(cpu|sm_[1-9]\d\d?)"))
    return Bad("--target takes cpu, or a GPU's architecture such as sm_90");
  return options;
}

}  // namespace matchstick
