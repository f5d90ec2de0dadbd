#include "minifier/case/surroundings.h"

#include <algorithm>

namespace matchstick {

std::optional<Argument> FindOption(const Keywords& options, const std::string& name) {
  const auto found = std::ranges::find(options, name, &Keyword::name);
  return found == options.end() ? std::nullopt : std::optional(found->value);
}

void SetOption(Keywords& options, const std::string& name, const std::optional<Argument>& value) {
  std::erase_if(options, [&](const Keyword& option) { return option.name == name; });
  if (value) options.push_back({name, *value});
}

}  // namespace matchstick
