// The workarounds that are worth a try, each as code to paste and as an entry of a file of fixes.
#include <algorithm>
#include <cstring>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "minifier/bisect/workaround.h"
#include "minifier/emit/python_text.h"
#include "support/text.h"

namespace matchstick {
namespace {

constexpr size_t kMostFunctions = 2;
constexpr size_t kPathWidth = 200;
constexpr const char* kInductorConfig = "torch._inductor.config.";
constexpr const char* kOwnBackend = "matchstick";

// The lines whose text is known, each once.
std::vector<SourceLine> Distinct(const std::vector<SourceLine>& lines) {
  std::vector<SourceLine> distinct;
  for (const SourceLine& line : lines) {
    const auto same = [&](const SourceLine& other) { return other.file == line.file && other.code == line.code; };
    if (!line.code.empty() && std::ranges::none_of(distinct, same)) distinct.push_back(line);
  }
  return distinct;
}

// A call of one of the functions of a file of fixes, for lines of one file.
std::string FixCall(const std::string& function, const std::vector<SourceLine>& lines, const std::string& more = "") {
  if (lines.empty()) return "";
  Lines arguments = {Quote(lines[0].FileName()) + ","};
  for (const SourceLine& line : lines) arguments.push_back(Quote(line.code) + ",");
  if (!more.empty()) arguments.push_back(more + ",");
  return absl::StrCat(function, "(\n", absl::StrJoin(Indented(arguments), "\n"), "\n)");
}

std::string DictText(const std::map<std::string, std::string>& entries, size_t skipped = 0) {
  const auto entry = [&](std::string* text, const auto& pair) {
    absl::StrAppend(text, Quote(pair.first.substr(skipped)), ": ", pair.second);
  };
  return absl::StrCat("{", absl::StrJoin(entries, ", ", entry), "}");
}

Proposal FallBack(const std::vector<SourceLine>& lines) {
  std::map<std::string, std::vector<SourceLine>> by_file;
  // The annotation is in no cache's key.
  const std::string fresh = R"(torch.compiler.config.cache_key_tag = "workaround")";
  Lines code = {fresh};
  for (const SourceLine& line : lines) {
    by_file[line.file].push_back(line);
    code.push_back(absl::StrCat("with torch.fx.traceback.annotate(", kFallbackAnnotation, "):  # ",
                                OneLine(line.Place(), kPathWidth), "\n    ", line.code));
  }
  Lines calls;
  for (const auto& [file, own] : by_file) calls.push_back(FixCall("fall_back", own));
  return {.workaround = {.code = absl::StrJoin(code, "\n"),
                         .words = absl::StrCat("have Inductor call PyTorch's own kernels for ",
                                               Count(std::ssize(lines), "line")),
                         .fix = absl::StrJoin(calls, "\n")},
          .switches = {.prelude = fresh},
          .edit = [lines](const Case& subject) { return WithFallback(subject, lines); }};
}

// Inductor's configs can be options of torch.compile, which is public, and is about one model.
Proposal FromRemedy(const Remedy& remedy, const std::vector<SourceLine>& place, const Keywords& options) {
  Proposal proposal = {
      .workaround = {.code = remedy.code, .words = "run this before anything is compiled", .fix = remedy.code},
      .switches = {.prelude = remedy.code}};
  const auto all_of = [&](std::initializer_list<const char*> modules) {
    return !remedy.configs.empty() && std::ranges::all_of(remedy.configs, [&](const auto& config) {
      return std::ranges::any_of(modules, [&](const char* module) { return config.first.starts_with(module); });
    });
  };
  if (place.empty() || !all_of({kInductorConfig, "torch._functorch.config."})) return proposal;
  proposal.workaround.fix = FixCall("configure_graph", place, "configs=" + DictText(remedy.configs));
  proposal.workaround.words = "set " + absl::StrJoin(remedy.configs, " and ", absl::PairFormatter(" to "));
  if (all_of({kInductorConfig}) && !FindOption(options, "mode") && !FindOption(options, "options") &&
      !FindOption(options, "backend")) {
    proposal.workaround.code = absl::StrCat(
        "model = torch.compile(model, options=", DictText(remedy.configs, std::strlen(kInductorConfig)), ")");
  }
  return proposal;
}

Proposal WithOption(const std::string& name, const std::string& value, std::string fix) {
  const std::string option = absl::StrCat(name, "=", value);
  return {.workaround = {.code = absl::StrCat("model = torch.compile(model, ", option, ")"),
                         .words = absl::StrCat("pass ", option, " to torch.compile"),
                         .fix = std::move(fix)},
          .switches = {.options = {{name, value}}},
          .last_resort = true};
}

void AddOptions(const Keywords& options, const std::vector<SourceLine>& place, std::vector<Proposal>& proposals) {
  if (FindOption(options, "fullgraph") == Argument::Code("True"))
    proposals.push_back(WithOption("fullgraph", "False", "compile_with(fullgraph=False)"));
  for (const char* option : {"mode", "options"}) {
    if (!FindOption(options, option)) continue;
    const bool inductor = !FindOption(options, "backend");
    proposals.push_back(
        WithOption(option, "None", inductor ? FixCall("use_backend", place, R"(backends=["inductor"])") : ""));
  }
  if (FindOption(options, "dynamic") != Argument::Code("False"))
    proposals.push_back(WithOption("dynamic", "False", "compile_with(dynamic=False)"));
}

void AddFunctions(const Situation& situation, std::vector<Proposal>& proposals) {
  const bool fullgraph = FindOption(situation.options, "fullgraph") == Argument::Code("True");
  std::set<std::pair<std::string, std::string>> named;
  for (const SourceLine& line : situation.lines) {
    if (!IsIdentifier(line.function) || named.size() == kMostFunctions) continue;
    if (!named.emplace(line.file, line.function).second) continue;
    std::vector<SourceLine> own = Distinct(situation.lines);
    std::erase_if(own,
                  [&](const SourceLine& other) { return other.file != line.file || other.function != line.function; });
    const std::string place = OneLine(absl::StrCat(line.file, ", around line ", line.line), kPathWidth);
    const std::string fix = FixCall("leave_uncompiled", own);
    proposals.push_back(
        {.workaround = {.code = absl::StrCat("@torch.compiler.disable\ndef ", line.function, "(...):  # ", place),
                        .words = absl::StrCat("leave ", line.function, " uncompiled",
                                              fullgraph ? ", without fullgraph" : ""),
                        .fix = absl::StrCat(fix, fullgraph && !fix.empty() ? "\ncompile_with(fullgraph=False)" : "")},
         .switches = {.options = {{"fullgraph", "False"}}, .uncompiled = line.function},
         .edit = [line](const Case& subject) { return WithUncompiled(subject, line); },
         .needs_whole = true,
         .last_resort = true});
  }
}

Proposal WithBackend(const Lines& names, const std::vector<SourceLine>& place) {
  Lines quoted(names.size());
  std::ranges::transform(names, quoted.begin(), Quote);
  const std::string list = absl::StrJoin(quoted, ", ");
  return WithOption("backend", quoted[0],
                    place.empty() ? absl::StrCat("compile_with(backend=", quoted.back(), ")")
                                  : FixCall("use_backend", place, absl::StrCat("backends=[", list, "]")));
}

}  // namespace

std::vector<Proposal> Proposals(const Situation& situation) {
  const std::vector<SourceLine> lines = situation.of_a_graph ? Distinct(situation.lines) : std::vector<SourceLine>();
  // Any one of the lines names the graph.
  const std::vector<SourceLine> place(lines.begin(), lines.begin() + std::min<int64_t>(std::ssize(lines), 1));
  std::vector<Proposal> proposals;
  if (situation.in_inductor && !lines.empty()) proposals.push_back(FallBack(lines));
  // A config is a switch that PyTorch offers. Any other remedy patches its code.
  std::vector<Remedy> remedies = situation.remedies;
  std::stable_partition(remedies.begin(), remedies.end(),
                        [&](const Remedy& remedy) { return place.empty() || !remedy.configs.empty(); });
  for (const Remedy& remedy : remedies) proposals.push_back(FromRemedy(remedy, place, situation.options));
  if (!situation.takes_options) return proposals;
  AddOptions(situation.options, place, proposals);
  AddFunctions(situation, proposals);
  if (situation.passing_backend.empty()) return proposals;
  if (situation.in_inductor && !place.empty())
    proposals.push_back(WithBackend({kOwnBackend, situation.passing_backend}, place));
  proposals.push_back(WithBackend({situation.passing_backend}, place));
  return proposals;
}

}  // namespace matchstick
