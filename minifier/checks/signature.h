// When two failures are the same one. This is what keeps a search from slipping to another bug.
#ifndef MATCHSTICK_MINIFIER_CHECKS_SIGNATURE_H_
#define MATCHSTICK_MINIFIER_CHECKS_SIGNATURE_H_

#include <string>

#include "minifier/checks/failure.h"

namespace matchstick {

enum class Match {
  kDifferent,
  kSimilar,  // Enough across replay variants and versions of PyTorch, where names and frames may differ.
  kSame,     // What a candidate must keep during a search.
};

// By the rule of the reference's check.
Match MatchOf(const Failure& reference, const Failure& found);
inline bool Resembles(const Failure& reference, const Failure& found) {
  return MatchOf(reference, found) >= Match::kSimilar;
}
// A short digest of its kind and its check's signature.
std::string Fingerprint(const Failure& failure);

// The words of a message, without the numbers, sizes, paths and generated names that change as a case shrinks.
std::string MaskMessage(const std::string& message);

// What a check uses unless it has its own: the type, the innermost frames, the op and, if it is worded, the message.
std::string SignatureOfCause(const Failure& failure);
Match MatchCauses(const Failure& reference, const Failure& found);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_CHECKS_SIGNATURE_H_
