#include "compiler/driver/written_attention.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "ir/graph.h"
#include "ir/graph_json.h"
#include "nlohmann/json.hpp"

namespace matchstick::compiler {
namespace {

using Json = nlohmann::json;

// A score that is replaced by this much or less has no share in its softmax, unless all are.
constexpr double kHighestFill = -1e9;

bool IsOneOf(const Node& node, const char* ops) {
  const std::vector<std::string> names = absl::StrSplit(ops, ' ');
  return std::ranges::count(names, OpName(node)) > 0;
}

Argument ArgumentOf(const Node& node, size_t position, const char* keyword) {
  if (position < node.args.size()) return node.args[position];
  const auto found = std::ranges::find(node.kwargs, keyword, &Keyword::name);
  return found == node.kwargs.end() ? Argument::Code("None") : found->value;
}

// With its letters renamed in the order in which they come.
std::string PlainEquation(const std::string& equation) {
  std::string letters, plain;
  for (const char each : equation) {
    if (absl::ascii_isalpha(each) && letters.find(each) == std::string::npos) letters += each;
    if (each != ' ') plain += absl::ascii_isalpha(each) ? static_cast<char>('a' + letters.find(each)) : each;
  }
  return plain;
}

struct BatchedProduct {
  Argument left;
  Argument right;
  bool transposes = false;  // Its right operand.
};

std::optional<BatchedProduct> AsProduct(const Node& node) {
  if (!node.kwargs.empty()) return std::nullopt;
  if (IsOneOf(node, "matmul bmm") && node.args.size() == 2) return BatchedProduct{node.args[0], node.args[1]};
  static const auto& equations = *new std::map<std::string, bool>{
      {"abcd,abde->abce", false}, {"abcd,abed->abce", true}, {"abc,acd->abd", false}, {"abc,adc->abd", true}};
  if (!IsOneOf(node, "einsum") || node.args.size() != 3) return std::nullopt;
  const auto found = equations.find(PlainEquation(node.args[0].text));
  if (found == equations.end()) return std::nullopt;
  return BatchedProduct{node.args[1], node.args[2], found->second};
}

class AttentionFinder {
 public:
  explicit AttentionFinder(const Json& document)
      : graph_(document["graph"]), values_(document["values"]), threads_(document["threads"]) {
    for (const Node& node : graph_.nodes) {
      nodes_[node.name] = &node;
      for (const std::string& name : Operands(node)) users_[name].push_back(&node);
    }
    for (const std::string& name : Outputs(graph_)) users_[name].push_back(nullptr);
  }

  // Each has its nodes, from the first product to the second, and what they do to the scores.
  std::vector<Json> FindAll() {
    std::vector<Json> all;
    for (const Node& node : graph_.nodes) {
      const auto is_taken = [&](const Node* each) { return taken_.contains(each->name); };
      if (!Follow(node) || std::ranges::any_of(chain_, is_taken)) continue;
      for (const Node* each : chain_) taken_.insert(each->name);
      all.push_back(found_);
    }
    return all;
  }

 private:
  // Null for a constant, and for what is neither a plain tensor nor a number.
  Json ValueOf(const Argument& argument) const {
    return argument.kind == Argument::Kind::kNode ? values_.value(argument.text, Json()) : Json();
  }
  Json ValueOf(const Node& node) const { return values_.value(node.name, Json()); }

  // Routines compute in float32. In float16, a sum with a mask would round quite differently.
  static bool SuitsAttention(const Json& value) {
    return value.contains("sizes") && value["device"] == "cpu" &&
           (value["dtype"] == "float32" || value["dtype"] == "bfloat16");
  }

  std::optional<double> Constant(const Argument& argument) const {
    if (argument.kind == Argument::Kind::kInt) return static_cast<double>(argument.number);
    if (double real = 0; argument.kind == Argument::Kind::kCode && absl::SimpleAtod(argument.text, &real)) return real;
    if (argument.kind != Argument::Kind::kNode || users_.at(argument.text).size() > 1) return std::nullopt;
    const Node& node = *nodes_.at(argument.text);
    if (!IsOneOf(node, "full tensor") || !SuitsAttention(ValueOf(node)) || !ValueOf(node)["sizes"].empty() ||
        ValueOf(node)["requires_grad"] == true)
      return std::nullopt;
    return Constant(ArgumentOf(node, IsOneOf(node, "full") ? 1 : 0, "fill_value"));
  }

