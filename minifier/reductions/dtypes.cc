// Moves inputs, and the dtypes that ops are given, to float32 and int64, which a script need not mention.

#include "ir/dtype.h"
#include "minifier/reductions/reduction.h"

namespace matchstick {
namespace {

// An empty name stands for every input, and for the ops' arguments too.
void Retype(Case& subject, const std::string& name, const std::string& from, const std::string& to) {
  const auto views = InputViews(subject);
  RewriteInputTensors(subject, [&](const Node& input, Tensor& tensor) {
    Storage& storage = subject.storages.at(tensor.storage);
    if ((!name.empty() && (input.name != name || views.at(tensor.storage).size() > 1)) || tensor.dtype != from ||
        storage.fill.kind == Fill::Kind::kRecorded || (storage.dtype != from && storage.dtype != to)) {
      return;
    }
    tensor.dtype = storage.dtype = to;
  });
  for (Node& node : subject.graph.nodes) {
    RewriteArguments(node, [&](Argument& argument) {
      if (name.empty() && argument == Argument::Code("torch." + from)) argument.text = "torch." + to;
    });
  }
}

}  // namespace

Edits PlainDtypes(const Problem& problem) {
  std::set<std::pair<std::string, std::string>> choices;
  VisitInputTensors(problem.best, [&](const Node& input, const Tensor& tensor) {
    choices.insert({{"", tensor.dtype}, {input.name, tensor.dtype}});
  });
  Edits edits;
  for (const auto& choice : choices) {
    const Dtype& dtype = FindDtype(choice.second);
    const std::string plain = dtype.inexact() ? "float32" : dtype.integral() ? "int64" : choice.second;
    if (plain == choice.second) continue;
    edits.push_back(Rewrite([choice, plain](Case& subject) { Retype(subject, choice.first, choice.second, plain); }));
  }
  return edits;
}

}  // namespace matchstick
