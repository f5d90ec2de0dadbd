// The loops are the kept axes and then the reduced ones, with the vectors along whichever is innermost in memory. The
// outer kept axes are counted as one, to be shared among threads. Each instruction stands in the outermost loop it can.
#include <algorithm>

#include "absl/strings/str_join.h"
#include "compiler/codegen/cpu/statements.h"
#include "compiler/codegen/emitters.h"
#include "compiler/loops/phases.h"
#include "compiler/loops/schedule.h"

namespace matchstick::compiler {
namespace {

// Enough items to share evenly among many threads.
constexpr int64_t kEnoughItems = 256;
// The elements of an item, where the innermost axis must be shared too.
constexpr int64_t kBlock = 2048;
constexpr int64_t kScatteredBlock = 128;
constexpr int64_t kLongestPrefetchedRow = 1 << 16;
// In vectors.
constexpr int64_t kLongestPlainSum = 128;
constexpr int64_t kLongestRowOnStack = 512;
constexpr int64_t kCostlyWork = 8;

class CpuEmitter {
 public:
  CpuEmitter(const Kernel& kernel, const Shapes& shapes, bool vectorised, bool shares)
      : kernel_(kernel),
        source_(kernel),
        statements_(kernel, source_, vectorised),
        phases_(kernel),
        innermost_(static_cast<int>(kernel.axes.size()) - 1) {
    for (const bool reduced : {false, true}) {
      kept_ = static_cast<int>(loops_.size());
      for (int axis = 0; axis <= innermost_; ++axis) {
        if (kernel.axes[axis].reduced == reduced) loops_.push_back(axis);
      }
    }
    const auto outer = [&](int axis) { return axis != innermost_ && shares && IsApart(axis); };
    if (kernel.Scatters()) std::stable_partition(loops_.begin(), loops_.end(), outer);
    PlaceInstructions();
    prefetches_ = vectorised && kept_ > 0 && kernel.axes.back().reduced &&
                  shapes.Hint(kernel.RowLength()) <= kLongestPrefetchedRow;
    for (; shared_ < kept_ && outer(loops_[shared_]) && shapes.Hint(items_) < kEnoughItems; ++shared_)
      items_ = items_ * kernel.axes[loops_[shared_]].extent;
    const bool next = shared_ < kept_ && (loops_[shared_] == innermost_ || kernel.Scatters());
    if (next && shares && IsApart(innermost_) && shapes.Hint(items_) < kEnoughItems) {
      const int64_t block = kernel.Reduces() ? statements_.lanes() : (kernel.Scatters() ? kScatteredBlock : kBlock);
      if (source_.Steps(innermost_, block) != 1) block_ = block;
      items_ = items_ * source_.Steps(innermost_, block);
    }
  }

  Launch Emit() {
    DeclareKeptRows();
    WriteRowLevel(0, 0, 0);
    source_.Open("for (Index item = begin; item < end; ++item)");
    std::vector<int> fixed(loops_.begin(), loops_.begin() + shared_);
    if (block_ > 0) fixed.push_back(innermost_);
    source_.Decode("item", fixed, std::max<int64_t>(block_, 1), block_ > 0 ? "start" : "");
    WriteRowLevel(0, 1, shared_);
    for (int loop = shared_; loop < kept_; ++loop) {
      OpenLoop(loops_[loop]);
      WriteRowLevel(0, loop + 1, loop + 1);
    }
    for (int walk = 0; walk < phases_.count(); ++walk) {
      WriteWalk(walk);
      WriteRowLevel(walk + 1, 0, kept_);
    }
    for (int i = 0; i < std::ssize(kernel_.code); ++i) {
      if (kernel_.code[i].stores() && !phases_.per_element[i]) statements_.Write(i);
    }
    if (kernel_.tile >= 0 && statements_.lanes() > 1) PrefetchNextTile();
    for (int loop = shared_; loop <= kept_; ++loop) source_.Close();

    Launch launch = source_.Finish(Function());
    int64_t cost = 0;
    for (const Instruction& instruction : kernel_.code) cost += instruction.is_costly() ? kCostlyWork : 1;
    launch.items = items_;
    launch.work = kernel_.Rows() * kernel_.RowLength() * cost;
    return launch;
  }

 private:
  // Whether points that differ along the axis never write to one element, so that threads may share it. Those that do
  // write to one element keep their order.
  bool IsApart(int axis) const {
    return !kernel_.Scatters() || std::ranges::all_of(kernel_.code, [&](const Instruction& each) {
      return !each.stores() || Mentions(each.index, Atom::Kind::kAxis, axis);
    });
  }

