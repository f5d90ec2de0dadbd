// Writes a graph as Python functions that read like the user's own code and that Dynamo traces back to that graph.
#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "minifier/emit/script_parts.h"
#include "support/text.h"

namespace matchstick {
namespace {

using ArgumentKind = Argument::Kind;
using Variables = std::map<std::string, std::string>;

constexpr size_t kCommentWidth = 100;

const Variables& BinaryOperators() {
  static const auto& table = *new Variables{
      {"add", "+"},  {"sub", "-"},     {"mul", "*"},     {"truediv", "/"}, {"floordiv", "//"}, {"mod", "%"},
      {"pow", "**"}, {"matmul", "@"},  {"and_", "&"},    {"and", "&"},     {"or_", "|"},       {"or", "|"},
      {"xor", "^"},  {"lshift", "<<"}, {"rshift", ">>"}, {"eq", "=="},     {"ne", "!="},       {"lt", "<"},
      {"le", "<="},  {"gt", ">"},      {"ge", ">="}};
  return table;
}

const Variables& UnaryOperators() {
  static const auto& table = *new Variables{{"neg", "-"}, {"pos", "+"}, {"invert", "~"}, {"not_", "not "}};
  return table;
}

// Dynamo records a `with` block as a call that enters it and a call, on the first one's result, that leaves it.
bool EntersBlock(const Node& node) { return absl::StartsWith(node.target, "enter."); }
bool LeavesBlock(const Node& node) { return node.target == "leave"; }

class FunctionWriter {
 public:
  FunctionWriter(const Variables& subgraphs, Scope scope) : subgraphs_(subgraphs), scope_(std::move(scope)) {}

  Lines Write(const Graph& graph, const std::string& name, bool outermost, bool observed) {
    for (const Node& node : graph.nodes) {
      for (const std::string& operand : Operands(node)) used_.insert(operand);
    }
    for (const std::string& output : Outputs(graph)) used_.insert(output);
    std::vector<std::string> parameters;
    for (const Node* input : Inputs(graph)) parameters.push_back(Bind(*input));
    lines_ = {absl::StrCat("def ", name, "(", absl::StrJoin(parameters, ", "), "):")};
    if (observed) Add("observe.begin()");
    for (const Node& node : graph.nodes) {
      if (node.kind == Node::Kind::kInput) continue;
      if (observed) used_.insert(node.name);
      WriteNode(node);
      if (observed && variables_.contains(node.name)) {
        Add(absl::StrCat("observe(", Quote(node.name), ", ", variables_[node.name], ")"));
      }
    }
    if (outermost && graph.result.items.empty()) {
      CloseEmptyBlock();
    } else {
      Add(absl::StrCat("return ", outermost ? List(graph.result.items) : Expression(graph.result)));
    }
    return lines_;
  }

  const Variables& variables() const { return variables_; }

  std::string Expression(const Argument& argument) const {
    switch (argument.kind) {
      case ArgumentKind::kNode:
        return variables_.contains(argument.text) ? variables_.at(argument.text) : "None";
      case ArgumentKind::kSubgraph:
        return subgraphs_.at(argument.text);
      case ArgumentKind::kInt:
        return absl::StrCat(argument.number);
      case ArgumentKind::kString:
        return Quote(argument.text);
      case ArgumentKind::kCode:
        return argument.text;
      case ArgumentKind::kTuple:
        return absl::StrCat("(", List(argument.items), argument.items.size() == 1 ? ",)" : ")");
      case ArgumentKind::kList:
        return absl::StrCat("[", List(argument.items), "]");
      case ArgumentKind::kSlice:
        return absl::StrCat("slice(", List(argument.items), ")");
      case ArgumentKind::kDict:
        break;
    }
    std::vector<std::string> entries;
    for (size_t i = 0; i < argument.items.size(); i += 2) {
      entries.push_back(absl::StrCat(Expression(argument.items[i]), ": ", Expression(argument.items[i + 1])));
    }
    return absl::StrCat("{", absl::StrJoin(entries, ", "), "}");
  }

 private:
  void Add(const std::string& line) { lines_.push_back(std::string(4 * (blocks_ + 1), ' ') + line); }

  void CloseEmptyBlock() {
    if (absl::EndsWith(lines_.back(), ":")) Add("pass");
  }

  std::string Bind(const Node& node) {
    const std::string fallback = node.kind == Node::Kind::kInput ? node.name : OpName(node);
    return variables_[node.name] = scope_.Take(node.label.empty() ? fallback : node.label);
  }

