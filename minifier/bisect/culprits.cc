// Finds the gates that a failure needs, and tells its cause from those that merely lead up to it.
#include <algorithm>
#include <tuple>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "minifier/bisect/phases.h"
#include "support/status_macros.h"

namespace matchstick {
namespace {

using List = std::vector<std::string>;
using Holds = std::function<absl::StatusOr<bool>(const List&)>;

constexpr size_t kMostCulpritsOfACause = 3;

// How much it says that turning a gate off cures a failure, from most to least.
enum class Rank {
  kOwn,  // The user's pass, or a gate of their backend.
  kRule,
  kPass,
  kCaution,  // A flag that asks for more care, such as emulate_precision_casts.
  kCodegen,
  kFlag,
  kFusion,
  // From here on, off takes an op away from the rest of the compiler, which cures most failures of that op.
  kDecomposition,
  kLowering,
  kInlining,
  kTracerFlag,
};

Rank RankOf(const std::string& gate) {
  if (absl::StartsWith(gate, "config:") && absl::EndsWith(gate, "=False")) return Rank::kCaution;
  constexpr std::array<std::pair<const char*, Rank>, 10> kPrefixes = {{{"rule:", Rank::kRule},
                                                                       {"pass:", Rank::kPass},
                                                                       {"codegen:", Rank::kCodegen},
                                                                       {"fusion:outer_loop", Rank::kCodegen},
                                                                       {"fusion:", Rank::kFusion},
                                                                       {"decomposition:", Rank::kDecomposition},
                                                                       {"lowering:", Rank::kLowering},
                                                                       {"inlining", Rank::kInlining},
                                                                       {"config:dynamo.", Rank::kTracerFlag},
                                                                       {"config:", Rank::kFlag}}};
  for (const auto& [prefix, rank] : kPrefixes) {
    if (absl::StartsWith(gate, prefix)) return rank;
  }
  return Rank::kOwn;
}

bool IsFlag(const std::string& gate) { return absl::StartsWith(gate, "config:"); }
bool IsSpecific(const std::string& gate) { return RankOf(gate) < Rank::kDecomposition; }

bool Has(const List& list, const std::string& name) { return std::find(list.begin(), list.end(), name) != list.end(); }

void AddOnce(List& list, const std::string& name) {
  if (!Has(list, name)) list.push_back(name);
}

List Joined(List left, const List& right) {
  for (const std::string& name : right) AddOnce(left, name);
  return left;
}

List Where(List list, const std::function<bool(const std::string&)>& keep) {
  std::erase_if(list, std::not_fn(keep));
  return list;
}

List Without(List list, const List& others) {
  const Names dropped(others.begin(), others.end());
  return Where(std::move(list), [&](const std::string& name) { return !dropped.contains(name); });
}

std::pair<List, List> Halves(const List& list) {
  const auto middle = list.begin() + std::ssize(list) / 2;
  return {{list.begin(), middle}, {middle, list.end()}};
}

// A part of `items` with which, beside `kept`, it still holds, and from which no item can go. It must hold with all.
absl::StatusOr<List> MinimalPart(const List& items, const Holds& holds, const List& kept = {}, bool ask = false) {
  if (ask) {
    ASSIGN_OR_RETURN(const bool enough, holds(kept));
    if (enough) return List();
  }
  if (items.size() <= 1) return items;
  const auto [first, second] = Halves(items);
  ASSIGN_OR_RETURN(const List of_second, MinimalPart(second, holds, Joined(kept, first), true));
  ASSIGN_OR_RETURN(const List of_first, MinimalPart(first, holds, Joined(kept, of_second), !of_second.empty()));
  return Joined(of_first, of_second);
}

void AddRemedy(std::vector<Remedy>& remedies, const GateUse& use) {
  if (!use.remedy.empty() && std::ranges::count(remedies, use.remedy, &Remedy::code) == 0)
    remedies.push_back({use.remedy, use.configs});
}

Switches Off(const List& gates) { return {.gated = true, .off = {gates.begin(), gates.end()}}; }

// One way for the failure to come about.
struct Cause {
  List muted;                           // Gates that are off, so that the other causes are out of the way.
  Trial failing;                        // With only those off, in detail.
  List gates;                           // What that trial used.
  List tried;                           // Those of them that were turned off.
  List cures;                           // Each of these, off, cures it.
  List required;                        // Without one of these, the compiler fails in some other way.
  std::map<std::string, Names> in_use;  // For each cure, the gates that are still used without it.
};

class CulpritSearch {
 public:
  CulpritSearch(const Experiment& experiment, int jobs, bool of_cost)
      : experiment_(experiment), jobs_(jobs), of_cost_(of_cost) {}

