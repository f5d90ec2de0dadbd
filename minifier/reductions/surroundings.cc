// What is around the graph: the calls, the backward, compile options, settings and modes.
#include <algorithm>
#include <array>
#include <utility>

#include "minifier/reductions/reduction.h"

namespace matchstick {
namespace {

constexpr auto kPlainerCalls = std::to_array<void (*)(Call&)>({
    [](Call& call) { call.passes.clear(); },
    [](Call& call) { call.passes.resize(std::min<size_t>(call.passes.size(), 1)); },
    [](Call& call) { call.overwritten.clear(); },
    [](Call& call) { call.forward_mode = false; },
});

bool IsBackend(const Keyword& option) { return option.name == "backend"; }

// Of all settings, a failure most often needs these.
bool IsCompilersConfig(const Setting& setting) {
  return setting.statement.starts_with("torch._inductor.config.") ||
         setting.statement.starts_with("torch._dynamo.config.");
}

bool DropEntry(Case& subject, const std::string& name, const Argument& key) {
  for (Keyword& option : subject.options) {
    std::vector<Argument>& items = option.value.items;
    for (auto item = items.begin(); option.name == name && item != items.end(); item += 2) {
      if (*item != key) continue;
      items.erase(item, item + 2);
      return true;
    }
  }
  return false;
}

}  // namespace

Edits DropCalls(const Problem& problem) {
  Edits edits;
  for (auto from_end = std::ssize(problem.best.calls); from_end > 0; --from_end) {
    edits.push_back(Change([from_end](Case& subject) {
      if (std::ssize(subject.calls) < std::max<int64_t>(from_end, 2)) return false;
      subject.calls.erase(subject.calls.end() - from_end);
      return true;
    }));
  }
  for (size_t index = 0; index < problem.best.calls.size(); ++index) {
    for (const std::string& statement : problem.best.calls[index].setup) {
      edits.push_back(Change([index, statement](Case& subject) {
        return index < subject.calls.size() && std::erase(subject.calls[index].setup, statement) > 0;
      }));
    }
  }
  if (problem.best.aspect != Aspect::kGradients) {
    edits.push_back(Rewrite([](Case& subject) { subject.differentiated.clear(); }));
  }
  return edits;
}

Edits PlainSurroundings(const Problem& problem) {
  // A whole script's one setting keeps its two runs from differing by chance.
  if (IsWholeScript(problem.best)) return {};
  const auto plain = [](bool keeps_configs) {
    return Rewrite([keeps_configs](Case& subject) {
      std::erase_if(subject.settings,
                    [&](const Setting& setting) { return !keeps_configs || !IsCompilersConfig(setting); });
      if (!subject.earlier.definitions.empty()) subject.earlier.settings.clear();
      std::erase_if(subject.options, [](const Keyword& option) { return !IsBackend(option); });
      const bool backward = HasBackward(subject);
      for (Call& call : subject.calls) call.modes.clear();
      RewriteInputTensors(subject, [&](const Node& /*input*/, Tensor& tensor) {
        tensor.parameter = tensor.inference = false;
        tensor.leaf = true;
        tensor.requires_grad &= backward;
      });
    });
  };
  if (std::ranges::none_of(problem.best.settings, IsCompilersConfig)) return {plain(false)};
  return {plain(false), plain(true)};
}

Edits DropSurroundings(const Problem& problem) {
  if (IsWholeScript(problem.best)) return {};
  Edits edits;
  for (const Keyword& option : problem.best.options) {
    // Another backend is another bug. And "eager" is the plainest one, as well as the fastest.
    if (IsBackend(option)) continue;
    edits.push_back(Change([name = option.name](Case& subject) {
      return std::erase_if(subject.options, [&](const Keyword& other) { return other.name == name; }) > 0;
    }));
    const std::vector<Argument>& items = option.value.items;
    for (size_t i = 0; option.value.kind == Argument::Kind::kDict && items.size() > 2 && i < items.size(); i += 2) {
      edits.push_back(
          Change([name = option.name, key = items[i]](Case& subject) { return DropEntry(subject, name, key); }));
    }
  }
  for (const Setting& setting : problem.best.settings) {
    edits.push_back(Change([setting](Case& subject) {
      std::erase(subject.earlier.settings, setting);
      return std::erase(subject.settings, setting) > 0;
    }));
  }
  for (const Call& call : problem.best.calls) {
    for (const std::string& mode : call.modes) {
      edits.push_back(Rewrite([mode](Case& subject) {
        for (Call& other : subject.calls) std::erase(other.modes, mode);
      }));
    }
  }
  for (const auto simplify : kPlainerCalls) {
    edits.push_back(Rewrite([simplify](Case& subject) { std::ranges::for_each(subject.calls, simplify); }));
  }
  edits.push_back(Change([](Case& subject) { return std::exchange(subject.warm, false); }));
  edits.push_back(Change([](Case& subject) { return std::exchange(subject.marks_dynamic, false); }));
  edits.push_back(Change([](Case& subject) { return subject.unit_gradients = HasBackward(subject); }));
  for (const std::string& output : problem.best.differentiated) {
    edits.push_back(Change([output](Case& subject) {
      return subject.differentiated.size() > 1 && subject.differentiated.erase(output) > 0;
    }));
  }
  return edits;
}

}  // namespace matchstick