  void WriteNode(const Node& node) {
    if (LeavesBlock(node)) {
      CloseEmptyBlock();
      blocks_ = std::max(blocks_ - 1, 0);
      return;
    }
    if (!node.source.code.empty() && node.source != commented_) {
      Add("# " + OneLine(absl::StrCat(node.source.Place(), ": ", node.source.code), kCommentWidth));
      commented_ = node.source;
    }
    if (EntersBlock(node)) {
      Add(absl::StrCat("with ", node.target.substr(node.target.find('.') + 1), "(", CallArguments(node, 0), "):"));
      ++blocks_;
    } else if (!WriteAssignmentOperator(node)) {
      const std::string value = CallExpression(node);
      const bool bare = !used_.contains(node.name) && node.yields != Node::Yields::kScalar;
      Add(bare ? value : absl::StrCat(Bind(node), " = ", value));
    }
  }

  // `x[i] = y` and `x += y`, which are statements.
  bool WriteAssignmentOperator(const Node& node) {
    if (node.target == "operator.setitem" && node.args.size() == 3) {
      Add(absl::StrCat(Receiver(node.args[0]), "[", Subscript(node.args[1]), "] = ", Expression(node.args[2])));
      return true;
    }
    if (!absl::StartsWith(node.target, "operator.i") || node.args.size() != 2) return false;
    const auto symbol = BinaryOperators().find(OpName(node).substr(1));
    if (symbol == BinaryOperators().end()) return false;
    std::string variable = Expression(node.args[0]);
    if (node.args[0].kind != ArgumentKind::kNode || !Mutates(node)) {
      Add(absl::StrCat(Bind(node), " = ", variable));
      variable = variables_[node.name];
    }
    Add(absl::StrCat(variable, " ", symbol->second, "= ", Expression(node.args[1])));
    variables_[node.name] = variable;
    return true;
  }

  std::string CallExpression(const Node& node) const {
    const std::vector<Argument>& args = node.args;
    if (node.kind == Node::Kind::kMethod) {
      const std::string method = node.target == "__call__" ? "" : "." + node.target;
      return absl::StrCat(Receiver(args[0]), method, "(", CallArguments(node, 1), ")");
    }
    if (node.target == kAutogradFunction)
      return absl::StrCat(Expression(args[0]), ".apply(", CallArguments(node, 2), ")");
    if (node.target == "getattr" && args.size() == 2 && args[1].kind == ArgumentKind::kString &&
        IsIdentifier(args[1].text) && !IsKeyword(args[1].text)) {
      return absl::StrCat(Receiver(args[0]), ".", args[1].text);
    }
    if (absl::StartsWith(node.target, "operator.") && node.kwargs.empty()) {
      const std::string name = OpName(node);
      if (name == "getitem" && args.size() == 2) return absl::StrCat(Receiver(args[0]), "[", Subscript(args[1]), "]");
      if (BinaryOperators().contains(name) && args.size() == 2) {
        const std::string left = name == "pow" ? Receiver(args[0]) : Expression(args[0]);
        return absl::StrCat(left, " ", BinaryOperators().at(name), " ", Expression(args[1]));
      }
      if (UnaryOperators().contains(name) && args.size() == 1) return UnaryOperators().at(name) + Receiver(args[0]);
    }
    return absl::StrCat(node.target, "(", CallArguments(node, 0), ")");
  }

  std::string CallArguments(const Node& node, size_t first) const {
    std::vector<std::string> parts;
    for (size_t i = first; i < node.args.size(); ++i) parts.push_back(Expression(node.args[i]));
    for (const auto& [name, value] : node.kwargs) {
      parts.push_back(IsIdentifier(name) && !IsKeyword(name)
                          ? absl::StrCat(name, "=", Expression(value))
                          : absl::StrCat("**{", Quote(name), ": ", Expression(value), "}"));
    }
    return absl::StrJoin(parts, ", ");
  }

  std::string Receiver(const Argument& argument) const {
    const std::string text = Expression(argument);
    return text[0] == '-' || absl::ascii_isdigit(text[0]) ? absl::StrCat("(", text, ")") : text;
  }

  std::string Subscript(const Argument& index) const {
    if (index.kind != ArgumentKind::kTuple || index.items.empty()) return Index(index);
    std::vector<std::string> parts;
    for (const Argument& item : index.items) parts.push_back(Index(item));
    return absl::StrCat(absl::StrJoin(parts, ", "), parts.size() == 1 ? "," : "");
  }

  std::string Index(const Argument& index) const {
    if (index.kind != ArgumentKind::kSlice) return Expression(index);
    const auto bound = [&](int i) {
      return index.items[i] == Argument::Code("None") ? "" : Expression(index.items[i]);
    };
    return absl::StrCat(bound(0), ":", bound(1), bound(2).empty() ? "" : ":", bound(2));
  }

