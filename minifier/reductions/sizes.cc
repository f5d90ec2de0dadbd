// Shrinks sizes and ranks. Sizes that are equal usually have to be, so one edit changes a size wherever it occurs: in
// the inputs, in the ops' arguments, and in the range of the inputs that index it.

#include "minifier/case/values.h"
#include "minifier/reductions/reduction.h"
#include "minifier/reductions/reshape.h"

namespace matchstick {
namespace {

// Smaller integers in arguments are more often dimensions, strides or paddings than sizes.
constexpr int64_t kSmallestLiteralSize = 4;
constexpr int64_t kSmallestSizeToHalve = 128;

struct Shrink {
  int64_t from;
  int64_t to;
  bool literals;
  bool from_end = false;
  std::string input;  // Only this one, if it is set.
  size_t dim = 0;     // And only this dimension of it.
};

void ClampIndices(Case& subject, int64_t from, int64_t to) {
  for (auto& [name, storage] : subject.storages) {
    if (storage.dtype != "int64" && storage.dtype != "int32") continue;
    Fill& fill = storage.fill;
    if (fill.kind == Fill::Kind::kUniform && fill.high < static_cast<double>(from)) {
      fill.high = std::min(fill.high, static_cast<double>(to - 1));
      fill.low = std::min(fill.low, fill.high);
    }
    for (std::string& element : fill.elements) {
      const auto index = static_cast<int64_t>(ElementValue(element));
      if (index >= to && index < from) element = absl::StrCat(index % to);
    }
  }
}

bool Apply(Case& subject, const Shrink& shrink, const Path& data) {
  const auto views = InputViews(subject);
  bool found = false;
  RewriteInputTensors(subject, [&](const Node& input, Tensor& tensor) {
    Sizes sizes = tensor.sizes;
    for (size_t dim = 0; dim < sizes.size(); ++dim) {
      // A size of 1 violates any Dim of torch.export, which would be another bug.
      if (shrink.to < 2 && dim < input.symbols.size() && IsExportDim(input.symbols[dim])) continue;
      // A dimension that is named may have shrunk since.
      const bool named = shrink.input == input.name && shrink.dim == dim && sizes[dim] > shrink.to;
      if (shrink.input.empty() ? sizes[dim] == shrink.from : named && sizes[dim] <= shrink.from) sizes[dim] = shrink.to;
    }
    found |= sizes != tensor.sizes;
    Crop(subject, tensor, sizes, shrink.from_end, views.at(tensor.storage).size() > 1, data);
  });
  if (!shrink.literals) return found;
  const auto replace = [&](Argument& argument) {
    if (argument != Argument::Int(shrink.from)) return;
    argument.number = shrink.to;
    found = true;
  };
  for (Node& node : subject.graph.nodes) RewriteArguments(node, replace);
  for (Graph& subgraph : subject.graph.subgraphs) {
    for (Node& node : subgraph.nodes) RewriteArguments(node, replace);
  }
  if (found) ClampIndices(subject, shrink.from, shrink.to);
  return found;
}

// Few steps, since each is a compile: the smallest sizes, a vector's width or two, and then fractions.
std::vector<int64_t> Targets(int64_t size) {
  std::vector<int64_t> targets;
  for (const int64_t target : {1, 2, 4, 16, 32, 256}) {
    if (target < size) targets.push_back(target);
  }
  if (size == 4) targets.push_back(3);
  if (size > 8 && size <= 16) targets.push_back(8);
  for (const int64_t divisor : {16, 4, 2}) {
    if (size / divisor > (targets.empty() ? 0 : targets.back()) && size / divisor > 32)
      targets.push_back(size / divisor);
  }
  return targets;
}

// Whether the place of a value matters, so that the end of a tensor is worth a try as well as its start.
bool HasPlacedValues(const Case& subject) {
  return std::ranges::any_of(InputViews(subject), [&](const auto& entry) {
    const Fill& fill = subject.storages.at(entry.first).fill;
    return fill.kind >= Fill::Kind::kLiteral || !fill.spots.empty();
  });
}

// Drops a dimension of size 1, counted from the end, from the named input or from all that have one there.
bool Squeeze(Case& subject, const std::string& name, int64_t from_end) {
  NodeSet squeezed;
  RewriteInputTensors(subject, [&](const Node& input, Tensor& tensor) {
    const int64_t dim = std::ssize(tensor.sizes) - from_end;
    // A tensor of rank 0 promotes differently, and reads no better.
    if ((!name.empty() && input.name != name) || tensor.sizes.size() < 2 || dim < 0 || tensor.sizes[dim] != 1) return;
    tensor.sizes.erase(tensor.sizes.begin() + dim);
    tensor.strides.erase(tensor.strides.begin() + dim);
    squeezed.insert(input.name);
  });
  for (const std::string& input : squeezed) {
    std::vector<std::string>& symbols = FindNode(subject.graph, input)->symbols;
    if (from_end <= std::ssize(symbols)) symbols.erase(symbols.end() - from_end);
  }
  return !squeezed.empty();
}

}  // namespace

Edits ShrinkSizes(const Problem& problem) {
  std::multiset<int64_t, std::greater<>> dimensions;
  VisitInputTensors(problem.best, [&](const Node& /*input*/, const Tensor& tensor) {
    dimensions.insert(tensor.sizes.begin(), tensor.sizes.end());
  });
  std::set<int64_t, std::greater<>> sizes(dimensions.begin(), dimensions.end());
  for (const Node& node : problem.best.graph.nodes) {
    if (!Operands(node).empty()) continue;
    VisitArguments(node, [&](const Argument& argument) {
      if (argument.kind == Argument::Kind::kInt && argument.number >= kSmallestLiteralSize)
        sizes.insert(argument.number);
    });
  }

  Edits edits;
  const bool placed = HasPlacedValues(problem.best);
  const auto propose = [&](Shrink shrink) {
    for (const bool from_end : {false, true}) {
      if (from_end && !placed) continue;
      shrink.from_end = from_end;
      edits.push_back(Change([shrink, data = problem.data](Case& subject) { return Apply(subject, shrink, data); }));
    }
  };
  if (problem.policy.measures) {  // A cost follows the sizes, so only a small step can keep it.
    for (const int64_t size : sizes) {
      if (size >= kSmallestSizeToHalve)
        edits.push_back(Change([size, data = problem.data](Case& subject) {
          return Apply(subject, {.from = size, .to = size / 2, .literals = true}, data);
        }));
    }
    return edits;
  }
  // Where sizes do not matter, this saves a compile for each.
  for (const int64_t target : {1, 2}) {
    edits.push_back(Rewrite([sizes, target, data = problem.data](Case& subject) {
      for (const int64_t size : sizes) {
        if (size > target) Apply(subject, {.from = size, .to = target, .literals = true}, data);
      }
    }));
  }
  for (const int64_t size : sizes) {
    for (const int64_t target : Targets(size)) {
      for (const bool literals : {true, false}) propose({.from = size, .to = target, .literals = literals});
    }
  }
  VisitInputTensors(problem.best, [&](const Node& input, const Tensor& tensor) {
    for (size_t dim = 0; dim < tensor.sizes.size(); ++dim) {
      const int64_t size = tensor.sizes[dim];
      if (size > 1 && dimensions.count(size) > 1) propose({.from = size, .to = 1, .input = input.name, .dim = dim});
    }
  });
  return edits;
}

Edits DropDimensions(const Problem& problem) {
  int64_t rank = 0;
  VisitInputTensors(problem.best, [&](const Node& /*input*/, const Tensor& tensor) {
    rank = std::max(rank, std::ssize(tensor.sizes));
  });
  std::vector<std::string> names = {""};
  for (const Node* input : Inputs(problem.best.graph)) names.push_back(input->name);
  Edits edits;
  for (const std::string& name : names) {
    for (int64_t from_end = rank; from_end > 0; --from_end) {
      edits.push_back(Change([name, from_end](Case& subject) { return Squeeze(subject, name, from_end); }));
    }
  }
  return edits;
}

}  // namespace matchstick
