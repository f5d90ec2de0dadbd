// The values of a storage: reading them as Python spells them, and describing them by a simpler fill.
#ifndef MATCHSTICK_MINIFIER_CASE_VALUES_H_
#define MATCHSTICK_MINIFIER_CASE_VALUES_H_

#include <optional>
#include <string>
#include <vector>

#include "ir/dtype.h"
#include "minifier/case/case.h"
#include "support/files.h"

namespace matchstick {

// The most elements that a script spells out for one storage.
inline constexpr int64_t kMaxLiteralElements = 512;
// How many elements of a large storage are read to describe it.
inline constexpr int64_t kMaxReadElements = 1 << 18;

// The element at `bytes` as the shortest text that reads back to it: "True", "-3", "0.1", "nan", "1.0-2.0j".
std::string DecodeElement(const Dtype& dtype, const char* bytes);
// The value of such a text; for a complex number, its real part.
double ElementValue(const std::string& element);
std::string FloatText(double value);

Path BlobPath(const Path& data, const std::string& blob);

// The first elements of a literal, recorded or sampled storage. Nothing for another fill, an opaque dtype or a blob
// that cannot be read.
std::optional<std::vector<std::string>> ReadElements(const Storage& storage, const Path& data);

Fill ConstantFill(const std::string& element);
// Seeded values of about the range of the finite ones among `elements`.
Fill SeededLike(const std::string& dtype, const std::vector<std::string>& elements);

// Stretches of equal elements. Masks and padded batches have few, however large they are.
struct Runs {
  std::vector<std::string> elements;
  std::vector<int64_t> lengths;
};
Runs RunsOf(const std::vector<std::string>& elements);

// Gives every sampled storage its seeded values.
void SeedSampledStorages(Case& subject, const Path& data);
// Spells out every recorded input that is small or has few runs, so that it needs no data file.
void InlineSmallStorages(Case& subject, const Path& data);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_CASE_VALUES_H_
