// A compiled graph as the runtime executes it: steps over numbered slots, each of which holds a tensor or an object.
// The inputs are in the first slots.
#ifndef MATCHSTICK_COMPILER_DRIVER_PLAN_H_
#define MATCHSTICK_COMPILER_DRIVER_PLAN_H_

#include <optional>
#include <string>
#include <vector>

#include "compiler/codegen/launch.h"
#include "compiler/loops/schedule.h"
#include "compiler/routines/routine.h"

namespace matchstick::compiler {

// Something that a step reads or yields.
struct Operand {
  enum class Kind {
    kConstant,
    kSize,
    kSlot,  // What the slot holds. Where it is yielded, `tensor` says what is expected, if it has a storage.
    kView,  // `tensor`, in the storage of the slot's tensor.
    kList,
  };

  Kind kind = Kind::kConstant;
  Argument constant;
  Expr size;
  int slot = -1;
  FakeTensor tensor;
  std::vector<Operand> items;
  // Where it is yielded: for a size, or for each dimension, the symbol that learns its value from it, or -1.
  std::vector<int> binds;
  // Where it is yielded: it is only handed back to LibTorch or to the caller, so it may keep the dtype that it has.
  bool handed_on = false;
};

struct Allocation {
  int slot = 0;
  FakeTensor tensor;
  Expr elements;
  int donor = -1;  // A slot whose memory this step may overwrite, if nobody else has come to hold it.
};

struct Step {
  std::vector<Allocation> allocations;
  // Either a kernel, whose buffers are slots here,
  std::optional<Launch> launch;
  // or a routine, whose arrays are `arguments` and whose epilogue is that kernel, if there is one,
  Routine routine = nullptr;
  std::vector<double> numbers;
  int tile_symbols = -1;  // As in Epilogue. Its tile stands in the kernel's buffers as the slot -1.
  // or a call of an op or of a host function. With none of them, the step only allocates.
  std::string target;
  int host = -1;
  std::vector<Operand> arguments;
  Operand result;
  bool aliases = false;  // The result is a view of an argument, and so cannot be copied to other strides.
  bool fills = false;    // The result has been allocated, and `target` is the op's `out` form.

  std::vector<int> releases;  // The slots that no later step needs.
  std::string place;          // The op and the user's line, for errors.
};

struct Plan {
  int slots = 0;
  std::vector<Step> steps;
  std::vector<Operand> results;
  std::vector<int> written_inputs;
  bool pools_memory = false;
};

// The kernels are not yet built. Emitting them may add guards.
Plan MakePlan(const Schedule& schedule);

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_DRIVER_PLAN_H_
