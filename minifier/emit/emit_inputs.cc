// Writes the statements that rebuild a case's inputs: their values, layouts, sharing and flags.
#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/types/span.h"
#include "minifier/case/values.h"
#include "minifier/emit/script_parts.h"

namespace matchstick {
namespace {

std::string SizesArguments(const Sizes& sizes) { return sizes.empty() ? "()" : absl::StrJoin(sizes, ", "); }

std::string ElementText(const std::string& element) {
  if (!absl::StrContains(element, "nan") && !absl::StrContains(element, "inf")) return element;
  return absl::StrCat(absl::EndsWith(element, "j") ? "complex(" : "float(", Quote(element), ")");
}

std::string NestedList(absl::Span<const std::string> elements, absl::Span<const int64_t> sizes) {
  if (sizes.empty()) return ElementText(elements[0]);
  const size_t step = elements.size() / sizes[0];
  std::vector<std::string> rows;
  for (size_t at = 0; at < elements.size(); at += step) {
    rows.push_back(NestedList(elements.subspan(at, step), sizes.subspan(1)));
  }
  return absl::StrCat("[", absl::StrJoin(rows, ", "), "]");
}

// The expression in a form that a method can be called on.
std::string Closed(const std::string& expression) {
  const bool arithmetic = !absl::EndsWith(expression, ")") && absl::StrContains(expression, ") ");
  return arithmetic ? absl::StrCat("(", expression, ")") : expression;
}

// Writes calls of torch's factories, with the keywords that differ from the factory's defaults.
class Factory {
 public:
  Factory(const Storage& storage, Sizes sizes, std::string default_float)
      : storage_(storage), sizes_(std::move(sizes)), default_float_(std::move(default_float)) {}

  std::string Write() const {
    const Fill& fill = storage_.fill;
    if (storage_.size == 0) return Make("zeros", SizesArguments(sizes_), default_float_);
    switch (fill.kind) {
      case Fill::Kind::kConstant:
        return Constant(fill.elements[0]);
      case Fill::Kind::kCounting:
        return Shaped(Computed("arange", absl::StrCat(storage_.size), "int64", ""));
      case Fill::Kind::kNormal:
        return Computed("randn", SizesArguments(sizes_), default_float_, Scale(fill.high));
      case Fill::Kind::kUniform:
        return Uniform(fill.low, fill.high);
      case Fill::Kind::kLiteral:
        if (storage_.size > kMaxLiteralElements) return Shaped(Repeated(RunsOf(fill.elements)));
        return Make("tensor", NestedList(fill.elements, sizes_), ImpliedDtype(fill.elements));
      case Fill::Kind::kRecorded:
      case Fill::Kind::kSampled:
        break;
    }
    return Shaped(Moved(absl::StrCat("load(", Quote(fill.blob), ", ", storage_.size, ", torch.", storage_.dtype, ")")));
  }

  std::string Zero() const { return Make("_efficientzerotensor", TupleText(sizes_), default_float_); }

 private:
  static std::string Scale(double factor) { return factor == 1 ? "" : absl::StrCat(" * ", FloatText(factor)); }

  std::string Make(const std::string& function, const std::string& arguments, const std::string& implied) const {
    return absl::StrCat("torch.", function, "(", arguments,
                        storage_.dtype == implied ? "" : ", dtype=torch." + storage_.dtype,
                        storage_.device == "cpu" ? "" : ", device=" + Quote(storage_.device), ")");
  }

  // The 8-bit floats and wide unsigned integers have hardly any kernels, so their values are made in another dtype.
  std::string Computed(const std::string& function, const std::string& arguments, const std::string& implied,
                       const std::string& arithmetic) const {
    const bool storage_only = (dtype_.kind == Dtype::Kind::kFloat && dtype_.bytes == 1) ||
                              (dtype_.kind == Dtype::Kind::kUnsigned && dtype_.bytes > 1);
    if (!storage_only) return Make(function, arguments, implied) + arithmetic;
    return absl::StrCat(Closed(Make(function, arguments, storage_.dtype) + arithmetic), ".to(torch.", storage_.dtype,
                        ")");
  }

