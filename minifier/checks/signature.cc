#include "minifier/checks/signature.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "minifier/checks/check.h"
#include "minifier/outcome/message.h"
#include "re2/re2.h"
#include "support/document.h"

namespace matchstick {
namespace {

// A long message is cut by bytes, so which of its later words are left depends on the sizes in it.
constexpr size_t kMostWords = 32;

std::vector<std::string> Words(std::string text) {
  static const LazyRE2 kVolatile = {
      R"(0x[0-9a-f]+|(?:\b[A-Z]:(?:\\+[\w.+-]+)+)|(?:/[\w.+-]+){2,}|\b[LG]\['\w+'\](?:\.\w+|\[[^\]]*\])*|\b[lLgG]_\w+_\b|%\w+)"
      R"(|\b[Nn]ode:? \w+|\b(?:Max|Min|Mod|PythonMod|FloorDiv|CeilDiv|ModularIndexing)\(|\b\d+(?:\.\d+)?(?:e[+-]?\d+)?\b)"};
  static const LazyRE2 kWord = {R"((operator[^\w\s’'(]+|[\pL_][\pL\d_]*))"};
  RE2::GlobalReplace(&text, *kVolatile, " ");
  std::vector<std::string> words;
  re2::StringPiece rest(text);
  for (std::string word; words.size() < kMostWords && RE2::FindAndConsume(&rest, *kWord, &word);) {
    std::erase_if(word, absl::ascii_isdigit);
    word.erase(word.find_last_not_of('_') + 1);
    if (word.size() > 1 && (words.empty() || words.back() != word)) words.push_back(word);
  }
  return words;
}

size_t CountShared(const std::vector<std::string>& left, const std::vector<std::string>& right) {
  return std::ranges::count_if(left, [&](const std::string& item) { return std::ranges::count(right, item) > 0; });
}

bool MostlyShared(const std::vector<std::string>& left, const std::vector<std::string>& right) {
  return 4 * std::min(CountShared(left, right), CountShared(right, left)) >= 3 * std::max(left.size(), right.size());
}

bool CausesAlike(const Failure& reference, const Failure& found) {
  if (!GpuFault(reference).empty()) return GpuFault(reference) == GpuFault(found);
  if (reference.type != found.type || !reference.check->worded) return reference.type == found.type;
  if (MaskMessage(reference.message) != MaskMessage(found.message)) {
    return reference.frames == found.frames && MostlyShared(Words(reference.message), Words(found.message));
  }
  // A bare `assert` has no message, and is told from another only by where it stands.
  return !found.message.empty() || CountShared(reference.frames, found.frames) > 0;
}

}  // namespace

Match MatchOf(const Failure& reference, const Failure& found) {
  return reference.check == found.check ? reference.check->match(reference, found) : Match::kDifferent;
}

std::string Fingerprint(const Failure& failure) {
  constexpr size_t kDigits = 12;
  return Digest(absl::StrCat(failure.check->name, "|", failure.check->signature(failure))).substr(0, kDigits);
}

std::string MaskMessage(const std::string& message) { return absl::StrJoin(Words(message), " "); }

std::string SignatureOfCause(const Failure& failure) {
  // A refusal is printed without its frames, and its message says where it comes from.
  const std::string frames = IsRefusal(failure.type) ? "" : absl::StrJoin(failure.frames, ",");
  return absl::StrCat(failure.compiling, "|", failure.type, "|", frames, "|", failure.op, "|",
                      failure.check->worded ? MaskMessage(failure.message) : "");
}

Match MatchCauses(const Failure& reference, const Failure& found) {
  if (SignatureOfCause(reference) == SignatureOfCause(found)) return Match::kSame;
  return CausesAlike(reference, found) ? Match::kSimilar : Match::kDifferent;
}

}  // namespace matchstick
