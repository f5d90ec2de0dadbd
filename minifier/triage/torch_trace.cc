#include "minifier/triage/torch_trace.h"

#include <algorithm>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "minifier/case/case.h"
#include "minifier/triage/plain_text.h"
#include "nlohmann/json.hpp"
#include "re2/re2.h"
#include "support/document.h"

namespace matchstick {
namespace {

// A record is a line of JSON behind the prefix of TORCH_LOGS. The lines of its payload follow, each behind a tab.
const LazyRE2 kTraceRecord = {R"re(V\d{4} [\d:.]+ +\d+ \S+:\d+\] (\{"(\w+)": ))re", RE2::Latin1};

// What the records of one compile say. Its backward has the same id.
struct TracedCompile {
  int line = 0;  // Of the record that says that it failed.
  absl::string_view traceback;
  absl::string_view runnable;
  std::string type;
  std::string message;
  std::string guard;
  SourceLine function;
  SourceLine blamed;
  bool broke_graph = false;
  bool suppressed = false;
};

template <typename Value>
Value FieldOr(const nlohmann::json& json, const char* name, Value fallback) {
  return json.contains(name) && !json[name].is_null() ? json[name].get<Value>() : fallback;
}

std::string TextAt(const nlohmann::json& json, const char* name) { return FieldOr(json, name, std::string()); }

class TorchTraceReader {
 public:
  void Read(const nlohmann::json& record, const std::string& kind, absl::string_view payload, int line) {
    const nlohmann::json& data = record.at(kind);
    if (kind == "str") return static_cast<void>(strings_[data.at(1)] = data.at(0));
    TracedCompile& compile = compiles_[{FieldOr(record, "frame_id", -1), FieldOr(record, "frame_compile_id", -1)}];
    if (kind == "dynamo_start") {
      if (data.at("stack").empty()) return;
      const nlohmann::json& frame = data["stack"].back();
      compile.function = {strings_[frame.at("filename")], frame.at("line"), frame.at("name")};
    } else if (kind == "artifact") {
      ReadArtifact(data.at("name"), payload, line, compile);
    } else {
      ReadMetrics(data, line, compile);
    }
  }

  TorchTrace Finish(absl::FunctionRef<void(const Trace&)> take) && {
    std::vector<std::pair<int, const TracedCompile*>> failed;
    for (const auto& [id, compile] : compiles_) {
      if (compile.line > 0) failed.emplace_back(id.first, &compile);
    }
    std::ranges::sort(failed, {}, [](const auto& one) { return one.second->line; });
    for (const auto& [frame, compile] : failed) {
      if (compile->broke_graph && (compile->type == "Unsupported" || compile->type == "UserError")) continue;
      Tell(*compile, compiles_[{frame, 0}], take);
      if (result_.script.empty()) result_.script = ScriptFrom(compile->runnable);
    }
    return std::move(result_);
  }

 private:
  void ReadArtifact(const std::string& name, absl::string_view payload, int line, TracedCompile& compile) {
    static const LazyRE2 kVersion = {R"re("pytorch_version": "([\w.+]{1,100})")re"};
    if (name == "fx_graph_runnable") compile.runnable = payload;
    if (name == "dynamo_graph_break_reason") compile.broke_graph = true;
    if (name == "dynamo_error" || name == "eager_compile_backwards_failure") {
      compile.traceback = payload;
      compile.line = line;
      compile.suppressed = name != "dynamo_error";
    }
    if (std::string version;
        name == "torch_version" && RE2::PartialMatch({payload.data(), payload.size()}, *kVersion, &version)) {
      result_.versions.try_emplace("torch", version);
    }
  }

