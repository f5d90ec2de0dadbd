// Reduces extracted Python by expressions: one gives way to a part of itself or to its recorded value, and lists lose
// their items, calls their arguments and functions their parameters.

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "minifier/reductions/source_edit.h"

namespace matchstick {
namespace {

bool IsExpression(const Source& source, size_t node) {
  const SyntaxNode& own = source[node];
  return node > 0 && !source.IsStatement(node) && !own.stored && absl::ascii_isupper(own.type[0]) &&
         own.field != "func" && own.type != "ExceptHandler" && own.type != "Slice" && own.type != "Starred" &&
         own.field != "decorator_list";
}

Edit Replacement(const Source& source, size_t node, const std::string& text) {
  return EditNode(source, node, [text](const Source& own, size_t at) {
    return std::vector<Splice>{{own[at].begin, own[at].end, "(" + text + ")"}};
  });
}

// The outermost expressions inside the node: a call's receiver and arguments, an operator's operands.
std::vector<size_t> Parts(const Source& source, size_t node) {
  std::vector<size_t> parts;
  for (const size_t child : source.Children(node)) {
    const std::vector<size_t> inner = IsExpression(source, child) ? std::vector{child} : Parts(source, child);
    parts.insert(parts.end(), inner.begin(), inner.end());
  }
  return parts;
}

bool IsTorchName(const Source& source, size_t node) {
  const std::string& type = source[node].type;
  return (type == "Name" || type == "Attribute") && absl::StartsWith(source.Text(node) + ".", "torch.");
}

// A value is a gain if the expression reads any of the program's names. A tensor costs an op, so it has to replace a
// call or an object's attribute.
bool WorthItsValue(const Source& source, size_t node) {
  if (source[node].value.empty() || source[node].value == source.Text(node)) return false;
  if (absl::StrContains(source[node].value, "(") && absl::StrContains(source[node].value, "torch.") &&
      source[node].type == "Name")
    return false;
  for (size_t inner = node; inner < source.After(node); ++inner) {
    if (source[inner].type == "Name" && source[inner].name != "torch" && source[inner].name != "float") return true;
  }
  return false;
}

std::vector<Splice> WithoutItem(const Source& source, size_t node) {
  const SyntaxNode& item = source[node];
  if (item.field == "decorator_list") return {{item.begin - 1, item.end + source.Column(node), ""}};
  if (item.field != "keys") return {RemoveItem(source, item.begin, item.end)};
  for (const size_t value : source.Children(item.parent, "values")) {
    if (source[value].begin > item.begin) return {RemoveItem(source, item.begin, source[value].end)};
  }
  return {};
}

// A long list or dict loses a half, a quarter or an eighth of its items at once.
void AddRunsOfItems(const Source& source, size_t node, Edits& edits) {
  constexpr size_t kFewestItems = 16;
  const bool is_dict = source[node].type == "Dict";
  const char* first = is_dict ? "keys" : "elts";
  const size_t count = source.Children(node, first).size();
  for (size_t parts = 2; count >= kFewestItems && parts <= 8; parts *= 2) {
    for (size_t part = 0; part < parts; ++part) {
      edits.push_back(EditNode(source, node, [=](const Source& own, size_t at) {
        const size_t begin = own.Children(at, first)[count * part / parts];
        const size_t last = own.Children(at, is_dict ? "values" : "elts")[count * (part + 1) / parts - 1];
        return std::vector{RemoveItem(own, own[begin].begin, own[last].end)};
      }));
    }
  }
}

// The arguments for one parameter, in every call of a function of that name. `position` does not count `self`.
std::vector<Splice> WithoutArguments(const Source& source, const std::string& function, const std::string& name,
                                     int64_t position) {
  std::vector<Splice> splices;
  for (size_t node = 1; node < source.size(); ++node) {
    if (source[node].field != "func" || source[node].name != function) continue;
    const std::vector<size_t> args = source.Children(source[node].parent, "args");
    std::vector<size_t> passed = source.Children(source[node].parent, "keywords");
    std::erase_if(passed, [&](size_t keyword) { return source[keyword].name != name; });
    if (position >= 0 && position < std::ssize(args)) passed.push_back(args[position]);
    for (const size_t argument : passed)
      splices.push_back(RemoveItem(source, source[argument].begin, source[argument].end));
  }
  return splices;
}

Edit DropParameter(const Source& source, size_t node) {
  return [definition = source.definition(), key = NodeKey(source, node)](const Case& base) -> std::optional<Case> {
    const Source own(base, definition);
    const std::optional<size_t> found = key.Find(own);
    if (!found) return std::nullopt;
    const SyntaxNode& parameter = own[*found];
    const SyntaxNode& function = own[parameter.parent];
    const std::vector<size_t> positional = own.Children(parameter.parent, "args");
    const int64_t index = std::find(positional.begin(), positional.end(), *found) - positional.begin();
    const int64_t position = parameter.field != "args"                 ? -1
                             : own[function.parent].type == "ClassDef" ? index - 1
                                                                       : index;
    return Rewrite([&](Case& subject) {
      for (const Source& other : Sources(base)) {
        std::vector<Splice> splices = WithoutArguments(other, function.name, parameter.name, position);
        if (other.definition() == definition) splices.push_back(RemoveItem(own, parameter.begin, parameter.end));
        ApplySplices(subject.definitions[other.definition()].text, splices);
      }
      for (Node& call : subject.graph.nodes) {
        if (call.kind != Node::Kind::kFunction || OpName(call) != function.name) continue;
        if (parameter.field == "args" && index < std::ssize(call.args)) call.args.erase(call.args.begin() + index);
        std::erase_if(call.kwargs, [&](const Keyword& keyword) { return keyword.name == parameter.name; });
      }
    })(base);
  };
}

}  // namespace

Edits SimplifyExpressions(const Problem& problem) {
  constexpr size_t kMostParts = 4;
  Edits edits;
  for (const Source& source : Sources(problem.best)) {
    for (size_t node = 1; node < source.size(); ++node) {
      if (!IsExpression(source, node) || IsTorchName(source, node)) continue;
      std::vector<size_t> parts = Parts(source, node);
      std::erase_if(parts, [&](size_t part) { return IsTorchName(source, part); });
      parts.resize(std::min(parts.size(), kMostParts));
      const bool tensor = absl::StrContains(source[node].value, "torch.");
      if (!tensor && WorthItsValue(source, node)) edits.push_back(Replacement(source, node, source[node].value));
      for (const size_t part : parts) edits.push_back(Replacement(source, node, source.Text(part)));
      if (tensor && WorthItsValue(source, node)) edits.push_back(Replacement(source, node, source[node].value));
    }
  }
  return edits;
}

Edits DropItems(const Problem& problem) {
  Edits edits;
  for (const Source& source : Sources(problem.best)) {
    for (size_t node = 1; node < source.size(); ++node) AddRunsOfItems(source, node, edits);
    for (size_t node = source.size(); node-- > 1;) {
      const std::string& field = source[node].field;
      if (source[node].type == "arg") {
        edits.push_back(DropParameter(source, node));
      } else if (field == "args" || field == "keywords" || field == "elts" || field == "keys" || field == "bases" ||
                 field == "decorator_list") {
        edits.push_back(EditNode(source, node, WithoutItem));
      }
    }
  }
  return edits;
}

}  // namespace matchstick
