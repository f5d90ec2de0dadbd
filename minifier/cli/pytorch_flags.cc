#include "minifier/cli/pytorch_flags.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "boost/program_options.hpp"
#include "minifier/case/values.h"
#include "support/status_macros.h"

namespace matchstick {
namespace {

void SetAutocast(Case& subject, bool on) {
  const auto is_autocast = [](const std::string& mode) { return absl::StartsWith(mode, "torch.autocast("); };
  const bool on_cuda = std::any_of(subject.storages.begin(), subject.storages.end(),
                                   [](const auto& entry) { return absl::StartsWith(entry.second.device, "cuda"); });
  for (Call& call : subject.calls) {
    if (!on) std::erase_if(call.modes, is_autocast);
    if (on && std::none_of(call.modes.begin(), call.modes.end(), is_autocast)) {
      call.modes.emplace_back(on_cuda ? R"(torch.autocast("cuda"))" : R"(torch.autocast("cpu"))");
    }
  }
}

}  // namespace

boost::program_options::options_description DescribePyTorchFlags() {
  namespace po = boost::program_options;
  constexpr unsigned kWidth = 100;
  po::options_description described("The flags of PyTorch's launcher", kWidth);
  const auto text = [](const char* name) { return po::value<std::string>()->value_name(name); };
  auto add = described.add_options();
  add("strict-accuracy", "the same as --accuracy, which compares integers and booleans too");
  add("no-accuracy", "do not compare with eager, even if a wrong result was captured");
  add("save-dir", text("DIR"), "where the saved inputs are, if they have moved");
  add("no-save-dir", "use random inputs in place of the saved ones");
  add("check-str", text("TEXT"), "keep only cases whose failure mentions this text");
  add("tracing-mode", text("MODE"), "compile with symbolic sizes (symbolic), or fixed ones (real, fake)");
  add("backend", text("NAME"), "compile with this backend");
  add("autocast", "make the calls under torch.autocast");
  add("no-autocast", "or without it");
  add("only-fwd", "run no backward");
  return described;
}

boost::program_options::options_description DescribeIdleFlags() {
  boost::program_options::options_description described;
  for (const char* name : {"isolate", "no-isolate", "skip-saving-eager-intermediates", "offload-to-disk", "skip-sanity",
                           "skip-saving-inductor-intermediates", "skip-saving-float64-intermediates",
                           "skip-check-deterministic", "stable-hash"}) {
    described.add_options()(name, "");
  }
  for (const char* name : {"max-granularity", "minifier-export-mode", "skip-export-error"}) {
    described.add_options()(name, boost::program_options::value<std::string>());
  }
  return described;
}

absl::StatusOr<PyTorchFlags> ReadPyTorchFlags(const boost::program_options::variables_map& given) {
  const auto has = [&](const std::string& name) { return given.count(name) > 0; };
  const auto text = [&](const char* name) { return has(name) ? given[name].as<std::string>() : ""; };
  for (const std::string name : {"accuracy", "autocast", "save-dir"}) {
    if (has("no-" + name) && (has(name) || has("strict-" + name))) {
      return absl::InvalidArgumentError(absl::StrCat("--", name, " and --no-", name, " conflict. Give one of them."));
    }
  }
  PyTorchFlags flags = {.no_accuracy = has("no-accuracy"),
                        .only_forward = has("only-fwd"),
                        .no_save_dir = has("no-save-dir"),
                        .save_dir = text("save-dir"),
                        .backend = text("backend"),
                        .tracing_mode = text("tracing-mode"),
                        .check_text = text("check-str")};
  if (has("autocast") || has("no-autocast")) flags.autocast = has("autocast");
  const std::string& mode = flags.tracing_mode;
  if (has("tracing-mode") && mode != "real" && mode != "fake" && mode != "symbolic") {
    return absl::InvalidArgumentError(absl::StrCat("--tracing-mode must be real, fake or symbolic, not '", mode, "'."));
  }
  if (has("save-dir") && !Exists(flags.save_dir)) {
    return absl::NotFoundError(
        absl::StrCat("--save-dir ", flags.save_dir.string(), " does not exist. Check the path, or use --no-save-dir."));
  }
  return flags;
}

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