  std::string Constant(const std::string& element) const {
    const bool zeros = element == "0" || element == "0.0" || element == "False";
    const bool ones = element == "1" || element == "1.0" || element == "True";
    if (zeros || ones) return Make(zeros ? "zeros" : "ones", SizesArguments(sizes_), default_float_);
    return Make("full", absl::StrCat(TupleText(sizes_), ", ", ElementText(element)), ImpliedDtype({element}));
  }

  std::string Repeated(const Runs& runs) const {
    const std::string values = NestedList(runs.elements, {std::ssize(runs.elements)});
    const std::string lengths = absl::StrCat("[", absl::StrJoin(runs.lengths, ", "), "]");
    const std::string dtype = storage_.dtype == ImpliedDtype(runs.elements) ? "" : ", dtype=torch." + storage_.dtype;
    // On the CPU, since the result's size is a computed value, which a simulated GPU does not have.
    return Moved(absl::StrCat("torch.tensor(", values, dtype, ").repeat_interleave(torch.tensor(", lengths, "))"));
  }

  std::string Moved(const std::string& on_cpu) const {
    return storage_.device == "cpu" ? on_cpu : absl::StrCat(on_cpu, ".to(", Quote(storage_.device), ")");
  }

  std::string Uniform(double low, double high) const {
    if (dtype_.inexact()) {
      const std::string shift = low == 0 ? "" : absl::StrCat(" + ", FloatText(low));
      return Computed("rand", SizesArguments(sizes_), default_float_,
                      Scale(ElementValue(absl::StrCat(high - low))) + shift);
    }
    return Computed("randint", absl::StrCat(std::llround(low), ", ", std::llround(high) + 1, ", ", TupleText(sizes_)),
                    "int64", "");
  }

  std::string ImpliedDtype(const std::vector<std::string>& elements) const {
    const std::string text = absl::StrJoin(elements, "");
    const auto any = [&](const char* letters) { return text.find_first_of(letters) != std::string::npos; };
    if (any("j")) return "";
    if (any("TF")) return any("0123456789") ? "" : "bool";
    return any(".en") ? default_float_ : "int64";
  }

  std::string Shaped(const std::string& flat) const {
    return sizes_.size() == 1 ? flat : absl::StrCat(flat, ".reshape(", SizesArguments(sizes_), ")");
  }

  const Storage& storage_;
  const Dtype& dtype_ = FindDtype(storage_.dtype);
  Sizes sizes_;
  std::string default_float_;
};

// `view` as a subscript of the contiguous `base`, if it is one.
std::optional<std::string> AsSlices(const Tensor& view, const Tensor& base) {
  if (view.sizes.size() != base.sizes.size() || view.sizes.empty() || CountElements(view.sizes) == 0) return {};
  const Sizes start = IndexOf(base, view.offset);
  std::vector<std::string> slices;
  for (size_t dim = 0; dim < view.sizes.size(); ++dim) {
    const int64_t step = view.strides[dim] / base.strides[dim];
    const int64_t last = start[dim] + (view.sizes[dim] - 1) * step;
    if (step == 0 || view.strides[dim] % base.strides[dim] != 0 || last >= base.sizes[dim]) return {};
    slices.push_back(absl::StrCat(start[dim] == 0 ? "" : absl::StrCat(start[dim]), ":",
                                  last + step >= base.sizes[dim] ? "" : absl::StrCat(last + 1),
                                  step == 1 ? "" : absl::StrCat(":", step)));
  }
  while (slices.size() > 1 && slices.back() == ":") slices.pop_back();
  return absl::StrCat("[", absl::StrJoin(slices, ", "), "]");
}

class InputsWriter {
 public:
  InputsWriter(const Case& subject, const std::map<std::string, std::string>& parameters, Scope& scope)
      : subject_(subject), parameters_(parameters), scope_(scope) {}

