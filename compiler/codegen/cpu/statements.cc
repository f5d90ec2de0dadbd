#include "compiler/codegen/cpu/statements.h"

#include <algorithm>

#include "absl/strings/str_join.h"

namespace matchstick::compiler {

Statements::Statements(const Kernel& kernel, Source& source, bool vectorised)
    : kernel_(kernel),
      source_(source),
      axis_(vectorised ? static_cast<int>(kernel.axes.size()) - 1 : -1),
      varies_(VariesAlong(kernel, axis_)) {
  if (axis_ < 0) return;
  int widest = 4;
  for (size_t i = 0; i < kernel.code.size(); ++i) {
    if (varies_[i] || kernel.code[i].reduces()) widest = std::max(widest, ItemSize(kernel.code[i].dtype));
  }
  lanes_ = isa_.bytes / widest;
  ragged_ = !DivideExactly(source.End(axis_), lanes_);
}

std::string Statements::VectorType(DType dtype) {
  const std::string lane = dtype == DType::kBool ? "i32" : RegisterType(dtype);
  std::string type = absl::StrCat(lane, "x", lanes_);
  declarations_.insert(absl::StrCat("using ", type, " = Vector<", lane, ", ", lanes_, ">;"));
  return type;
}

std::string Statements::Spread(const std::string& number, DType dtype) {
  return absl::StrCat("splat<", VectorType(dtype), ">(", dtype == DType::kBool ? "-" : "", number, ")");
}

std::string Statements::Spread(int instruction) {
  return varies_[instruction] ? source_.Name(instruction)
                              : Spread(source_.Name(instruction), kernel_.code[instruction].dtype);
}

Source::Spelling Statements::InLane() const {
  return {[this](int i) {
            if (!varies_[i]) return source_.Name(i);
            return absl::StrCat(kernel_.code[i].dtype == DType::kBool ? "bool(v" : "v", i,
                                kernel_.code[i].dtype == DType::kBool ? "[lane])" : "[lane]");
          },
          source_.Plain(axis_).axis};
}

std::string Statements::OverLanes() const {
  return absl::StrCat("for (int lane = 0; lane < ", ragged_ ? "n" : absl::StrCat(lanes_), "; ++lane) ");
}

std::string Statements::VectorCast(const Instruction& cast) {
  const DType from = kernel_.code[cast.operands[0]].dtype;
  std::string value = source_.Name(cast.operands[0]);
  if (cast.dtype == DType::kBool) return absl::StrCat("mask(", value, " != 0)");
  if (from == DType::kBool) value = "-" + value;
  if (VectorType(from) != VectorType(cast.dtype))
    value = absl::StrCat("convert<", VectorType(cast.dtype), ">(", value, ")");
  return Narrowing(cast.dtype).empty() ? value : absl::StrCat(Narrowing(cast.dtype), "(", value, ")");
}

std::string Statements::VectorCall(const Instruction& call) {
  const auto among = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::count(names, call.name) > 0;
  };
  std::string function = call.name;
  const bool in_prelude = among({"maximum", "minimum", "magnitude", "shift_left", "shift_right"}) ||
                          (isa_.bytes > 16 && among({"sqrt", "floor", "ceil", "trunc", "rint"})) ||
                          (call.dtype == DType::kFloat32 && among({"exp", "tanh", "erf"}));
  if (!in_prelude) {
    const std::string symbol = VectorSymbol(call.name, call.dtype, lanes_, call.operands.size());
    if (symbol.empty()) return "";
    const std::string type = VectorType(call.dtype);
    function = absl::StrCat(call.name, "_", type);
    declarations_.insert(absl::StrCat("using ", type, " = Vector<", RegisterType(call.dtype), ", ", lanes_,
                                      ">;\nextern \"C\" ", type, " ", function, "(", type,
                                      call.operands.size() > 1 ? ", " + type : "", ") asm(\"", symbol, "\");"));
  }
  const auto append = [&](std::string* out, int operand) { *out += Spread(operand); };
  return absl::StrCat(function, "(", absl::StrJoin(call.operands, ", ", append), ")");
}

