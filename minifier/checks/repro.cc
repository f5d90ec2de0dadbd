#include "minifier/checks/repro.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "minifier/case/devices.h"
#include "minifier/emit/emit_graph.h"
#include "minifier/emit/emit_script.h"
#include "minifier/emit/templates.h"
#include "minifier/outcome/outcome_json.h"
#include "nlohmann/json.hpp"
#include "support/document.h"
#include "support/status_macros.h"

namespace matchstick {
namespace {

constexpr size_t kHeaderWidth = 600;
constexpr std::string_view kRecordMark = "# matchstick: ";

class NeedList {
 public:
  void AddIf(bool needed, const std::string& need) {
    if (needed && std::count(needs_.begin(), needs_.end(), need) == 0) needs_.push_back(need);
  }
  const std::vector<std::string>& needs() const { return needs_; }

 private:
  std::vector<std::string> needs_;
};

void AddInputNeeds(const Case& subject, NeedList& list) {
  for (const auto& [name, views] : InputViews(subject)) {
    const Storage& storage = subject.storages.at(name);
    list.AddIf(views.size() > 1, "inputs that share memory");
    list.AddIf(storage.device != "cpu" && !storage.device.starts_with("cuda"), storage.device);
    list.AddIf(storage.fill.kind == Fill::Kind::kLiteral || storage.fill.kind == Fill::Kind::kRecorded,
               "particular values");
    for (const auto& [position, element] : storage.fill.spots) {
      list.AddIf(true, element == "nan" ? "a NaN" : "an element of " + element);
    }
    for (const Tensor& tensor : views) {
      list.AddIf(!IsContiguous(tensor), "a non-contiguous input");
      list.AddIf(views.size() == 1 && IsContiguous(tensor) && !Covers(tensor, storage), "an input that is a slice");
      list.AddIf(tensor.dtype != "float32" && tensor.dtype != "int64", tensor.dtype);
      list.AddIf(tensor.requires_grad && !HasBackward(subject), "requires_grad");
      list.AddIf(tensor.parameter, "a parameter");
      list.AddIf(tensor.negated, "the lazy negation bit");
      list.AddIf(tensor.conjugated, "the lazy conjugation bit");
      list.AddIf(tensor.zero, "a ZeroTensor");
      list.AddIf(tensor.inference, "an inference tensor");
    }
  }
}

}  // namespace

std::vector<std::string> Needs(const Case& subject) {
  NeedList list;
  list.AddIf(!GpusOf(subject).empty(), "a GPU");
  AddInputNeeds(subject, list);
  list.AddIf(HasBackward(subject), "backward");
  list.AddIf(subject.calls.size() > 1, absl::StrCat(subject.calls.size(), " calls"));
  list.AddIf(subject.marks_dynamic, "symbolic sizes or scalars");
  list.AddIf(subject.warm, "warm compile caches");
  for (const Call& call : subject.calls) {
    for (const std::string& mode : call.modes) list.AddIf(true, mode);
  }
  for (const auto& [name, value] : subject.options) {
    list.AddIf(name != "backend" || value != Argument::String("eager"), absl::StrCat(name, "=", EmitConstant(value)));
  }
  for (const std::string& setting : subject.settings) list.AddIf(true, setting);
  return list.needs();
}

std::string BytesText(int64_t bytes) {
  constexpr double kGibibyte = 1 << 30;
  const double gibibytes = static_cast<double>(bytes) / kGibibyte;
  return gibibytes >= 1 ? absl::StrFormat("%.1f GiB", gibibytes) : absl::StrCat(bytes >> 20, " MiB");
}

std::string EmitRepro(const Case& subject, const Failure& failure, const std::string& torch,
                      const std::vector<std::string>& remarks) {
  const Script script = EmitScript(subject);
  Lines header = {absl::StrCat("torch ", torch, ", ", Describe(failure))};
  if (const Lines needs = Needs(subject); !needs.empty()) header.push_back("needs: " + absl::StrJoin(needs, ", "));
  NeedList notes;
  for (const Definition& definition : script.definitions) notes.AddIf(!definition.note.empty(), definition.note);
  for (const std::string& note : notes.needs()) header.push_back("This script " + note + ".");
  Append(header, remarks);
  for (std::string& line : header) line = "# " + OneLine(line, kHeaderWidth);

  const Failure recorded = {.kind = failure.kind,
                            .type = failure.type,
                            .message = failure.kind == Failure::Kind::kError ? failure.message : "",
                            .op = failure.op,
                            .compiling = failure.compiling,
                            .frames = failure.frames,
                            .divergence = {.aspect = failure.divergence.aspect}};
  nlohmann::json record = {{"failure", recorded}, {"format", kFormat}};
  if (subject.time_limit > 0) record["time_limit"] = subject.time_limit;
  return absl::StrReplaceAll(
      kReproTemplate,
      {{"$header", absl::StrJoin(header, "\n")}, {"$script", script.text}, {"$record", DumpJson(record)}});
}

absl::StatusOr<ReproRecord> ReadRecord(const std::string& repro, const std::string& name) {
  const size_t mark = repro.rfind(absl::StrCat("\n", std::string(kRecordMark)));
  if (mark == std::string::npos) {
    return absl::InvalidArgumentError(absl::StrCat(name, " records no failure: its last line, which starts with \"",
                                                   std::string(kRecordMark),
                                                   "\", is missing. Pass a whole repro.py that Matchstick wrote."));
  }
  const size_t start = mark + 1 + kRecordMark.size();
  ReproRecord record;
  RETURN_IF_ERROR(
      ReadDocument(repro.substr(start, repro.find('\n', start) - start), name, [&](const nlohmann::json& json) {
        json.at("failure").get_to(record.failure);
        record.time_limit = json.value("time_limit", 0);
      }));
  return record;
}

}  // namespace matchstick
