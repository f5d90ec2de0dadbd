// The rule that tells a wrong result from rounding. It uses only the standard library, since it also runs inside the
// user's process.
#ifndef MATCHSTICK_MINIFIER_CHECKS_COMPARISON_H_
#define MATCHSTICK_MINIFIER_CHECKS_COMPARISON_H_

#include <cstdint>
#include <span>
#include <string_view>

namespace matchstick {

struct Comparison {
  int64_t different = 0;  // Elements that are not identical.
  int64_t wrong = 0;      // Those of them that rounding cannot explain.
  int64_t worst = 0;
  double severity = 0;  // The worst element's error over its allowance: above 1 it is wrong.
  bool gross = false;   // It is so far off that it is worth a closer look, even if a spread then explains it.
};

// `spread` is how far each element of the eager result moves when only its rounding changes: in float64, or with noise
// in the last bits of every inexact step. It is infinite for an element that eager does not determine.
// `epsilon` is the dtype's, and 0 for integers and booleans, which must be exact wherever their spread is 0.
Comparison Compare(std::span<const double> compiled, std::span<const double> eager, std::span<const double> spread,
                   double epsilon);

// The relative error that any element of a dtype with that epsilon may have.
double RelativeTolerance(double epsilon);

// Whether code that takes a view of one result, or asks if it is contiguous, can do the same with the other.
bool SameLayout(std::span<const int64_t> sizes, std::span<const int64_t> compiled, std::span<const int64_t> eager);

// Many programs never notice a difference in one of these aspects, so a watched program is not stopped for it.
bool IsMinorAspect(std::string_view name);

struct ResultType {
  std::string_view dtype;
  std::span<const int64_t> sizes;
};
// Rounding never explains another dtype or shape.
Comparison CompareTypes(const ResultType& compiled, const ResultType& eager);

struct AliasingDifference {
  int64_t result = 0;   // The first that shares memory otherwise than in eager.
  int64_t other = 0;    // An earlier result, with which it shares memory on one side only.
  double severity = 0;  // 0 if there is none.
};
// Takes the address of each result's storage, or 0 for one that has no memory.
AliasingDifference CompareAliasing(std::span<const int64_t> compiled, std::span<const int64_t> eager);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_CHECKS_COMPARISON_H_
