// What the flags of PyTorch's own launcher do to a case.
#include <algorithm>

#include "absl/strings/match.h"
#include "minifier/case/values.h"
#include "minifier/cli/pytorch_minifier.h"
#include "support/status_macros.h"

namespace matchstick {
namespace {

void SetAutocast(Case& subject, bool on) {
  const auto is_autocast = [](const std::string& mode) { return absl::StartsWith(mode, "torch.autocast("); };
  const bool on_cuda = std::ranges::any_of(
      subject.storages, [](const auto& entry) { return absl::StartsWith(entry.second.device, "cuda"); });
  for (Call& call : subject.calls) {
    if (!on) std::erase_if(call.modes, is_autocast);
    if (on && std::ranges::none_of(call.modes, is_autocast)) {
      call.modes.emplace_back(on_cuda ? R"(torch.autocast("cuda"))" : R"(torch.autocast("cpu"))");
    }
  }
}

}  // namespace

void ApplyFlags(const PyTorchFlags& flags, const Path& data, Case& subject) {
  if (flags.no_accuracy) subject.aspect = Aspect::kNone;
  if (flags.only_forward) {
    subject.differentiated.clear();
    if (subject.aspect == Aspect::kGradients) subject.aspect = Aspect::kOutputs;
    Tidy(subject);
  }
  if (flags.autocast) SetAutocast(subject, *flags.autocast);
  if (!flags.backend.empty()) {
    const bool inductor = flags.backend == "inductor";
    subject.compiler = Case().compiler;
    SetOption(subject.options, "strict", std::nullopt);
    SetOption(subject.options, "backend", inductor ? std::nullopt : std::optional(Argument::String(flags.backend)));
    if (!inductor) SetOption(subject.options, "options", std::nullopt);
  }
  if (!flags.tracing_mode.empty()) {
    subject.marks_dynamic = false;
    SetOption(subject.options, "dynamic", Argument::Code(flags.tracing_mode == "symbolic" ? "True" : "False"));
  }
  if (flags.no_save_dir) {
    for (auto& [name, storage] : subject.storages) {
      if (storage.fill.kind == Fill::Kind::kRecorded) storage.fill.kind = Fill::Kind::kSampled;
    }
    SeedSampledStorages(subject, data);
  }
}

absl::Status BorrowSavedData(const PyTorchFlags& flags, const RunFolder& folder) {
  if (flags.save_dir.empty()) return absl::OkStatus();
  RETURN_IF_ERROR(MakeFolder(folder.data()));
  for (const Path& file : ListFolder(flags.save_dir)) {
    if (file.extension() == ".bin") RETURN_IF_ERROR(LinkOrCopy(file, folder.data() / file.filename()));
  }
  return absl::OkStatus();
}

}  // namespace matchstick
