// When two failures are the same one. This is what keeps a search from slipping to another bug.
#ifndef MATCHSTICK_MINIFIER_CHECKS_SIGNATURE_H_
#define MATCHSTICK_MINIFIER_CHECKS_SIGNATURE_H_

#include <string>

#include "minifier/checks/failure.h"

namespace matchstick {

// The words of a message, without the numbers, sizes, paths and generated names that change as a case shrinks.
std::string MaskMessage(const std::string& message);

// A short digest of the kind, the root exception, the innermost frames, the op and the masked message.
std::string Fingerprint(const Failure& failure);

// The test for a candidate against the failure that the search started from.
bool SameFailure(const Failure& reference, const Failure& found);
// The looser test across a change of road or of PyTorch version, where names and frames may differ.
bool Resembles(const Failure& reference, const Failure& found);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_CHECKS_SIGNATURE_H_
