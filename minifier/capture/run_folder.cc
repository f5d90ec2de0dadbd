#include "minifier/capture/run_folder.h"

#include "absl/strings/str_cat.h"
#include "minifier/case/values.h"
#include "minifier/emit/templates.h"
#include "nlohmann/json.hpp"
#include "support/document.h"
#include "support/status_macros.h"

namespace matchstick {
namespace {

constexpr const char* kNextStep = ". Restore it, or capture the failure again with `matchstick run`.";
constexpr uintmax_t kMaxCaptureBytes = 1 << 30;

std::set<std::string> AllBlobs(const Capture& capture) {
  std::set<std::string> blobs;
  for (const Case& variant : capture.variants) blobs.merge(Blobs(variant));
  return blobs;
}

}  // namespace

absl::Status CheckData(const Case& subject, const Path& data) {
  for (const auto& [name, views] : InputViews(subject)) {
    const Storage& storage = subject.storages.at(name);
    if (storage.fill.kind != Fill::Kind::kRecorded) continue;
    const Path path = BlobPath(data, storage.fill.blob);
    std::error_code error;
    const auto bytes = static_cast<int64_t>(std::filesystem::file_size(path, error));
    if (error || bytes / FindDtype(storage.dtype).bytes < storage.size) {
      return absl::DataLossError(absl::StrCat(path.string(), error ? " is missing" : " is cut short", kNextStep));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Capture> LoadCapture(const RunFolder& folder) {
  if (!Exists(folder.capture())) {
    return absl::NotFoundError(absl::StrCat(folder.capture().string(), " is missing", kNextStep));
  }
  const auto too_large = [&](absl::string_view how) {
    return absl::OutOfRangeError(absl::StrCat(folder.capture().string(), " is too large: ", how,
                                              ". Compile a part of the model, and capture that."));
  };
  if (std::error_code error; std::filesystem::file_size(folder.capture(), error) > kMaxCaptureBytes && !error) {
    return too_large("it is over 1 GiB");
  }
  ASSIGN_OR_RETURN(const std::string text, ReadFile(folder.capture()));
  Capture capture;
  RETURN_IF_ERROR(ReadDocument(text, folder.capture(), [&](const nlohmann::json& json) {
    if (json.contains("failure")) capture.failure = json["failure"].get<Failure>();
    json.at("roads").get_to(capture.variants);
    json.at("caveats").get_to(capture.caveats);
    json.at("torch").get_to(capture.torch);
    if (json.contains("performance")) capture.profile = json["performance"].get<Profile>();
    capture.cache_hits = json.value("cache_hits", 0);
  }));
  for (int id = 0; Case & subject : capture.variants) {
    if (++id; subject.variant.id == 0) subject.variant.id = id;
    if (const absl::Status status = VerifyCase(subject); !status.ok()) {
      if (absl::IsOutOfRange(status)) return too_large(status.message());
      return absl::DataLossError(absl::StrCat(folder.capture().string(), " is damaged: ", status.message(), kNextStep));
    }
    RETURN_IF_ERROR(CheckData(subject, folder.data()));
  }
  return capture;
}

absl::Status SaveCapture(const Capture& capture, const RunFolder& folder, const Path& data) {
  RETURN_IF_ERROR(MakeFolder(folder.data()));
  for (const std::string& blob : AllBlobs(capture)) {
    RETURN_IF_ERROR(LinkOrCopy(BlobPath(data, blob), BlobPath(folder.data(), blob)));
  }
  nlohmann::json json = {{"roads", capture.variants}, {"caveats", capture.caveats}, {"torch", capture.torch}};
  if (capture.cache_hits > 0) json["cache_hits"] = capture.cache_hits;
  if (capture.profile) json["performance"] = *capture.profile;
  if (capture.failure) json["failure"] = *capture.failure;
  RETURN_IF_ERROR(WriteFile(folder.capture(), DumpDocument(std::move(json))));
  return Exists(folder.launcher()) ? absl::OkStatus() : WriteFile(folder.launcher(), kLauncherTemplate);
}

void PruneData(const RunFolder& folder, const Capture& capture, const std::set<std::string>& also) {
  const std::set<std::string> needed = AllBlobs(capture);
  for (const Path& file : ListFolder(folder.data())) {
    if (!needed.contains(file.stem()) && !also.contains(file.stem())) RemoveTree(file);
  }
}

}  // namespace matchstick
