#include "minifier/capture/costs.h"

#include <algorithm>
#include <array>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "minifier/capture/variants.h"
#include "minifier/case/devices.h"
#include "minifier/case/loops.h"
#include "minifier/checks/performance.h"
#include "support/text.h"

namespace matchstick {
namespace {

constexpr size_t kMostFindings = 8;
constexpr size_t kMostRegions = 2;
constexpr size_t kMostGraphsToCompare = 3;
constexpr double kLeastShareOfAll =
    0.02;  // Of the time in compiled code. A graph that takes less is not worth a finding.
constexpr double kBytesInMib = 1 << 20;
// In a graph that wins as a whole, a kernel counts if it loses this share of the graph's time.
constexpr double kLeastShareOfGraph = 0.1;

// The compiler's stages, by the names under which PyTorch times them.
constexpr auto kTimedStages = std::to_array<std::pair<const char*, const char*>>({
    {"bytecode_tracing", "tracing"},
    {"build_guards", "guards"},
    {"_recursive_pre_grad_passes", "graph passes"},
    {"aot_collect_metadata", "AOTAutograd"},
    {"aot_trace_joint_graph", "AOTAutograd"},
    {"_recursive_joint_graph_passes", "graph passes"},
    {"min_cut_rematerialization_partition", "partitioning"},
    {"_recursive_post_grad_passes", "graph passes"},
    {"GraphLowering.run", "lowering"},
    {"Scheduler.__init__", "scheduling"},
    {"Scheduler.codegen", "generating code"},
    {"PyCodeCache.load_by_key_path", "building kernels"},
});

std::string PlaceText(const SourceLine& line) { return absl::StrCat(line.Place(), ": ", line.code); }

class CostFinder {
 public:
  CostFinder(const Events& events, const Thresholds& thresholds) : events_(events), thresholds_(thresholds) {}

  std::vector<CostlyCase> Find(bool regression) {
    double in_all = 0;
    for (const GraphCost& graph : events_.profile->graphs) in_all += SecondsIn(graph);
    for (const GraphCost& graph : events_.profile->graphs) {
      if (!regression && SecondsIn(graph) >= kLeastShareOfAll * in_all) FindSlowCode(graph);
      FindMemoryUse(graph);
    }
    if (regression) SuspectRegressions();
    FindSlowCompiles();
    std::set<int> functions;
    for (const CompileCost& compile : events_.profile->compiles) {
      if (!compile.guard.empty() && functions.insert(compile.function).second) FindRecompiles(compile.function);
    }
    std::ranges::stable_sort(found_, std::greater(), [](const CostlyCase& one) { return one.finding.share; });
    found_.resize(std::min(found_.size(), kMostFindings));
    return found_;
  }

 private:
  void Add(Failure failure, std::vector<Case> variants, RankedCost finding) {
    finding.text = Describe(failure);
    if (finding.share == 0)
      finding.share = finding.seconds / std::max(events_.profile->seconds, finding.seconds + 1e-9);
    found_.push_back({std::move(finding), std::move(failure), std::move(variants)});
  }

  int FirstCallOf(int graph) const {
    const auto call = std::ranges::find(events_.calls, graph, [](const auto& entry) { return entry.second.graph; });
    return call == events_.calls.end() ? 0 : call->first;
  }

  double SecondsIn(const GraphCost& graph) const {
    return static_cast<double>(graph.calls) * TimingOf(graph, thresholds_).compiled;
  }

  // Nothing if the call cannot be replayed.
  std::optional<Case> CaseOf(int graph, int call, bool backward) const {
    FailureEvent whole = backward && events_.backwards.contains(graph) ? events_.backwards.at(graph) : FailureEvent();
    whole.call = call;
    std::vector<Case> variants = Variants(events_, whole, {});
    return variants.empty() ? std::nullopt : std::optional(std::move(variants[0]));
  }

  static Case Part(Case subject, const NodeSet& nodes, const std::string& label) {
    subject.focus = nodes;
    subject.variant.label = label;
    return subject;
  }

