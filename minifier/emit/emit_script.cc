#include "minifier/emit/emit_script.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "minifier/case/loops.h"
#include "minifier/case/world.h"
#include "minifier/emit/script_parts.h"
#include "support/text.h"

namespace matchstick {
namespace {

constexpr const char* kUnwrapped = R"python(def unwrapped(value):
    """The plain tensors inside a subclass, which assert_close can compare."""
    if not hasattr(value, "__tensor_flatten__"):
        return value
    parts = [getattr(value, name) for name in value.__tensor_flatten__()[0]]
    return [unwrapped(part) for part in parts if torch.is_tensor(part) and part.dtype == value.dtype])python";

// The modules and functions that the emitters' own text may mention.
std::vector<Definition> StandardDefinitions(const World& world) {
  std::vector<Definition> definitions;
  for (const char* module : {"ctypes", "datetime", "faulthandler", "io", "math", "operator", "os", "pathlib", "random",
                             "resource", "tempfile", "torch"}) {
    definitions.push_back({.provides = {module}, .text = absl::StrCat("import ", module)});
  }
  definitions.push_back({.provides = {"torch.utils.checkpoint"}, .text = "import torch.utils.checkpoint"});
  definitions.push_back({.provides = {"load"},
                         .text = "def load(name, size, dtype):\n"
                                 "    path = pathlib.Path(__file__).with_name(\"data\") / f\"{name}.bin\"\n"
                                 "    return torch.from_file(str(path), size=size, dtype=dtype)",
                         .note = "reads values from the folder data/ beside it"});
  definitions.push_back({.provides = {"unwrapped"}, .text = kUnwrapped});
  std::ranges::move(WorldDefinitions(world), std::back_inserter(definitions));
  definitions.insert(definitions.end(), EntryPoints().begin(), EntryPoints().end());
  return definitions;
}

std::vector<Definition> NeededDefinitions(const Case& subject, const std::vector<Lines>& blocks) {
  std::vector<Definition> all = StandardDefinitions(subject.world);
  const size_t standard = all.size();
  all.insert(all.end(), subject.definitions.begin(), subject.definitions.end());
  absl::flat_hash_set<std::string> mentioned;
  // Our own text never means a definition of the user's, whatever names they share.
  absl::flat_hash_set<std::string> ours;
  if (!subject.environment.empty() || subject.earlier.exists()) mentioned.insert("os");
  for (const Lines& block : blocks) {
    for (const std::string& line : block) {
      if (line.find_first_not_of(' ') != line.find('#')) CollectNames(line, mentioned);
    }
  }
  std::vector<bool> needed(all.size());
  for (bool grew = true; std::exchange(grew, false);) {
    for (size_t i = all.size(); i-- > 0;) {
      const std::vector<std::string>& names = all[i].provides;
      const auto wanted = [&](auto& name) { return mentioned.contains(name) || (i < standard && ours.contains(name)); };
      if (needed[i] || std::ranges::none_of(names, wanted)) continue;
      needed[i] = grew = true;
      CollectNames(all[i].text, i < standard ? ours : mentioned);
    }
  }
  std::vector<Definition> definitions;
  for (size_t i = 0; i < all.size(); ++i) {
    if (needed[i]) definitions.push_back(all[i]);
  }
  return definitions;
}

bool IsImport(const Definition& definition) {
  return (absl::StartsWith(definition.text, "import ") || absl::StartsWith(definition.text, "from ")) &&
         !absl::StrContains(definition.text, '\n');
}

Lines Imports(const Case& subject, const Harness& harness, const std::vector<Definition>& definitions) {
  std::set<std::string> before_torch;
  std::set<std::string> rest;
  for (const Definition& definition : definitions) {
    if (!IsImport(definition)) continue;
    const bool standard = absl::StartsWith(definition.text, "import ") && definition.note.empty() &&
                          !absl::StrContains(definition.text, "torch");
    (standard ? before_torch : rest).insert(definition.text);
  }
  for (const std::string& line : harness.imports) (absl::StrContains(line, "torch") ? rest : before_torch).insert(line);
  Lines lines(before_torch.begin(), before_torch.end());
  if (!lines.empty()) lines.emplace_back();
  for (const auto& [name, value] : subject.environment) {
    lines.push_back(absl::StrCat("os.environ[", Quote(name), "] = ", Quote(value)));
  }
  if (!subject.environment.empty()) lines.emplace_back();
  if (rest.erase("import torch") > 0) lines.emplace_back("import torch");
  lines.insert(lines.end(), rest.begin(), rest.end());
  return lines;
}

Lines Settings(const Case& subject, const Harness& harness, const GraphText& graph) {
  Lines lines;
  // Beside an earlier process's, they stand with the definitions.
  for (const Setting& setting : subject.earlier.exists() ? std::vector<Setting>() : subject.settings)
    lines.push_back(setting.statement);
  std::vector<std::string> scalars;
  for (const Node* input : Inputs(subject.graph)) {
    if (subject.marks_dynamic && input->yields == Node::Yields::kScalar && IsSymbolic(*input) &&
        graph.variables.contains(input->name)) {
      scalars.push_back(absl::StrCat("L['", graph.variables.at(input->name), "']"));
    }
  }
  if (!scalars.empty())
    lines.push_back("torch.compiler.config.dynamic_sources = " + Quote(absl::StrJoin(scalars, ",")));
  if (subject.attempts > 1 && !subject.warm) lines.emplace_back("torch.compiler.config.force_disable_caches = True");
  Append(lines, harness.setup);
  return lines;
}

std::string CompileExpression(const Case& subject, const std::string& entry) {
  std::string text = absl::StrCat(subject.compiler, "(", entry);
  for (const auto& [name, value] : subject.options) {
    absl::StrAppend(&text, ", ", name, "=", EmitConstant(value));
    // Under TORCH_COMPILE_DISABLE=1, fullgraph=True is itself an error, since no frame gets compiled.
    if (name == "fullgraph" && subject.compiler != "through_aot_compile")
      text += ", disable=torch._dynamo.config.disable";
  }
  return text + ")";
}

Lines LinesOf(const std::vector<Definition>& definitions, absl::FunctionRef<bool(const Definition&)> wanted) {
  Lines lines;
  for (const Definition& definition : definitions) {
    if (wanted(definition)) Append(lines, absl::StrSplit(definition.text, '\n'));
  }
  return lines;
}

std::string Seeding(const Case& subject) {
  return subject.world.real ? "torch.manual_seed(torch.distributed.get_rank())" : "torch.manual_seed(0)";
}

// Each run that is compared starts from the same random state, and from objects of its own.
Lines FreshStart(const Case& subject, const GraphText& graph, const std::vector<Definition>& definitions) {
  absl::flat_hash_set<std::string> read;
  for (const std::string& line : LinesOf(definitions, std::not_fn(&Definition::state))) CollectNames(line, read);
  for (const Lines& block : graph.blocks) {
    for (const std::string& line : block) CollectNames(line, read);
  }
  std::set<std::string> globals;
  Lines lines = {Seeding(subject)};
  for (const Definition& definition : definitions) {
    const std::string& name = definition.provides[0];
    const auto rebinds = [&](const Call& call) {
      return std::ranges::any_of(call.setup, [&](const std::string& line) { return line.starts_with(name + " = "); });
    };
    if (read.contains(name) && (definition.state || std::ranges::any_of(subject.calls, rebinds))) globals.insert(name);
    const std::string seeding = name == "random" ? "random.seed(0)" : "numpy.random.seed(0)";
    if ((name == "random" || name == "numpy") && lines.back() != seeding) lines.push_back(seeding);
  }
  if (!globals.empty()) lines.insert(lines.begin(), "global " + absl::StrJoin(globals, ", "));
  Append(lines, LinesOf(definitions, &Definition::state));
  return lines;
}

Lines Repeated(const Case& subject, const Lines& main) {
  const int rounds = subject.attempts * (subject.warm ? 2 : 1);
  if (rounds == 1) return main;
  const char* why = subject.warm ? "The second compile is served from the caches." : "The failure is flaky.";
  Lines loop = {absl::StrCat("for _ in range(", rounds, "):  # ", why), "    torch.compiler.reset()"};
  Append(loop, Indented(main));
  return loop;
}

// Each of the two processes has the definitions and settings of its own.
Lines TwoProcesses(const Case& subject, const std::vector<Lines>& blocks, const std::vector<Definition>& own) {
  const auto branch = [](const std::vector<Definition>& definitions, const std::vector<Setting>& settings) {
    Lines lines = LinesOf(definitions, std::not_fn(IsImport));
    for (const Setting& setting : settings) lines.push_back(setting.statement);
    return Indented(lines.empty() ? Lines{"pass"} : lines);
  };
  Case before = subject;
  before.definitions = subject.earlier.definitions;
  Lines lines = {"if os.fork() == 0:  # An earlier process runs the rest first, and fills the compile cache."};
  Append(lines, branch(NeededDefinitions(before, blocks), subject.earlier.settings));
  Append(lines, {"else:", "    os.wait()"});
  Append(lines, branch(own, subject.settings));
  return lines;
}

// Without `compile` it is the body of `run(fn)`.
Lines Body(const Case& subject, const GraphText& graph, const std::string& compile, Scope& scope) {
  const CallsText calls = EmitCalls(subject, graph, compile.empty() ? "fn" : "compiled", scope);
  Lines body = calls.inputs;
  if (!compile.empty()) body.push_back("compiled = " + compile);
  if (!compile.empty() && calls.seeded) body.insert(body.begin(), Seeding(subject));
  Append(body, calls.calls);
  if (compile.empty() && subject.aspect != Aspect::kNone) Append(body, calls.ending);
  return body;
}

// The body of `run(fn)`, for a harness that measures the calls apart from their inputs and their compile.
Lines SteppingBody(const Case& subject, const GraphText& graph, Scope& scope) {
  const CallsText calls = EmitCalls(subject, graph, "fn", scope, /*measured=*/true);
  Lines body = calls.inputs;
  Append(body, {"", "def step():"});
  Append(body, Indented(calls.calls));
  Append(body, {"", "step()", "return step"});
  return body;
}

// The harness sets the global `rounds`.
void RollUp(const Case& subject, GraphText& graph) {
  Lines& function = graph.blocks.back();
  const bool returns = !subject.graph.result.items.empty();
  Lines body(function.begin() + 1, function.end() - (returns ? 1 : 0));
  Lines inputs;
  Lines values;
  for (const auto& [input, source] : LiveCarries(subject)) {
    inputs.push_back(graph.variables.at(input));
    values.push_back(graph.variables.at(source));
  }
  if (inputs != values)
    body.push_back(absl::StrCat("    ", absl::StrJoin(inputs, ", "), " = ", absl::StrJoin(values, ", ")));
  Lines rolled = {function[0], absl::StrCat("    for _ in range(rounds):  # The program goes round ",
                                            subject.loop.rounds, " times.")};
  Append(rolled, Indented(body));
  if (returns) rolled.push_back(function.back());
  function = std::move(rolled);
}

Script Emit(const Case& subject, const Harness& harness, bool observed) {
  Scope scope;
  const bool rolled = IsRolled(subject) && harness.compare;
  if (harness.steps || rolled) scope.Take(rolled ? "rounds" : "step");
  for (const Definition& definition : subject.definitions) {
    for (const std::string& name : definition.provides) scope.Reserve(name);
  }
  const bool apart = !subject.world.others.empty();
  const Case own = apart ? OwnPart(subject) : Case();
  GraphText graph = EmitGraph((apart ? own : subject).graph, scope, observed);
  const std::string compile = CompileExpression(subject, graph.entry);
  if (rolled) RollUp(subject, graph);
  Lines body = harness.steps ? SteppingBody(subject, graph, scope)
                             : Body(apart ? own : subject, graph, harness.compare ? "" : compile, scope);
  if (apart) {
    const Case other = OtherPart(subject);
    const GraphText theirs = EmitGraph(other.graph, scope, observed, scope.Take("other_forward"));
    body = OnTheirRanks(subject.world, body, Body(other, theirs, CompileExpression(subject, theirs.entry), scope));
    graph.blocks.insert(graph.blocks.end(), theirs.blocks.begin(), theirs.blocks.end());
  }
  Lines main = Settings(subject, harness, graph);
  if (!main.empty()) main.emplace_back();
  Append(main, Repeated(subject, harness.compare ? harness.compare(graph.entry, compile) : body));
  // A rank that ends early would break the connections of those that still work.
  if (subject.world.real && !apart) main.emplace_back("torch.distributed.barrier()");

  std::vector<Lines> blocks = graph.blocks;
  blocks.insert(blocks.end(), {body, main});
  const std::vector<Definition> definitions = NeededDefinitions(subject, blocks);
  std::vector<std::string> parts = {absl::StrJoin(Imports(subject, harness, definitions), "\n")};
  if (subject.earlier.exists()) parts.push_back(absl::StrJoin(TwoProcesses(subject, blocks, definitions), "\n"));
  for (const Definition& definition : subject.earlier.exists() ? std::vector<Definition>() : definitions) {
    if (!IsImport(definition) && !(definition.state && harness.compare)) parts.push_back(definition.text);
  }
  for (const Lines& block : graph.blocks) parts.push_back(absl::StrJoin(block, "\n"));
  if (harness.compare) {
    Lines run = FreshStart(subject, graph, definitions);
    Append(run, body);
    parts.push_back("def run(fn):\n" + absl::StrJoin(Indented(run), "\n"));
  }
  if (!harness.function.empty()) parts.push_back(harness.function);
  parts.push_back(absl::StrJoin(main, "\n"));
  return {absl::StrJoin(parts, "\n\n\n") + "\n", definitions};
}

// The user's script does its own compiling. It may be a function, for the harness to run twice.
Script EmitWholeScript(const Case& subject, const Harness& harness, bool observed) {
  std::vector<Definition> definitions = NeededDefinitions(subject, {{"torch", kWholeScript}});
  std::erase_if(definitions, [&](const Definition& definition) {
    const bool needed =
        definition.provides[0] == "torch" || (definition.provides[0] == "os" && !subject.environment.empty());
    return !needed && definition.provides[0] != kWholeScript;
  });
  std::vector<std::string> parts = {absl::StrJoin(Imports(subject, harness, definitions), "\n")};
  if (const Lines settings = Settings(subject, harness, {}); !settings.empty())
    parts.push_back(absl::StrJoin(settings, "\n"));
  parts.push_back(definitions.back().text);
  const bool is_function = definitions.back().text.starts_with("def program():");
  const Lines main = harness.compare ? harness.compare("", "") : observed && is_function ? Lines{"program()"} : Lines();
  if (!main.empty()) parts.push_back(absl::StrJoin(main, "\n"));
  return {absl::StrJoin(parts, "\n\n") + "\n", definitions};
}

}  // namespace

