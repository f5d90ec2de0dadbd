// Reduces extracted Python by putting the body of a function, or of a module's `forward`, in the place of a call to it.
// The classes and objects around it then go with their last mention.
#include <algorithm>
#include <cstring>

#include "absl/strings/str_replace.h"
#include "minifier/reductions/source_edit.h"

namespace matchstick {
namespace {

// A node of one of the case's definitions.
struct Site {
  const Source& source;
  size_t node;

  const SyntaxNode* operator->() const { return &source[node]; }
  Site At(size_t other) const { return {source, other}; }
  std::string Text() const { return source.Text(node); }
  std::vector<size_t> Children(const std::string& field) const { return source.Children(node, field); }
};

using Bindings = std::vector<std::pair<std::string, std::string>>;

// What `self` would be in the call: "" for a plain function, and nothing if the call cannot be one of this function.
std::optional<std::string> ReceiverOf(const Site& call, const Site& function) {
  const Site called = call.At(call.Children("func").at(0));
  const bool method = function.At(function->parent)->type == "ClassDef";
  if (called->name == function->name) {
    if (called->type == "Name") return method ? std::nullopt : std::optional("");
    return method ? std::optional(called.source.Text(called.Children("value").at(0))) : std::nullopt;
  }
  const bool of_the_object = method && (function->name == "forward" || function->name == "__call__");
  return of_the_object && !called.Text().starts_with("torch.") ? std::optional(called.Text()) : std::nullopt;
}

// Each parameter with what the call passes for it. `self` comes last, since the others may read the caller's.
std::optional<Bindings> Bind(const Site& call, const Site& function) {
  const std::optional<std::string> receiver = ReceiverOf(call, function);
  if (!receiver || !function.Children("decorator_list").empty()) return std::nullopt;
  Lines passed(static_cast<size_t>(!receiver->empty()), *receiver);
  for (const size_t argument : call.Children("args")) passed.push_back(call.source.Text(argument));
  std::map<std::string, std::string> named;
  for (const size_t keyword : call.Children("keywords"))
    named[call.source[keyword].name] = call.source.Text(call.source.Children(keyword).at(0));
  Bindings bindings;
  for (const size_t parameter : function.Children("args")) {
    const std::string& name = function.source[parameter].name;
    const std::string text = function.source.Text(parameter);
    const bool positional = bindings.size() < passed.size();
    if (!positional && !named.contains(name) && text.find('=') == std::string::npos) return std::nullopt;
    bindings.emplace_back(name, positional             ? passed[bindings.size()]
                                : named.contains(name) ? named[name]
                                                       : text.substr(text.find('=') + 1));
  }
  if (bindings.size() < passed.size() + named.size()) return std::nullopt;
  if (!receiver->empty()) std::rotate(bindings.begin(), bindings.begin() + 1, bindings.end());
  return bindings;
}

std::vector<size_t> Inside(const Site& site, const std::string& type, const std::string& name = "") {
  std::vector<size_t> found;
  for (size_t node = site.node, end = site.source.After(site.node); node < end; ++node) {
    if (site.source[node].type == type && (name.empty() || site.source[node].name == name)) found.push_back(node);
  }
  return found;
}

// For a function that only returns an expression, wherever the call stands.
Splice AsExpression(const Site& call, const Site& value, const Bindings& bindings) {
  std::vector<Splice> splices;
  for (const auto& [name, passed] : bindings) {
    for (const size_t use : Inside(value, "Name", name))
      splices.push_back(
          {value.source[use].begin - value->begin, value.source[use].end - value->begin, "(" + passed + ")"});
  }
  std::string text = value.Text();
  ApplySplices(text, splices);
  return {call->begin, call->end, "(" + text + ")"};
}

// For a call that is all that its statement computes. Unless that ends its function, only the last `return` can stay.
std::optional<Splice> AsStatements(const Site& call, const Site& function, const Bindings& bindings) {
  const Site statement = call.At(call->parent);
  if (call->field != "value" || !statement.source.IsStatement(statement.node) || statement->parent == 0)
    return std::nullopt;
  const std::vector<size_t> body = function.Children("body");
  const Site owner = statement.At(statement->parent);
  const bool ends = statement->type == "Return" || (statement->type == "Expr" && owner->type == "FunctionDef" &&
                                                    owner.Children("body").back() == statement.node);
  const size_t begin = function.source[body[0]].begin;
  std::string text = function.source.Text(begin, function->end);
  for (const size_t exit : ends ? std::vector<size_t>() : Inside(function, "Return")) {
    if (exit != body.back() || function.source.Children(exit).empty()) return std::nullopt;
    text.replace(function.source[exit].begin - begin, std::strlen("return "),
                 call.source.Text(statement->begin, call->begin));
  }
  const std::string line = "\n" + std::string(statement.source.Column(statement.node), ' ');
  std::string start;
  for (const auto& [name, passed] : bindings) {
    if (name != passed && !Inside(function, "Name", name).empty()) absl::StrAppend(&start, name, " = ", passed, line);
  }
  const std::string inner = "\n" + std::string(function.source.Column(body[0]), ' ');
  return Splice{statement->begin, statement->end, start + absl::StrReplaceAll(text, {{inner, line}})};
}

std::optional<Splice> Inlined(const Site& call, const Site& function) {
  const bool recursive = call.source.definition() == function.source.definition() && call->begin >= function->begin &&
                         call->end <= function->end;
  const std::optional<Bindings> bindings = recursive ? std::nullopt : Bind(call, function);
  if (!bindings) return std::nullopt;
  const std::vector<size_t> body = function.Children("body");
  const std::vector<size_t> value = function.source.Children(body[0]);
  const bool returns = body.size() == 1 && function.source[body[0]].type == "Return" && value.size() == 1;
  return returns ? AsExpression(call, function.At(value[0]), *bindings) : AsStatements(call, function, *bindings);
}

// The function goes, so that the case never grows.
Edit Inlining(const Site& call, const Site& function) {
  return [caller = call.source.definition(), call_key = NodeKey(call.source, call.node),
          owner = function.source.definition(),
          function_key = NodeKey(function.source, function.node)](const Case& base) -> std::optional<Case> {
    const Source calling(base, caller);
    const Source defining(base, owner);
    const std::optional<size_t> at = call_key.Find(calling);
    const std::optional<size_t> callee = function_key.Find(defining);
    const std::optional<Splice> body = at && callee ? Inlined({calling, *at}, {defining, *callee}) : std::nullopt;
    if (!body || !callee) return std::nullopt;
    std::map<size_t, std::vector<Splice>> splices = {{caller, {*body}}};
    splices[owner].push_back({defining[*callee].begin, defining[*callee].end, "pass"});
    return Rewrite([&](Case& subject) {
      for (const auto& [definition, own] : splices) ApplySplices(subject.definitions[definition].text, own);
    })(base);
  };
}

}  // namespace

Edits InlineWrappers(const Problem& problem) {
  // Beyond this, calls times functions are too many guesses, and other reductions have work left.
  constexpr size_t kMostFunctions = 12;
  const std::vector<Source> sources = Sources(problem.best);
  std::vector<Site> functions;
  for (const Source& source : sources) {
    for (const size_t node : Inside({source, 0}, "FunctionDef")) functions.push_back({source, node});
  }
  Edits edits;
  if (functions.size() > kMostFunctions) return edits;
  for (const Source& source : sources) {
    for (const size_t call : Inside({source, 0}, "Call")) {
      for (const Site& function : functions) {
        if (Inlined({source, call}, function)) edits.push_back(Inlining({source, call}, function));
      }
    }
  }
  return edits;
}

}  // namespace matchstick