  // The user's own lines first.
  static std::vector<SourceLine> LinesOf(const std::optional<Case>& subject, const NodeSet& nodes) {
    std::vector<SourceLine> lines;
    for (const Node& node : subject.value_or(Case()).graph.nodes) {
      if (nodes.contains(node.name) && !node.source.file.empty() && std::ranges::count(lines, node.source) == 0)
        lines.push_back(node.source);
    }
    std::stable_partition(lines.begin(), lines.end(), std::not_fn(&SourceLine::library));
    return lines;
  }

  // One thread comes first, since its figures hold on a busy machine. A loss of parallelism needs them all.
  static std::vector<Case> OnOneThreadAndAll(const std::vector<Case>& cases,
                                             absl::FunctionRef<void(size_t, bool, Case&)> look) {
    std::vector<Case> variants;
    for (const bool one_thread : {true, false}) {
      for (size_t i = 0; i < cases.size(); ++i) {
        if (one_thread && !GpusOf(cases[i]).empty()) continue;
        look(i, one_thread, variants.emplace_back(cases[i]));
        if (one_thread) variants.back().variant.label += ", on one thread";
      }
    }
    return variants;
  }

  void FindSlowCode(const GraphCost& graph) {
    const Timing timing = TimingOf(graph, thresholds_);
    const bool slow = timing.pace == Pace::kSlow;
    std::vector<RegionCost> regions = graph.regions;
    std::erase_if(regions, [&](const RegionCost& region) {
      return region.nodes.empty() || !IsSlow(region.eager, region.compiled, thresholds_) ||
             region.compiled - region.eager < kLeastShareOfGraph * timing.compiled;
    });
    std::ranges::sort(regions, std::greater(), [](const RegionCost& region) { return region.compiled - region.eager; });
    regions.resize(std::min(regions.size(), kMostRegions));
    if (!slow && regions.empty()) return;
    const std::optional<Case> whole = CaseOf(graph.graph, graph.call, graph.backward);
    std::vector<Case> cases;
    if (slow) regions.push_back({.backward = true, .eager = timing.eager, .compiled = timing.compiled});
    for (const RegionCost& region : whole ? regions : std::vector<RegionCost>()) {
      cases.push_back(region.nodes.empty() ? *whole : Part(*whole, region.nodes, "the ops of a slow kernel"));
      cases.back().calls[0].backward &= region.backward;
    }
    const RegionCost& worst = slow ? regions.back() : regions[0];
    const std::string graph_name = "the graph of " + FunctionText(graph.line);
    Failure failure = SlowFailure(slow ? graph_name : "a kernel in " + graph_name, worst.eager, worst.compiled);
    failure.tentative = !slow;
    failure.blamed = LinesOf(whole, regions[0].nodes);
    failure.remarks = {
        absl::StrCat("In the program, ", failure.message, ", in each of ", Count(graph.calls, "call"), ".")};
    if (!regions[0].kernel.empty()) {
      failure.remarks.push_back(absl::StrCat("The kernel ", regions[0].kernel, " takes ",
                                             SecondsText(regions[0].compiled), ", and its ops take ",
                                             SecondsText(regions[0].eager), " in eager."));
    }
    Add(std::move(failure),
        OnOneThreadAndAll(cases,
                          [&](size_t i, bool one_thread, Case& subject) {
                            LookForSlowCode(regions[i].eager, regions[i].compiled, one_thread, subject);
                          }),
        {.seconds = static_cast<double>(graph.calls) * (worst.compiled - worst.eager)});
  }

