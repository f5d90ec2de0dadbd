// How a case is compiled: the options of torch.compile, and the settings made before it.
#ifndef MATCHSTICK_MINIFIER_CASE_SURROUNDINGS_H_
#define MATCHSTICK_MINIFIER_CASE_SURROUNDINGS_H_

#include <optional>
#include <string>
#include <vector>

#include "ir/ir.h"

namespace matchstick {

using Keywords = std::vector<Keyword>;

std::optional<Argument> FindOption(const Keywords& options, const std::string& name);
// Without a value, it removes the option.
void SetOption(Keywords& options, const std::string& name, const std::optional<Argument>& value);

// A statement that sets a config or some global state.
struct Setting {
  bool operator==(const Setting&) const = default;
  // What it assigns or calls, such as torch._inductor.config.cpp.simdlen or torch.set_num_threads.
  std::string name() const { return statement.substr(0, statement.find_first_of(" =(")); }

  std::string statement;
};

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_CASE_SURROUNDINGS_H_
