#include "minifier/corpus/identity.h"

#include <algorithm>
#include <iterator>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "minifier/checks/signature.h"
#include "re2/re2.h"
#include "support/document.h"

namespace matchstick {
namespace {

// The calls and operators of the compiled code. They are read from the text, since a pasted repro is no more than that.
std::vector<std::string> OpsOf(const std::string& repro) {
  static const LazyRE2 kOp = {R"(\.(\w+)\(| ([-+*/%@&|^]+=?|[<>=!]=|[<>]) |\](?: (=) )|[\w)](\[))", RE2::Latin1};
  static const LazyRE2 kMakesInput = {R"(manual_seed|zeros|ones|rand\w*|tensor|requires_grad_|[sg]etrlimit|dump_\w+)"};
  std::set<std::string> ops;
  bool inside = false;
  for (absl::string_view line : absl::StrSplit(repro, '\n')) {
    line = absl::StripAsciiWhitespace(line);
    if (line == "def run(fn):" || absl::StartsWith(line, "compiled = ")) break;
    inside |= absl::StartsWith(line, "def ");
    if (!inside || absl::StartsWith(line, "#") || absl::StartsWith(line, "resource.")) continue;
    re2::StringPiece rest(line.data(), std::min(line.size(), line.find("  # ")));
    for (std::string call, symbol, store, index; RE2::FindAndConsume(&rest, *kOp, &call, &symbol, &store, &index);) {
      if (!RE2::FullMatch(call, *kMakesInput))
        ops.insert(!store.empty() ? "[]=" : !index.empty() ? "[]" : call + symbol);
    }
  }
  return {ops.begin(), ops.end()};
}

bool MostFeaturesShared(const Identity& left, const Identity& right) {
  std::vector<std::string> shared;
  std::set_intersection(left.features.begin(), left.features.end(), right.features.begin(), right.features.end(),
                        std::back_inserter(shared));
  return !shared.empty() && 2 * shared.size() >= left.features.size() + right.features.size() - shared.size();
}

}  // namespace

bool IsVague(const Failure& failure) {
  using Kind = Failure::Kind;
  return failure.kind == Kind::kAccuracy || failure.kind == Kind::kOom ||
         (failure.kind != Kind::kError && !failure.compiling);
}

Identity IdentityOf(const Failure& failure, const std::string& repro) {
  return {failure, IsVague(failure) ? OpsOf(repro) : std::vector<std::string>()};
}

std::string KeyOf(const Identity& identity) {
  constexpr size_t kDigits = 4;
  std::string fingerprint = Fingerprint(identity.failure);
  if (identity.features.empty()) return fingerprint;
  return fingerprint + "-" + Digest(absl::StrJoin(identity.features, " ")).substr(0, kDigits);
}

Likeness Liken(const Identity& left, const Identity& right) {
  const Failure& failure = left.failure;
  if (!Resembles(failure, right.failure)) return Likeness::kUnlike;
  // Where a hang is sampled varies from run to run, and so does its fingerprint.
  if (failure.kind == Failure::Kind::kHang && failure.compiling && right.failure.compiling) return Likeness::kSame;
  if (!left.loose() && KeyOf(left) == KeyOf(right)) return Likeness::kSame;
  // Few bugs end with any one signal, so that alone is worth a look.
  const bool loose = left.loose() || right.loose();
  if (loose && failure.kind == Failure::Kind::kCrash && failure.stage == right.failure.stage) return Likeness::kNear;
  const bool near = IsVague(failure) || IsVague(right.failure)
                        ? MostFeaturesShared(left, right)
                        : failure.kind == Failure::Kind::kError || failure.frames == right.failure.frames;
  return near ? Likeness::kNear : Likeness::kUnlike;
}

}  // namespace matchstick
