// From a schedule to a plan: emitting its kernels, and deciding when each buffer is made, reused and let go.
#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "compiler/codegen/emitters.h"
#include "compiler/driver/plan.h"
#include "compiler/loops/phases.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"
#include "compiler/routines/blocks.h"
#include "ir/graph.h"

namespace matchstick::compiler {
namespace {

// Whether `output` may take the memory of `input`: each point reads of it only what it then writes, in the last walk.
bool MayOverwrite(const Kernel& kernel, int input, int output) {
  const Phases phases(kernel);
  const auto store = std::ranges::find(kernel.code, output, &Instruction::buffer);
  const size_t position = store - kernel.code.begin();
  if (kernel.Scatters() || !store->stores() ||
      (kernel.Reduces() && (!phases.per_element[position] || phases.ready[position] + 1 < phases.count())))
    return false;
  return std::ranges::all_of(kernel.code, [&](const Instruction& each) {
    return (each.buffer != input && each.buffer != output) ||
           (each.index == store->index && each.dtype == store->dtype && each.stores() == (each.buffer == output));
  });
}

static_assert(Tile::kStride == kTileStride && kBandRows == kNextTile);

Routine RoutineFor(const std::string& target) {
  static const auto& routines = *new std::map<std::string, Routine>{{kMultiplyTarget, Multiply},
                                                                    {kAttendTarget, Attend},
                                                                    {kAttendBackwardTarget, AttendBackward},
                                                                    {kOrderTarget, Order},
                                                                    {kConvolveApartTarget, ConvolveApart}};
  const auto found = routines.find(target);
  return found == routines.end() ? nullptr : found->second;
}

class Planner {
 public:
  explicit Planner(const Schedule& schedule) : schedule_(schedule), graph_(*schedule.graph) {}

  Plan Make() {
    const std::set<int> written = WrittenGroups(graph_);
    for (size_t position = 0; position < graph_.size(); ++position) {
      const Fake& value = graph_.facts(position).value;
      if (value.tensor.storage) roots_.try_emplace(value.tensor.storage->id, graph_.node(position).name);
      if (graph_.node(position).kind != Node::Kind::kInput) continue;
      if (Overlap(GroupsOf(value), written)) plan_.written_inputs.push_back(plan_.slots);
      if (value.tensor.storage) slots_[value.tensor.storage->id] = plan_.slots;
      ++plan_.slots;
    }
    inputs_ = plan_.slots;
    for (const Task& task : schedule_.tasks) {
      plan_.steps.emplace_back();
      if (task.kernel) {
        AddLaunch(*task.kernel);
      } else {
        RoutineFor(graph_.node(task.node).target) != nullptr ? AddRoutine(task) : AddCall(task.node);
      }
    }
    plan_.steps.emplace_back();
    for (const Argument& result : graph_.graph().result.items)
      plan_.results.push_back(Read(result, /*as_result=*/true));
    for (int slot = 0; slot < plan_.slots; ++slot) {
      if (last_uses_[slot] + 1 < plan_.steps.size()) plan_.steps[last_uses_[slot]].releases.push_back(slot);
    }
    for (size_t i = 0; i < schedule_.tasks.size(); ++i) {
      if (const std::optional<Kernel>& kernel = schedule_.tasks[i].kernel; kernel) FindDonors(*kernel, plan_.steps[i]);
    }
    for (Step& step : plan_.steps) MarkHandedOn(step.result);
    const auto allocates = [](const Step& step) { return !step.allocations.empty(); };
    plan_.pools_memory = !graph_.context().all_on_gpu && std::ranges::any_of(plan_.steps, allocates) &&
                         graph_.IsOn("buffer_reuse:pool", "");
    return std::move(plan_);
  }

