#include "minifier/bisect/versions.h"

#include <algorithm>
#include <cstdlib>

#include "minifier/pipeline/verification.h"
#include "re2/re2.h"
#include "support/document.h"
#include "support/status_macros.h"

namespace matchstick {
namespace {

std::array<int64_t, 5> OrderOf(const std::string& version) {
  static const LazyRE2 kVersion = {R"(^(\d{1,9})\.?(\d{0,9})\.?(\d{0,9})\.?(dev|a|b|rc|)(\d{0,12}))"};
  constexpr std::array<std::string_view, 5> kPhases = {"dev", "a", "b", "rc", ""};
  std::array<std::string, 5> parts;
  RE2::PartialMatch(version, *kVersion, &parts[0], &parts[1], &parts[2], &parts[3], &parts[4]);
  const auto number = [&](size_t index) { return std::strtol(parts.at(index).c_str(), nullptr, 10); };
  return {number(0), number(1), number(2), std::find(kPhases.begin(), kPhases.end(), parts[3]) - kPhases.begin(),
          number(4)};
}

// Lends this package, and nothing else of this environment, to another interpreter.
absl::StatusOr<Interpreter> Guest(const std::string& python, const Path& scratch) {
  const Path lent = std::filesystem::absolute(scratch / "lent");
  RETURN_IF_ERROR(MakeFolder(lent));
  std::error_code error;
  const Path package = std::filesystem::read_symlink("/proc/self/exe", error).parent_path().parent_path();
  if (!Exists(lent / "matchstick")) std::filesystem::create_directory_symlink(package, lent / "matchstick", error);
  if (error) return CannotWrite(lent, error);
  const std::string inherited = GetEnv("PYTHONPATH");
  return Interpreter{
      .python = python.find('/') == std::string::npos ? python : std::filesystem::absolute(python).string(),
      .environment = {{"PYTHONPATH", absl::StrCat(lent.string(), inherited.empty() ? "" : ":", inherited)},
                      {"PYTHONDONTWRITEBYTECODE", "1"}}};
}

// The interpreter of the release's own environment, or "" if pip cannot install it.
absl::StatusOr<std::string> Install(const std::string& release, const std::string& python, Observer& observer,
                                    const Stop& stop) {
  const Path folder = CacheFolder() / ("torch-" + release);
  const std::string own = folder / "bin/python";
  // Written last, so that an installation that was cut off is begun again.
  const Path marker = folder / "installed.json";
  if (Exists(marker)) return own;
  RETURN_IF_ERROR(MakeFolder(folder));
  ASSIGN_OR_RETURN(const FolderLock lock, FolderLock::Acquire(folder));
  observer.Say(absl::StrCat("installing torch ", release, " in ", folder.string()));
  ASSIGN_OR_RETURN(int status, RunToEnd({{python, "-m", "venv", "--clear", folder}}, stop));
  if (status == 0) {
    ASSIGN_OR_RETURN(status, RunToEnd({{own, "-m", "pip", "install", "-q", "--disable-pip-version-check",
                                        "--no-cache-dir", "numpy", "torch==" + release}},
                                      stop));
  }
  if (status != 0) {
    RemoveTree(folder);
    return "";
  }
  RETURN_IF_ERROR(WriteFile(marker, absl::StrCat("{\"format\": ", kFormat, "}\n")));
  return own;
}

}  // namespace

bool IsOlder(const std::string& left, const std::string& right) { return OrderOf(left) < OrderOf(right); }

absl::StatusOr<std::string> BisectVersions(std::vector<Version> versions,
                                           const std::function<absl::StatusOr<NamedVerdict>(const Version&)>& try_on,
                                           Findings& findings) {
  std::ranges::stable_sort(versions, IsOlder, &Version::number);
  std::vector<std::optional<NamedVerdict>> tried(versions.size());
  std::vector<size_t> open(versions.size());  // Those that may yet be the boundary, oldest first.
  for (size_t i = 0; i < open.size(); ++i) open[i] = i;
  const auto fails = [&](size_t index) { return tried[index]->verdict == Verdict::kSame; };
  while (!open.empty()) {
    const bool ends_known = tried[open.front()] && tried[open.back()];
    if (ends_known && (open.size() <= 2 || fails(open.front()) == fails(open.back()))) break;
    const auto next = !tried[open.back()]    ? open.end() - 1
                      : !tried[open.front()] ? open.begin()
                                             : open.begin() + std::ssize(open) / 2;
    ASSIGN_OR_RETURN(tried[*next], try_on(versions[*next]));
    findings.versions.clear();
    for (const std::optional<NamedVerdict>& one : tried) {
      if (one) findings.versions.push_back(*one);
    }
    if (!fails(*next) && tried[*next]->verdict != Verdict::kPasses) {
      open.erase(next);
    } else if (ends_known) {
      fails(*next) == fails(open.front()) ? open.erase(open.begin(), next) : open.erase(next + 1, open.end());
    }
  }
  if (open.empty()) return "no version passes or fails as recorded";
  const std::string older = tried[open.front()]->name;
  const std::string newer = tried[open.back()]->name;
  if (fails(open.front()) == fails(open.back())) {
    return absl::StrCat("it ", VerdictText(tried[open.front()]->verdict), " on ", older,
                        open.size() == 1 ? ", the only version that gives an answer" : " and on " + newer);
  }
  if (fails(open.front())) return absl::StrCat("it fails on ", older, " and is fixed in ", newer);
  findings.last_good = older;
  findings.first_bad = newer;
  return absl::StrCat("the last good version is ", older, ", and the first bad one is ", newer);
}

absl::StatusOr<Version> VersionTrials::Identify(const std::string& other) const {
  constexpr double kSeconds = 300;
  const auto refuse = [&](const std::string& why) {
    return absl::InvalidArgumentError(
        absl::StrCat("--python ", other, ": ", why, ". Name the interpreter of an environment that has PyTorch."));
  };
  if (!CanRun(other)) return refuse("there is no such program");
  ASSIGN_OR_RETURN(const Interpreter guest, Guest(other, scratch));
  Sandbox sandbox(guest, scratch / "guest", observer);
  const Job job = {.script = "import torch\nprint('\\ntorch', torch.__version__)",
                   .seconds = kSeconds,
                   .memory_bytes = AvailableMemory()};
  const absl::StatusOr<Outcome> outcome = sandbox.RunFresh(job, stop);
  if (absl::IsUnavailable(outcome.status())) return refuse("it is no Python of version 3.10 or later");
  RETURN_IF_ERROR(outcome.status());
  std::string number;
  if (!RE2::PartialMatch(outcome->output, R"((?m)^torch (\S+)$)", &number)) return refuse("it cannot import torch");
  return Version{number, other};
}

absl::StatusOr<Interpreter> VersionTrials::InterpreterOf(const Version& version) const {
  ASSIGN_OR_RETURN(const std::string other,
                   version.python.empty() ? Install(version.number, python, observer, stop) : version.python);
  return other.empty() ? Interpreter() : Guest(other, scratch);
}

absl::StatusOr<NamedVerdict> VersionTrials::Try(const Version& version, const Job& job,
                                                const ReproRecord& record) const {
  ASSIGN_OR_RETURN(Interpreter guest, InterpreterOf(version));
  if (guest.python.empty())
    return NamedVerdict{version.number, Verdict::kToolError, "pip cannot install it, as it says above"};
  observer.Say("trying torch " + version.number);
  guest.inherits = job.imports_from_home;
  Sandbox sandbox(guest, scratch / "guest", observer);
  ASSIGN_OR_RETURN(const Verification verification, Verify(sandbox, job, record, jobs, stop));
  return NamedVerdict{version.number, verification.verdict, verification.detail};
}

}  // namespace matchstick
