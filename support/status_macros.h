// Early returns for absl::Status and absl::StatusOr, which Abseil does not ship.
#ifndef MATCHSTICK_SUPPORT_STATUS_MACROS_H_
#define MATCHSTICK_SUPPORT_STATUS_MACROS_H_

#include <utility>

#include "absl/status/statusor.h"

#define RETURN_IF_ERROR(expression)                                         \
  do {                                                                      \
    if (absl::Status status_ = (expression); !status_.ok()) return status_; \
  } while (false)

#define MATCHSTICK_JOIN_INNER(left, right) left##right
#define MATCHSTICK_JOIN(left, right) MATCHSTICK_JOIN_INNER(left, right)

#define ASSIGN_OR_RETURN(target, expression)                 \
  auto MATCHSTICK_JOIN(status_or_, __LINE__) = (expression); \
  if (!MATCHSTICK_JOIN(status_or_, __LINE__).ok()) {         \
    return MATCHSTICK_JOIN(status_or_, __LINE__).status();   \
  }                                                          \
  target = *std::move(MATCHSTICK_JOIN(status_or_, __LINE__)) /* NOLINT(bugprone-macro-parentheses) */

#endif  // MATCHSTICK_SUPPORT_STATUS_MACROS_H_
