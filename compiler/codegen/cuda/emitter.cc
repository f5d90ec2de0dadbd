// A thread takes a pack of neighbouring elements at a time. Without a reduction it takes one pack. A row that lies
// along memory is shared by a team of threads, up to a block; one that lies across memory has one thread, so that
// neighbouring threads still read neighbouring elements.
#include <algorithm>
#include <bit>

#include "absl/strings/str_join.h"
#include "compiler/codegen/emitters.h"
#include "compiler/codegen/source.h"
#include "compiler/loops/phases.h"

namespace matchstick::compiler {
namespace {

constexpr int kPackBytes = 16;
constexpr int kWidestPack = 8;
constexpr int kWarp = 32;
constexpr int kSmallBlock = 128;
constexpr int kLargestTeam = 512;  // Each thread may then have 128 registers.
constexpr int64_t kPacksAThread = 2;
// In registers a thread.
constexpr int64_t kMostKept = 48;
constexpr int64_t kLongestPlainTotal = 128;
// Room is left for the last block's threads to count past the end.
constexpr int64_t kLargestNarrowIndex = INT32_MAX - (1 << 20);

class CudaEmitter {
 public:
  CudaEmitter(const Kernel& kernel, const Shapes& shapes, const Gate& gate)
      : kernel_(kernel),
        source_(kernel),
        phases_(kernel),
        innermost_(static_cast<int>(kernel.axes.size()) - 1),
        varies_(VariesAlong(kernel, innermost_)) {
    for (int axis = 0; axis <= innermost_; ++axis) (kernel.axes[axis].reduced ? reduced_ : kept_).push_back(axis);
    const bool along_memory = !reduced_.empty() && reduced_.back() == innermost_ && !kernel.Scans();
    if (innermost_ >= 0 && (reduced_.empty() || along_memory)) ChoosePacks(gate);
    if (lanes_ == 1) varies_.assign(varies_.size(), false);

    Expr longest = 1;
    for (const int axis : reduced_)
      longest = longest * FloorDiv(kernel.axes[axis].extent + StepOf(axis) - 1, StepOf(axis));
    if (along_memory)
      team_ = static_cast<int>(
          std::min<uint64_t>(std::bit_ceil<uint64_t>((shapes.Hint(longest) - 1) / kPacksAThread + 1), kLargestTeam));
    threads_ = team_ > kWarp ? team_ : kSmallBlock;
    rounds_ = longest.is_constant() ? (longest.constant() - 1) / team_ + 1 : INT32_MAX;

    phases_.worth_keeping = phases_.per_element;
    phases_.Plan(kernel);
    int64_t registers = 0;
    for (size_t i = 0; i < kernel.code.size(); ++i) {
      if (phases_.kept[i])
        registers += rounds_ * (varies_[i] ? lanes_ : 1) * std::max(ItemSize(kernel.code[i].dtype) / 4, 1);
    }
    in_registers_ = registers > 0 && registers <= kMostKept && gate("rows_in_registers", kernel.origin);
    if (in_registers_) return;
    phases_.worth_keeping.assign(kernel.code.size(), false);
    phases_.Plan(kernel);
  }

