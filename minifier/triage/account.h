// What the author of a report says went wrong. It counts where the report pastes nothing that shows it better.
#ifndef MATCHSTICK_MINIFIER_TRIAGE_ACCOUNT_H_
#define MATCHSTICK_MINIFIER_TRIAGE_ACCOUNT_H_

#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "minifier/triage/occurrence.h"

namespace matchstick {

struct Account {
  std::string title;
  bool about_compiling = false;         // A person wrote it, and speaks of the compiler.
  std::optional<Occurrence> headline;   // A wrong result, a crash or the like, which the title names.
  std::optional<Occurrence> exception;  // A name without a message, a message without a name, or both from two places.
  std::optional<Occurrence> remark;     // What a sentence names, or only that something fails.
};

// Reads the start of a normalized text. Without a `title`, a heading at its top is taken for one.
Account ReadAccount(absl::string_view text, absl::string_view title);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_TRIAGE_ACCOUNT_H_