// Empty where it must be worked out lane by lane.
std::string Statements::VectorValue(const Instruction& instruction) {
  const std::vector<int>& operands = instruction.operands;
  const std::optional<Expr> stride = StrideAlong(kernel_, instruction, axis_, varies_);
  const std::string type = VectorType(instruction.dtype);
  switch (instruction.op) {
    case Op::kIndex:
      if (!stride) return "";
      return absl::StrCat(
          source_.Scalar(instruction, source_.Plain()), " + lane_numbers<", type, ">()",
          *stride == 1 ? "" : absl::StrCat(" * ", RegisterType(instruction.dtype), "(", source_.Index(*stride), ")"));
    case Op::kLoad:
      if (!stride || (stride != 1 && instruction.dtype == DType::kBool)) return "";
      return absl::StrCat(stride == 1 ? "load<" : "load_strided<", type, ">(", source_.Address(instruction),
                          stride == 1 ? "" : ", " + source_.Index(*stride), ragged_ ? ", n)" : ")");
    case Op::kCast:
      return VectorCast(instruction);
    case Op::kSelect:
      if (!varies_[operands[0]])
        return absl::StrCat(source_.Name(operands[0]), " ? ", Spread(operands[1]), " : ", Spread(operands[2]));
      return absl::StrCat("select(", Spread(operands[0]), ", ", Spread(operands[1]), ", ", Spread(operands[2]), ")");
    case Op::kOperator: {
      const bool logical = kernel_.code[operands[0]].dtype == DType::kBool;
      const std::string value =
          source_.Scalar(instruction, {[&](int i) { return logical ? Spread(i) : source_.Name(i); }, nullptr});
      return instruction.dtype == DType::kBool && !logical ? absl::StrCat("mask(", value, ")") : value;
    }
    case Op::kFunction:
      return VectorCall(instruction);
    default:
      return "";
  }
}

void Statements::WriteStore(const Instruction& store) {
  const bool vector = varies_[&store - kernel_.code.data()] || (axis_ >= 0 && store.op == Op::kAddTo);
  const auto combined = [&](const std::string& old, const std::string& value) {
    if (store.op == Op::kStore) return value;
    return store.name.empty() ? absl::StrCat(old, " + ", value) : absl::StrCat(store.name, "(", old, ", ", value, ")");
  };
  if (vector && StrideAlong(kernel_, store, axis_, varies_) == 1) {
    const std::string address = source_.Address(store);
    const char* count = ragged_ ? ", n)" : ")";
    const std::string old =
        store.op == Op::kAddTo ? absl::StrCat("load<", VectorType(store.dtype), ">(", address, count) : "";
    return source_.Line("store(", address, ", ", combined(old, Spread(store.operands[0])), count, ";");
  }
  const Source::Spelling spelling = vector ? InLane() : source_.Plain();
  const std::string element = source_.Element(store, spelling);
  const std::string value = spelling.value(store.operands[0]);
  const bool plain = MemoryType(store.dtype) == RegisterType(store.dtype);
  source_.Line(vector ? OverLanes() : "",
               plain ? absl::StrCat(element, " = ", combined(element, value))
                     : absl::StrCat("write(", element, ", ", value, ")"),
               ";");
}

void Statements::Write(int instruction) {
  const Instruction& each = kernel_.code[instruction];
  const std::string name = source_.Name(instruction);
  if (each.op == Op::kConstant) return;
  if (each.stores()) return WriteStore(each);
  if (each.op == Op::kRunning) {
    const std::string total = absl::StrCat("total", instruction);
    const auto operand = [&](int which) { return which == instruction ? total : source_.Name(which); };
    return source_.Line("const auto ", name, " = ", total, " = ",
                        source_.Scalar(Source::StepOf(each, instruction), {operand, nullptr}), ";");
  }
  if (!varies_[instruction])
    return source_.Line("const ", RegisterType(each.dtype), " ", name, " = ", source_.Scalar(each, source_.Plain()),
                        ";");
  if (const std::string value = VectorValue(each); !value.empty())
    return source_.Line("const ", VectorType(each.dtype), " ", name, " = ", value, ";");
  source_.Line(VectorType(each.dtype), " ", name, " = {};");
  source_.Line(OverLanes(), name, "[lane] = ", each.dtype == DType::kBool ? "-" : "", source_.Scalar(each, InLane()),
               ";");
}

}  // namespace matchstick::compiler
