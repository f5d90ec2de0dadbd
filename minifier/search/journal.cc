#include "minifier/search/journal.h"

#include "absl/strings/str_split.h"
#include "nlohmann/json.hpp"
#include "support/document.h"
#include "support/status_macros.h"

namespace matchstick {

NLOHMANN_JSON_SERIALIZE_ENUM(Verdict, {{Verdict::kToolError, "tool error"},
                                       {Verdict::kSame, "same failure"},
                                       {Verdict::kOther, "other failure"},
                                       {Verdict::kPasses, "passes"},
                                       {Verdict::kInvalid, "invalid"},
                                       {Verdict::kTimedOut, "timed out"}})
MATCHSTICK_DEFINE_JSON(Trial, verdict, failure, wrong, caveats, reach, provisional, seconds, gates, options,
                       measurements)

absl::StatusOr<std::unique_ptr<Journal>> Journal::Open(const Path& path) {
  std::unique_ptr<Journal> journal(new Journal(path));
  if (!Exists(path)) return journal;
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  journal->ends_mid_line_ = !text.empty() && text.back() != '\n';
  for (const absl::string_view line : absl::StrSplit(text, '\n', absl::SkipEmpty())) {
    const absl::Status status = ReadDocument({line.data(), line.size()}, path, [&](const nlohmann::json& json) {
      journal->vouched_ = json.value("installation", "");
      if (json.contains("trial")) {
        Trial trial = json["trial"];
        if (!trial.provisional) journal->known_[json.at("key").get<std::string>()] = std::move(trial);
        ++journal->trials_;
      } else if (json.contains("best")) {
        Best best = {json["best"].get<Case>(), json.at("reference").get<Failure>(), json.at("ops_before").get<int>()};
        if (VerifyCase(best.subject).ok()) journal->best_ = std::move(best);
      } else if (json.contains("restart")) {
        journal->known_.clear();
        journal->best_.reset();
      }
    });
    if (absl::IsFailedPrecondition(status)) return status;
  }
  return journal;
}

absl::Status Journal::Append(const std::string& line) {
  absl::Status status = AppendToFile(path_, ends_mid_line_ ? "\n" + line : line);
  ends_mid_line_ = !status.ok();
  return status;
}

std::optional<Trial> Journal::Find(const std::string& key) const {
  const std::lock_guard lock(mutex_);
  const auto found = known_.find(key);
  if (found == known_.end() || found->second.verdict == Verdict::kToolError) return std::nullopt;
  return found->second;
}

absl::Status Journal::AddTrial(const std::string& key, int ops, const Trial& trial) {
  const std::lock_guard lock(mutex_);
  known_[key] = trial;
  ++trials_;
  return Append(DumpDocument({{"key", key}, {"ops", ops}, {"trial", trial}}));
}

absl::Status Journal::AddBest(Best best) {
  ForgetObservations(best.subject);
  const std::lock_guard lock(mutex_);
  best_ = std::move(best);
  return Append(
      DumpDocument({{"best", best_->subject}, {"reference", best_->reference}, {"ops_before", best_->ops_before}}));
}

absl::Status Journal::Restart() {
  const std::lock_guard lock(mutex_);
  known_.clear();
  best_.reset();
  return Append(DumpDocument({{"restart", true}}));
}

absl::Status Journal::Vouch(const std::string& installation) {
  const std::lock_guard lock(mutex_);
  return Append(DumpDocument({{"installation", installation}}));
}

std::optional<Journal::Best> Journal::best() const {
  const std::lock_guard lock(mutex_);
  return best_;
}

int Journal::trials() const {
  const std::lock_guard lock(mutex_);
  return trials_;
}

}  // namespace matchstick
