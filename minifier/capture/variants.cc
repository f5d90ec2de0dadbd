#include "minifier/capture/variants.h"

#include <algorithm>

#include "minifier/case/devices.h"
#include "minifier/case/loops.h"
#include "minifier/case/world.h"
#include "minifier/checks/check.h"
#include "support/text.h"

namespace matchstick {
namespace {

using Form = Variant::Form;

constexpr size_t kEarlierCalls = 3;

constexpr const char* kInductorAlone =
    "def inductor_alone(graph, inputs):\n"
    "    \"\"\"Hands the graph to Inductor as it is, without decompositions, joint passes or the partitioner.\"\"\"\n"
    "    from torch._dynamo.backends.common import aot_autograd\n"
    "    from torch._inductor.compile_fx import compile_fx_inner\n"
    "\n"
    "    return aot_autograd(fw_compiler=compile_fx_inner, keep_inference_input_mutations=True)(graph, inputs)";

std::optional<Case> OneCall(const Events& events, int id, const Variant& variant) {
  const auto call = events.calls.find(id);
  if (call == events.calls.end() || !events.graphs.contains(call->second.graph)) return std::nullopt;
  const GraphEvent& graph = events.graphs.at(call->second.graph);
  if (!graph.unsupported.empty()) return std::nullopt;
  Case subject = graph.subject;
  subject.variant = variant;
  subject.calls = {call->second.call};
  subject.storages = call->second.storages;
  subject.definitions.insert(subject.definitions.end(), call->second.definitions.begin(),
                             call->second.definitions.end());
  subject.marks_dynamic =
      !FindOption(subject.options, "dynamic") && std::ranges::any_of(subject.graph.nodes, IsSymbolic);
  return subject;
}

// An earlier call of the same function, perhaps made to another compile of it, as a call of `subject`'s graph.
Call Translate(const CallEvent& earlier, const GraphEvent& its_graph, const Case& subject) {
  std::map<std::string, Value> by_origin;
  for (const auto& [origin, code] : its_graph.scalars) by_origin[origin] = {.code = code};
  for (const Node* input : Inputs(its_graph.subject.graph)) {
    if (const auto value = earlier.call.values.find(input->name); value != earlier.call.values.end()) {
      by_origin[input->origin] = value->second;
    }
  }
  Call call = {.values = subject.calls.back().values, .modes = earlier.call.modes};
  for (const Node* input : Inputs(subject.graph)) {
    if (!input->origin.empty() && by_origin.contains(input->origin))
      call.values[input->name] = by_origin[input->origin];
  }
  return call;
}

// A graph for training enters the compile cache only once its backward has run.
void AddEarlierBackward(const FailureEvent& backward, const Graph& its_graph, Case& subject, Call& call) {
  const std::vector<std::string> theirs = Outputs(its_graph);
  const std::vector<std::string> ours = Outputs(subject.graph);
  if (theirs.size() != ours.size()) return;
  call.backward = true;
  if (subject.calls.back().backward) return;
  subject.complex_loss |= backward.complex_loss;
  for (size_t i = 0; i < ours.size(); ++i) {
    if (backward.differentiated.contains(theirs[i])) subject.differentiated.insert(ours[i]);
  }
}

std::optional<Case> WithEarlierCalls(const Events& events, int id, Case subject) {
  const int frame = events.graphs.at(events.calls.at(id).graph).frame;
  std::vector<Call> calls;
  for (const auto& [other, earlier] : events.calls) {
    const auto graph = events.graphs.find(earlier.graph);
    if (other >= id || graph == events.graphs.end() || graph->second.frame != frame || graph->second.lowers != 0 ||
        (frame == 0 && earlier.graph != events.calls.at(id).graph))
      continue;
    Call call = Translate(earlier, graph->second, subject);
    if (events.backwards.contains(earlier.graph))
      AddEarlierBackward(events.backwards.at(earlier.graph), graph->second.subject.graph, subject, call);
    if (!calls.empty() && calls.back() == call) continue;
    // The first call decides what is specialised, and the latest ones what is cached.
    if (calls.size() == kEarlierCalls) calls.erase(calls.begin() + 1);
    calls.push_back(std::move(call));
    subject.storages.insert(earlier.storages.begin(), earlier.storages.end());
  }
  if (calls.empty()) return std::nullopt;
  subject.calls.insert(subject.calls.begin(), calls.begin(), calls.end());
  subject.variant.label += " and its earlier calls";
  return subject;
}

// A failure that came another way is tried through plain torch.compile first, which makes the plainer repro.
std::vector<Case> WithAndWithoutEntryPoints(const std::vector<Case>& variants) {
  static const auto& kWays = *new std::map<std::string, std::string>{{"through_export", " through torch.export"},
                                                                     {"through_aot_inductor", " under AOTInductor"},
                                                                     {"through_ddp", " under DDP"},
                                                                     {"through_aot_compile", " through aot_compile"},
                                                                     {"through_compile_fx", " through compile_fx"}};
  std::vector<Case> all;
  for (const Case& variant : variants) {
    const bool of_export = Exports(variant.compiler) && variant.variant.form != Form::kExportedGraph;
    if (kWays.contains(variant.compiler) && !of_export) all.push_back(WithoutEntryPoint(variant));
    all.push_back(variant);
    if (kWays.contains(variant.compiler) && !of_export) all.back().variant.label += kWays.at(variant.compiler);
  }
  return all;
}

// A fake group's collectives do nothing, and some failures need them to. Two ranks cost least.
std::vector<Case> WithRealRanks(const Case& subject) {
  if (!StartsWorld(subject)) return {};
  std::vector<Case> variants;
  for (const int size : std::set{std::min(subject.world.size, 2), std::min(subject.world.size, kMostRealRanks)}) {
    // Gloo takes CUDA tensors too, and needs no GPU for each rank.
    for (const std::string& backend : std::set{subject.world.backend, World().backend}) {
      Case& real = variants.emplace_back(subject);
      ResizeWorld(real, size);
      real.world.real = true;
      real.world.backend = backend;
      absl::StrAppend(&real.variant.label, " on ", Count(size, "real rank"));
    }
  }
  return variants;
}

Case UnderInductorAlone(Case subject) {
  subject.variant.label += " under Inductor alone";
  SetOption(subject.options, "options", std::nullopt);
  SetOption(subject.options, "backend", Argument::Code("inductor_alone"));
  subject.definitions.push_back(
      {.provides = {"inductor_alone"}, .text = kInductorAlone, .note = "calls Inductor by an internal entry point"});
  return subject;
}

std::vector<Case> DynamoVariants(const Events& events, const FailureEvent& failure) {
  std::optional<Case> alone = OneCall(events, failure.call, {Form::kDynamoGraph, "Dynamo's graph"});
  if (!alone) return {};
  alone->differentiated = failure.differentiated;
  alone->complex_loss = failure.complex_loss;
  Call& call = alone->calls[0];
  call.backward = !failure.differentiated.empty();
  call.overwritten = failure.backward.overwritten;
  call.retained = failure.backward.retained;
  if (failure.backward.passes != std::vector{BackwardPass::kPlain}) call.passes = failure.backward.passes;
  if (Exports(alone->compiler)) alone->variant = {Form::kExportedGraph, "the exported graph"};
  if (alone->compiler == "through_compile_fx") alone->variant.label = "the graph that Inductor was given";
  if (FindOption(alone->options, "backend") == Argument::Code("inductor_alone")) {
    alone->variant = {Form::kAtenGraph, "the ATen graph"};
    SetOption(alone->options, "backend", std::nullopt);
    return {*alone, UnderInductorAlone(*alone)};
  }
  std::vector<Case> variants = {*alone};
  if (alone->compiler == "through_compile_fx" && !alone->options.empty()) {
    // A serving engine's passes may run only inside that engine.
    Case& bare = *variants.insert(variants.begin(), WithoutEntryPoint(*alone));
    bare.options.clear();
    bare.variant.label += " without its options";
  }
  if (!failure.traced.empty()) {  // Eager gets to the same place only in its backward.
    Case& whole = *variants.insert(variants.begin(), *alone);
    whole.differentiated = failure.traced;
    whole.calls[0].backward = true;
  }
  if (!call.passes.empty()) {  // The backward is compiled for the first pass that it meets.
    Case& second = variants.emplace_back(*alone);
    second.variant.label += " after a plain backward";
    second.calls.insert(second.calls.begin(), call)->passes.clear();
  }
  if (std::optional<Case> several = WithEarlierCalls(events, failure.call, *alone)) {
    const bool marked = std::exchange(several->marks_dynamic, false);
    variants.push_back(*several);
    several->marks_dynamic = true;
    if (marked) variants.push_back(*several);
  }
  return variants;
}

// CUDA graphs warm up in the first call, are recorded in the second, and are replayed only from then on.
std::optional<Case> CalledAgain(const Events& events, const InFlight& flight, const std::string& label) {
  constexpr int kFewest = 3;
  constexpr int kMost = 8;
  const int count = std::clamp(flight.count, kFewest, kMost);
  std::optional<Case> subject = OneCall(events, flight.call, {Form::kDynamoGraph, label + ", called again and again"});
  if (!subject) return std::nullopt;
  Call call = subject->calls[0];
  if (const auto backward = events.backwards.find(events.calls.at(flight.call).graph);
      backward != events.backwards.end())
    AddEarlierBackward(backward->second, subject->graph, *subject, call);
  subject->calls.assign(count, call);
  return subject;
}

// A GPU reports a fault only some time after the kernel that has it, so any graph that ran lately may be the one.
std::vector<Case> GpuVariants(const Events& events, const FailureEvent& failure) {
  const Failure found = Classify(failure.outcome).value_or(Failure());
  const auto graph_of = [&](int call) { return events.calls.contains(call) ? events.calls.at(call).graph : 0; };
  std::vector<Case> variants;
  for (const InFlight& flight : failure.in_flight) {
    const bool own = graph_of(flight.call) == graph_of(failure.call);
    if (own ? flight.count < 2 : !IsLateGpuFault(found)) continue;
    const InFlight latest = {own ? failure.call : flight.call, flight.count};
    if (std::optional<Case> subject =
            CalledAgain(events, latest, own ? "Dynamo's graph" : "a graph that was in flight"))
      variants.push_back(*std::move(subject));
  }
  return variants;
}

std::vector<Case> AtenVariants(const Events& events, const FailureEvent& failure) {
  const auto failing = events.calls.find(failure.call);
  if (failing == events.calls.end()) return {};
  std::optional<Case> aten;
  for (const auto& [id, call] : events.calls) {
    const auto graph = events.graphs.find(call.graph);
    if (graph != events.graphs.end() && graph->second.lowers == failing->second.graph &&
        graph->second.backward == !failure.differentiated.empty()) {
      aten = OneCall(events, id,
                     {Form::kAtenGraph, graph->second.backward ? "the backward ATen graph" : "the ATen graph"});
    }
  }
  if (!aten) return {};
  return {*aten, UnderInductorAlone(*aten)};
}

// For a backend that cuts its graph into pieces for Inductor. A piece needs nothing of that backend.
std::vector<Case> PieceVariants(const Events& events, const FailureEvent& failure) {
  constexpr size_t kMost = 8;
  if (failure.outer != 0) return DynamoVariants(events, {.call = failure.outer});
  const auto failing = events.calls.find(failure.call);
  if (failing == events.calls.end() || Classify(failure.outcome).value_or(Failure()).compiling) return {};
  std::vector<Case> variants;
  for (const auto& [id, call] : events.calls) {
    const auto graph = events.graphs.find(call.graph);
    if (graph == events.graphs.end() || graph->second.parent != failing->second.graph) continue;
    const std::optional<Case> piece = OneCall(events, id, {Form::kDynamoGraph, "a piece of Dynamo's graph"});
    if (piece && variants.size() < kMost) variants.push_back(WithoutEntryPoint(*piece));
  }
  return variants;
}

std::vector<Case> TracingVariants(const FailureEvent& failure) {
  std::vector<Case> variants = failure.sources;
  for (Case& source : variants) source.variant.form = Form::kSource;
  if (failure.torch_calls) {
    // This is how Dynamo reports that a fake or meta kernel raised. Otherwise the Python is the likelier culprit.
    const std::vector<Exception>& chain = failure.outcome.exceptions;
    const bool op_at_fault = !chain.empty() && chain[0].type == "TorchRuntimeError";
    variants.insert(op_at_fault ? variants.begin() : variants.end(), *failure.torch_calls)->variant.form =
        Form::kTorchCalls;
  }
  // The failure may have come with a recompile, in which sizes had become symbolic.
  for (size_t i = 0, count = variants.size(); i < count && !failure.outcome.exceptions.empty(); ++i) {
    if (FindOption(variants[i].options, "dynamic")) continue;
    variants.push_back(variants[i]);
    variants.back().options.push_back({"dynamic", Argument::Code("True")});
  }
  return variants;
}

std::optional<Case> AfterAnotherProcess(Case subject, const std::vector<Case>& others) {
  const auto targets = [](const Case& each) {
    std::vector<std::string> all;
    for (const Node& node : each.graph.nodes) all.push_back(node.target);
    return all;
  };
  for (const Case& other : others) {
    const bool differs = other.definitions != subject.definitions || other.settings != subject.settings;
    if (!differs || targets(other) != targets(subject)) continue;
    subject.earlier = {other.definitions, other.settings};
    subject.variant.label += " after another process";
    return subject;
  }
  return std::nullopt;
}

}  // namespace

std::vector<Case> Variants(const Events& events, const FailureEvent& failure, const std::vector<Case>& others) {
  std::vector<Case> variants = WithAndWithoutEntryPoints(DynamoVariants(events, failure));
  std::optional<Case> warm;
  const std::vector<Case> real = variants.empty() ? variants : WithRealRanks(variants[0]);
  if (!variants.empty()) {
    warm = variants[0];
    warm->warm = true;
    warm->variant.label += " with warm caches";
  }
  for (Case& variant : GpuVariants(events, failure)) variants.push_back(std::move(variant));
  variants.insert(variants.end(), real.begin(), real.end());
  // Pieces go before the graph that they were cut from.
  const std::vector<Case> pieces = WithAndWithoutEntryPoints(PieceVariants(events, failure));
  variants.insert(failure.outer != 0 ? variants.end() : variants.begin(), pieces.begin(), pieces.end());
  const std::vector<Case> aten = AtenVariants(events, failure);
  variants.insert(events.after == "aot" ? variants.begin() : variants.end(), aten.begin(), aten.end());
  if (warm) variants.push_back(*warm);
  if (std::optional<Case> later = warm ? AfterAnotherProcess(DynamoVariants(events, failure)[0], others) : std::nullopt)
    variants.push_back(*std::move(later));
  for (Case& variant : WithAndWithoutEntryPoints(TracingVariants(failure))) variants.push_back(std::move(variant));
  std::erase_if(variants, [](const Case& variant) { return !VerifyCase(variant).ok(); });
  // Tensors that are not on the current device may be just what is wrong.
  std::optional<Case> elsewhere = variants.empty() ? std::nullopt : std::optional(variants[0]);
  for (Case& variant : variants) RenumberGpus(variant, failure.gpu, /*keeps_current=*/false);
  if (elsewhere) RenumberGpus(*elsewhere, failure.gpu, /*keeps_current=*/true);
  if (elsewhere && *elsewhere != variants[0])
    variants.emplace_back(*elsewhere).variant.label += " on another device than the current one";
  for (Case& variant : variants) {
    variant.environment = events.environment;
    for (const Setting& setting : failure.settings) {
      if (std::ranges::count(variant.settings, setting) == 0) variant.settings.push_back(setting);
    }
    Tidy(variant);
  }
  return variants;
}

void AddLoopVariants(Failure& failure, std::vector<Case>& variants) {
  if (variants.empty() || variants[0].source_level || variants[0].calls.size() > 1) return;
  const Case whole = variants[0];
  const auto calls = std::ssize(whole.graph.nodes) - std::ssize(Inputs(whole.graph));
  auto place = variants.begin();
  for (const UnrolledLoop& found : FindLoops(whole.graph)) {
    place = variants.insert(place, whole);
    Case& rolled = *place++;
    rolled.focus = found.body;
    rolled.loop = found.loop;
    rolled.unit_gradients = true;
    rolled.variant.label = "one round of an unrolled loop";
    if (2 * found.nodes < calls) continue;
    const SourceLine& line = found.line;
    failure.blamed = {line};
    failure.remarks.push_back(absl::StrCat("The loop around ", line.Place(), " was unrolled ", found.loop.rounds,
                                           " times, and makes ", 100 * found.nodes / calls, "% of the graph."));
  }
}

}  // namespace matchstick
