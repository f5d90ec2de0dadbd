#include "compiler/codegen/source.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "ir/dtype.h"
#include "support/document.h"

namespace matchstick::compiler {
namespace {

constexpr size_t kOpsInName = 3;

std::string ConstantText(const Instruction& constant) {
  if (constant.dtype == DType::kBool) return constant.bits != 0 ? "true" : "false";
  const std::string type = RegisterType(constant.dtype);
  if (constant.bits == INT64_MIN && !IsFloating(constant.dtype)) return "i64(1ull << 63)";
  if (!IsFloating(constant.dtype))
    return type == "i32" && constant.bits >= 0 ? absl::StrCat(constant.bits)
                                               : absl::StrCat(type, "(", constant.bits, ")");
  const double real = RealOf(constant);
  if (!std::isfinite(real))
    return absl::StrCat(type, std::isnan(real) ? "(not_a_number())" : (real < 0 ? "(-infinity())" : "(infinity())"));
  const std::string text = type == "f32" ? RealText(static_cast<float>(real)) + "f" : RealText(real);
  return std::signbit(real) ? absl::StrCat("(", text, ")") : text;
}

}  // namespace

std::string MemoryType(DType dtype) {
  if (dtype == DType::kBool || dtype == DType::kBFloat16) return dtype == DType::kBool ? "flag" : "bf16";
  return absl::StrCat(IsFloating(dtype) ? "f" : (dtype == DType::kUInt8 ? "u" : "i"), 8 * ItemSize(dtype));
}

std::string RegisterType(DType dtype) { return dtype == DType::kBool ? "bool" : MemoryType(Widened(dtype)); }

std::string Narrowing(DType dtype) {
  return Widened(dtype) == dtype ? "" : (IsFloating(dtype) ? "round_" : "wrap_") + MemoryType(dtype);
}

Source::Source(const Kernel& kernel) : kernel_(kernel) {
  const std::set<int> stored = kernel.Stored();
  std::array<int, 2> counts = {};
  for (const Instruction& instruction : kernel.code) {
    if (!instruction.accesses() || std::ranges::count(buffers_, instruction.buffer) > 0) continue;
    const bool written = stored.contains(instruction.buffer);
    buffers_.push_back(instruction.buffer);
    pointers_.push_back({absl::StrCat(written ? "out" : "in", counts[written]++),
                         absl::StrCat(written ? "" : "const ", MemoryType(instruction.dtype), "*")});
  }
}

void Source::Close() {
  --depth_;
  Line("}");
}

std::string Source::Name(int instruction) const {
  return kernel_.code[instruction].op == Op::kConstant ? ConstantText(kernel_.code[instruction])
                                                       : absl::StrCat("v", instruction);
}

Source::Spelling Source::Plain(int lane_axis) const {
  return {[this](int instruction) { return Name(instruction); },
          [lane_axis](int axis) {
            return axis == lane_axis ? absl::StrCat("(i", axis, " + lane)") : absl::StrCat("i", axis);
          }};
}

std::string Source::Index(const Expr& index, const Spelling& spelling) {
  return Format(index, [&](const Atom& atom) -> std::string {
    if (atom.kind == Atom::Kind::kAxis) return spelling.axis(atom.id);
    if (atom.kind == Atom::Kind::kValue) return spelling.value(atom.id);
    if (atom.kind == Atom::Kind::kSize) {
      const Expr size = Expr::Size(atom.id, atom.left.constant());
      if (std::ranges::count(sizes_, size) == 0) sizes_.push_back(size);
      return absl::StrCat("s", std::ranges::find(sizes_, size) - sizes_.begin());
    }
    const std::string left = Index(atom.left, spelling);
    const std::string right = Index(atom.right, spelling);
    if (atom.kind != Atom::Kind::kQuotient)
      return absl::StrCat(atom.kind == Atom::Kind::kMin ? "least(" : "greatest(", left, ", ", right, ")");
    if (!NeverNegative(atom.left) || !NeverNegative(atom.right))
      return absl::StrCat("floor_div(", left, ", ", right, ")");
    return absl::StrCat("(", AsOperand(atom.left, left), " / ", AsOperand(atom.right, right), ")");
  });
}

std::string Source::Element(const Instruction& access, const Spelling& spelling) {
  return absl::StrCat(pointers_[std::ranges::find(buffers_, access.buffer) - buffers_.begin()].name, "[",
                      Index(access.index, spelling), "]");
}

std::string Source::Scalar(const Instruction& instruction, const Spelling& spelling) {
  std::vector<std::string> operands(instruction.operands.size());
  std::ranges::transform(instruction.operands, operands.begin(), spelling.value);
  switch (instruction.op) {
    case Op::kIndex:
      return absl::StrCat(RegisterType(instruction.dtype), "(", Index(instruction.index, spelling), ")");
    case Op::kLoad: {
      const std::string element = Element(instruction, spelling);
      return MemoryType(instruction.dtype) == RegisterType(instruction.dtype) ? element
                                                                              : absl::StrCat("read(", element, ")");
    }
    case Op::kChecked:
      return absl::StrCat("checked(", operands[0], ", ", Index(instruction.index, spelling), ", ", instruction.bits,
                          ", errors)");
    case Op::kCast: {
      const std::string type = RegisterType(instruction.dtype);
      const std::string wide = type == RegisterType(kernel_.code[instruction.operands[0]].dtype)
                                   ? operands[0]
                                   : absl::StrCat(type, "(", operands[0], ")");
      return Narrowing(instruction.dtype).empty() ? wide : absl::StrCat(Narrowing(instruction.dtype), "(", wide, ")");
    }
    case Op::kSelect:
      return absl::StrCat(operands[0], " ? ", operands[1], " : ", operands[2]);
    case Op::kOperator:
      return operands.size() == 1 ? instruction.name + operands[0]
                                  : absl::StrCat(operands[0], " ", instruction.name, " ", operands[1]);
    default:
      return absl::StrCat(instruction.name, "(", absl::StrJoin(operands, ", "),
                          instruction.can_fail() ? ", errors)" : ")");
  }
}

void Source::Decode(const std::string& flat, const std::vector<int>& axes, int64_t step, const std::string& last) {
  Exprs counts;
  for (const int axis : axes) counts.push_back(Steps(axis, axis == axes.back() ? step : 1));
  for (size_t i = 0; i < axes.size(); ++i) {
    const Expr inner = Product(std::span(counts).subspan(i + 1));
    const bool innermost = i + 1 == axes.size();
    Line("const Index ", innermost && !last.empty() ? last : absl::StrCat("i", axes[i]), " = ", flat,
         inner == 1 ? "" : " / " + Factor(inner), i == 0 ? "" : " % " + Factor(counts[i]),
         innermost && step > 1 ? absl::StrCat(" * ", step) : "", ";");
  }
}

std::string Source::Accumulator(const Instruction& reduction, bool is_long) {
  if (reduction.op == Op::kSum) return is_long && IsFloating(reduction.dtype) ? "LongSum" : "Sum";
  return reduction.op == Op::kProduct ? "Product" : (reduction.op == Op::kMaximum ? "Maximum" : "Minimum");
}

Instruction Source::StepOf(const Instruction& running, int total) {
  const Op op = absl::ascii_isalpha(running.name[0]) ? Op::kFunction : Op::kOperator;
  return {.op = op, .dtype = running.dtype, .operands = {total, running.operands[0]}, .name = running.name};
}

std::string Source::Identity(const Instruction& reduction) {
  const bool rises = reduction.op == Op::kMaximum || reduction.name == "maximum" || reduction.name == "log_add_exp";
  const bool extreme = rises || reduction.op == Op::kMinimum || reduction.name == "minimum";
  const bool multiplies = reduction.op == Op::kProduct || reduction.name == "*";
  if (IsFloating(reduction.dtype)) {
    const double real = extreme ? (rises ? -HUGE_VAL : HUGE_VAL) : static_cast<double>(multiplies);
    return ConstantText({.dtype = reduction.dtype, .bits = std::bit_cast<int64_t>(real)});
  }
  const int64_t largest = reduction.dtype == DType::kInt32 ? INT32_MAX : INT64_MAX;
  return ConstantText({.dtype = reduction.dtype,
                       .bits = extreme ? (rises ? -largest - 1 : largest) : static_cast<int64_t>(multiplies)});
}

Launch Source::Finish(const std::string& text) const {
  std::vector<std::string> words;
  for (const std::string& op : kernel_.ops) {
    absl::string_view word = op;
    word = word.substr(0, word.rfind('.'));
    word.remove_prefix(word.rfind('.') + 1);
    while (absl::ConsumePrefix(&word, "_") || absl::ConsumePrefix(&word, "native_") ||
           absl::ConsumeSuffix(&word, "_")) {
    }
    if (std::ranges::count(words, word) == 0 && words.size() < kOpsInName) words.emplace_back(word);
  }
  Launch launch = {.name = absl::StrCat(absl::StrJoin(words, "_"), "_", Digest(text).substr(0, 12)),
                   .buffers = buffers_,
                   .sizes = sizes_,
                   .device = kernel_.device};
  launch.source =
      absl::StrCat("// ", absl::StrJoin(kernel_.ops, ", "), "\n", absl::StrReplaceAll(text, {{"NAME", launch.name}}));
  return launch;
}

std::vector<bool> VariesAlong(const Kernel& kernel, int axis) {
  std::vector<bool> varies(kernel.code.size());
  for (size_t i = 0; axis >= 0 && i < kernel.code.size(); ++i) {
    const Instruction& instruction = kernel.code[i];
    varies[i] = instruction.reduces()
                    ? !kernel.axes[axis].reduced
                    : Mentions(instruction.index, Atom::Kind::kAxis, axis) ||
                          std::ranges::any_of(Inputs(instruction), [&](int input) { return varies[input]; });
  }
  return varies;
}

std::optional<Expr> StrideAlong(const Kernel& kernel, const Instruction& instruction, int axis,
                                const std::vector<bool>& varies) {
  const auto indirect = [&](const Atom& atom) { return atom.kind == Atom::Kind::kValue && varies[atom.id]; };
  return AnyAtom(instruction.index, indirect) ? std::nullopt
                                              : Coefficient(instruction.index, *kernel.Variable(axis).atom());
}

}  // namespace matchstick::compiler
