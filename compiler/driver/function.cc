#include "compiler/driver/function.h"

#include <chrono>
#include <utility>

#include "absl/strings/str_cat.h"
#include "compiler/codegen/cpu/toolchain.h"
#include "compiler/codegen/cuda/toolchain.h"
#include "compiler/driver/dump.h"
#include "compiler/driver/replaying.h"
#include "compiler/errors.h"
#include "compiler/passes/passes.h"
#include "compiler/routines/packer.h"

namespace matchstick::compiler {
namespace {

std::vector<Fallback> FallbacksOf(const TypedGraph& graph) {
  std::vector<Fallback> fallbacks;
  for (size_t position = 0; position < graph.size(); ++position) {
    const Facts& facts = graph.facts(position);
    const SourceLine& source = graph.node(position).source;
    if (!facts.why.empty())
      fallbacks.push_back(
          {facts.op, facts.why, source.file.empty() ? "" : absl::StrCat(source.file, ":", source.line)});
  }
  return fallbacks;
}

Schedule Scheduled(const TypedGraph& graph, const CompileOptions& options, Dump& dump) {
  Schedule schedule = Lower(graph);
  const auto inspect = [&](const char* pass) {
    for (const Task& task : schedule.tasks) {
      if (options.verify && task.kernel) VerifyKernel(*task.kernel);
      if (options.verify && task.epilogue) VerifyKernel(task.epilogue->kernel);
    }
    dump.AddPass(pass, [&] { return ToString(schedule); });
  };
  inspect("lowering");
  Fuse(schedule);
  inspect("fusion");
  SplitReductions(schedule);
  inspect("splitting");
  FuseEpilogues(schedule);
  inspect("epilogues");
  MergeProducts(schedule);
  inspect("products");
  WalkInTiles(schedule);
  inspect("tiles");
  return schedule;
}

void LoadKernels(Plan& plan) {
  std::vector<Launch*> on_cpu, on_gpu;
  for (Step& step : plan.steps) {
    if (step.launch) (step.launch->on_gpu ? on_gpu : on_cpu).push_back(&*step.launch);
  }
  LoadCpuKernels(on_cpu);
  LoadCudaKernels(on_gpu);
}

Specialisation Compile(const Arguments& arguments, const History& history, const Tracing& tracing,
                       const CompileOptions& options, Dump dump) {
  Context context;
  context.all_on_gpu = options.architecture != 0;
  if (options.gate) context.gate = options.gate;
  if (options.multipliers.sample && options.architecture == 0) {
    context.multipliers = std::bind_front(RankMultipliers, options.multipliers);
    context.pairs_bfloat16 = IsPaired(DType::kBFloat16);
  }
  Specialisation compiled = {.guards = FakeInputs(arguments, history, tracing.foreknowledge, context)};
  Builder builder(context);
  std::vector<Argument> inputs;
  for (const Expected& input : compiled.guards.inputs) inputs.push_back(builder.AddInput(input.name, input.value));
  builder.graph().SetResult(Argument::Tuple(tracing.trace(builder, inputs)));

  const TypedGraph graph = RunPasses(std::move(builder.graph()), [&](const std::string& pass, const TypedGraph& after) {
    if (options.verify) VerifyTypedGraph(after);
    dump.AddPass(pass, [&] { return ToString(after); });
  });
  compiled.fallbacks = FallbacksOf(graph);
  compiled.why_not_replayed = WhyNotReplayed(graph);
  compiled.plan = MakePlan(Scheduled(graph, options, dump));
  for (const Step& step : compiled.plan.steps) {
    if (step.launch) compiled.kernels.push_back(step.place);
  }
  compiled.guards.conditions = context.shapes.conditions();
  compiled.guards.symbol_count = context.shapes.hints().size();
  if (compiled.plan.written_inputs.empty()) compiled.guards.alias_groups.clear();
  dump.AddOutcome(compiled, options.architecture);
  if (options.loads) LoadKernels(compiled.plan);
  return compiled;
}

}  // namespace

std::shared_ptr<const Specialisation> Function::Find(const Arguments& arguments, std::vector<int64_t>& symbols) {
  const std::lock_guard lock(mutex_);
  for (auto entry = cache_.begin(); entry != cache_.end(); ++entry) {
    if (!(*entry)->guards.Check(arguments, symbols)) continue;
    cache_.splice(cache_.begin(), cache_, entry);
    return cache_.front();
  }
  return nullptr;
}

std::shared_ptr<const Specialisation> Function::Specialise(const Arguments& arguments, std::vector<int64_t>& symbols) {
  const auto started = std::chrono::steady_clock::now();
  std::unique_lock lock(mutex_);
  std::string cause;
  if (!cache_.empty()) cache_.front()->guards.Check(arguments, symbols, &cause);
  history_.Record(arguments.inputs);
  const History history = history_;
  const int number = compilations_++;
  lock.unlock();

  const std::string folder =
      options_.show_in.empty() || number == 0 ? options_.show_in : absl::StrCat(options_.show_in, "-again-", number);
  if (!folder.empty()) std::filesystem::create_directories(folder);
  auto compiled = std::make_shared<Specialisation>(Compile(arguments, history, start_tracing_(), options_, {folder}));
  compiled->cause = cause;
  compiled->seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count();
  if (std::string why; !compiled->guards.Check(arguments, symbols, &why))
    throw InternalError("a new plan fails its own guards: " + why);

  lock.lock();
  cache_.push_front(compiled);
  if (cache_.size() > options_.cache_limit) cache_.pop_back();
  return compiled;
}

std::vector<std::shared_ptr<const Specialisation>> Function::specialisations() const {
  const std::lock_guard lock(mutex_);
  return {cache_.begin(), cache_.end()};
}

}  // namespace matchstick::compiler
