#include "minifier/case/devices.h"

#include "absl/strings/match.h"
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
}

}  // namespace matchstick