 private:
  // A buffer of our own is allocated by the first step that mentions it.
  int Use(int buffer) {
    const auto [entry, added] = slots_.try_emplace(buffer, plan_.slots);
    if (added) {
      ++plan_.slots;
      const FakeTensor& tensor = schedule_.buffers.at(buffer);
      if (!tensor.storage->foreign || of_routines_.contains(buffer))
        plan_.steps.back().allocations.push_back({entry->second, tensor, Extent(tensor)});
    }
    last_uses_[entry->second] = plan_.steps.size() - 1;
    return entry->second;
  }

  Operand Read(const Fake& value, bool whole) {
    if (value.kind == Fake::Kind::kNone) return {.constant = Spell({})};
    if (value.kind == Fake::Kind::kInt) return {.kind = Operand::Kind::kSize, .size = value.number};
    if (value.kind == Fake::Kind::kList) {
      Operand list = {.kind = Operand::Kind::kList};
      for (const Fake& item : value.items) list.items.push_back(Read(item, whole));
      return list;
    }
    const FakeTensor& root = schedule_.buffers.at(value.tensor.storage->id);
    whole =
        whole && root.sizes == value.tensor.sizes && root.strides == value.tensor.strides && value.tensor.offset == 0;
    whole |= value.kind == Fake::Kind::kObject || value.tensor.opaque;
    return {.kind = whole ? Operand::Kind::kSlot : Operand::Kind::kView,
            .slot = Use(root.storage->id),
            .tensor = value.tensor};
  }

  // A result that is a view must be an object of its own, however like its base it is.
  Operand Read(const Argument& argument, bool as_result) {
    if (argument.kind == Argument::Kind::kNode) {
      const Fake value = graph_.ValueOf(argument);
      const bool is_root = !value.tensor.storage || roots_.at(value.tensor.storage->id) == argument.text;
      return Read(value,
                  !as_result || is_root || FamilyOf(graph_, graph_.PositionOf(argument.text)) == Family::kMutation);
    }
    if (argument.kind != Argument::Kind::kList && argument.kind != Argument::Kind::kTuple)
      return {.constant = argument};
    Operand list = {.kind = Operand::Kind::kList};
    for (const Argument& item : argument.items) list.items.push_back(Read(item, as_result));
    return list;
  }

  Operand Yielded(const Fake& value) {
    Operand result = Read(value, /*whole=*/true);
    for (size_t i = 0; i < value.items.size(); ++i) result.items[i] = Yielded(value.items[i]);
    if (value.kind == Fake::Kind::kObject) result.tensor = {};
    for (const Expr& size : value.kind == Fake::Kind::kInt ? Exprs{value.number} : value.tensor.sizes) {
      const bool learns = size.atom() != nullptr && size.atom()->is_symbol() && !graph_.shapes().IsBacked(size) &&
                          bound_.insert(size.atom()->id).second;
      result.binds.push_back(learns ? size.atom()->id : -1);
    }
    return result;
  }

  void AddCall(size_t position) {
    const Node& node = graph_.node(position);
    const Facts& facts = graph_.facts(position);
    Step& step = plan_.steps.back();
    const char* out_form = facts.opaque ? nullptr : FindRule(node.target)->out_form;
    step.fills = out_form != nullptr;
    step.target = step.fills ? Targets(out_form)[0] : node.target;
    step.host = facts.effects.host;
    for (const Argument& argument : node.args) step.arguments.push_back(Read(argument, /*as_result=*/false));
    for (const Operand& operand : facts.opaque ? std::vector<Operand>() : step.arguments) typed_.insert(operand.slot);
    if (!facts.opaque && !step.fills) slots_[facts.value.tensor.storage->id] = plan_.slots++;
    step.result = Yielded(facts.value);
    step.aliases = facts.effects.aliases >= 0;
    step.place = OpAt(facts.op, node.source);
  }

  void MarkHandedOn(Operand& result) const {
    result.handed_on = !typed_.contains(result.slot);
    for (Operand& item : result.items) MarkHandedOn(item);
  }