  // An instruction's depth is the number of loops around it.
  void PlaceInstructions() {
    for (size_t i = 0; i < kernel_.code.size(); ++i) {
      const Instruction& instruction = kernel_.code[i];
      int depth = 0;
      for (int loop = 0; loop <= innermost_; ++loop) {
        if (Mentions(instruction.index, Atom::Kind::kAxis, loops_[loop])) depth = loop + 1;
      }
      for (const int input : Inputs(instruction)) depth = std::max(depth, depths_[input]);
      if (instruction.op == Op::kRunning) depth = innermost_ + 1;
      depths_.push_back(instruction.reduces() ? kept_ : depth);
      if (depth <= innermost_ || statements_.lanes() == 1 || !statements_.IsVector(static_cast<int>(i)))
        phases_.worth_keeping[i] = false;
    }
    phases_.Plan(kernel_);
  }

  Expr StepsInRow() const {
    Expr steps = 1;
    for (int loop = kept_; loop <= innermost_; ++loop) {
      const int64_t step = loops_[loop] == innermost_ ? statements_.lanes() : 1;
      steps = steps * FloorDiv(kernel_.axes[loops_[loop]].extent + step - 1, step);
    }
    return steps;
  }

  bool RowIsWithin(int64_t steps) const { return StepsInRow().is_constant() && StepsInRow().constant() <= steps; }

  void DeclareKeptRows() {
    for (int i = 0; i < std::ssize(kernel_.code); ++i) {
      if (!phases_.kept[i]) continue;
      const std::string type = statements_.VectorType(kernel_.code[i].dtype);
      if (RowIsWithin(kLongestRowOnStack)) {
        source_.Line(type, " kept", i, "[", source_.Index(StepsInRow()), "];");
        continue;
      }
      source_.Line("const Row<", type, "> kept", i, "(", source_.Index(StepsInRow()), ");");
      source_.Line("if (kept", i, ".memory == nullptr) return report_no_memory(errors);");
    }
  }

  void OpenLoop(int axis) {
    const std::string variable = absl::StrCat("i", axis);
    const int lanes = axis == innermost_ ? statements_.lanes() : 1;
    const bool blocked = axis == innermost_ && block_ > 0;
    const std::string end = source_.Index(source_.End(axis));
    source_.Open("for (Index ", variable, " = ", blocked ? "start" : "0", "; ", variable, " < ",
                 blocked ? absl::StrCat("least(start + ", block_, ", ", end, ")") : end, "; ",
                 lanes == 1 ? "++" + variable : absl::StrCat(variable, " += ", lanes), ")");
    if (axis == innermost_ && statements_.ragged())
      source_.Line("const int n = least(", lanes, ", ", end, " - ", variable, ");");
  }

  void WriteRowLevel(int ready, int least_depth, int most_depth) {
    for (int i = 0; i < std::ssize(kernel_.code); ++i) {
      const Instruction& instruction = kernel_.code[i];
      if (phases_.per_element[i] || instruction.stores() || instruction.reduces() || phases_.ready[i] != ready)
        continue;
      if (depths_[i] >= least_depth && depths_[i] <= most_depth) statements_.Write(i);
    }
  }

  // The later walks find the row in the cache, and would leave memory idle.
  void PrefetchNextRow() {
    const Expr row = kernel_.Variable(loops_[kept_ - 1]);
    for (const int i : phases_.walks[0]) {
      Instruction next = kernel_.code[i];
      const std::optional<Expr> step = Coefficient(next.index, *row.atom());
      if (next.op != Op::kLoad || !Inputs(next).empty() || !step || *step == 0 ||
          Coefficient(next.index, *kernel_.Variable(innermost_).atom()) != 1)
        continue;
      next.index = next.index + *step;
      source_.Line("__builtin_prefetch(", source_.Address(next), ", 0, 2);");
    }
  }

  // A tile's rows are short and far apart, so the processor does not foresee them. The next tile is below or beside it.
  void PrefetchNextTile() {
    for (const Instruction& each : kernel_.code) {
      const auto step = [&](int axis) { return Coefficient(each.index, *kernel_.Variable(axis).atom()).value_or(0); };
      if (!each.accesses() || each.buffer == kernel_.tile || (!each.stores() && !Inputs(each).empty()) ||
          step(1) != 1 || !Mentions(each.index, Atom::Kind::kAxis, 0))
        continue;
      for (const int axis : {0, 1}) {
        Instruction next = each;
        next.index = each.index + step(axis) * kNextTile;
        source_.Line("__builtin_prefetch(", source_.Address(next), ", 0, 2);");
      }
    }
  }

