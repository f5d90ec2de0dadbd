// A kernel that transposes uses one element of each cache line that it reads, and the rest only a whole row later. In
// tiles, a CPU's core or a GPU's block uses all of a line while it has it.
#include <algorithm>

#include "compiler/loops/body.h"
#include "compiler/loops/schedule.h"

namespace matchstick::compiler {
namespace {

// In elements. A GPU's block of 128 threads, with four elements each, is one tile.
constexpr int64_t kTileHeight = 16;
constexpr int64_t kTileWidth = 32;
// Fewer lines than this stay in the cache from one row to the next.
constexpr int64_t kShortestTiledRow = 128;

// The axis along which some operand lies in memory, if that is not the innermost.
std::optional<size_t> CrossingAxis(const Kernel& kernel, const Shapes& shapes) {
  const size_t innermost = kernel.axes.size() - 1;
  for (const Instruction& each : kernel.code) {
    const auto stride = [&](size_t axis) { return Coefficient(each.index, *kernel.Variable(axis).atom()).value_or(0); };
    if (!each.accesses() || std::abs(shapes.Hint(stride(innermost))) < kTileHeight) continue;
    for (size_t axis = 0; axis < innermost; ++axis) {
      if (stride(axis) == 1 && kernel.axes[axis].extent != kTileHeight) return axis;
    }
  }
  return std::nullopt;
}

// The two axes count tiles, and two new innermost ones count within a tile.
void CutIntoTiles(Kernel& kernel, size_t crossing) {
  const size_t innermost = kernel.axes.size() - 1;
  Kernel box = {.axes = kernel.axes};
  box.axes[crossing].extent = FloorDiv(box.axes[crossing].extent, kTileHeight);
  box.axes[innermost].extent = FloorDiv(box.axes[innermost].extent, kTileWidth);
  box.axes.insert(box.axes.end(), {{kTileHeight}, {kTileWidth}});
  Exprs variables;
  for (size_t axis = 0; axis <= innermost; ++axis) variables.push_back(box.Variable(axis));
  variables[crossing] = variables[crossing] * kTileHeight + box.Variable(innermost + 1);
  variables[innermost] = variables[innermost] * kTileWidth + box.Variable(innermost + 2);
  Body body;
  body.Replay(kernel.code, variables);
  kernel.code = body.code();
  kernel.axes = box.axes;
}

}  // namespace

void WalkInTiles(Schedule& schedule) {
  const Shapes& shapes = schedule.graph->shapes();
  for (Task& task : schedule.tasks) {
    if (!task.kernel || task.kernel->Reduces() || task.kernel->Scatters() || task.kernel->axes.size() < 2) continue;
    Kernel& kernel = *task.kernel;
    const std::optional<size_t> crossing = CrossingAxis(kernel, shapes);
    const Expr& row = kernel.axes.back().extent;
    if (crossing && shapes.Hint(row) >= kShortestTiledRow && DivideExactly(row, kTileWidth) &&
        DivideExactly(kernel.axes[*crossing].extent, kTileHeight) && schedule.graph->IsOn("tiles", kernel.origin))
      CutIntoTiles(kernel, *crossing);
  }
}

}  // namespace matchstick::compiler
