// When failures from different programs are one and the same, and when they are only alike.
#ifndef MATCHSTICK_MINIFIER_CORPUS_IDENTITY_H_
#define MATCHSTICK_MINIFIER_CORPUS_IDENTITY_H_

#include <string>
#include <vector>

#include "minifier/checks/check.h"

namespace matchstick {

// Every wrong result has the same fingerprint, and so has every OOM or crash of compiled code. Within one search that
// is enough. Across programs it is not, and such a vague failure is told from others by its features.
struct Identity {
  // Whether nothing tells it from other failures of its kind.
  bool loose() const { return IsVague(failure) && features.empty(); }

  Failure failure;
  std::vector<std::string> features;  // Sorted: the ops of its minimal repro, or the last words of a crash.
};

Identity IdentityOf(const Failure& failure, const std::string& repro);
// The fingerprint, and after it a digest of the features if they count.
std::string KeyOf(const Identity& identity);

Match Liken(const Identity& left, const Identity& right);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_CORPUS_IDENTITY_H_
