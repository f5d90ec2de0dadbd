#include "minifier/corpus/identity.h"

#include <algorithm>
#include <iterator>

#include "absl/strings/str_join.h"
#include "minifier/checks/repro.h"
#include "minifier/emit/summary.h"
#include "support/document.h"

namespace matchstick {
namespace {

bool MostFeaturesShared(const Identity& left, const Identity& right) {
  std::vector<std::string> shared;
  std::ranges::set_intersection(left.features, right.features, std::back_inserter(shared));
  return !shared.empty() && 2 * shared.size() >= left.features.size() + right.features.size() - shared.size();
}

}  // namespace

Identity IdentityOf(const Failure& failure, const std::string& repro) {
  if (!IsVague(failure)) return {failure};
  const absl::StatusOr<ReproRecord> record = ReadRecord(repro, "");
  return {failure, record.ok() && record->facts ? record->facts->ops : OpsInSource(repro)};
}

std::string KeyOf(const Identity& identity) {
  constexpr size_t kDigits = 4;
  std::string fingerprint = Fingerprint(identity.failure);
  if (identity.features.empty()) return fingerprint;
  return fingerprint + "-" + Digest(absl::StrJoin(identity.features, " ")).substr(0, kDigits);
}

Match Liken(const Identity& left, const Identity& right) {
  const Failure& failure = left.failure;
  if (!Resembles(failure, right.failure)) return Match::kDifferent;
  // Samples vary from run to run, and so does the fingerprint.
  if (failure.check->sampled && failure.compiling && right.failure.compiling) return Match::kSame;
  if (!left.loose() && KeyOf(left) == KeyOf(right)) return Match::kSame;
  const bool loose = left.loose() || right.loose();
  if (loose && failure.check->rare && failure.stage == right.failure.stage) return Match::kSimilar;
  const bool near = IsVague(failure) || IsVague(right.failure)
                        ? MostFeaturesShared(left, right)
                        : failure.check->worded || failure.frames == right.failure.frames;
  return near ? Match::kSimilar : Match::kDifferent;
}

}  // namespace matchstick