Script EmitScript(const Case& subject, const Harness& harness) {
  return (IsWholeScript(subject) ? EmitWholeScript : Emit)(subject, harness, /*observed=*/false);
}

Script EmitObserver(const Case& subject) {
  Case once = subject;
  once.aspect = Aspect::kNone;
  once.warm = false;
  once.attempts = 1;
  once.catches |= subject.aspect == Aspect::kException;
  once.earlier = {};
  // Only one process is observed, so it runs the graphs of all ranks.
  once.world.real &= std::exchange(once.world.others, {}).empty();
  once.expression.clear();
  return (IsWholeScript(subject) ? EmitWholeScript : Emit)(once, {}, /*observed=*/true);
}

bool StartsWorld(const Case& subject) {
  const auto starts = [](const Definition& definition) { return definition.provides[0] == "torch.distributed"; };
  return subject.world.size > 0 && std::ranges::any_of(EmitScript(subject).definitions, starts);
}

int SizeOf(const Case& subject) {
  if (!subject.source_level) return CountOps(subject.graph);
  int lines = 0;
  for (const Definition& definition : EmitScript(subject).definitions) {
    if (IsImport(definition) || std::ranges::count(subject.definitions, definition) == 0) continue;
    const Lines own = absl::StrSplit(definition.text, '\n', absl::SkipWhitespace());
    lines += static_cast<int>(own.size());
  }
  return lines;
}

std::string SizeUnit(const Case& subject) { return subject.source_level ? "line" : "op"; }

std::string SizeText(const Case& subject) { return Count(SizeOf(subject), SizeUnit(subject)); }

}  // namespace matchstick