  void ReadMetrics(const nlohmann::json& metrics, int line, TracedCompile& compile) {
    static const LazyRE2 kClass = {R"(<class '([\w.]+)'>)"};
    for (const char* name : {"pytorch", "python", "triton", "cuda"}) {
      const std::string version = TextAt(metrics, absl::StrCat(name, "_version").c_str());
      if (!version.empty()) {
        result_.versions.try_emplace(std::string(name) == "pytorch" ? "torch" : name,
                                     version.substr(0, std::min<size_t>(version.find(' '), 100)));
      }
    }
    if (TextAt(metrics, "fail_type").empty()) return;
    compile.type = TextAt(metrics, "fail_type");
    RE2::Replace(&compile.type, *kClass, R"(\1)");
    compile.type.erase(0, compile.type.rfind('.') + 1);
    compile.message = TextAt(metrics, "fail_reason");
    compile.guard = TextAt(metrics, "recompile_reason");
    compile.blamed = {TextAt(metrics, "fail_user_frame_filename"), FieldOr(metrics, "fail_user_frame_lineno", 0)};
    if (compile.line == 0) compile.line = line;
  }

  // The compile that runs into the recompile limit never starts, so its function is known from the frame's first.
  static void Tell(const TracedCompile& compile, const TracedCompile& first,
                   absl::FunctionRef<void(const Trace&)> take) {
    const SourceLine& function = compile.function.file.empty() ? first.function : compile.function;
    const SourceLine& place = compile.blamed.file.empty() ? function : compile.blamed;
    const auto complete = [&](Trace trace) {
      if (trace.user_stack.empty() && !place.file.empty())
        trace.user_stack = {{place.file, place.line, place.function}};
      trace.line += compile.line;
      trace.passage = compile.line;
      trace.swallowed |= compile.suppressed;
      take(trace);
    };
    if (!compile.traceback.empty()) return static_cast<void>(ReadTraces(compile.traceback, complete));
    Trace trace = {.chain = {{.type = compile.type, .message = compile.message}}, .text = compile.message};
    if (IsRecompileLimit(compile.type, compile.message)) {
      trace.kind = Trace::Kind::kRecompileLimit;
      trace.diagnostic = compile.guard;
      trace.swallowed = compile.type != "FailOnRecompileLimitHit";
    }
    complete(std::move(trace));
  }

  // It sets the folders of the machine that it came from.
  static std::string ScriptFrom(absl::string_view payload) {
    static const LazyRE2 kFolder = {R"((?m)^os\.environ\['\w*(?:_DIR|TORCH_TRACE|_OUT)'\] = .*\n)", RE2::Latin1};
    if (payload.empty()) return "";
    std::string script = absl::StrReplaceAll(payload.substr(1), {{"\n\t", "\n"}});
    RE2::GlobalReplace(&script, *kFolder, "");
    return script;
  }

  std::map<int, std::string> strings_;
  std::map<std::pair<int, int>, TracedCompile> compiles_;  // By frame, and by their number among its own.
  TorchTrace result_;
};

}  // namespace

bool IsTorchTrace(absl::string_view text) {
  re2::StringPiece start(text.data(), text.size());
  return RE2::Consume(&start, *kTraceRecord);
}

TorchTrace ReadTorchTrace(absl::string_view text, absl::FunctionRef<void(const Trace&)> take) {
  TorchTraceReader reader;
  for (int line = 1; !text.empty(); ++line) {
    const absl::string_view header = TakeLine(text);
    const int header_line = line;
    const char* const payload = text.data();
    for (; absl::StartsWith(text, "\t"); ++line) TakeLine(text);
    re2::StringPiece rest(header.data(), header.size());
    re2::StringPiece start;
    std::string kind;
    if (!RE2::Consume(&rest, *kTraceRecord, &start, &kind)) continue;
    if (kind != "str" && kind != "dynamo_start" && kind != "artifact" && !absl::EndsWith(kind, "compilation_metrics"))
      continue;
    // The last record of a process that was killed may be cut short.
    ReadJson({start.data(), start.size() + rest.size()}, [&](const nlohmann::json& record) {
      reader.Read(record, kind, {payload, static_cast<size_t>(text.data() - payload)}, header_line);
    }).IgnoreError();
  }
  return std::move(reader).Finish(take);
}

}  // namespace matchstick