  absl::StatusOr<Blame> Run(const Trial& failing) {
    ASSIGN_OR_RETURN(const Cause whole, Examine({}, failing));
    blame_.gates = static_cast<int>(whole.gates.size());
    ASSIGN_OR_RETURN(const List together, CureTogether(whole));
    if (together.size() < 2) RETURN_IF_ERROR(Explain(whole));
    for (const std::string& gate : together.size() < 2 ? List() : together) {
      Switches switches = Off(Without(together, {gate}));
      switches.detail = true;
      ASSIGN_OR_RETURN(const Trial alone, experiment_(switches));
      if (alone.verdict != Verdict::kSame) continue;
      ASSIGN_OR_RETURN(const Cause cause, Examine(Without(together, {gate}), alone, whole));
      RETURN_IF_ERROR(Explain(cause));
    }
    for (const Culprit& culprit : blame_.culprits) std::erase(blame_.also_needed, culprit.name);
    CombineRemedies();
    return blame_;
  }

 private:
  Holds VerdictIs(Verdict verdict, const std::function<Switches(const List&)>& switches) const {
    return [=, this](const List& list) -> absl::StatusOr<bool> {
      ASSIGN_OR_RETURN(const Trial trial, experiment_(switches(list)));
      return trial.verdict == verdict;
    };
  }

  // Tries the gates in tiers, from those that say most. A cure in one tier spares the later ones, which are also the
  // dearest: nearly every decomposition and lowering changes the generated code. What cures the `whole` failure cures
  // each of its causes, and is not tried again.
  absl::StatusOr<Cause> Examine(List muted, Trial failing, const Cause& whole = {}) const {
    Cause cause = {.muted = std::move(muted), .failing = std::move(failing)};
    std::map<Rank, List> by_rank;
    Names seen;
    for (const GateUse& use : cause.failing.gates) {
      if (!seen.insert(use.gate).second) continue;
      cause.gates.push_back(use.gate);
      (Has(whole.cures, use.gate) ? cause.cures : by_rank[RankOf(use.gate)]).push_back(use.gate);
    }
    cause.in_use = whole.in_use;
    const auto try_ranks = [&](std::initializer_list<Rank> ranks) {
      std::vector<List> groups;
      for (const Rank rank : ranks) groups.push_back(by_rank[rank]);
      return TryGroups(groups, cause);
    };
    const auto cured_by = [&](Rank worst) {
      return std::ranges::any_of(cause.cures, [&](const std::string& gate) { return RankOf(gate) <= worst; });
    };
    RETURN_IF_ERROR(try_ranks({Rank::kOwn, Rank::kRule, Rank::kPass, Rank::kCaution, Rank::kCodegen}));
    // The traceback may point elsewhere. And what a rule or a pass has made may be lowered wrongly.
    std::vector<List> suspects;
    for (const std::string& gate : cause.gates) {
      const bool made = RankOf(gate) == Rank::kLowering && std::ranges::any_of(cause.cures, [&](auto& cure) {
                          return RankOf(cure) <= Rank::kPass && Removes(cause, cure, gate);
                        });
      if (RankOf(gate) > Rank::kCodegen && (made || std::ranges::any_of(Uses(cause, gate), &GateUse::unfinished)))
        suspects.push_back({gate});
    }
    if (cured_by(Rank::kCodegen)) {
      RETURN_IF_ERROR(TryGroups(suspects, cause));
      return cause;
    }
    RETURN_IF_ERROR(try_ranks({Rank::kFlag, Rank::kFusion}));
    RETURN_IF_ERROR(cured_by(Rank::kFusion)
                        ? TryGroups(suspects, cause)
                        : try_ranks({Rank::kDecomposition, Rank::kLowering, Rank::kInlining, Rank::kTracerFlag}));
    return cause;
  }

  // Turns gates off in groups. One that changes nothing is done with, and any other is split.
  absl::Status TryGroups(const std::vector<List>& first_groups, Cause& cause) const {
    std::vector<List> groups;
    for (const List& given : first_groups) {
      const List group = Without(given, cause.tried);
      cause.tried = Joined(cause.tried, group);
      if (!group.empty()) groups.push_back(group);
    }
    while (!groups.empty()) {
      const std::vector<List> round = std::exchange(groups, {});
      std::vector<Switches> all(round.size());
      std::ranges::transform(round, all.begin(), [&](const List& group) { return Off(Joined(cause.muted, group)); });
      ASSIGN_OR_RETURN(const std::vector<Trial> trials, RunAll(experiment_, all, jobs_));
      for (size_t i = 0; i < round.size(); ++i) {
        if (trials[i].verdict == Verdict::kSame) continue;
        if (round[i].size() > 1) {
          const auto [first, second] = Halves(round[i]);
          groups.insert(groups.end(), {first, second});
          continue;
        }
        (trials[i].verdict == Verdict::kPasses ? cause.cures : cause.required).push_back(round[i][0]);
        Names& in_use = cause.in_use[round[i][0]] = {};
        for (const GateUse& use : trials[i].gates) in_use.insert(use.gate);
      }
    }
    return absl::OkStatus();
  }

