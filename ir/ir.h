// The graph IR. Targets are names, so one graph can hold torch-level calls, ATen ops, size arithmetic, subgraphs and
// ops that nothing here has heard of.
#ifndef MATCHSTICK_IR_IR_H_
#define MATCHSTICK_IR_IR_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace matchstick {

struct Argument {
  enum class Kind {
    kNode,      // `text` names an earlier node.
    kSubgraph,  // `text` names a subgraph.
    kInt,       // `number`.
    kString,    // `text`, which is data and is always quoted.
    kCode,      // `text` is a Python expression: None, 0.5, torch.int8, the name of a definition.
    kTuple,
    kList,
    kDict,   // `items` alternates keys and values.
    kSlice,  // `items` is start, stop and step.
  };

  static Argument Reference(std::string node) { return {.kind = Kind::kNode, .text = std::move(node)}; }
  static Argument Int(int64_t number) { return {.kind = Kind::kInt, .number = number}; }
  static Argument String(std::string text) { return {.kind = Kind::kString, .text = std::move(text)}; }
  static Argument Code(std::string expression) { return {.kind = Kind::kCode, .text = std::move(expression)}; }
  static Argument Tuple(std::vector<Argument> items) { return {.kind = Kind::kTuple, .items = std::move(items)}; }

  bool operator==(const Argument&) const = default;

  Kind kind = Kind::kCode;
  std::string text;
  int64_t number = 0;
  std::vector<Argument> items;
};

struct Keyword {
  bool operator==(const Keyword&) const = default;

  std::string name;
  Argument value;
};

// The line of the program that a node was traced from.
struct SourceLine {
  bool operator==(const SourceLine&) const = default;

  std::string FileName() const { return file.substr(file.rfind('/') + 1); }
  // As in "train.py:12".
  std::string Place() const { return FileName() + ":" + std::to_string(line); }

  std::string file;
  int line = 0;
  std::string function;
  std::string code;
  bool library = false;  // In an installed package, not in the user's own code.
};

struct Node {
  enum class Kind { kInput, kFunction, kMethod };
  enum class Yields { kTensor, kTuple, kScalar, kNothing, kObject };

  bool operator==(const Node&) const = default;

  std::string name;  // Unique in its graph, and never changed by an edit.
  Kind kind = Kind::kFunction;
  std::string target;  // A dotted name such as torch.ops.aten.add.Tensor, or a method of args[0].
  std::vector<Argument> args;
  std::vector<Keyword> kwargs;
  Yields yields = Yields::kTensor;
  // For a tensor, one entry a dimension: its symbolic size, or "" where it is static. For a symbolic scalar, one entry.
  std::vector<std::string> symbols;
  std::string label;   // A readable name, not unique.
  std::string origin;  // Where the tracer found an input, such as L['x']. It matches inputs across recompiles.
  SourceLine source;
};

struct Graph {
  bool operator==(const Graph&) const = default;

  std::string name;
  std::vector<Node> nodes;  // In order of execution.
  Argument result = Argument::Tuple({});
  std::vector<Graph> subgraphs;  // Only the outermost graph has any: it holds those of every depth.
};

}  // namespace matchstick

#endif  // MATCHSTICK_IR_IR_H_
