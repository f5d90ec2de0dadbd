// What must hold of a call for a compiled plan to be right for it. Guards hold descriptions, never the arguments.
#ifndef MATCHSTICK_COMPILER_GUARDS_GUARDS_H_
#define MATCHSTICK_COMPILER_GUARDS_GUARDS_H_

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "compiler/fake/tensor.h"

namespace matchstick::compiler {

// A real argument, for the length of one call.
struct Observed {
  enum class Kind { kTensor, kInt, kConstant, kObject };

  Kind kind = Kind::kObject;
  int64_t value = 0;  // An integer. For a constant, which is compiled in, its bits; `dtype` then says of what.
  DType dtype = DType::kUnknown;
  Device device;
  bool opaque = false;
  std::span<const int64_t> sizes;
  std::span<const int64_t> strides;
  int64_t offset = 0;
  int64_t storage_size = 0;  // In elements.
  // Its storage: the addresses, and the object, which tells storages without bytes apart.
  uintptr_t begin = 0;
  uintptr_t end = 0;
  const void* storage = nullptr;
};

// Global state that tracing or compiling depends on.
struct Mode {
  const char* name;
  int64_t value;
};

struct Arguments {
  std::vector<Observed> inputs;
  std::vector<Mode> modes;
  // These are among the modes as well.
  DType default_dtype = DType::kFloat32;
  bool deterministic = false;
  bool has_onednn = false;
};

// For each input, the first one whose storage overlaps its own, directly or through others.
std::vector<int> AliasGroups(const std::vector<Observed>& inputs);

// Where a symbol gets its value.
struct Binding {
  enum class Field { kSize, kStride, kOffset, kStorageSize, kValue };

  int symbol = 0;
  int input = 0;
  Field field = Field::kSize;
  int dim = 0;
  int64_t least = 0;
};

struct Expected {
  std::string name;
  Observed::Kind kind = Observed::Kind::kObject;
  Fake value;  // For a constant, its dtype and its bits.
};

struct Guards {
  // Fills in the symbols. If a guard fails and `why` is not null, says which and with what values.
  bool Check(const Arguments& arguments, std::vector<int64_t>& symbols, std::string* why = nullptr) const;

  std::vector<Expected> inputs;
  std::vector<Mode> modes;
  std::vector<Binding> bindings;
  std::vector<Condition> conditions;
  std::vector<int> alias_groups;  // Empty unless an input is written to, since aliasing matters only then.
  size_t symbol_count = 0;
};

std::string ToString(const Guards& guards);

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_GUARDS_GUARDS_H_