  Launch Emit(bool narrow) {
    Expr rows = 1;
    for (const int axis : kept_) rows = rows * source_.Steps(axis, StepOf(axis));
    const int rows_a_block = threads_ / team_;
    const std::string own = rows_a_block == 1
                                ? "blockIdx.x"
                                : absl::StrCat("Index(blockIdx.x) * ", rows_a_block, " + Index(threadIdx.x)",
                                               team_ > 1 ? absl::StrCat(" / ", team_) : "");
    // A team past the end has nothing to walk, but must be there for its warp's shuffles.
    idles_ = team_ > 1 && !DivideExactly(rows, rows_a_block);
    if (idles_) source_.Line("const bool idle = ", own, " >= ", source_.Index(rows), ";");
    source_.Line("const Index item = ", idles_ ? "idle ? 0 : " : "", own, ";");
    if (team_ == 1 && !DivideExactly(rows, rows_a_block))
      source_.Line("if (item >= ", source_.Index(rows), ") return;");
    if (team_ > 1) source_.Line("const Index member = threadIdx.x % ", team_, ";");
    Locate("item", kept_);

    for (int i = 0; i < std::ssize(kernel_.code); ++i) {
      if (phases_.kept[i])
        source_.Line(RegisterType(kernel_.code[i].dtype), " kept", i, "[", rounds_, "]",
                     varies_[i] ? absl::StrCat("[", lanes_, "];") : ";");
    }
    std::vector<int> stores;
    for (int ready = 0; ready <= phases_.count(); ++ready) {
      std::vector<int> members;
      for (int i = 0; i < std::ssize(kernel_.code); ++i) {
        if (phases_.per_element[i] || phases_.ready[i] != ready || kernel_.code[i].reduces()) continue;
        (kernel_.code[i].stores() && kernel_.Reduces() ? stores : members).push_back(i);
      }
      WritePack(members, ready);
      if (ready < phases_.count()) WriteWalk(ready);
    }
    if (team_ > 1 && !stores.empty()) source_.Line("if (member != 0", idles_ ? " || idle" : "", ") return;");
    WritePack(stores, phases_.count());

    std::vector<std::string> parameters;
    for (const Source::Pointer& pointer : source_.pointers())
      parameters.push_back(absl::StrCat(pointer.type, " ", pointer.name));
    for (size_t i = 0; i < source_.size_count(); ++i) parameters.push_back(absl::StrCat(narrow ? "i32 s" : "i64 s", i));
    // Without the second bound, ptxas spills a few registers to fit another block.
    Launch launch = source_.Finish(absl::StrCat(
        "extern \"C\" __global__ void __launch_bounds__(", threads_, ", 1)\nNAME(", absl::StrJoin(parameters, ", "),
        ") {\n  using Index = ", narrow ? "i32" : "i64", ";\n", source_.text(), "}\n"));
    launch.items = FloorDiv(rows + rows_a_block - 1, rows_a_block);
    launch.on_gpu = true;
    launch.threads = threads_;
    launch.narrow = narrow;
    return launch;
  }

 private:
  bool IsPacked(int i) const {
    const Instruction& each = kernel_.code[i];
    return (each.op == Op::kLoad || each.op == Op::kStore) && varies_[i] &&
           StrideAlong(kernel_, each, innermost_, varies_) == 1;
  }

  void ChoosePacks(const Gate& gate) {
    int lanes = 1;
    int heavy = 0;
    for (int i = 0; i < std::ssize(kernel_.code); ++i) {
      const int size = ItemSize(kernel_.code[i].dtype);
      // A mask beside floats should not make their packs longer.
      if (IsPacked(i)) lanes = std::max(lanes, size == 1 ? 4 : std::min(kPackBytes / size, kWidestPack));
      heavy += IsPacked(i) ? std::max(size / 4, 1) : 0;
    }
    while (lanes > 1 && lanes * heavy > kMostKept) lanes /= 2;
    if (lanes > 1 && gate("vectorisation", kernel_.origin)) lanes_ = lanes;
  }

  int StepOf(int axis) const { return axis == innermost_ ? lanes_ : 1; }
  bool Ragged() const { return !DivideExactly(source_.End(innermost_), lanes_); }

  void Locate(const std::string& flat, const std::vector<int>& axes) {
    if (axes.empty()) return;
    source_.Decode(flat, axes, StepOf(axes.back()));
    if (StepOf(axes.back()) == 1) return;
    source_.Line(
        "const int n = ",
        Ragged() ? absl::StrCat("least(", lanes_, ", ", source_.Index(source_.End(innermost_)), " - i", innermost_, ")")
                 : absl::StrCat(lanes_),
        ";");
  }

