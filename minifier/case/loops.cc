#include "minifier/case/loops.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace matchstick {
namespace {

constexpr int64_t kFewestRounds = 8;
constexpr int64_t kLongestBody = 1000;
constexpr size_t kMostLoops = 3;

struct Repetition {
  int64_t nodes() const { return period * rounds; }

  int64_t begin = 0;
  int64_t period = 0;
  int64_t rounds = 0;
};

// The longest stretch that repeats, and of those the one with the shortest period.
Repetition LongestRepetition(const std::vector<int>& kinds) {
  const int64_t count = std::ssize(kinds);
  Repetition best;
  for (int64_t period = 1; period <= std::min(kLongestBody, count / kFewestRounds); ++period) {
    for (int64_t i = period, run = 0; i < count; ++i) {
      run = kinds[i] >= 0 && kinds[i] == kinds[i - period] ? run + 1 : 0;
      const Repetition found = {i + 1 - run - period, period, run / period + 1};
      if (found.rounds >= kFewestRounds && found.nodes() > best.nodes()) best = found;
    }
  }
  return best;
}

// Ops from one line can repeat sooner than their arguments do, as two reshapes to different sizes. An index that counts
// the rounds never repeats, and then the shorter period stands.
Repetition WithArgumentsRepeating(const std::vector<const Node*>& calls, const Repetition& found) {
  const auto constants = [&](int64_t at) {
    std::vector<int64_t> numbers;
    VisitArguments(*calls[at], [&](const Argument& argument) { numbers.push_back(argument.number); });
    return numbers;
  };
  for (int64_t times = 1; found.rounds / times >= kFewestRounds && times <= kFewestRounds; ++times) {
    const int64_t period = found.period * times;
    int64_t at = found.begin + period;
    while (at < found.begin + found.nodes() && constants(at) == constants(at - period)) ++at;
    if (at == found.begin + found.nodes()) return {found.begin, period, found.rounds / times};
  }
  return found;
}

UnrolledLoop Rolled(const std::vector<const Node*>& calls, const Repetition& found) {
  const int64_t begin = found.begin + found.rounds / 2 * found.period;
  UnrolledLoop rolled = {
      .loop = {static_cast<int>(found.rounds)}, .nodes = found.nodes(), .line = calls[begin]->source};
  std::map<std::string, std::string> successors;
  for (int64_t at = begin; at < begin + found.period; ++at)
    successors[calls[at - found.period]->name] = calls[at]->name;
  for (int64_t at = begin; at < begin + found.period; ++at) {
    rolled.body.insert(calls[at]->name);
    if (rolled.line.library && !calls[at]->source.library) rolled.line = calls[at]->source;
    for (const std::string& operand : Operands(*calls[at])) {
      if (const auto next = successors.extract(operand)) rolled.loop.carried.emplace_back(operand, next.mapped());
    }
  }
  return rolled;
}

}  // namespace

std::vector<UnrolledLoop> FindLoops(const Graph& graph) {
  std::vector<const Node*> calls;
  std::vector<int> kinds;
  std::map<std::tuple<std::string, int, std::string>, int> numbers;
  for (const Node& node : graph.nodes) {
    if (node.kind == Node::Kind::kInput) continue;
    calls.push_back(&node);
    const auto number = static_cast<int>(numbers.size());
    kinds.push_back(numbers.try_emplace({node.source.file, node.source.line, node.target}, number).first->second);
  }
  std::vector<UnrolledLoop> loops;
  while (loops.size() < kMostLoops) {
    const Repetition found = LongestRepetition(kinds);
    if (found.rounds == 0) break;
    std::fill_n(kinds.begin() + found.begin, found.nodes(), -1);
    loops.push_back(Rolled(calls, WithArgumentsRepeating(calls, found)));
  }
  return loops;
}

std::vector<std::pair<std::string, std::string>> LiveCarries(const Case& subject) {
  const std::vector<std::string> outputs = Outputs(subject.graph);
  std::vector<std::pair<std::string, std::string>> live;
  for (const auto& [input, source] : subject.loop.carried) {
    NodeSet reached = {input};
    for (const Node& node : subject.graph.nodes) {
      const auto is_reached = [&](const std::string& operand) { return reached.contains(operand); };
      if (std::ranges::any_of(Operands(node), is_reached)) reached.insert(node.name);
    }
    if (reached.contains(source) && std::ranges::count(outputs, source) > 0) live.emplace_back(input, source);
  }
  return live;
}

}  // namespace matchstick
