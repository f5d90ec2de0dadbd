// A product moves down to the kernel that reads it, which then reads tiles in the cache instead of the whole result.
#include <algorithm>
#include <utility>

#include "compiler/loops/axes.h"
#include "compiler/loops/body.h"
#include "compiler/loops/reader.h"
#include "compiler/loops/schedule.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"

namespace matchstick::compiler {
namespace {

// How far a product may move, in tasks. Its operands live that much longer.
constexpr size_t kFurthestProduct = 8;

// The kernel's variables at a row and a column of the product, which are the axes 0 and 1, if it can be an epilogue.
std::optional<Exprs> OverProduct(const Kernel& kernel, const FakeTensor& product) {
  const auto suits = [&](const Instruction& each) {
    return !each.can_fail() &&
           (each.buffer != product.storage->id || (!each.stores() && each.index == FlatIndex(kernel)));
  };
  if (product.rank() != 2 || product.sizes[1] == 1 || kernel.Reduces() || kernel.Scatters() ||
      kernel.Rows() != product.numel() || !std::ranges::all_of(kernel.code, suits))
    return std::nullopt;
  const Expr row = product.sizes[0] == 1 ? 0 : Expr::Axis(0, product.sizes[0]);
  const Expr column = Expr::Axis(1, product.sizes[1]);
  const Exprs variables = Unflatten(row * product.sizes[1] + column, kernel.axes);
  const auto linear = [&](const Expr& variable) { return Coefficient(variable, *column.atom()).has_value(); };
  return std::ranges::all_of(variables, linear) ? std::optional(variables) : std::nullopt;
}

Epilogue MakeEpilogue(const Kernel& kernel, Exprs variables, const FakeTensor& product, bool keeps,
                      Schedule& schedule) {
  Shapes& shapes = schedule.graph->shapes();
  const Exprs bounds = {shapes.NewUnbacked(), shapes.NewUnbacked(), shapes.NewUnbacked(), shapes.NewUnbacked()};
  Epilogue epilogue = {kernel, bounds[0].atom()->id};
  epilogue.kernel.axes = {{bounds[1]}, {bounds[3]}};
  epilogue.kernel.tile = schedule.AddBuffer(DType::kFloat32, product.device, kTileStride).storage->id;
  const Exprs inside = {epilogue.kernel.Variable(0), epilogue.kernel.Variable(1)};
  const Exprs at = {bounds[0] + inside[0], bounds[2] + inside[1]};
  for (Expr& variable : variables) {
    variable = Substitute(variable, [&](const Atom& atom) {
      return atom.kind == Atom::Kind::kAxis ? std::optional(at[atom.id]) : std::nullopt;
    });
  }
  Body body;
  const Value element =
      body.Add({.op = Op::kLoad, .index = inside[0] * kTileStride + inside[1], .buffer = epilogue.kernel.tile})
          .To(product.dtype);
  if (keeps) {
    body.Add({.op = Op::kStore,
              .dtype = product.dtype,
              .operands = {element.id},
              .index = PositionOf(product, at),
              .buffer = product.storage->id});
  }
  body.Replay(kernel.code, variables, [&](const Instruction& each) {
    return each.buffer == product.storage->id ? std::optional(element) : std::nullopt;
  });
  epilogue.kernel.code = Pruned(body.code());
  return epilogue;
}

// Returns whether the product at `early` now stands at `late`, with that kernel as its epilogue.
bool TryEpilogue(Schedule& schedule, size_t early, size_t late) {
  std::vector<Task>& tasks = schedule.tasks;
  const Task& task = tasks[early];
  const std::optional<Kernel>& kernel = tasks[late].kernel;
  if (!kernel || task.kernel || task.epilogue || schedule.graph->node(task.node).target != kMultiplyTarget)
    return false;
  const Facts& facts = schedule.graph->facts(task.node);
  const FakeTensor& product = facts.value.tensor;
  const auto touches = [&](const Task& other) {
    return Overlap(other.reads, task.writes) || Overlap(other.writes, task.writes);
  };
  const auto changes = [&](const Task& other) { return Overlap(other.writes, task.reads); };
  const auto first = tasks.begin() + static_cast<int64_t>(early);
  const auto last = tasks.begin() + static_cast<int64_t>(late);
  if (!kernel->Loaded().contains(product.storage->id) || std::any_of(first + 1, last, touches) ||
      std::any_of(first + 1, last + 1, changes))
    return false;
  const std::optional<Exprs> variables = OverProduct(*kernel, product);
  if (!variables || !schedule.graph->IsOn("epilogue", facts.origin + "+" + kernel->origin)) return false;

  const bool keeps = Overlap(task.writes, schedule.lasting) || std::any_of(last + 1, tasks.end(), touches);
  Epilogue epilogue = MakeEpilogue(*kernel, *variables, product, keeps, schedule);
  epilogue.kernel.ops = {facts.op};
  AddOps(epilogue.kernel, kernel->ops);
  Task fused = task;
  fused.epilogue = std::move(epilogue);
  fused.reads.merge(last->reads);
  fused.writes.merge(last->writes);
  *last = std::move(fused);
  tasks.erase(first);
  return true;
}

}  // namespace

void FuseEpilogues(Schedule& schedule) {
  for (size_t late = 0; late < schedule.tasks.size(); ++late) {
    for (size_t distance = 1; distance <= std::min(late, kFurthestProduct); ++distance) {
      if (!TryEpilogue(schedule, late - distance, late)) continue;
      --late;
      break;
    }
  }
}

}  // namespace matchstick::compiler
