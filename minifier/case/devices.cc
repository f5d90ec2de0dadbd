#include "minifier/case/devices.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "ir/dtype.h"
#include "re2/re2.h"

namespace matchstick {
namespace {

const LazyRE2 kGpuName = {R"(cuda(?::(\d+))?)"};
const LazyRE2 kQuotedGpu = {R"(["']cuda(?::(\d+))?["'])"};
const LazyRE2 kCudaMethod = {R"(\.cuda\((\d*)\))"};

// Shows `visit` each text that may name a device, and whether it is a name by itself or else Python.
void RewriteDeviceTexts(Case& subject, absl::FunctionRef<void(std::string&, bool is_name)> visit) {
  for (auto& [name, storage] : subject.storages) visit(storage.device, true);
  const auto in_graph = [&](Graph& graph) {
    for (Node& node : graph.nodes) {
      if (node.kind == Node::Kind::kMethod) visit(node.target, true);
      RewriteArguments(node, [&](Argument& argument) {
        if (argument.kind == Argument::Kind::kString || argument.kind == Argument::Kind::kCode)
          visit(argument.text, argument.kind == Argument::Kind::kString);
      });
    }
  };
  in_graph(subject.graph);
  for (Graph& subgraph : subject.graph.subgraphs) in_graph(subgraph);
  for (Call& call : subject.calls) {
    for (std::string& mode : call.modes) visit(mode, false);
    for (auto& [name, value] : call.values) visit(value.code, false);
  }
  for (Definition& definition : subject.definitions) visit(definition.text, false);
}

}  // namespace

std::set<int> GpusOf(const Case& subject) {
  std::set<int> gpus;
  Case copy = subject;
  RewriteDeviceTexts(copy, [&](const std::string& text, bool is_name) {
    std::string index;
    const bool named = absl::StrContains(text, "cuda") && (is_name ? RE2::FullMatch(text, *kGpuName, &index)
                                                                   : RE2::PartialMatch(text, *kQuotedGpu, &index) ||
                                                                         RE2::PartialMatch(text, *kCudaMethod, &index));
    if (named) gpus.insert(std::atoi(index.c_str()));
  });
  return gpus;
}

int64_t BytesOnGpus(const Case& subject) {
  int64_t bytes = 0;
  for (const auto& [name, storage] : subject.storages) {
    if (storage.device != "cpu") bytes += storage.size * FindDtype(storage.dtype).bytes;
  }
  return bytes;
}

void RenumberGpus(Case& subject, int current, bool keeps_current) {
  static const LazyRE2 kNumbered = {R"((?s)(.*?(?:["']cuda:|\.cuda\())(\d+))"};
  std::vector<int> order;
  RewriteDeviceTexts(subject, [&](const std::string& text, bool is_name) {
    const bool plain = is_name ? text == "cuda" : RE2::PartialMatch(text, R"(["']cuda["']|\.cuda\(\))");
    keeps_current |= plain;
  });
  if (keeps_current) order.push_back(current);
  const auto renumbered = [&](int index) {
    if (std::ranges::count(order, index) == 0) order.push_back(index);
    return std::ranges::find(order, index) - order.begin();
  };
  if (GpusOf(subject).contains(current)) renumbered(current);
  RewriteDeviceTexts(subject, [&](std::string& text, bool is_name) {
    int index = 0;
    if (is_name && RE2::FullMatch(text, R"(cuda:(\d+))", &index)) text = absl::StrCat("cuda:", renumbered(index));
    if (is_name || !absl::StrContains(text, "cuda")) return;
    std::string done;
    re2::StringPiece rest(text);
    for (std::string before; RE2::Consume(&rest, *kNumbered, &before, &index);)
      absl::StrAppend(&done, before, renumbered(index));
    text = done + std::string(rest);
  });
}

void MoveToCpu(Case& subject) {
  RewriteDeviceTexts(subject, [](std::string& text, bool is_name) {
    if (is_name && RE2::FullMatch(text, *kGpuName)) text = "cpu";
    if (is_name) return;
    RE2::GlobalReplace(&text, *kQuotedGpu, R"("cpu")");
    RE2::GlobalReplace(&text, *kCudaMethod, ".cpu()");
  });
  ForgetObservations(subject);
  subject.environment.erase(kSynchronousLaunches);
  subject.limits_gpu = false;
  subject.world.backend = World().backend;
}

}  // namespace matchstick
