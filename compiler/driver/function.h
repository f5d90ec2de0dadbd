// A guarded callable, less the running: a bounded cache of plans for one traced function. Both front doors stand on it.
#ifndef MATCHSTICK_COMPILER_DRIVER_FUNCTION_H_
#define MATCHSTICK_COMPILER_DRIVER_FUNCTION_H_

#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "compiler/driver/plan.h"
#include "compiler/driver/ranking.h"
#include "compiler/guards/inputs.h"
#include "compiler/passes/builder.h"

namespace matchstick::compiler {

// One tracing of the function, as a front door does it.
struct Tracing {
  Foreknowledge foreknowledge;
  // Is given the inputs, adds the other nodes and returns the results.
  std::function<std::vector<Argument>(Builder&, const std::vector<Argument>&)> trace;
};

struct CompileOptions {
  Gate gate;  // All are on without one.
  size_t cache_limit = 32;
  bool verify = false;  // Checks the IR after each pass.
  // If not 0, every kernel is CUDA's, for this architecture, wherever the tensors are.
  int architecture = 0;
  bool loads = true;
  Multipliers multipliers;  // Without them, every matrix product is LibTorch's.
  std::string show_in;      // A folder for each pass's graph, the guards and the kernels.
};

struct Fallback {
  std::string op;
  std::string why;
  std::string place;  // The user's line, if known.
};

struct Specialisation {
  Guards guards;
  Plan plan;
  std::vector<std::string> kernels;  // For each launch, the ops that it covers.
  std::vector<Fallback> fallbacks;
  std::string cause;             // The guard that failed, for any but the first.
  std::string why_not_replayed;  // As a CUDA graph. Empty if it can be.
  double seconds = 0;
};

class Function {
 public:
  Function(std::function<Tracing()> start_tracing, CompileOptions options)
      : start_tracing_(std::move(start_tracing)), options_(std::move(options)) {}

  // The plan whose guards hold, with their symbols, or null. Both may be called from several threads.
  std::shared_ptr<const Specialisation> Find(const Arguments& arguments, std::vector<int64_t>& symbols);
  // Compiles one, which takes the place of the least recently used if the cache is full.
  std::shared_ptr<const Specialisation> Specialise(const Arguments& arguments, std::vector<int64_t>& symbols);

  // The most recently used first.
  std::vector<std::shared_ptr<const Specialisation>> specialisations() const;

 private:
  const std::function<Tracing()> start_tracing_;
  const CompileOptions options_;
  // Never held while compiling, since a gate or a tracer may wait for the host language's own lock.
  mutable std::mutex mutex_;
  std::list<std::shared_ptr<const Specialisation>> cache_;
  History history_;
  int compilations_ = 0;
};

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_DRIVER_FUNCTION_H_
