#include "minifier/emit/emit_script.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "minifier/emit/script_parts.h"
#include "support/text.h"

namespace matchstick {
namespace {

// The modules and functions that the emitters' own text may mention.
std::vector<Definition> StandardDefinitions() {
  std::vector<Definition> definitions;
  for (const char* module : {"faulthandler", "math", "operator", "os", "pathlib", "resource", "torch"}) {
    definitions.push_back({.provides = {module}, .text = absl::StrCat("import ", module)});
  }
  definitions.push_back({.provides = {"torch.utils.checkpoint"}, .text = "import torch.utils.checkpoint"});
  definitions.push_back({.provides = {"load"},
                         .text = "def load(name, size, dtype):\n"
                                 "    path = pathlib.Path(__file__).with_name(\"data\") / f\"{name}.bin\"\n"
                                 "    return torch.from_file(str(path), size=size, dtype=dtype)",
                         .note = "reads values from the folder data/ beside it"});
  definitions.insert(definitions.end(), EntryPoints().begin(), EntryPoints().end());
  return definitions;
}

std::vector<Definition> NeededDefinitions(const Case& subject, const std::vector<Lines>& blocks) {
  std::vector<Definition> all = StandardDefinitions();
  all.insert(all.end(), subject.definitions.begin(), subject.definitions.end());
  absl::flat_hash_set<std::string> mentioned;
  if (!subject.environment.empty()) mentioned.insert("os");
  for (const Lines& block : blocks) {
    for (const std::string& line : block) {
      if (line.find_first_not_of(' ') != line.find('#')) CollectNames(line, mentioned);
    }
  }
  std::vector<bool> needed(all.size());
  for (bool grew = true; std::exchange(grew, false);) {
    for (size_t i = all.size(); i-- > 0;) {
      const std::vector<std::string>& names = all[i].provides;
      if (needed[i] || std::ranges::none_of(names, [&](auto& name) { return mentioned.contains(name); })) continue;
      needed[i] = grew = true;
      CollectNames(all[i].text, mentioned);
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
  rest.insert(harness.imports.begin(), harness.imports.end());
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
  for (const Setting& setting : subject.settings) lines.push_back(setting.statement);
  std::vector<std::string> scalars;
  for (const Node* input : Inputs(subject.graph)) {
    if (subject.marks_dynamic && input->yields == Node::Yields::kScalar && IsSymbolic(*input)) {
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
    if (name == "fullgraph") text += ", disable=torch._dynamo.config.disable";
  }
  return text + ")";
}

// Writes the inputs and the calls, and remembers the variables that hold the results.
class CallsWriter {
 public:
  CallsWriter(const Case& subject, const GraphText& graph, Scope& scope)
      : subject_(subject), graph_(graph), scope_(scope), inputs_(EmitInputs(subject, graph.variables, scope)) {}

  Lines Write(const std::string& function, const Lines& between) {
    Lines lines;
    if (inputs_.seeded || (HasBackward(subject_) && !subject_.unit_gradients) || subject_.aspect != Aspect::kNone) {
      lines.emplace_back("torch.manual_seed(0)");
    }
    Append(lines, inputs_.statements);
    Append(lines, between);
    for (size_t i = 0; i < subject_.calls.size(); ++i) {
      Append(lines, subject_.calls[i].setup);
      Append(lines,
             WriteCall(subject_.calls[i], absl::StrCat(function, "(", absl::StrJoin(inputs_.arguments[i], ", "), ")")));
    }
    return lines;
  }

  // The statements that end the function whose results are compared.
  Lines Return() const {
    std::vector<std::string> results;
    if (subject_.aspect == Aspect::kInputs || subject_.aspect == Aspect::kAliasing) results = inputs_.tensors;
    if (subject_.aspect == Aspect::kOutputs || subject_.aspect == Aspect::kAliasing) Append(results, outputs_);
    if (subject_.aspect == Aspect::kGradients) {
      for (const std::string& leaf : inputs_.leaves) results.push_back(leaf + ".grad");
    }
    if (subject_.aspect != Aspect::kAliasing) {
      return {"return " + (results.empty() ? "()" : absl::StrJoin(results, ", "))};
    }
    return {absl::StrCat("tensors = [t for t in torch.utils._pytree.tree_leaves(", TupleText(results),
                         ") if torch.is_tensor(t)]"),
            "storages = [t.untyped_storage().data_ptr() for t in tensors]",
            "return [storages.index(storage) for storage in storages]"};
  }

 private:
  Lines WriteCall(const Call& call, const std::string& expression) {
    const std::vector<std::string> outputs = Outputs(subject_.graph);
    const bool compared = subject_.aspect == Aspect::kOutputs || subject_.aspect == Aspect::kAliasing;
    std::vector<std::string> variables;
    std::vector<std::string> losses;
    for (const std::string& output : outputs) {
      const bool differentiated = call.backward && subject_.differentiated.contains(output);
      const auto named = graph_.variables.find(output);
      const std::string wish = outputs.size() == 1 || named == graph_.variables.end() ? "out" : named->second;
      variables.push_back(compared || differentiated ? scope_.Take(wish) : "_");
      if (differentiated) losses.push_back(Loss(variables.back()));
    }
    if (compared) Append(outputs_, variables);
    const bool named = !variables.empty() && (compared || !losses.empty());
    Lines lines = {named ? absl::StrCat(absl::StrJoin(variables, ", "), " = ", expression) : expression};
    if (!call.modes.empty()) lines = {absl::StrCat("with ", absl::StrJoin(call.modes, ", "), ":"), "    " + lines[0]};
    if (losses.size() == 1) lines.push_back(losses[0] + ".backward()");
    if (losses.size() > 1)
      lines.push_back(absl::StrCat("torch.autograd.backward([", absl::StrJoin(losses, ", "), "])"));
    return lines;
  }

  std::string Loss(const std::string& variable) const {
    const bool on_cpu =
        std::ranges::all_of(subject_.storages, [](auto& entry) { return entry.second.device == "cpu"; });
    const std::string sum = subject_.complex_loss ? ".sum().real" : ".sum()";
    if (subject_.unit_gradients) return variable + sum;
    // Not randn_like, whose values would follow the strides, which may differ between compiled and eager.
    return absl::StrCat("(", variable, " * torch.randn(", variable, ".shape",
                        on_cpu ? "" : absl::StrCat(", device=", variable, ".device"), "))", sum);
  }

  const Case& subject_;
  const GraphText& graph_;
  Scope& scope_;
  InputsText inputs_;
  std::vector<std::string> outputs_;
};

// What the script does at its top level, after the function that it compiles.
std::vector<Lines> Driver(const Case& subject, const Harness& harness, const GraphText& graph, Scope& scope) {
  CallsWriter calls(subject, graph, scope);
  const std::string compile = CompileExpression(subject, graph.entry);
  std::vector<Lines> blocks;
  Lines main;
  if (!harness.compare) {
    main = calls.Write("compiled", {"compiled = " + compile});
  } else {
    Lines body = calls.Write("fn", {});
    Append(body, calls.Return());
    blocks.push_back({"def run(fn):"});
    Append(blocks.back(), Indented(body));
    main = harness.compare(graph.entry, compile);
  }
  if (const int rounds = subject.attempts * (subject.warm ? 2 : 1); rounds > 1) {
    const char* why = subject.warm ? "The second compile is served from the caches." : "The failure is flaky.";
    Lines loop = {absl::StrCat("for _ in range(", rounds, "):  # ", why), "    torch.compiler.reset()"};
    Append(loop, Indented(main));
    main = std::move(loop);
  }
  blocks.push_back(std::move(main));
  return blocks;
}

Script Emit(const Case& subject, const Harness& harness, bool observed) {
  Scope scope;
  for (const Definition& definition : subject.definitions) {
    for (const std::string& name : definition.provides) scope.Reserve(name);
  }
  const GraphText graph = EmitGraph(subject.graph, scope, observed);
  std::vector<Lines> blocks = graph.blocks;
  for (Lines& block : Driver(subject, harness, graph, scope)) blocks.push_back(std::move(block));
  if (Lines settings = Settings(subject, harness, graph); !settings.empty()) {
    settings.emplace_back();
    blocks.back().insert(blocks.back().begin(), settings.begin(), settings.end());
  }

  const std::vector<Definition> definitions = NeededDefinitions(subject, blocks);
  std::vector<std::string> parts = {absl::StrJoin(Imports(subject, harness, definitions), "\n")};
  for (const Definition& definition : definitions) {
    if (!IsImport(definition)) parts.push_back(definition.text);
  }
  for (const Lines& block : blocks) parts.push_back(absl::StrJoin(block, "\n"));
  return {absl::StrJoin(parts, "\n\n\n") + "\n", definitions};
}

}  // namespace

Script EmitScript(const Case& subject, const Harness& harness) { return Emit(subject, harness, /*observed=*/false); }

Script EmitObserver(const Case& subject) {
  Case once = subject;
  once.aspect = Aspect::kNone;
  once.warm = false;
  once.attempts = 1;
  return Emit(once, {}, /*observed=*/true);
}

int SizeOf(const Case& subject) {
  if (!subject.source_level) return CountOps(subject.graph);
  int lines = 0;
  for (const Definition& definition : EmitScript(subject).definitions) {
    if (IsImport(definition) || std::count(EntryPoints().begin(), EntryPoints().end(), definition) > 0) continue;
    const Lines own = absl::StrSplit(definition.text, '\n', absl::SkipWhitespace());
    lines += static_cast<int>(own.size());
  }
  return lines;
}

std::string SizeUnit(const Case& subject) { return subject.source_level ? "line" : "op"; }

std::string SizeText(const Case& subject) { return Count(SizeOf(subject), SizeUnit(subject)); }

}  // namespace matchstick