  void WriteWalk(int walk) {
    const std::vector<int>& members = phases_.walks[walk];
    for (const int i : members) {
      const Instruction& each = kernel_.code[i];
      if (each.op == Op::kRunning)
        source_.Line(RegisterType(each.dtype), " total", i, " = ", Source::Identity(each), ";");
      if (!each.reduces()) continue;
      source_.Line(Source::Accumulator(each, rounds_ * lanes_ > kLongestPlainTotal), "<", RegisterType(each.dtype),
                   "> total", i, "{", Source::Identity(each), "};");
    }
    Expr packs = 1;
    for (const int axis : reduced_) packs = packs * source_.Steps(axis, StepOf(axis));
    const std::string end = idles_ ? absl::StrCat("(idle ? 0 : ", source_.Index(packs), ")") : source_.Index(packs);
    const char* first = team_ > 1 ? "member" : "0";
    if (in_registers_) {
      source_.Line("#pragma unroll");
      source_.Open("for (int round = 0; round < ", rounds_, "; ++round)");
      source_.Line("const Index pack = ", first, " + round * ", team_, ";");
      if (idles_ || packs != rounds_ * team_) source_.Line("if (pack >= ", end, ") continue;");
    } else {
      source_.Line("#pragma unroll ", lanes_ == 1 && members.size() < kMostKept ? 4 : 1);
      source_.Open("for (Index pack = ", first, "; pack < ", end, "; pack += ", team_, ")");
    }
    Locate("pack", reduced_);
    WritePack(members, walk);
    source_.Close();
    for (const int i : members) {
      if (kernel_.code[i].reduces())
        source_.Line("const ", RegisterType(kernel_.code[i].dtype), " v", i, " = fold<", team_, ">(total", i, ");");
    }
  }

  // What is the same for the whole pack, its loads, a loop over its elements, and its stores.
  void WritePack(const std::vector<int>& members, int walk) {
    const auto recalled = [&](int i) { return phases_.kept[i] && phases_.first_walk[i] < walk; };
    const auto in_lanes = [&](int i) {
      return varies_[i] || (lanes_ > 1 && (kernel_.code[i].reduces() || kernel_.code[i].op == Op::kAddTo));
    };
    for (const int i : members) {
      if (!in_lanes(i) && !kernel_.code[i].stores()) WriteInstruction(i, recalled(i), source_.Plain());
    }
    for (const int i : members) {
      const Instruction& each = kernel_.code[i];
      if (!IsPacked(i) || recalled(i)) continue;
      if (each.stores()) source_.Line("Pack<", MemoryType(each.dtype), ", ", lanes_, "> pack", i, ";");
      if (!each.stores()) source_.Line("const auto pack", i, " = load<", lanes_, ">(", source_.Address(each), ", n);");
    }
    if (std::ranges::any_of(members, in_lanes)) {
      const Source::Spelling in_lane = source_.Plain(innermost_);
      source_.Line("#pragma unroll");
      source_.Open("for (int lane = 0; lane < ", lanes_, "; ++lane)");
      if (Ragged()) source_.Line("if (lane >= n) continue;");
      for (const bool stores : {false, true}) {
        for (const int i : members) {
          if (in_lanes(i) && kernel_.code[i].stores() == stores) WriteInstruction(i, recalled(i), in_lane);
        }
      }
      source_.Close();
    }
    for (const int i : members) {
      if (!kernel_.code[i].stores()) continue;
      if (IsPacked(i)) source_.Line("store(", source_.Address(kernel_.code[i]), ", pack", i, ", n);");
      if (!in_lanes(i)) WriteInstruction(i, false, source_.Plain());
    }
  }

  // Integers must wrap as in eager, and NVRTC has no -fwrapv.
  std::string Arithmetic(const Instruction& each, const Source::Spelling& spelling) {
    if (each.op != Op::kOperator || !IsInteger(each.dtype) || each.name.find_first_of("+-*") == std::string::npos)
      return source_.Scalar(each, spelling);
    const auto without_sign = [&](int operand) {
      return absl::StrCat("u", 8 * ItemSize(each.dtype), "(", spelling.value(operand), ")");
    };
    return absl::StrCat(RegisterType(each.dtype), "(", source_.Scalar(each, {without_sign, spelling.axis}), ")");
  }

