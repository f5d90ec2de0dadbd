// Writes what a script does with the compiled function: its inputs, its calls, their backward, and what is compared.
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "ir/dtype.h"
#include "minifier/case/values.h"
#include "minifier/emit/script_parts.h"

namespace matchstick {
namespace {

constexpr const char* kForwardMode = "torch.autograd.forward_ad";

class CallsWriter {
 public:
  CallsWriter(const Case& subject, const GraphText& graph, Scope& scope, bool measured)
      : subject_(subject),
        graph_(graph),
        scope_(scope),
        measured_(measured),
        inputs_(EmitInputs(subject, graph.variables, scope)) {}

  CallsText Write(const std::string& function) {
    CallsText text = {.inputs = inputs_.statements};
    text.seeded = inputs_.seeded || (HasBackward(subject_) && !subject_.unit_gradients);
    for (size_t i = 0; i < subject_.calls.size(); ++i) {
      Append(text.calls, subject_.calls[i].setup);
      Append(text.calls, WriteCall(subject_.calls[i], function, inputs_.arguments[i]));
    }
    if (subject_.catches || aspect() == Aspect::kException) {
      Lines guarded = {"try:"};
      Append(guarded, Indented(text.calls));
      Append(guarded, aspect() == Aspect::kException
                          ? Lines{"except Exception as error:", "    return type(error).__name__"}
                          : Lines{"except Exception:", "    pass"});
      text.calls = std::move(guarded);
    }
    text.ending = Return();
    return text;
  }

 private:
  Aspect aspect() const { return subject_.aspect; }

  bool ComparesOutputs() const {
    if (!subject_.expression.empty()) return subject_.expression.find("$out") != std::string::npos;
    return aspect() == Aspect::kOutputs || aspect() == Aspect::kAliasing || aspect() == Aspect::kStrides ||
           aspect() == Aspect::kTangents;
  }

  std::string Expression() const {
    std::vector<std::pair<std::string, std::string>> names = {
        {"$out", latest_.size() == 1 ? latest_[0] : TupleText(latest_)}};
    const Lines& arguments = inputs_.arguments.back();
    for (size_t i = 0; i < arguments.size(); ++i) names.emplace_back(absl::StrCat("$", i), arguments[i]);
    return absl::StrReplaceAll(subject_.expression, names);
  }

  Lines Return() const {
    if (aspect() == Aspect::kException) return {R"(return "no exception")"};
    if (!subject_.expression.empty()) return {"return " + Expression()};
    Lines results;
    if (aspect() == Aspect::kInputs || aspect() == Aspect::kAliasing) results = inputs_.tensors;
    Append(results, outputs_);
    if (aspect() == Aspect::kGradients || aspect() == Aspect::kActivations) {
      for (const std::string& tensor : aspect() == Aspect::kGradients ? inputs_.leaves : retained_)
        results.push_back(tensor + ".grad");
    }
    if (aspect() != Aspect::kAliasing && aspect() != Aspect::kStrides) {
      for (std::string& result : results)
        result = HasSubclasses(subject_) ? absl::StrCat("unwrapped(", result, ")") : result;
      return {"return " + (results.empty() ? "()" : absl::StrJoin(results, ", "))};
    }
    if (aspect() == Aspect::kStrides && results.size() == 1) return {absl::StrCat("return ", results[0], ".stride()")};
    const std::string tensors = absl::StrCat("tensors = [t for t in torch.utils._pytree.tree_leaves(",
                                             TupleText(results), ") if torch.is_tensor(t)]");
    if (aspect() == Aspect::kStrides) return {tensors, "return [t.stride() for t in tensors]"};
    return {tensors, "storages = [t.untyped_storage().data_ptr() for t in tensors]",
            "return [storages.index(storage) for storage in storages]"};
  }