  InputsText Write() {
    std::vector<std::string> order;
    const auto add = [&](const Tensor& tensor, const Node* input, const std::string& wish) {
      if (!views_.contains(tensor.storage)) order.push_back(tensor.storage);
      if (Find(tensor) == nullptr) views_[tensor.storage].push_back({&tensor, input, scope_.Take(wish)});
    };
    for (const Call& call : subject_.calls) {
      for (const Node* input : Inputs(subject_.graph)) {
        const Value& value = call.values.at(input->name);
        if (value.is_tensor()) add(value.tensor, input, parameters_.at(input->name));
        for (const Tensor& part : value.parts) add(part, nullptr, parameters_.at(input->name) + "_part");
      }
    }
    for (const std::string& storage : order) WriteStorage(subject_.storages.at(storage), views_[storage]);
    for (const Call& call : subject_.calls) {
      std::vector<std::string>& arguments = text_.arguments.emplace_back();
      for (const Node* input : Inputs(subject_.graph)) {
        const Value& value = call.values.at(input->name);
        arguments.push_back(value.is_tensor()     ? Find(value.tensor)->variable
                            : value.is_subclass() ? Subclass(value, *input)
                                                  : value.code);
      }
    }
    return text_;
  }

 private:
  struct View {
    const Tensor* tensor;
    const Node* input;
    std::string variable;
  };

  const View* Find(const Tensor& tensor) {
    for (const View& view : views_[tensor.storage]) {
      if (*view.tensor == tensor) return &view;
    }
    return nullptr;
  }

  std::string Subclass(const Value& value, const Node& input) {
    for (const auto& [known, variable] : subclasses_) {
      if (*known == value) return variable;
    }
    std::vector<std::pair<std::string, std::string>> parts;
    for (const Tensor& part : value.parts) parts.emplace_back(absl::StrCat("$", parts.size()), Find(part)->variable);
    const View view = {&value.tensor, &input, scope_.Take(parameters_.at(input.name))};
    Finish(view, absl::StrReplaceAll(value.code, parts));
    return subclasses_.emplace_back(&value, view.variable).second;
  }

  void Assign(const std::string& variable, const std::string& expression) {
    text_.statements.push_back(absl::StrCat(variable, " = ", expression));
  }

  void WriteStorage(const Storage& storage, const std::vector<View>& views) {
    text_.seeded |= storage.fill.kind == Fill::Kind::kNormal || storage.fill.kind == Fill::Kind::kUniform;
    const Tensor& first = *views[0].tensor;
    if (first.zero) {
      for (const View& view : views) Finish(view, Factory(storage, view.tensor->sizes, default_float_).Zero());
      return;
    }
    if (views.size() == 1 && Covers(first, storage)) return WriteWhole(storage, views[0]);

    // Views are taken of the input that spans the storage, if there is one: AOTAutograd looks at `_base`.
    const auto owner = std::find_if(views.begin(), views.end(), [&](const View& view) {
      const Tensor& tensor = *view.tensor;
      return Covers(tensor, storage) && IsContiguous(tensor) && !tensor.negated && !tensor.conjugated;
    });
    const Tensor flat = {.dtype = storage.dtype, .sizes = {storage.size}, .strides = {1}};
    const View base = owner != views.end() ? *owner : View{&flat, nullptr, scope_.Take(views[0].variable + "_base")};
    WriteWhole(storage, base);
    for (const View& view : views) {
      if (view.tensor != base.tensor) Finish(view, ViewOf(*view.tensor, base), /*inherits=*/base.tensor->requires_grad);
    }
  }