  void SuspectRegressions() {
    std::vector<GraphCost> graphs = events_.profile->graphs;
    const auto spent = [&](const GraphCost& graph) { return SecondsIn(graph); };
    std::ranges::stable_sort(graphs, std::greater(), spent);
    graphs.resize(std::min(graphs.size(), kMostGraphsToCompare));
    for (const GraphCost& graph : graphs) {
      const std::optional<Case> whole = CaseOf(graph.graph, graph.call, graph.backward);
      if (!whole) continue;
      Add(RegressionFailure(FunctionText(graph.line)),
          OnOneThreadAndAll({*whole}, [&](size_t /*index*/, bool one_thread,
                                          Case& subject) { LookForRegression(thresholds_, one_thread, subject); }),
          {.seconds = spent(graph)});
    }
  }

  void FindMemoryUse(const GraphCost& graph) {
    // A leak adds up, so far less of it counts.
    constexpr double kStepsOfALeak = 1000;
    const auto exceeds = [&](int64_t eager, int64_t compiled, double steps) {
      return static_cast<double>(compiled) >= thresholds_.memory_ratio * static_cast<double>(eager) &&
             steps * static_cast<double>(compiled - eager) >= thresholds_.memory_mib * kBytesInMib;
    };
    const bool leaks = exceeds(graph.eager_kept, graph.compiled_kept, kStepsOfALeak);
    if (!leaks && !exceeds(graph.eager_peak, graph.compiled_peak, 1)) return;
    const auto eager = static_cast<double>(leaks ? graph.eager_kept : graph.eager_peak);
    const auto compiled = static_cast<double>(leaks ? graph.compiled_kept : graph.compiled_peak);
    const std::optional<Case> whole = CaseOf(graph.graph, graph.call, graph.backward);
    Failure failure = MemoryFailure(eager, compiled, leaks);
    failure.remarks = {absl::StrCat("In the program's ", FunctionText(graph.line), ", ", failure.message, ".")};
    std::vector<Case> variants;
    if (const LargestBuffer& buffer = graph.buffer; buffer.bytes > 0 && !leaks) {
      // The last of its nodes is the one that it holds.
      failure.blamed = LinesOf(whole, buffer.nodes);
      std::ranges::reverse(failure.blamed);
      std::stable_partition(failure.blamed.begin(), failure.blamed.end(), std::not_fn(&SourceLine::library));
      failure.remarks.push_back(absl::StrCat("Its largest buffer is ", buffer.name, ", of ", BytesText(buffer.bytes),
                                             buffer.saved ? ", saved for the backward" : "",
                                             failure.blamed.empty() ? "." : ", from " + PlaceText(failure.blamed[0])));
      if (whole && !buffer.nodes.empty())
        variants.push_back(Part(*whole, buffer.nodes, "the ops of the largest buffer"));
    }
    if (whole) variants.push_back(*whole);
    for (Case& variant : variants) LookForMemoryUse(eager, compiled, leaks, variant);
    const double bytes = (compiled - eager) * static_cast<double>(leaks ? graph.calls : 1);
    const auto base = static_cast<double>(graph.eager_peak);
    Add(std::move(failure), std::move(variants),
        {.bytes = static_cast<int64_t>(bytes), .share = bytes / (bytes + base)});
  }

  static std::string WhereTimeWent(const CompileCost& compile) {
    constexpr double kLeastShareOfCompile = 0.03;
    std::map<std::string, double> by_stage = {{"what the caches saved this time", compile.saved}};
    for (const auto& [timer, stage] : kTimedStages)
      by_stage[stage] += compile.phases.contains(timer) ? compile.phases.at(timer) : 0;
    by_stage["building kernels"] -= compile.startup;
    std::vector<std::pair<std::string, double>> stages(by_stage.begin(), by_stage.end());
    std::ranges::sort(stages, std::greater(), &std::pair<std::string, double>::second);
    Lines parts;
    for (const auto& [stage, seconds] : stages) {
      if (seconds >= kLeastShareOfCompile * compile.cold())
        parts.push_back(absl::StrCat(stage, " ", SecondsText(seconds)));
    }
    std::pair<double, std::string> pass;
    for (const auto& [timer, seconds] : compile.phases) {
      if (timer.starts_with("pass.")) pass = std::max(pass, {seconds, timer.substr(timer.find('.') + 1)});
    }
    return absl::StrCat(
        "In the program it takes ", SecondsText(compile.cold()), parts.empty() ? "" : ": ", absl::StrJoin(parts, ", "),
        ".",
        pass.first == 0 ? ""
                        : absl::StrCat(" The slowest pass is ", pass.second, ", with ", SecondsText(pass.first), "."));
  }

