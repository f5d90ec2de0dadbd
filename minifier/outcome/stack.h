// What a Python stack says about where in the compiler something happened.
#ifndef MATCHSTICK_MINIFIER_OUTCOME_STACK_H_
#define MATCHSTICK_MINIFIER_OUTCOME_STACK_H_

#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "minifier/outcome/outcome.h"

namespace matchstick {

// Where a failure arose. The last two are found only in other people's reports.
enum class Stage { kUnknown, kDynamo, kAot, kInductor, kBackend, kRuntime, kUser, kMinifier };

std::string StageName(Stage stage);
Stage StageNamed(const std::string& name);
// "in inductor", "at run time", or "" for no place in the compiler.
std::string StagePhrase(Stage stage);

// The path inside the torch package, or "" for any other file.
absl::string_view TorchPath(const Frame& frame);

bool CallsBackend(const Frame& frame);
bool IsCompiling(const Stack& stack);
// The exception's type does not give the stage; the innermost frame that belongs to one does.
Stage StageOf(const Stack& stack);

// Up to `count` frames, innermost first, named so that they are the same in the user's program and in a repro: without
// line numbers, folders, dispatch plumbing, or anything outside the compiled call.
std::vector<std::string> InnermostFrames(const Stack& stack, size_t count);
// The frames near the top of most of the samples, commonest first.
std::vector<std::string> RecurringFrames(const std::vector<Stack>& samples);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_OUTCOME_STACK_H_