  // Adds the gates that step in when these are off, as a second rule does that matches the same nodes as the first.
  absl::StatusOr<List> WithStandIns(List gates, const Cause& cause) const {
    for (size_t count = 0; std::exchange(count, gates.size()) != gates.size();) {
      ASSIGN_OR_RETURN(const Trial trial, experiment_(Off(gates)));
      if (trial.verdict != Verdict::kSame) break;
      for (const GateUse& use : trial.gates) {
        if (IsSpecific(use.gate) && !IsFlag(use.gate) && !Has(cause.gates, use.gate)) AddOnce(gates, use.gate);
      }
    }
    return gates;
  }

  // Where no one gate is to blame, or only a flag: a minimal set that cures the failure when all of it is off.
  absl::StatusOr<List> CureTogether(const Cause& cause) const {
    const List named = Where(cause.cures, IsSpecific);
    if (std::any_of(named.begin(), named.end(), [](auto& gate) { return RankOf(gate) != Rank::kFlag; })) return List();
    const List optional = Without(cause.gates, cause.required);
    const List specific = Where(optional, IsSpecific);
    ASSIGN_OR_RETURN(const List rewrites, WithStandIns(Where(specific, std::not_fn(IsFlag)), cause));
    std::vector<List> sets = {rewrites};
    if (named.empty()) sets.push_back(specific);
    if (cause.cures.empty()) sets.insert(sets.end(), {Where(optional, std::not_fn(IsFlag)), optional});
    const Holds cured = VerdictIs(Verdict::kPasses, Off);
    for (const List& set : sets) {
      ASSIGN_OR_RETURN(const bool cures, set.size() < 2 ? false : cured(set));
      if (cures) return MinimalPart(set, cured);
    }
    return List();
  }

  static std::vector<GateUse> Uses(const Cause& cause, const std::string& gate) {
    std::vector<GateUse> uses = cause.failing.gates;
    std::erase_if(uses, [&](const GateUse& use) { return use.gate != gate; });
    return uses;
  }

  static bool Removes(const Cause& cause, const std::string& gate, const std::string& other) {
    const auto left = cause.in_use.find(gate);
    return gate != other && (left == cause.in_use.end() || !left->second.contains(other));
  }

  // The cures that are to blame, the likeliest first.
  static List Ranked(const Cause& cause) {
    const auto failed_inside = [&](auto& gate) { return std::ranges::any_of(Uses(cause, gate), &GateUse::unfinished); };
    // A flag or an outer pass that only stands for a narrower cure.
    const auto stands_for_another = [&](const std::string& gate) {
      return std::ranges::any_of(cause.failing.gates, [&](const GateUse& use) {
        return Has(cause.cures, use.gate) &&
               (Has(use.inside, gate) ||
                (IsFlag(gate) && !IsFlag(use.gate) && IsSpecific(use.gate) && Removes(cause, gate, use.gate)));
      });
    };
    const auto feeds_another = [&](const std::string& gate) {
      return std::ranges::any_of(cause.cures, [&](const std::string& other) {
        return !IsFlag(other) && RankOf(other) != Rank::kInlining && IsSpecific(gate) == IsSpecific(other) &&
               Removes(cause, gate, other) && !Removes(cause, other, gate);
      });
    };
    List ranked = Where(cause.cures, std::not_fn(stands_for_another));
    const auto order = [&](const std::string& gate) {
      const bool flag = RankOf(gate) == Rank::kTracerFlag;
      return std::tuple(!failed_inside(gate), !IsSpecific(gate), flag, feeds_another(gate), RankOf(gate), gate);
    };
    std::ranges::sort(ranked, {}, order);
    if (ranked.empty()) return ranked;
    // What merely takes an op away is blamed only if nothing better is, or if the op is of a culprit's own making.
    const std::string first = ranked[0];
    ranked = Where(ranked, [&](const std::string& gate) {
      if (gate == first) return true;
      // Many flags change the graph on its way to the culprit.
      if (IsSpecific(gate)) return RankOf(gate) != Rank::kFlag || RankOf(first) == Rank::kFlag;
      if (failed_inside(first)) return false;
      return IsSpecific(first)
                 ? RankOf(gate) == Rank::kLowering && RankOf(first) <= Rank::kPass && Removes(cause, first, gate)
                 : RankOf(gate) == RankOf(first);
    });
    ranked.resize(std::min(ranked.size(), kMostCulpritsOfACause));
    return ranked;
  }