  // A routine's operands from `first` on, and its results.
  void AddArrays(size_t position, size_t first, bool stored) {
    std::vector<Operand>& arrays = plan_.steps.back().arguments;
    for (const Argument& argument : std::span(graph_.node(position).args[0].items).subspan(first))
      arrays.push_back(Read(argument, /*as_result=*/false));
    const Fake& value = graph_.facts(position).value;
    for (const Fake& result : value.items.empty() ? std::vector{value} : value.items) {
      of_routines_.insert(result.tensor.storage->id);
      arrays.push_back(stored ? Read(result, /*whole=*/true)
                              : Operand{.kind = Operand::Kind::kSlot, .tensor = result.tensor});
    }
  }

  void AddRoutine(const Task& task) {
    const Node& node = graph_.node(task.node);
    const Facts& facts = graph_.facts(task.node);
    Step& step = plan_.steps.back();
    step.routine = RoutineFor(node.target);
    for (const Argument& number : node.args[1].items)
      step.numbers.push_back(std::get<double>(ParseLiteral(number.text)));
    AddArrays(task.node, 0, !task.epilogue);
    for (const size_t product : task.merged) AddArrays(product, 1, /*stored=*/true);
    for (const Operand& operand : step.arguments) typed_.insert(operand.slot);
    step.place = OpAt(facts.op, node.source);
    for (const size_t product : task.merged)
      step.place += ", " + OpAt(graph_.facts(product).op, graph_.node(product).source);
    if (!task.epilogue) return;
    step.tile_symbols = task.epilogue->symbols;
    AddLaunch(task.epilogue->kernel);
  }

  void AddLaunch(const Kernel& kernel) {
    Exprs reach;
    for (const Instruction& instruction : kernel.code) {
      if (!instruction.accesses()) continue;
      const FakeTensor& root = schedule_.buffers.at(instruction.buffer);
      reach.push_back(graph_.context().reads_storage ? root.storage->size.value_or(Extent(root)) : Extent(root));
    }
    graph_.shapes().set_reason("32-bit indices");
    Step& step = plan_.steps.back();
    Launch launch = schedule_.IsGpu(kernel.device) ? EmitForCuda(kernel, reach, graph_.context())
                                                   : EmitForCpu(kernel, graph_.context());
    for (int& buffer : launch.buffers) buffer = buffer == kernel.tile ? -1 : Use(buffer);
    typed_.insert(launch.buffers.begin(), launch.buffers.end());
    step.launch = std::move(launch);
    step.place = absl::StrJoin(kernel.ops, ", ");
  }

  void FindDonors(const Kernel& kernel, Step& step) {
    std::set<int> inputs = kernel.Loaded();
    std::erase_if(inputs, [&](int buffer) {
      return slots_.at(buffer) < inputs_ || std::ranges::count(step.releases, slots_.at(buffer)) == 0;
    });
    for (Allocation& allocation : step.allocations) {
      const auto donor = std::ranges::find_if(inputs, [&](int buffer) {
        return Extent(schedule_.buffers.at(buffer)) == allocation.elements &&
               MayOverwrite(kernel, buffer, allocation.tensor.storage->id);
      });
      if (donor == inputs.end() || !graph_.IsOn("buffer_reuse:in_place", kernel.origin)) continue;
      allocation.donor = slots_.at(*donor);
      inputs.erase(donor);
    }
  }

  const Schedule& schedule_;
  const TypedGraph& graph_;
  Plan plan_;
  int inputs_ = 0;
  std::map<int, int> slots_;          // By buffer.
  std::map<int, std::string> roots_;  // By buffer: the node that made it.
  std::map<int, size_t> last_uses_;   // By slot: a step.
  std::set<int> bound_;               // The symbols that depend on data and have been given a value.
  std::set<int> of_routines_;         // The buffers that routines fill.
  std::set<int> typed_;               // The slots that some step takes to be of their traced dtype.
};

}  // namespace

Plan MakePlan(const Schedule& schedule) { return Planner(schedule).Make(); }

}  // namespace matchstick::compiler
