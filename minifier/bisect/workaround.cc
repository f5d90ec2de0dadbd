// The least change that lets the user's program run today.
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "minifier/bisect/phases.h"
#include "minifier/emit/python_text.h"
#include "minifier/reductions/cut.h"
#include "support/text.h"

namespace matchstick {
namespace {

constexpr size_t kMostFunctions = 2;
constexpr size_t kPathWidth = 200;
constexpr const char* kCaller = "call_uncompiled";

Remedy OptionRemedy(const std::string& name, const std::string& value) {
  const std::string option = absl::StrCat(name, "=", value);
  return {.workaround = {.code = absl::StrCat("model = torch.compile(model, ", option, ")"),
                         .words = absl::StrCat("pass ", option, " to torch.compile")},
          .switches = {.options = {{name, value}}}};
}

// Moves nodes [begin, end) into a subgraph, and returns the nodes that call it and unpack what is used later.
std::vector<Node> Outline(Graph& graph, size_t begin, size_t end, const std::map<std::string, size_t>& last_use) {
  Graph part = {.name = absl::StrCat("uncompiled_part_", begin)};
  Node call = {.name = part.name + "_call",
               .target = kCaller,
               .args = {{.kind = Argument::Kind::kSubgraph, .text = part.name}},
               .yields = Node::Yields::kTuple,
               .label = "results"};
  std::vector<Node> outside = {Node()};
  NodeSet known;
  for (size_t i = begin; i < end; ++i) {
    const Node& node = graph.nodes[i];
    for (const std::string& operand : Operands(node)) {
      if (!known.insert(operand).second) continue;
      part.nodes.push_back({.name = operand, .kind = Node::Kind::kInput, .label = "value"});
      call.args.push_back(Argument::Reference(operand));
    }
    known.insert(node.name);
    if (const auto last = last_use.find(node.name); last == last_use.end() || last->second < end) continue;
    outside.push_back({.name = node.name,
                       .target = "operator.getitem",
                       .args = {Argument::Reference(call.name), Argument::Int(std::ssize(part.result.items))},
                       .yields = node.yields,
                       .label = node.label});
    part.result.items.push_back(Argument::Reference(node.name));
  }
  part.nodes.insert(part.nodes.end(), graph.nodes.begin() + begin, graph.nodes.begin() + end);
  graph.subgraphs.push_back(std::move(part));
  outside[0] = std::move(call);
  return outside;
}

}  // namespace

std::vector<Remedy> Remedies(const std::vector<std::string>& preludes, const Keywords& options,
                             const std::vector<SourceLine>& lines, const std::string& backend) {
  std::vector<Remedy> remedies;
  remedies.reserve(preludes.size());
  for (const std::string& prelude : preludes) {
    remedies.push_back({.workaround = {.code = prelude, .words = "run this before anything is compiled"},
                        .switches = {.prelude = prelude}});
  }
  const bool fullgraph = FindOption(options, "fullgraph") == Argument::Code("True");
  if (fullgraph) remedies.push_back(OptionRemedy("fullgraph", "False"));
  for (const char* option : {"mode", "options"}) {
    if (FindOption(options, option)) remedies.push_back(OptionRemedy(option, "None"));
  }
  if (FindOption(options, "dynamic") != Argument::Code("False")) remedies.push_back(OptionRemedy("dynamic", "False"));

  std::set<std::pair<std::string, std::string>> named;
  for (const SourceLine& line : lines) {
    if (!IsIdentifier(line.function) || named.size() == kMostFunctions) continue;
    if (!named.emplace(line.file, line.function).second) continue;
    const std::string place = OneLine(absl::StrCat(line.file, ", around line ", line.line), kPathWidth);
    remedies.push_back(
        {.workaround = {.code = absl::StrCat("@torch.compiler.disable\ndef ", line.function, "(...):  # ", place),
                        .words = absl::StrCat("leave ", line.function, " uncompiled",
                                              fullgraph ? ", without fullgraph" : "")},
         .switches = {.options = {{"fullgraph", "False"}}, .uncompiled = line.function},
         .function = line});
  }
  if (!backend.empty()) remedies.push_back(OptionRemedy("backend", Quote(backend)));
  return remedies;
}

Case WithUncompiled(Case subject, const SourceLine& function) {
  Graph& graph = subject.graph;
  std::map<std::string, size_t> last_use;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const std::string& operand : Operands(graph.nodes[i])) last_use[operand] = i;
  }
  for (const std::string& output : Outputs(graph)) last_use[output] = graph.nodes.size();
  const auto inside = [&](const Node& node) {
    return node.kind != Node::Kind::kInput && !SwitchesMode(node) && node.source.function == function.function &&
           node.source.file == function.file;
  };
  std::vector<Node> nodes;
  for (size_t begin = 0; begin < graph.nodes.size();) {
    const size_t end = std::find_if_not(graph.nodes.begin() + begin, graph.nodes.end(), inside) - graph.nodes.begin();
    for (Node& node : end == begin ? std::vector<Node>{graph.nodes[begin]} : Outline(graph, begin, end, last_use))
      nodes.push_back(std::move(node));
    begin = std::max(end, begin + 1);
  }
  graph.nodes = std::move(nodes);
  subject.definitions.push_back({.provides = {kCaller},
                                 .text = absl::StrCat("@torch.compiler.disable\ndef ", kCaller,
                                                      "(function, *args):\n    return function(*args)")});
  return subject;
}

}  // namespace matchstick