  void FindSlowCompiles() {
    std::map<int, CompileCost> by_graph;
    for (const CompileCost& compile : events_.profile->compiles) {
      if (compile.graph == 0) continue;
      const auto [entry, first] = by_graph.try_emplace(compile.graph, compile);
      if (first) continue;
      for (const auto part : {&CompileCost::seconds, &CompileCost::saved, &CompileCost::startup})
        entry->second.*part += compile.*part;
      for (const auto& [timer, seconds] : compile.phases) entry->second.phases[timer] += seconds;
    }
    for (const auto& [graph, compile] : by_graph) {
      if (compile.cold() < thresholds_.slow_compile) continue;
      const std::optional<Case> whole = CaseOf(graph, FirstCallOf(graph), /*backward=*/true);
      Failure failure = SlowCompileFailure(FunctionText(compile.line), compile.cold());
      failure.remarks = {WhereTimeWent(compile)};
      std::vector<Case> variants = whole ? std::vector{*whole} : std::vector<Case>();
      AddLoopVariants(failure, variants);
      Add(std::move(failure), std::move(variants), {.seconds = compile.cold()});
    }
  }

  void FindRecompiles(int function) {
    constexpr size_t kMostValues = 6;
    std::map<std::string, std::vector<const CompileCost*>> by_guard;
    FailureEvent evidence = events_.recompiled.contains(function) ? events_.recompiled.at(function) : FailureEvent();
    bool at_limit = false;
    for (const CompileCost& compile : events_.profile->compiles) {
      if (compile.function != function || compile.guard.empty()) continue;
      by_guard[MaskGuard(compile.guard)].push_back(&compile);
      if (compile.graph != 0) evidence.call = FirstCallOf(compile.graph);
      at_limit |= compile.at_limit;
    }
    const auto most = std::ranges::max_element(by_guard, {}, [](const auto& entry) { return entry.second.size(); });
    if (!at_limit && static_cast<double>(most->second.size()) < thresholds_.recompile_count) return;
    double seconds = 0;
    Lines values;
    for (const CompileCost* compile : most->second) {
      seconds += compile->seconds - compile->startup;
      if (!compile->value.empty() && values.size() <= kMostValues)
        values.push_back(values.size() < kMostValues ? compile->value : "and others");
    }
    const CompileCost& last = *most->second.back();
    Failure failure = RecompilesFailure(last.guard);
    failure.blamed = {last.guard_line.file.empty() ? last.line : last.guard_line};
    failure.remarks = {absl::StrCat("In the program, that guard made ", FunctionText(last.line), " recompile ",
                                    Count(std::ssize(most->second), "time"), ", which took ", SecondsText(seconds), ".",
                                    values.empty() ? "" : " It met " + absl::StrJoin(values, ", ") + ".")};
    if (at_limit) failure.remarks.emplace_back("It reached the recompile limit, and ran uncompiled from then on.");
    std::vector<Case> variants = Variants(events_, evidence, {});
    std::erase_if(variants, [](const Case& variant) { return variant.calls.size() < 3; });
    std::stable_partition(variants.begin(), variants.end(), std::mem_fn(&Case::source_level));
    std::ranges::for_each(variants, LookForRecompiles);
    Add(std::move(failure), std::move(variants), {.seconds = seconds});
  }

  const Events& events_;
  const Thresholds thresholds_;
  std::vector<CostlyCase> found_;
};

}  // namespace

std::vector<CostlyCase> FindCosts(const Events& events, const Thresholds& thresholds, bool regression) {
  return events.profile ? CostFinder(events, thresholds).Find(regression) : std::vector<CostlyCase>();
}

}  // namespace matchstick