  void WriteWalk(int walk) {
    const std::vector<int>& members = phases_.walks[walk];
    const bool vectors = statements_.lanes() > 1;
    const bool across_lanes = vectors && kernel_.axes.back().reduced;
    const auto identity = [&](const Instruction& each) {
      return vectors ? statements_.Spread(Source::Identity(each), each.dtype) : Source::Identity(each);
    };
    const auto type = [&](const Instruction& each, bool vector) {
      return vector ? statements_.VectorType(each.dtype) : RegisterType(each.dtype);
    };
    const auto each_member = [&](const auto& wanted, const auto& write) {
      for (const int i : members) {
        if (wanted(kernel_.code[i])) write(i, kernel_.code[i]);
      }
    };
    const auto reduces = std::mem_fn(&Instruction::reduces);

    each_member(reduces, [&](int i, const Instruction& each) {
      source_.Line(Source::Accumulator(each, !RowIsWithin(kLongestPlainSum)), "<", type(each, vectors), "> total", i,
                   "{", identity(each), "};");
    });
    each_member([](const Instruction& each) { return each.op == Op::kRunning; },
                [&](int i, const Instruction& each) {
                  const std::string start = Source::Identity(each);
                  source_.Line(type(each, statements_.IsVector(i)), " total", i, " = ",
                               statements_.IsVector(i) ? statements_.Spread(start, each.dtype) : start, ";");
                });
    const bool counts = std::ranges::any_of(members, [&](int i) { return phases_.kept[i]; });
    const std::string step = absl::StrCat("step", walk);
    if (counts) source_.Line("Index ", step, " = 0;");
    for (int loop = kept_; loop <= innermost_; ++loop) {
      OpenLoop(loops_[loop]);
      each_member([](const Instruction& each) { return !each.reduces() && !each.stores(); },
                  [&](int i, const Instruction& each) {
                    if (depths_[i] != loop + 1) return;
                    if (phases_.kept[i] && phases_.first_walk[i] < walk)
                      return source_.Line("const ", type(each, true), " v", i, " = kept", i, "[", step, "];");
                    statements_.Write(i);
                    if (phases_.kept[i]) source_.Line("kept", i, "[", step, "] = v", i, ";");
                  });
    }
    each_member(reduces, [&](int i, const Instruction& each) {
      const std::string value = vectors ? statements_.Spread(each.operands[0]) : source_.Name(each.operands[0]);
      source_.Line("total", i, ".add(",
                   across_lanes && statements_.ragged()
                       ? absl::StrCat("first_lanes(n, ", value, ", ", identity(each), ")")
                       : value,
                   ");");
    });
    each_member(std::mem_fn(&Instruction::stores), [&](int i, const Instruction& /*store*/) { statements_.Write(i); });
    if (walk == 1 && prefetches_) PrefetchNextRow();
    if (counts) source_.Line("++", step, ";");
    for (int loop = kept_; loop <= innermost_; ++loop) source_.Close();
    each_member(reduces, [&](int i, const Instruction& each) {
      source_.Line("const ", type(each, statements_.IsVector(i)), " v", i, " = ",
                   across_lanes ? absl::StrCat("fold(total", i, ");") : absl::StrCat("total", i, ".result();"));
    });
  }

  std::string Function() const {
    std::string text = absl::StrJoin(statements_.declarations(), "\n");
    absl::StrAppend(
        &text, text.empty() ? "" : "\n",
        "extern \"C\" void NAME(void* const* buffers, const Index* sizes, Index begin, Index end, Errors errors) {\n");
    for (size_t i = 0; i < source_.pointers().size(); ++i) {
      const Source::Pointer& pointer = source_.pointers()[i];
      absl::StrAppend(&text, "  auto* const ", pointer.name, " = static_cast<", pointer.type, ">(buffers[", i, "]);\n");
    }
    for (size_t i = 0; i < source_.size_count(); ++i)
      absl::StrAppend(&text, "  const Index s", i, " = sizes[", i, "];\n");
    return absl::StrCat(text, source_.text(), "}\n");
  }

  const Kernel& kernel_;
  Source source_;
  Statements statements_;
  Phases phases_;
  const int innermost_;
  std::vector<int> loops_;  // Axes, outermost first.
  int kept_ = 0;            // How many of the loops are not reduced,
  int shared_ = 0;          // and how many of those an item fixes.
  int64_t block_ = 0;       // If not 0, an item also fixes a block of the innermost axis.
  Expr items_ = 1;
  std::vector<int> depths_;
  bool prefetches_ = false;
};

}  // namespace

Launch EmitForCpu(const Kernel& kernel, const Context& context) {
  const bool vectorised = !kernel.axes.empty() && !(kernel.Scans() && kernel.axes.back().reduced) &&
                          context.gate("vectorisation", kernel.origin);
  return CpuEmitter(kernel, context.shapes, vectorised,
                    !kernel.Scatters() || context.gate("shared_scatter", kernel.origin))
      .Emit();
}

}  // namespace matchstick::compiler