  Argument Last() const { return Argument::Reference(chain_.back()->name); }

  // The one node that uses the chain's end, if it keeps to floats.
  const Node* Next() const {
    const auto users = users_.find(chain_.back()->name);
    const Node* next = users != users_.end() && users->second.size() == 1 ? users->second[0] : nullptr;
    return next != nullptr && SuitsAttention(ValueOf(*next)) ? next : nullptr;
  }

  bool KeepsValues(const Node& node) const {
    if (ArgumentOf(node, 0, "input") != Last()) return false;
    if (IsOneOf(node, "to float type type_as contiguous")) return true;
    return IsOneOf(node, "dropout") &&
           (Constant(ArgumentOf(node, 1, "p")) == 0 || ArgumentOf(node, 2, "training") == Argument::Code("False"));
  }

  // What the node does with the chain's end and one other operand, if it has no more.
  std::optional<Argument> OtherOperand(const Node& node, bool commutes) const {
    if (node.args.size() != 2 || !node.kwargs.empty()) return std::nullopt;
    if (node.args[0] == Last()) return node.args[1];
    return commutes && !Mutates(node) ? std::optional(node.args[0]) : std::nullopt;
  }

  bool TakeScaling(const Node& node) {
    const bool divides = IsOneOf(node, "truediv itruediv div div_");
    const std::optional<Argument> factor = OtherOperand(node, !divides);
    if (!factor || !found_["masks"].empty() || (!divides && !IsOneOf(node, "mul imul mul_"))) return false;
    if (const std::optional<double> constant = Constant(*factor)) {
      if (ValueOf(*factor).is_object() && ValueOf(*factor)["dtype"] != "float32") return false;
      const double scale = found_["scale"];
      found_["scale"] = divides ? scale / *constant : scale * *constant;
      return std::isfinite(found_["scale"].get<double>());
    }
    found_["factors"].push_back({{"node", factor->text}, {"divides", divides}});
    return ValueOf(*factor) == "number";
  }

  bool TakeMask(const Node& node) {
    if (IsOneOf(node, "add iadd add_")) {
      const Argument mask = OtherOperand(node, /*commutes=*/true).value_or(Argument());
      found_["masks"].push_back({{"node", mask.text}});
      return SuitsAttention(ValueOf(mask)) && ValueOf(mask)["requires_grad"] == false;
    }
    const bool chooses = node.target == "torch.where";
    if (!chooses && !IsOneOf(node, "masked_fill masked_fill_")) return false;
    const Argument mask = ArgumentOf(node, chooses ? 0 : 1, "mask");
    const double fill = Constant(ArgumentOf(node, 2, chooses ? "other" : "value")).value_or(0);
    found_["masks"].push_back(
        {{"node", mask.text}, {"hides", !chooses}, {"fill", std::isinf(fill) ? Json() : Json(fill)}});
    return ArgumentOf(node, chooses ? 1 : 0, "input") == Last() && fill <= kHighestFill && ValueOf(mask).is_object() &&
           ValueOf(mask)["dtype"] == "bool" && ValueOf(mask)["device"] == "cpu";
  }

  bool TakeSoftmax(const Node& node, int64_t rank) const {
    const Argument dim = ArgumentOf(node, 1, "dim");
    return IsOneOf(node, "softmax") && (dim == Argument::Int(-1) || dim == Argument::Int(rank - 1));
  }

