// What an exception's type and message say by themselves.
#ifndef MATCHSTICK_MINIFIER_OUTCOME_MESSAGE_H_
#define MATCHSTICK_MINIFIER_OUTCOME_MESSAGE_H_

#include <optional>
#include <string>

#include "minifier/outcome/outcome.h"

namespace matchstick {

// The first line of a message, except where that says the same for every failure of its type.
std::string Headline(const std::string& message);

// Whether the exception only passes another one out of the compiler.
bool IsWrapper(const Exception& exception);
// The exception that a wrapper's message quotes, without frames. A printed traceback often has nothing else of it.
std::optional<Exception> Quoted(const Exception& wrapper);

// Whether the tracer raises this type for code that it chooses not to trace.
bool IsRefusal(const std::string& type);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_OUTCOME_MESSAGE_H_
