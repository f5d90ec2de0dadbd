// The stage of a failure whose traceback is not whole. What such a report does not show is left unknown.
#ifndef MATCHSTICK_MINIFIER_TRIAGE_STAGE_CLUES_H_
#define MATCHSTICK_MINIFIER_TRIAGE_STAGE_CLUES_H_

#include <string>

#include "minifier/outcome/stack.h"

namespace matchstick {

// For a stack that lacks its innermost frames. Dynamo calls AOTAutograd, which calls Inductor, so outer frames tell a
// stage only if they have reached a part that calls no later one.
Stage StageOfOuterFrames(const Stack& stack);
// For a stack that lacks its outer frames, and with them the sign of whether anything was being compiled.
Stage StageOfInnerFrames(const Stack& stack);
// By the exception's name, or by words that only one stage has.
Stage StageByWords(const std::string& type, const std::string& message);

// The part of a sentence or a line that is one of the compiler's better known messages, or "".
std::string KnownMessageIn(const std::string& line);

// A pattern for the names of exceptions that only the compiler raises.
const std::string& CompilersExceptions();

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_TRIAGE_STAGE_CLUES_H_