  bool Follow(const Node& start) {
    const std::optional<BatchedProduct> first = AsProduct(start);
    const Json scores = ValueOf(start);
    if (!first || !SuitsAttention(scores)) return false;
    chain_ = {&start};
    found_ = {{"scale", 1.0}, {"factors", Json::array()}, {"masks", Json::array()}, {"dtype", scores["dtype"]}};
    bool softened = false;
    for (const Node* node = Next(); node != nullptr; node = Next()) {
      if (const std::optional<BatchedProduct> second = AsProduct(*node)) {
        const bool fits = softened && second->left == Last() && !second->transposes;
        chain_.push_back(node);
        return fits && Complete(*first, second->right);
      }
      if (ValueOf(*node)["sizes"] != scores["sizes"]) return false;
      if (!softened && TakeSoftmax(*node, std::ssize(scores["sizes"]))) {
        softened = true;
      } else if (!KeepsValues(*node) && (softened || !(TakeScaling(*node) || TakeMask(*node)))) {
        return false;
      }
      chain_.push_back(node);
    }
    return false;
  }

  bool Complete(const BatchedProduct& first, const Argument& value) {
    const Json query = ValueOf(first.left), key = ValueOf(first.right), values = ValueOf(value);
    if (!std::ranges::all_of(std::array{query, key, values}, SuitsAttention)) return false;
    Json key_sizes = key["sizes"];
    const Json& query_sizes = query["sizes"];
    const size_t rank = query_sizes.size();
    if ((rank != 3 && rank != 4) || key_sizes.size() != rank) return false;
    if (!first.transposes) std::swap(key_sizes[rank - 2], key_sizes[rank - 1]);
    // A finite fill differs from a sum where it hides a whole row, and that is made good only for a lone mask.
    const Json& masks = found_["masks"];
    const auto is_finite_fill = [](const Json& mask) { return mask.value("fill", Json()).is_number(); };
    if (key_sizes != values["sizes"] || key_sizes.back() != query_sizes.back() || LeavesThreadsIdle(query_sizes) ||
        !std::equal(query_sizes.begin(), query_sizes.end() - 2, key_sizes.begin()) ||
        ValueOf(*chain_.back())["dtype"] != found_["dtype"] ||
        (masks.size() > 1 && std::ranges::any_of(masks, is_finite_fill)) || IsDisturbed())
      return false;
    found_.update({{"query", first.left.text},
                   {"key", first.right.text},
                   {"value", value.text},
                   {"key_is_turned", !first.transposes}});
    for (const Node* node : chain_) found_["nodes"].push_back(node->name);
    return true;
  }

  // The backward gives each head to one thread, where two products would share every head among all.
  bool LeavesThreadsIdle(const Json& sizes) const {
    int64_t heads = 1;
    for (size_t dim = 0; dim + 2 < sizes.size(); ++dim)
      heads *= sizes[dim].is_number() ? sizes[dim].get<int64_t>() : threads_;
    return ValueOf(*chain_.back())["requires_grad"] == true && 2 * heads <= threads_ && heads > 0;
  }

  // The operands are read where the chain ends, so nothing on the way may change them, or switch a mode.
  bool IsDisturbed() const {
    return std::any_of(chain_.front(), chain_.back(), [&](const Node& node) {
      // Modules pass `inplace` by its position.
      const bool in_place = node.target.starts_with("torch.nn.functional.") && node.args.size() > 1 &&
                            node.args.back() == Argument::Code("True");
      const bool harmless = !Mutates(node) && !in_place && node.target != "unknown" && !ValueOf(node).is_null();
      return !harmless && node.kind != Node::Kind::kInput && std::ranges::count(chain_, &node) == 0;
    });
  }

  const Graph graph_;
  const Json& values_;
  const int64_t threads_;
  std::map<std::string, const Node*> nodes_;
  std::map<std::string, std::vector<const Node*>> users_;  // Null stands for the graph's result.
  NodeSet taken_;
  std::vector<const Node*> chain_;
  Json found_;
};

}  // namespace

std::string FindWrittenAttention(const std::string& json, const Multipliers& multipliers) {
  const Json document = Json::parse(json);
  std::vector<Json> all = AttentionFinder(document).FindAll();
  // Where a library multiplies much faster, the two products are better left to it.
  std::erase_if(all, [&](const Json& each) {
    const DType dtype = DTypeNamed(each["dtype"].get<std::string>());
    return RankMultipliers(multipliers, dtype, /*skinny=*/false)[0] != Multiplier::kRoutine;
  });
  return Json(all).dump();
}

}  // namespace matchstick::compiler
