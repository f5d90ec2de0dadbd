// From real arguments to fake ones, with the guards that tie the two together.
#ifndef MATCHSTICK_COMPILER_GUARDS_INPUTS_H_
#define MATCHSTICK_COMPILER_GUARDS_INPUTS_H_

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "compiler/fake/typed_graph.h"
#include "compiler/guards/guards.h"

namespace matchstick::compiler {

// The sizes, strides and integers of earlier compilations. One that has changed is symbolic from then on.
class History {
 public:
  void Record(const std::vector<Observed>& inputs);
  bool HasChanged(int input, Binding::Field field, int dim) const;

 private:
  // A value, or nothing once there have been two.
  std::map<std::tuple<int, Binding::Field, int>, std::optional<int64_t>> seen_;
};

// What a front door knows of its inputs beforehand. All may be left out.
struct Foreknowledge {
  std::vector<std::string> names;
  // These take an input and a dimension, or -1 for an integer input.
  std::function<bool(int, int)> is_symbolic;
  // What a symbolic size is in terms of those that `bound` has been told of.
  std::function<std::optional<Expr>(int, int)> known;
  std::function<void(int, int, const Expr&)> bound;
};

// Returns guards that still lack their conditions, and whose `inputs` hold the fake values.
Guards FakeInputs(const Arguments& arguments, const History& history, const Foreknowledge& foreknowledge,
                  Context& context);

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_GUARDS_INPUTS_H_