  // Turns off all that were tried but the cures, and adds the fewest partners with which the failure stays. Returns
  // whether it does.
  absl::StatusOr<bool> KeepsAlone(const Cause& cause, List& partners) const {
    List on = Joined(cause.cures, cause.required);
    for (const GateUse& use : cause.failing.gates) {
      if (Has(cause.cures, use.gate)) on = Joined(on, use.inside);
    }
    const List others = Where(Without(cause.tried, on), std::not_fn(IsFlag));
    const Holds kept =
        VerdictIs(Verdict::kSame, [&](const List& more) { return Off(Joined(cause.muted, Without(others, more))); });
    ASSIGN_OR_RETURN(partners, MinimalPart(others, kept, {}, /*ask=*/true));
    return kept(partners);
  }

  // The use of a gate that matters. If the failure needs several, the first of a minimal set.
  absl::StatusOr<GateUse> Narrow(const Cause& cause, const std::string& gate) const {
    const std::vector<GateUse> uses = Uses(cause, gate);
    List keys;
    for (const GateUse& use : uses) {
      if (use.unfinished) return GateUse{.use = use.use, .what = use.what, .before = use.before};
      keys.push_back(use.use);
    }
    ASSIGN_OR_RETURN(const List needed, MinimalPart(keys, VerdictIs(Verdict::kSame, [&](const List& on) {
                                                      Switches switches = Off(cause.muted);
                                                      switches.narrowed[gate] = {on.begin(), on.end()};
                                                      return switches;
                                                    })));
    const GateUse& use = uses[needed.empty() ? 0 : std::find(keys.begin(), keys.end(), needed[0]) - keys.begin()];
    const std::string more = needed.size() < 2 ? "" : absl::StrCat(" (with ", needed.size() - 1, " more of its uses)");
    return GateUse{.use = use.use, .what = use.what + more, .before = use.before, .after = use.after};
  }

  absl::Status Explain(const Cause& cause) {
    List ranked = Ranked(cause);
    // Where an op is slow only inside its users, taking either of them away would cure it too.
    const bool inlined = of_cost_ && Has(cause.cures, "inlining") && !ranked.empty() && !IsSpecific(ranked[0]);
    if (inlined) ranked = {"inlining"};
    if (ranked.empty() || std::ranges::count(blame_.culprits, ranked[0], &Culprit::name) > 0) return absl::OkStatus();
    List partners;
    std::vector<Remedy> narrowest;
    ASSIGN_OR_RETURN(const bool confirmed, KeepsAlone(cause, partners));
    for (const std::string& gate : ranked) {
      ASSIGN_OR_RETURN(const GateUse use, Narrow(cause, gate));
      blame_.culprits.push_back({gate, static_cast<int>(remedies_.size()), confirmed, use.what, use.before, use.after,
                                 Uses(cause, gate).at(0).about});
      for (const GateUse& other : cause.failing.gates) {
        if (inlined && other.use == use.use && RankOf(other.gate) == Rank::kLowering) AddRemedy(narrowest, other);
      }
    }
    blame_.also_needed = Joined(Joined(blame_.also_needed, cause.cures), partners);

    List cures = Without(cause.cures, ranked);
    std::ranges::stable_sort(cures, {}, RankOf);
    std::vector<Remedy>& remedies = remedies_.emplace_back(std::move(narrowest));
    for (const std::string& gate : Joined(ranked, cures)) {
      for (const GateUse& use : Uses(cause, gate)) AddRemedy(remedies, use);
    }
    return absl::OkStatus();
  }

  // Each cause needs a remedy of its own.
  void CombineRemedies() {
    for (size_t i = 0;; ++i) {
      List lines;
      Remedy all;
      bool fresh = false;
      bool only_configs = true;
      for (const std::vector<Remedy>& remedies : remedies_) {
        if (remedies.empty()) return;
        const Remedy& one = remedies[std::min(i, remedies.size() - 1)];
        fresh |= i < remedies.size();
        if (Has(lines, one.code)) continue;
        lines.push_back(one.code);
        only_configs &= !one.configs.empty();
        for (const auto& config : one.configs) only_configs &= all.configs.insert(config).second;
      }
      if (!fresh) return;
      all.code = absl::StrJoin(lines, "\n");
      if (!only_configs) all.configs.clear();
      blame_.remedies.push_back(all);
    }
  }

  const Experiment& experiment_;
  const int jobs_;
  const bool of_cost_;
  Blame blame_;
  std::vector<std::vector<Remedy>> remedies_;  // By cause.
};

}  // namespace

absl::StatusOr<Blame> FindCulprits(const Experiment& experiment, const Trial& failing, int jobs, bool of_cost) {
  return CulpritSearch(experiment, jobs, of_cost).Run(failing);
}

}  // namespace matchstick