  Lines WriteCall(const Call& call, const std::string& function, Lines arguments) {
    const Lines outputs = Outputs(subject_.graph);
    const std::vector<const Node*> inputs = Inputs(subject_.graph);
    Lines variables;
    Lines losses;
    Lines before_backward;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (call.overwritten.contains(inputs[i]->name)) before_backward.push_back(Overwriting(arguments[i]));
      const Value& value = call.values.at(inputs[i]->name);
      if (call.forward_mode && value.is_tensor() && FindDtype(value.tensor.dtype).inexact())
        arguments[i] =
            absl::StrCat(kForwardMode, ".make_dual(", arguments[i], ", torch.randn_like(", arguments[i], "))");
    }
    for (const std::string& output : outputs) {
      const bool differentiated = call.backward && subject_.differentiated.contains(output);
      const bool used = differentiated || call.overwritten.contains(output) || call.retained.contains(output);
      const auto named = graph_.variables.find(output);
      const std::string wish = outputs.size() == 1 || named == graph_.variables.end() ? "out" : named->second;
      variables.push_back(ComparesOutputs() || used ? scope_.Take(wish) : "_");
      if (differentiated) losses.push_back(measured_ ? variables.back() : Loss(variables.back()));
      if (call.overwritten.contains(output)) before_backward.push_back(Overwriting(variables.back()));
      if (call.retained.contains(output))
        before_backward.push_back(retained_.emplace_back(variables.back()) + ".retain_grad()");
    }
    if (ComparesOutputs()) Append(outputs_, latest_ = variables);

    const std::string expression = absl::StrCat(function, "(", absl::StrJoin(arguments, ", "), ")");
    const bool named = !variables.empty() && (ComparesOutputs() || !losses.empty());
    Lines lines = {named ? absl::StrCat(absl::StrJoin(variables, ", "), " = ", expression) : expression};
    for (const std::string& variable : aspect() == Aspect::kTangents && named ? variables : Lines()) {
      lines.push_back(absl::StrCat(variable, " = torch.utils._pytree.tree_map_only(torch.Tensor, lambda t: ",
                                   kForwardMode, ".unpack_dual(t).tangent, ", variable, ")"));
    }
    Lines modes = call.modes;
    if (call.forward_mode) modes.push_back(absl::StrCat(kForwardMode, ".dual_level()"));
    if (!modes.empty()) {
      lines = Indented(lines);
      lines.insert(lines.begin(), absl::StrCat("with ", absl::StrJoin(modes, ", "), ":"));
    }
    Append(lines, before_backward);
    if (losses.empty()) return lines;
    for (const BackwardPass pass : call.passes.empty() ? std::vector{BackwardPass::kPlain} : call.passes)
      Append(lines, Backward(losses, pass));
    return lines;
  }

  static std::string Overwriting(const std::string& variable) {
    return variable + ".detach().mul_(1)  # The program changes it in place here.";
  }

  Lines Backward(const Lines& losses, BackwardPass pass) const {
    const std::string all = losses.size() == 1 ? losses[0] : absl::StrCat("[", absl::StrJoin(losses, ", "), "]");
    if (measured_ && losses.size() == 1) return {absl::StrCat(all, ".backward(torch.ones_like(", all, "))")};
    if (measured_) return {"outputs = " + all, "torch.autograd.backward(outputs, list(map(torch.ones_like, outputs)))"};
    if (pass == BackwardPass::kDifferentiable) {
      return {absl::StrCat("gradients = torch.autograd.grad(", all, ", [", absl::StrJoin(inputs_.leaves, ", "),
                           "], create_graph=True, allow_unused=True)"),
              "sum(g.square().sum() for g in gradients if g is not None).backward()"};
    }
    const bool retains = pass == BackwardPass::kRetained;
    if (losses.size() == 1) return {absl::StrCat(all, ".backward(", retains ? "retain_graph=True" : "", ")")};
    return {absl::StrCat("torch.autograd.backward(", all, retains ? ", retain_graph=True" : "", ")")};
  }

  std::string Loss(const std::string& variable) const {
    const bool on_cpu =
        std::ranges::all_of(subject_.storages, [](auto& entry) { return entry.second.device == "cpu"; });
    const std::string sum = subject_.complex_loss ? ".sum().real" : ".sum()";
    if (subject_.unit_gradients) return variable + sum;
    // A subclass may refuse to meet a plain tensor.
    if (HasSubclasses(subject_)) return absl::StrCat("(", variable, " * ", variable, ".detach().cos())", sum);
    // Not randn_like, whose values would follow the strides, which may differ between compiled and eager.
    return absl::StrCat("(", variable, " * torch.randn(", variable, ".shape",
                        on_cpu ? "" : absl::StrCat(", device=", variable, ".device"), "))", sum);
  }

  const Case& subject_;
  const GraphText& graph_;
  Scope& scope_;
  const bool measured_;
  InputsText inputs_;
  Lines outputs_;  // The variables of those that are compared, in all calls and in the latest.
  Lines latest_;
  Lines retained_;
};

}  // namespace

CallsText EmitCalls(const Case& subject, const GraphText& graph, const std::string& function, Scope& scope,
                    bool measured) {
  return CallsWriter(subject, graph, scope, measured).Write(function);
}

}  // namespace matchstick
