// A graph as a sequence of kernels and calls of LibTorch, and the passes over that.
#ifndef MATCHSTICK_COMPILER_LOOPS_SCHEDULE_H_
#define MATCHSTICK_COMPILER_LOOPS_SCHEDULE_H_

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compiler/fake/typed_graph.h"
#include "compiler/loops/kernel.h"

namespace matchstick::compiler {

// From row to row of the tiles that an epilogue reads.
inline constexpr int64_t kTileStride = 272;
// From one of them to the next, down or across.
inline constexpr int64_t kNextTile = 48;

// A kernel that a matrix product runs on each tile of its result.
struct Epilogue {
  Kernel kernel;
  int symbols = 0;  // The first of four size symbols: the tile's first row, its rows, its first column and its columns.
};

struct Task {
  std::optional<Kernel> kernel;
  size_t node = 0;  // Without a kernel: the position of the node that LibTorch runs.
  // Storage groups.
  std::set<int> reads;
  std::set<int> writes;
  bool ordered = false;
  std::optional<Epilogue> epilogue;
  std::vector<size_t> merged;  // The positions of further products with the left operand of the one at `node`.
};

struct Schedule {
  int GroupOf(int buffer) const { return buffers.at(buffer).storage->group; }
  Task TaskFor(Kernel kernel) const;
  // A new dense buffer.
  FakeTensor AddBuffer(DType dtype, Device device, const Expr& size);
  bool IsGpu(const Device& device) const { return graph->context().IsGpu(device); }

  const TypedGraph* graph = nullptr;
  std::vector<Task> tasks;
  std::map<int, FakeTensor> buffers;  // By storage id: the tensor that it was made for.
  std::set<int> lasting;              // The groups of inputs and results.
};

// Gives each node that computes a kernel of its own, into which cheap or once-used pointwise producers are inlined.
Schedule Lower(const TypedGraph& graph);
// Drops the stores that nothing reads, and the kernels that are left with none.
void RemoveDeadStores(Schedule& schedule);
// Merges kernels that share data, where their boxes can be aligned.
void Fuse(Schedule& schedule);
// Whether a reduction has too few or too strided rows to keep its device busy.
bool WantsSplitting(const Kernel& kernel, const Schedule& schedule);
// Makes of each such kernel one that reduces parts of rows, and one that reduces those.
void SplitReductions(Schedule& schedule);
// Makes a pointwise kernel the epilogue of the routine whose product it is the first to read. No pass may fuse after
// it.
void FuseEpilogues(Schedule& schedule);
// Makes one call of the products that share their left operand and have no epilogue.
void MergeProducts(Schedule& schedule);
// Cuts into tiles each pointwise kernel that reads across the direction in which it writes.
void WalkInTiles(Schedule& schedule);

std::string ToString(const Schedule& schedule);

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_LOOPS_SCHEDULE_H_
