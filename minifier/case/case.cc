#include "minifier/case/case.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "support/status_macros.h"

namespace matchstick {
namespace {

using NameSet = absl::flat_hash_set<std::string>;

void CollectSubgraphs(const Graph& body, const Graph& outermost, NameSet& used) {
  for (const Node& node : body.nodes) {
    VisitArguments(node, [&](const Argument& argument) {
      if (argument.kind == Argument::Kind::kSubgraph && used.insert(argument.text).second) {
        CollectSubgraphs(*FindSubgraph(outermost, argument.text), outermost, used);
      }
    });
  }
}

void KeepValuesOf(Case& subject, const NameSet& nodes) {
  NameSet storages;
  for (Call& call : subject.calls) {
    std::erase_if(call.values, [&](const auto& entry) { return !nodes.contains(entry.first); });
    for (const auto& [name, value] : call.values) {
      storages.insert(value.tensor.storage);
      for (const Tensor& part : value.parts) storages.insert(part.storage);
    }
  }
  std::erase_if(subject.storages, [&](const auto& entry) { return !storages.contains(entry.first); });
}

// No machine has this many elements, and arithmetic on it cannot overflow.
constexpr int64_t kMaxElements = int64_t{1} << 56;

bool IsSound(const Storage& storage) {
  const Fill& fill = storage.fill;
  if (storage.size < 0 || storage.size > kMaxElements || !IsIdentifier(storage.dtype)) return false;
  if (!fill.spots.empty() && (fill.spots.begin()->first < 0 || fill.spots.rbegin()->first >= storage.size))
    return false;
  switch (fill.kind) {
    case Fill::Kind::kConstant:
      return fill.elements.size() == 1;
    case Fill::Kind::kLiteral:
      return std::ssize(fill.elements) == storage.size;
    case Fill::Kind::kRecorded:
    case Fill::Kind::kSampled:
      return !fill.blob.empty() && std::all_of(fill.blob.begin(), fill.blob.end(), absl::ascii_isxdigit);
    default:
      return true;
  }
}

bool IsSound(const Tensor& tensor, const Case& subject) {
  const auto negative = [](int64_t number) { return number < 0; };
  double elements = 1;
  auto extent = static_cast<double>(tensor.offset);
  for (size_t dim = 0; dim < std::min(tensor.sizes.size(), tensor.strides.size()); ++dim) {
    const double size = std::max(static_cast<double>(tensor.sizes[dim]), 1.0);
    elements *= size;
    extent += size * static_cast<double>(tensor.strides[dim]);
  }
  return std::max(elements, extent) <= kMaxElements && subject.storages.contains(tensor.storage) &&
         IsIdentifier(tensor.dtype) && tensor.offset >= 0 && tensor.sizes.size() == tensor.strides.size() &&
         std::ranges::none_of(tensor.sizes, negative) && std::ranges::none_of(tensor.strides, negative);
}

}  // namespace

std::optional<Argument> FindOption(const Keywords& options, const std::string& name) {
  const auto found = std::ranges::find(options, name, &Keyword::name);
  return found == options.end() ? std::nullopt : std::optional(found->value);
}

void SetOption(Keywords& options, const std::string& name, const std::optional<Argument>& value) {
  std::erase_if(options, [&](const Keyword& option) { return option.name == name; });
  if (value) options.push_back({name, *value});
}

bool Alike(Aspect left, Aspect right) {
  const auto is_value = [](Aspect aspect) { return aspect == Aspect::kOutputs || aspect == Aspect::kInputs; };
  return left == right || (is_value(left) && is_value(right));
}

bool HasBackward(const Case& subject) { return std::ranges::any_of(subject.calls, &Call::backward); }

bool HasSubclasses(const Case& subject) {
  return std::ranges::any_of(subject.graph.nodes, [&](const Node& node) {
    const auto passes_one = [&](const Call& call) { return call.values.at(node.name).is_subclass(); };
    if (node.kind == Node::Kind::kInput) return std::ranges::any_of(subject.calls, passes_one);
    return node.target.ends_with("from_local") || node.target.find("nested") != std::string::npos;
  });
}

void VisitInputTensors(const Case& subject, absl::FunctionRef<void(const Node&, const Tensor&)> visit) {
  const std::vector<const Node*> inputs = Inputs(subject.graph);
  for (const Call& call : subject.calls) {
    for (const Node* input : inputs) {
      const Value& value = call.values.at(input->name);
      if (value.is_tensor()) visit(*input, value.tensor);
      for (const Tensor& part : value.parts) visit(*input, part);
    }
  }
}

void RewriteInputTensors(Case& subject, absl::FunctionRef<void(const Node&, Tensor&)> rewrite) {
  const std::vector<const Node*> inputs = Inputs(subject.graph);
  for (Call& call : subject.calls) {
    for (const Node* input : inputs) {
      Value& value = call.values.at(input->name);
      if (value.is_tensor()) rewrite(*input, value.tensor);
      for (Tensor& part : value.parts) rewrite(*input, part);
    }
  }
}

std::map<std::string, std::vector<Tensor>> InputViews(const Case& subject) {
  std::map<std::string, std::vector<Tensor>> views;
  VisitInputTensors(subject, [&](const Node& /*input*/, const Tensor& tensor) {
    std::vector<Tensor>& known = views[tensor.storage];
    if (std::find(known.begin(), known.end(), tensor) == known.end()) known.push_back(tensor);
  });
  return views;
}

void Tidy(Case& subject) {
  Graph& graph = subject.graph;
  NameSet used;
  std::erase_if(graph.result.items, [&](const Argument& output) {
    return output.kind != Argument::Kind::kNode || !used.insert(output.text).second;
  });
  std::erase_if(subject.differentiated, [&](const std::string& name) { return !used.contains(name); });
  for (const Node& node : graph.nodes) {
    for (const std::string& operand : Operands(node)) used.insert(operand);
  }
  std::erase_if(graph.nodes,
                [&](const Node& node) { return node.kind == Node::Kind::kInput && !used.contains(node.name); });
  std::stable_partition(graph.nodes.begin(), graph.nodes.end(),
                        [](const Node& node) { return node.kind == Node::Kind::kInput; });

  NameSet subgraphs;
  CollectSubgraphs(graph, graph, subgraphs);
  std::erase_if(graph.subgraphs, [&](const Graph& subgraph) { return !subgraphs.contains(subgraph.name); });

  NameSet present;
  for (const Node& node : graph.nodes) present.insert(node.name);
  KeepValuesOf(subject, present);
  for (Call& call : subject.calls) {
    call.backward &= !subject.differentiated.empty();
    if (!call.backward) call.passes.clear();
    for (NodeSet* names : {&call.overwritten, &call.retained}) {
      std::erase_if(*names, [&](const std::string& name) { return !call.backward || !present.contains(name); });
    }
  }
}

void ForgetObservations(Case& subject) {
  NameSet inputs;
  for (const Node* input : Inputs(subject.graph)) inputs.insert(input->name);
  KeepValuesOf(subject, inputs);
  for (Definition& definition : subject.definitions) definition.syntax.clear();
  subject.observed = false;
}

std::set<std::string> Blobs(const Case& subject) {
  std::set<std::string> blobs;
  for (const auto& [name, views] : InputViews(subject)) {
    if (const Fill& fill = subject.storages.at(name).fill; !fill.blob.empty()) blobs.insert(fill.blob);
  }
  return blobs;
}

absl::Status VerifyCase(const Case& subject) {
  int64_t nodes = std::ssize(subject.graph.nodes);
  for (const Graph& subgraph : subject.graph.subgraphs) nodes += std::ssize(subgraph.nodes);
  if (nodes > kMaxNodes) {
    return absl::OutOfRangeError(absl::StrCat("its graph has ", nodes, " nodes, and the limit is ", kMaxNodes));
  }
  RETURN_IF_ERROR(VerifyGraph(subject.graph));
  for (const auto& [name, value] : subject.options) {
    // A constant is what a graph with no nodes can return.
    if (!VerifyGraph({.result = value}).ok()) {
      return absl::InvalidArgumentError(absl::StrCat("the option ", name, " is not a constant"));
    }
  }
  if (subject.calls.empty()) return absl::InvalidArgumentError("it has no calls");
  constexpr int kMaxAttempts = 1'000'000;
  if (subject.attempts < 1 || subject.attempts > kMaxAttempts || subject.time_limit < 0 || subject.memory_limit < 0 ||
      subject.loop.rounds < 0 || subject.loop.rounds > kMaxNodes) {
    return absl::InvalidArgumentError("its attempts or limits are out of range");
  }
  if (const World& world = subject.world;
      world.rank < 0 || world.rank >= std::max(world.size, 1) || (world.real && world.size > kMostRealRanks)) {
    return absl::InvalidArgumentError("its ranks are out of range");
  }
  if (!IsIdentifier(subject.compiler) && subject.compiler != Case().compiler)
    return absl::InvalidArgumentError("its compiler is not a name");
  for (const auto& [name, storage] : subject.storages) {
    if (!IsSound(storage)) return absl::InvalidArgumentError(absl::StrCat("storage ", name, " is malformed"));
  }
  for (const Call& call : subject.calls) {
    for (const Node* input : Inputs(subject.graph)) {
      if (!call.values.contains(input->name)) {
        return absl::InvalidArgumentError(absl::StrCat("a call has no value for ", input->name));
      }
    }
    for (const auto& [name, value] : call.values) {
      const auto sound = [&](const Tensor& tensor) { return IsSound(tensor, subject); };
      if (((value.is_tensor() || value.is_subclass()) && !sound(value.tensor)) ||
          !std::ranges::all_of(value.parts, sound)) {
        return absl::InvalidArgumentError(absl::StrCat("the value of ", name, " is malformed"));
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace matchstick
