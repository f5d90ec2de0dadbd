// The constants that a graph spells as Python code.
#ifndef MATCHSTICK_COMPILER_FAKE_LITERAL_H_
#define MATCHSTICK_COMPILER_FAKE_LITERAL_H_

#include <string>
#include <variant>

#include "compiler/fake/dtype.h"
#include "ir/ir.h"

namespace matchstick::compiler {

// The numbers are those of c10::MemoryFormat.
enum class MemoryFormat : int8_t { kContiguous, kPreserve, kChannelsLast, kChannelsLast3d };
struct Strided {};  // torch.strided, the one layout that is compiled.

// The first is None.
using Literal = std::variant<std::monostate, bool, double, DType, Device, MemoryFormat, Strided>;

// Throws Unsupported for any other code.
Literal ParseLiteral(const std::string& code);
Argument Spell(const Literal& literal);

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_FAKE_LITERAL_H_