  void WriteInstruction(int i, bool recalled, const Source::Spelling& spelling) {
    const Instruction& each = kernel_.code[i];
    const std::string packed = absl::StrCat("pack", i, ".items[lane]");
    const std::string kept = absl::StrCat("kept", i, varies_[i] ? "[round][lane]" : "[round]");
    if (each.op == Op::kConstant) return;
    if (each.reduces()) return source_.Line("total", i, ".add(", source_.Name(each.operands[0]), ");");
    if (each.op == Op::kRunning) {
      const auto operand = [&](int which) { return which == i ? absl::StrCat("total", i) : source_.Name(which); };
      const Instruction step = Source::StepOf(each, i);
      return source_.Line("const auto v", i, " = total", i, " = ", Arithmetic(step, {operand, spelling.axis}), ";");
    }
    if (each.op == Op::kAddTo && !each.name.empty()) {
      return source_.Line("update(", source_.Element(each, spelling), ", [&](", RegisterType(each.dtype),
                          " old) { return ", each.name, "(old, ", source_.Name(each.operands[0]), "); });");
    }
    if (each.stores()) {
      return source_.Line(each.op == Op::kAddTo ? "add_to(" : "write(",
                          IsPacked(i) ? packed : source_.Element(each, spelling), ", ", source_.Name(each.operands[0]),
                          ");");
    }
    const std::string value =
        recalled ? kept : (IsPacked(i) ? absl::StrCat("read(", packed, ")") : Arithmetic(each, spelling));
    source_.Line("const ", RegisterType(each.dtype), " v", i, " = ", value, ";");
    if (phases_.kept[i] && !recalled) source_.Line(kept, " = v", i, ";");
  }

  const Kernel& kernel_;
  Source source_;
  Phases phases_;
  const int innermost_;
  std::vector<bool> varies_;  // Within a pack.
  std::vector<int> kept_;     // Axes.
  std::vector<int> reduced_;
  int lanes_ = 1;
  int team_ = 1;
  int threads_ = 0;
  int64_t rounds_ = 0;  // The most packs that a thread takes of a row.
  bool in_registers_ = false;
  bool idles_ = false;
};

}  // namespace

Launch EmitForCuda(const Kernel& kernel, const Exprs& reach, Context& context) {
  Shapes& shapes = context.shapes;
  Exprs counts = reach;
  counts.push_back(kernel.Rows() * kernel.RowLength());
  // An index that is a value, as in arange, may be as large as it likes.
  for (const Instruction& instruction : kernel.code) {
    if (instruction.op != Op::kIndex) continue;
    counts.emplace_back(std::min<uint64_t>(std::abs(instruction.index.constant()), INT32_MAX));
    for (const Expr::Term& term : instruction.index.terms()) {
      Expr bound = std::min<uint64_t>(std::abs(term.coefficient), INT32_MAX);
      for (const Expr::Factor& factor : term.factors)
        bound = bound *
                (factor->kind == Atom::Kind::kAxis
                     ? factor->left
                     : (factor->kind == Atom::Kind::kSize && factor->left.constant() >= 0 ? Expr(factor) : INT32_MAX));
      counts.back() = counts.back() + bound;
    }
  }
  const auto could_fit = [&](const Expr& count) {
    return shapes.IsBacked(count) && shapes.Hint(count) <= kLargestNarrowIndex;
  };
  const bool narrow = std::ranges::all_of(counts, could_fit) && context.gate("narrow_indices", kernel.origin);
  for (size_t i = 0; narrow && i < counts.size(); ++i) shapes.AtMost(counts[i], kLargestNarrowIndex);
  return CudaEmitter(kernel, shapes, context.gate).Emit(narrow);
}

}  // namespace matchstick::compiler