  std::string List(const std::vector<Argument>& items) const {
    return absl::StrJoin(items, ", ", [&](std::string* out, const Argument& item) { *out += Expression(item); });
  }

  const Variables& subgraphs_;
  Scope scope_;
  Variables variables_;
  NodeSet used_;
  Lines lines_;
  int blocks_ = 0;
  SourceLine commented_;
};

// The backward subgraph of each autograd.Function, by its forward subgraph.
Variables AutogradFunctions(const Graph& graph) {
  Variables functions;
  for (const Node& node : graph.nodes) {
    if (node.target == kAutogradFunction) functions[node.args[0].text] = node.args[1].text;
  }
  for (const Graph& subgraph : graph.subgraphs) functions.merge(AutogradFunctions(subgraph));
  return functions;
}

// The user's own function, if all that the graph does is to pass its inputs to it. That one is compiled directly.
const Node* SoleCall(const Graph& graph, const Scope& globals) {
  if (graph.nodes.empty()) return nullptr;
  const Node& call = graph.nodes.back();
  std::vector<Argument> inputs;
  for (const Node* input : Inputs(graph)) inputs.push_back(Argument::Reference(input->name));
  const bool sole = graph.nodes.size() == inputs.size() + 1 && call.kind == Node::Kind::kFunction &&
                    globals.IsReserved(call.target) && call.args == inputs && call.kwargs.empty() &&
                    Outputs(graph) == std::vector<std::string>{call.name};
  return sole ? &call : nullptr;
}

}  // namespace

GraphText EmitGraph(const Graph& graph, Scope& globals, bool observed, const std::string& name) {
  const Variables functions = AutogradFunctions(graph);
  Variables subgraphs;
  NodeSet backwards;
  for (const Graph& subgraph : graph.subgraphs) {
    // Dynamo trips over a global that has the name that it gives to a subgraph.
    const std::string wish = subgraph.name.substr(0, subgraph.name.find_last_not_of("_0123456789") + 1) + "_graph";
    subgraphs[subgraph.name] = globals.Take(functions.contains(subgraph.name) ? "Function" : wish);
  }
  for (const auto& [forward, backward] : functions) backwards.insert(backward);
  const auto write = [&](const Graph& subgraph, const std::string& own) {
    return FunctionWriter(subgraphs, globals).Write(subgraph, own, /*outermost=*/false, /*observed=*/false);
  };

  GraphText text;
  for (const Graph& subgraph : graph.subgraphs) {
    if (functions.contains(subgraph.name)) {
      Lines body = {"@staticmethod"};
      Append(body, write(subgraph, "forward"));
      Append(body, {"", "@staticmethod"});
      Append(body, write(*FindSubgraph(graph, functions.at(subgraph.name)), "backward"));
      text.blocks.push_back({absl::StrCat("class ", subgraphs[subgraph.name], "(torch.autograd.Function):")});
      Append(text.blocks.back(), Indented(body));
    } else if (!backwards.contains(subgraph.name)) {
      text.blocks.push_back(write(subgraph, subgraphs[subgraph.name]));
    }
  }
  FunctionWriter writer(subgraphs, globals);
  Lines forward = writer.Write(graph, name, /*outermost=*/true, observed);
  text.variables = writer.variables();
  const Node* sole = observed ? nullptr : SoleCall(graph, globals);
  text.entry = sole != nullptr ? sole->target : name;
  if (sole == nullptr) text.blocks.push_back(std::move(forward));
  return text;
}

std::string OpAsWritten(const Node& node) {
  if (node.kind == Node::Kind::kMethod) return node.target == "__call__" ? "" : node.target;
  if (node.target == kAutogradFunction) return "apply";
  if (absl::StartsWith(node.target, "torch.ops.")) return OpName(node);
  const size_t dot = node.target.rfind('.');
  std::string name = dot == std::string::npos ? "" : node.target.substr(dot + 1);
  if (!absl::StartsWith(node.target, "operator.")) return name;
  if (name == "getitem" || name == "setitem") return name == "getitem" ? "[]" : "[]=";
  if (BinaryOperators().contains(name)) return BinaryOperators().at(name);
  if (name[0] == 'i' && BinaryOperators().contains(name.substr(1))) return BinaryOperators().at(name.substr(1)) + "=";
  return UnaryOperators().contains(name) ? "" : name;
}

std::string EmitConstant(const Argument& argument) { return FunctionWriter({}, Scope()).Expression(argument); }

}  // namespace matchstick
