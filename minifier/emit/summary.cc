#include "minifier/emit/summary.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "minifier/case/devices.h"
#include "minifier/emit/emit_script.h"
#include "minifier/emit/script_parts.h"
#include "re2/re2.h"
#include "support/text.h"

namespace matchstick {
namespace {

void AddIf(Lines& lines, bool wanted, const std::string& line) {
  if (wanted && std::ranges::count(lines, line) == 0) lines.push_back(line);
}

void AddInputNeeds(const Case& subject, Lines& needs) {
  for (const auto& [name, views] : InputViews(subject)) {
    const Storage& storage = subject.storages.at(name);
    AddIf(needs, views.size() > 1, "inputs that share memory");
    AddIf(needs, storage.device != "cpu" && !storage.device.starts_with("cuda"), storage.device);
    AddIf(needs, storage.fill.kind == Fill::Kind::kLiteral || storage.fill.kind == Fill::Kind::kRecorded,
          "particular values");
    for (const auto& [position, element] : storage.fill.spots) {
      AddIf(needs, true, element == "nan" ? "a NaN" : "an element of " + element);
    }
    for (const Tensor& tensor : views) {
      AddIf(needs, !IsContiguous(tensor), "a non-contiguous input");
      AddIf(needs, views.size() == 1 && IsContiguous(tensor) && !Covers(tensor, storage), "an input that is a slice");
      AddIf(needs, tensor.dtype != "float32" && tensor.dtype != "int64", tensor.dtype);
      AddIf(needs, tensor.requires_grad && !HasBackward(subject), "requires_grad");
      AddIf(needs, tensor.parameter, "a parameter");
      AddIf(needs, tensor.negated, "the lazy negation bit");
      AddIf(needs, tensor.conjugated, "the lazy conjugation bit");
      AddIf(needs, tensor.zero, "a ZeroTensor");
      AddIf(needs, tensor.inference, "an inference tensor");
    }
  }
}

// Factories say little of a failure.
Lines Telling(std::set<std::string> ops) {
  static const LazyRE2 kMakesInput = {R"(|manual_seed|zeros|ones|rand\w*|tensor|requires_grad_|dump_\w+)"};
  std::erase_if(ops, [](const std::string& op) { return RE2::FullMatch(op, *kMakesInput); });
  return {ops.begin(), ops.end()};
}

}  // namespace

std::vector<std::string> Needs(const Case& subject) {
  Lines needs;
  AddIf(needs, !GpusOf(subject).empty(), "a GPU");
  AddIf(needs, subject.world.real, Count(subject.world.size, "real rank"));
  AddIf(needs, !subject.world.others.empty(), "different graphs on different ranks");
  AddIf(needs, !subject.world.real && StartsWorld(subject), "a process group");
  AddIf(needs, HasSubclasses(subject), "a tensor subclass");
  AddInputNeeds(subject, needs);
  AddIf(needs, HasBackward(subject), "backward");
  AddIf(needs, subject.calls.size() > 1, absl::StrCat(subject.calls.size(), " calls"));
  AddIf(needs, subject.marks_dynamic, "symbolic sizes or scalars");
  AddIf(needs, subject.warm, "warm compile caches");
  AddIf(needs, subject.earlier.exists(), "a cache that another process has filled");
  AddIf(needs, subject.catches, "a call that raises in eager");
  for (const Call& call : subject.calls) {
    AddIf(needs, std::ranges::count(call.passes, BackwardPass::kDifferentiable) > 0, "double backward");
    AddIf(needs, std::ranges::count(call.passes, BackwardPass::kRetained) > 0, "retain_graph");
    AddIf(needs, !call.overwritten.empty(), "a change in place before the backward");
    AddIf(needs, call.forward_mode, "forward-mode AD");
    AddIf(needs, !call.setup.empty() && &call != subject.calls.data(), "a change between the calls");
    for (const std::string& mode : call.modes) AddIf(needs, true, mode);
  }
  for (const auto& [name, value] : subject.options) {
    AddIf(needs, name != "backend" || value != Argument::String("eager"), absl::StrCat(name, "=", EmitConstant(value)));
  }
  for (const Setting& setting : subject.settings) AddIf(needs, true, setting.statement);
  return needs;
}

std::vector<std::string> Notes(const Case& subject) {
  Lines notes;
  for (const Definition& definition : EmitScript(subject).definitions) {
    AddIf(notes, !definition.note.empty(), "This script " + definition.note + ".");
  }
  return notes;
}

bool HasUsersCode(const Case& subject) {
  const auto is_users = [&](const Definition& definition) {
    return !definition.note.empty() && std::ranges::count(subject.definitions, definition) > 0;
  };
  return subject.source_level || std::ranges::any_of(EmitScript(subject).definitions, is_users);
}

std::vector<std::string> OpsOf(const Case& subject) {
  std::string source;
  for (const Definition& definition : EmitScript(subject).definitions) {
    if (std::ranges::count(subject.definitions, definition) > 0) absl::StrAppend(&source, definition.text, "\n");
  }
  const Lines included = OpsInSource(source);
  std::set<std::string> ops(included.begin(), included.end());
  for (const Node& node : subject.graph.nodes) ops.insert(OpAsWritten(node));
  for (const Graph& subgraph : subject.graph.subgraphs) {
    for (const Node& node : subgraph.nodes) ops.insert(OpAsWritten(node));
  }
  return Telling(std::move(ops));
}

std::vector<std::string> OpsInSource(const std::string& source) {
  static const LazyRE2 kOp = {R"(\.(\w+)\(| ([-+*/%@&|^]+=?|[<>=!]=|[<>]) |\](?: (=) )|[\w)](\[))", RE2::Latin1};
  std::set<std::string> ops;
  std::optional<std::set<std::string>> returned;  // Those up to the last `return`.
  bool inside = false;
  // A pasted repro may have lost its indentation.
  for (absl::string_view line : absl::StrSplit(source, '\n')) {
    line = absl::StripAsciiWhitespace(line);
    if (line == "def run(fn):") break;
    if (absl::StartsWith(line, "compiled = ")) return Telling(returned.value_or(ops));  // The rest made its inputs.
    inside |= absl::StartsWith(line, "def ");
    if (!inside || absl::StartsWith(line, "#") || absl::StartsWith(line, "resource.")) continue;
    re2::StringPiece rest(line.data(), std::min(line.size(), line.find("  # ")));
    for (std::string call, symbol, store, index; RE2::FindAndConsume(&rest, *kOp, &call, &symbol, &store, &index);) {
      ops.insert(!store.empty() ? "[]=" : !index.empty() ? "[]" : call + symbol);
    }
    if (absl::StartsWith(line, "return")) returned = ops;
  }
  return Telling(std::move(ops));
}

}  // namespace matchstick
