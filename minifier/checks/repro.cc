#include "minifier/checks/repro.h"

#include "absl/strings/str_replace.h"
#include "minifier/checks/growth.h"
#include "minifier/emit/summary.h"
#include "minifier/emit/templates.h"
#include "nlohmann/json.hpp"
#include "support/document.h"
#include "support/status_macros.h"
#include "support/text.h"

namespace matchstick {
namespace {

constexpr size_t kHeaderWidth = 600;
constexpr const char* kFooterStart = "# matchstick: ";

}  // namespace

std::string EmitRepro(const Case& subject, const Failure& failure, const std::string& torch, const Lines& remarks) {
  Lines header = {absl::StrCat("torch ", torch, ", ", Describe(failure))};
  if (const Lines needs = Needs(subject); !needs.empty()) header.push_back("needs: " + absl::StrJoin(needs, ", "));
  if (!failure.ranks.empty()) header.push_back("met in the program by " + failure.ranks);
  if (!failure.onset.what.empty()) header.push_back("first wrong in the program: " + OnsetText(failure.onset));
  Append(header, Notes(subject));
  Append(header, remarks);
  for (std::string& line : header) line = "# " + OneLine(line, kHeaderWidth);

  const Failure recorded = {.check = failure.check,
                            .stage = failure.stage,
                            .type = failure.type,
                            .message = failure.message,
                            .op = failure.op,
                            .compiling = failure.compiling,
                            .frames = failure.frames,
                            .divergence = {.aspect = failure.divergence.aspect}};
  nlohmann::json record = subject.variant;
  record.update({{"failure", recorded}, {"format", kFormat}, {"options", subject.options}, {"ops", OpsOf(subject)}});
  if (subject.compiler != Case().compiler) record["compiler"] = subject.compiler;
  if (NeedsConfining(subject)) record["confined"] = true;
  if (subject.time_limit > 0) record["time_limit"] = subject.time_limit;
  return absl::StrReplaceAll(
      kReproTemplate,
      {{"$header", absl::StrJoin(header, "\n")}, {"$script", ScriptOf(subject)}, {"$record", DumpJson(record)}});
}

absl::StatusOr<ReproRecord> ReadRecord(const std::string& repro, const std::string& name) {
  const size_t footer = repro.rfind(absl::StrCat("\n", kFooterStart));
  if (footer == std::string::npos) {
    return absl::InvalidArgumentError(absl::StrCat(name, " records no failure: its last line, which starts with \"",
                                                   kFooterStart,
                                                   "\", is missing. Pass a whole repro.py that Matchstick wrote."));
  }
  const size_t start = footer + 1 + std::string_view(kFooterStart).size();
  ReproRecord record;
  RETURN_IF_ERROR(
      ReadDocument(repro.substr(start, repro.find('\n', start) - start), name, [&](const nlohmann::json& json) {
        json.at("failure").get_to(record.failure);
        record.confined = json.value("confined", false);
        record.compiler = json.value("compiler", record.compiler);
        record.time_limit = json.value("time_limit", 0);
        if (json.contains("ops")) record.facts = {json.get<Variant>(), json.at("options"), json["ops"]};
      }));
  return record;
}

bool FailsAsRecorded(const Failure& recorded, const Failure& found) {
  // How soon a loop times out, and where, varies with the machine.
  if (recorded.check->performance || GrowthOf(found)) return found.check == recorded.check;
  // The script's own assertion is raised from outside the compiler.
  if (recorded.check->asserted) return found.type == "AssertionError" && found.stage == Stage::kUnknown;
  return Resembles(recorded, found);
}

}  // namespace matchstick
