// Reduces extracted Python by statements: those that never ran, runs of them, the branches around them, and variables
// that only pass a value on. Methods and an object's attributes are statements too, and a definition goes when nothing
// mentions it.

#include "absl/strings/str_replace.h"
#include "minifier/reductions/source_edit.h"

namespace matchstick {
namespace {

constexpr const char* kBlockFields[] = {"body", "orelse", "finalbody"};

Splice Deletion(const Source& source, size_t node) { return {source[node].begin, source[node].end, "pass"}; }

std::vector<size_t> Block(const Source& source, size_t node, const char* field) {
  std::vector<size_t> block = source.Children(node, field);
  std::erase_if(block, [&](size_t child) { return !source.IsStatement(child) || source[child].type == "Pass"; });
  return block;
}

bool NeverRan(const Source& source, size_t statement) {
  bool skipped = false;
  for (size_t node = statement; node < source.After(statement); ++node) {
    if (!source[node].value.empty() || (!source[node].skipped && source[node].type == "Name" && !source[node].stored))
      return false;
    skipped |= source[node].skipped;
  }
  return skipped;
}

// `only` is a definition, or else every one is pruned.
Edit PruneUnrun(std::optional<size_t> only) {
  return [only](const Case& base) {
    return Rewrite([&](Case& subject) {
      for (const Source& source : Sources(base)) {
        if (only && *only != source.definition()) continue;
        std::vector<Splice> splices;
        for (size_t node = 1; node < source.size(); ++node) {
          if (source.IsStatement(node) && source[node].parent != 0 && NeverRan(source, node))
            splices.push_back(Deletion(source, node));
        }
        ApplySplices(subject.definitions[source.definition()].text, splices);
      }
    })(base);
  };
}

Edit DeleteAll(size_t definition, std::vector<NodeKey> keys) {
  return [definition, keys = std::move(keys)](const Case& base) {
    const Source source(base, definition);
    std::vector<Splice> splices;
    for (const NodeKey& key : keys) {
      if (const std::optional<size_t> node = key.Find(source)) splices.push_back(Deletion(source, *node));
    }
    if (splices.empty()) return std::optional<Case>();
    return Rewrite([&](Case& subject) { ApplySplices(subject.definitions[definition].text, splices); })(base);
  };
}

std::vector<Splice> Unwrap(const Source& source, size_t node, const char* field) {
  const std::vector<size_t> block = Block(source, node, field);
  if (block.empty()) return {};
  const std::string text = source.Text(source[block[0]].begin, source[block.back()].end);
  const std::string inner = "\n" + std::string(source.Column(block[0]), ' ');
  const std::string outer = "\n" + std::string(source.Column(node), ' ');
  // An `elif` that takes its `if`'s place becomes an `if`.
  const std::string dedented = absl::StrReplaceAll(text.starts_with("elif ") ? text.substr(2) : text, {{inner, outer}});
  return {{source[node].begin, source[node].end, dedented}};
}

// `x = value` goes, and `value` takes the place of each read of x up to its next assignment.
std::vector<Splice> InlineVariable(const Source& source, size_t assignment) {
  const std::vector<size_t> parts = source.Children(assignment);
  if (parts.size() != 2 || source[parts[0]].type != "Name" || source[assignment].parent == 0) return {};
  const std::string value = "(" + source.Text(parts[1]) + ")";
  std::vector<Splice> splices;
  for (size_t node = source.After(assignment), end = source.After(source[assignment].parent); node < end; ++node) {
    if (source[node].type != "Name" || source[node].name != source[parts[0]].name) continue;
    if (source[node].stored) {
      end = std::min(end, source.After(source[node].parent));
    } else {
      splices.push_back({source[node].begin, source[node].end, value});
    }
  }
  if (splices.empty()) return {{source[assignment].begin, source[assignment].end, value}};
  if (splices.size() > 1 && source.After(parts[1]) > parts[1] + 1) return {};
  splices.push_back(Deletion(source, assignment));
  return splices;
}

}  // namespace

Edits DropStatements(const Problem& problem) {
  const std::vector<Source> sources = Sources(problem.best);
  if (sources.empty()) return {};
  Edits edits = {PruneUnrun(std::nullopt)};
  for (const Source& source : sources) {
    edits.push_back(PruneUnrun(source.definition()));
    for (size_t node = 0; node < source.size(); ++node) {
      for (const char* field : kBlockFields) {
        std::vector<NodeKey> keys;
        for (const size_t statement : Block(source, node, field)) keys.emplace_back(source, statement);
        // A whole definition goes with its last mention.
        for (auto& run : ShrinkingRuns<std::vector<NodeKey>>(keys, std::ssize(keys) - (node == 0 ? 1 : 0))) {
          edits.push_back(DeleteAll(source.definition(), std::move(run)));
        }
      }
    }
  }
  return edits;
}

Edits FlattenStatements(const Problem& problem) {
  Edits edits;
  for (const Source& source : Sources(problem.best)) {
    for (size_t node = 1; node < source.size(); ++node) {
      const std::string& type = source[node].type;
      if (type == "Assign") edits.push_back(EditNode(source, node, InlineVariable));
      if (!source.IsStatement(node) || type == "FunctionDef" || type == "ClassDef") continue;
      for (const char* field : kBlockFields) {
        if (Block(source, node, field).empty()) continue;
        edits.push_back(
            EditNode(source, node, [field](const Source& own, size_t at) { return Unwrap(own, at, field); }));
      }
    }
  }
  return edits;
}

}  // namespace matchstick