  void WriteWhole(const Storage& storage, const View& view) {
    const Tensor& tensor = *view.tensor;
    const Sizes order = DenseOrder(tensor).value_or(Sizes());
    Sizes stored(order.size());
    Sizes inverse(order.size());
    for (size_t i = 0; i < order.size(); ++i) {
      stored[i] = tensor.sizes[order[i]];
      inverse[order[i]] = static_cast<int64_t>(i);
    }
    std::string expression = Factory(storage, stored, default_float_).Write();
    if (!IsContiguous(tensor)) {
      expression = Closed(expression) +
                   (order.size() == 2 ? ".t()" : absl::StrCat(".permute(", absl::StrJoin(inverse, ", "), ")"));
    }
    if (!storage.fill.spots.empty()) {
      Assign(view.variable, expression);
      for (const auto& [position, element] : storage.fill.spots) {
        Assign(absl::StrCat(view.variable, "[", SizesArguments(IndexOf(tensor, position)), "]"), ElementText(element));
      }
      expression = view.variable;
    }
    Finish(view, expression);
  }

  static std::string ViewOf(const Tensor& tensor, const View& base) {
    std::string expression = base.variable;
    if (base.tensor->requires_grad && !tensor.requires_grad) expression += ".detach()";
    if (tensor.dtype != base.tensor->dtype) {
      absl::StrAppend(&expression, ".view(-1).view(torch.", tensor.dtype, ")");
    } else if (const std::optional<std::string> slices = AsSlices(tensor, *base.tensor)) {
      return expression + *slices;
    }
    return absl::StrCat(expression, ".as_strided(", TupleText(tensor.sizes), ", ", TupleText(tensor.strides),
                        tensor.offset == 0 ? "" : absl::StrCat(", ", tensor.offset), ")");
  }

  // Gives the tensor its flags and its variable. One that `inherits` is a view of a tensor that requires grad.
  void Finish(const View& view, std::string expression, bool inherits = false) {
    const Tensor& tensor = *view.tensor;
    if (tensor.negated) expression = absl::StrCat("torch._neg_view(", expression, ")");
    if (tensor.conjugated) expression = Closed(expression) + ".conj()";
    const bool collects = tensor.requires_grad && !inherits;
    if (tensor.parameter) {
      expression =
          absl::StrCat("torch.nn.Parameter(", expression, tensor.requires_grad ? ")" : ", requires_grad=False)");
    } else if (collects) {
      expression = Closed(expression) + ".requires_grad_()";
    }
    if (collects) text_.leaves.push_back(tensor.leaf ? view.variable : scope_.Take(view.variable + "_leaf"));
    if (collects && !tensor.leaf) {
      Assign(text_.leaves.back(), expression);
      expression = text_.leaves.back() + ".clone()";
    }
    if (tensor.inference) {
      Append(text_.statements,
             {"with torch.inference_mode():", absl::StrCat("    ", view.variable, " = ", expression)});
    } else if (expression != view.variable) {
      Assign(view.variable, expression);
    }
    if (view.input == nullptr) return;
    text_.tensors.push_back(view.variable);
    if (subject_.marks_dynamic) MarkDynamic(view);
  }

  void MarkDynamic(const View& view) {
    Lines named;
    for (size_t dim = 0; dim < std::min(view.input->symbols.size(), view.tensor->sizes.size()); ++dim) {
      const std::string& symbol = view.input->symbols[dim];
      if (IsExportDim(symbol)) {
        named.push_back(absl::StrCat(dim, ": ", symbol));
      } else if (!symbol.empty()) {
        text_.statements.push_back(absl::StrCat("torch._dynamo.", symbol == "marked" ? "" : "maybe_", "mark_dynamic(",
                                                view.variable, ", ", dim, ")"));
      }
    }
    if (!named.empty()) Assign(view.variable + ".dims", absl::StrCat("{", absl::StrJoin(named, ", "), "}"));
  }

  const Case& subject_;
  const std::map<std::string, std::string>& parameters_;
  Scope& scope_;
  const std::string default_float_ =
      std::ranges::count(subject_.settings, "torch.set_default_dtype", &Setting::name) == 0 ? "float32" : "";
  std::map<std::string, std::vector<View>> views_;
  std::vector<std::pair<const Value*, std::string>> subclasses_;
  InputsText text_;
};

}  // namespace

InputsText EmitInputs(const Case& subject, const std::map<std::string, std::string>& parameters, Scope& scope) {
  return InputsWriter(subject, parameters, scope).Write();
}

}  // namespace matchstick
