#include "compiler/driver/declared_graph.h"

#include <algorithm>
#include <utility>

#include "compiler/errors.h"
#include "ir/graph_json.h"
#include "nlohmann/json.hpp"

namespace matchstick::compiler {
namespace {

using Json = nlohmann::json;

struct DeclaredGraph {
  Graph graph;
  Json values;   // By node.
  Json effects;  // By node, for those that have any.
  std::vector<std::string> inputs;
};

// PyTorch's size expressions, in our symbols. One is an integer, a name, or an operator and its operands in a list.
class Vocabulary {
 public:
  std::optional<Expr> Known(const Json& size) const {
    if (size.is_number_integer()) return size.get<int64_t>();
    if (const auto found = meanings_.find(size); found != meanings_.end()) return found->second;
    if (!size.is_array()) return std::nullopt;
    std::optional<Expr> result = Known(size[1]);
    for (size_t i = 2; result && i < size.size(); ++i) {
      const std::optional<Expr> next = Known(size[i]);
      result = next && (*next != 0 || (size[0] != "//" && size[0] != "%"))
                   ? std::optional(Combined(size[0], *result, *next))
                   : std::nullopt;
    }
    return result;
  }

  void Learn(const Json& size, const Expr& meaning) { meanings_.try_emplace(size, meaning); }

  // What cannot be worked out beforehand is learnt from the op's real result.
  Fake Described(const Json& value, Shapes& shapes, bool& learns) {
    const auto number = [&](const Json& size, bool of_tensor) {
      try {
        if (const std::optional<Expr> known = Known(size)) return of_tensor ? shapes.AsSize(*known) : *known;
      } catch (const Unsupported&) {  // NOLINT(bugprone-empty-catch): it gets a symbol of its own below.
      }
      learns = true;
      return meanings_[size] = shapes.NewUnbacked(of_tensor ? 0 : INT64_MIN / 2);
    };
    Fake fake;
    if (value.is_array()) {
      fake.kind = Fake::Kind::kList;
      for (const Json& item : value) fake.items.push_back(Described(item, shapes, learns));
    } else if (value.contains("int")) {
      fake = Fake::Of(number(value["int"], false));
    } else if (value.contains("sizes")) {
      FakeTensor tensor = {.dtype = DTypeNamed(value["dtype"].get<std::string>()),
                           .device = DeviceNamed(value["device"].get<std::string>())};
      for (const Json& size : value["sizes"]) tensor.sizes.push_back(number(size, true));
      tensor.opaque = !value.contains("order") || !IsLowered(tensor.dtype);
      tensor.strides = DenseStrides(tensor.sizes, value.value("order", PlainOrder(tensor.rank())));
      fake = Fake::Of(std::move(tensor));
    } else if (!value.is_null()) {
      fake.kind = Fake::Kind::kObject;
    }
    return fake;
  }

  bool Agrees(const Json& value, const Fake& ours, const Shapes& shapes) const {
    if (value.is_array() && ours.kind == Fake::Kind::kList) {
      return std::ranges::equal(value, ours.items,
                                [&](const Json& item, const Fake& own) { return Agrees(item, own, shapes); });
    }
    if (!value.contains("sizes") || ours.kind != Fake::Kind::kTensor || ours.tensor.opaque) return true;
    // In mixed precision, some of PyTorch's fake kernels give another float than its real ones, which our rules follow.
    const DType traced = DTypeNamed(value["dtype"].get<std::string>());
    return (traced == ours.tensor.dtype || (IsFloating(traced) && IsFloating(ours.tensor.dtype))) &&
           std::ranges::equal(value["sizes"], ours.tensor.sizes, [&](const Json& size, const Expr& own) {
             const std::optional<Expr> known = Known(size);
             return !known || !shapes.IsBacked(*known - own) || shapes.Hint(*known - own) == 0;
           });
  }

 private:
  static Expr Combined(const Json& op, const Expr& left, const Expr& right) {
    if (op == "+" || op == "*") return op == "+" ? left + right : left * right;
    if (op == "//" || op == "%") return op == "//" ? FloorDiv(left, right) : Mod(left, right);
    return op == "min" ? Min(left, right) : Max(left, right);
  }

  std::map<Json, Expr> meanings_;
};

Effects EffectsFrom(const Json& json) {
  return {json.value("writes", std::vector<int>()), json.value("aliases", -1), json.value("ordered", false),
          json.value("host", -1)};
}

std::vector<Argument> Replay(const DeclaredGraph& declared, Vocabulary& vocabulary, Builder& builder,
                             const std::vector<Argument>& inputs) {
  Shapes& shapes = builder.graph().shapes();
  std::unordered_map<std::string, Argument> renamed;
  const auto rename = [&](Argument& argument) {
    if (argument.kind == Argument::Kind::kNode) argument = renamed.at(argument.text);
  };
  for (size_t i = 0; i < inputs.size(); ++i) renamed[declared.inputs.at(i)] = inputs[i];
  for (Node node : declared.graph.nodes) {
    if (node.kind == Node::Kind::kInput) continue;
    RewriteArguments(node, rename);
    // Our strides need not be those that PyTorch traced with, and a functional graph cannot tell a view from a copy.
    if (const std::string op = ShortName(node.target); op == "view.default" || op == "_unsafe_view.default")
      node.target = std::string(kAten) + "reshape.default";
    const Json& value = declared.values[node.name];
    const auto describe = [&] {
      Description description = {.effects = EffectsFrom(declared.effects.value(node.name, Json::object()))};
      description.value = vocabulary.Described(value, shapes, description.effects.ordered);
      return description;
    };
    renamed[node.name] =
        builder.Add(node, {describe, [&](const Fake& ours) { return vocabulary.Agrees(value, ours, shapes); }});
  }
  Argument result = declared.graph.result;
  RewriteArguments(result, rename);
  return result.items;
}

}  // namespace

std::function<Tracing()> ReadDeclaredGraph(const std::string& json) {
  Json document = Json::parse(json);
  auto declared = std::make_shared<DeclaredGraph>(
      DeclaredGraph{document["graph"], std::move(document["values"]), std::move(document["effects"])});
  for (const Node* input : Inputs(declared->graph)) declared->inputs.push_back(input->name);
  const size_t fixed_results = document["fixed_results"];
  const bool reads_storage = std::ranges::any_of(
      declared->graph.nodes, [](const Node& node) { return OpName(node).starts_with("as_strided"); });

  return [declared, fixed_results, reads_storage] {
    const auto vocabulary = std::make_shared<Vocabulary>();
    const auto size_of = [declared](int input, int dim) {
      const Json& value = std::as_const(declared->values)[declared->inputs.at(input)];
      if (!value.contains(dim < 0 ? "int" : "sizes")) return Json(0);
      return dim < 0 ? value["int"] : (dim < std::ssize(value["sizes"]) ? value["sizes"][dim] : Json(0));
    };
    return Tracing{
        .foreknowledge = {
            .names = declared->inputs,
            .is_symbolic = [=](int input, int dim) { return !size_of(input, dim).is_number(); },
            .known = [=](int input, int dim) { return vocabulary->Known(size_of(input, dim)); },
            .bound = [=](int input, int dim, const Expr& expr) { vocabulary->Learn(size_of(input, dim), expr); }},
        .trace = [=](Builder& builder, const std::vector<Argument>& inputs) {
          builder.graph().context().reads_storage = reads_storage;
          builder.graph().context().fixed_results = fixed_results;
          return Replay(*declared, *vocabulary, builder, inputs);
        }};
  };
}

}  // namespace matchstick::compiler
