#include "compiler/fake/literal.h"

#include <array>
#include <cmath>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "compiler/errors.h"
#include "ir/dtype.h"

namespace matchstick::compiler {
namespace {

constexpr std::array kFormats = {"torch.contiguous_format", "torch.preserve_format", "torch.channels_last",
                                 "torch.channels_last_3d"};

struct Speller {
  std::string operator()(std::monostate /*none*/) const { return "None"; }
  std::string operator()(bool flag) const { return flag ? "True" : "False"; }
  std::string operator()(DType dtype) const { return "torch." + Name(dtype); }
  std::string operator()(Device device) const { return absl::StrCat("torch.device('", Name(device), "')"); }
  std::string operator()(MemoryFormat format) const { return kFormats[static_cast<int>(format)]; }
  std::string operator()(Strided /*layout*/) const { return "torch.strided"; }
  std::string operator()(double real) const {
    return std::isfinite(real) ? RealText(real) : absl::StrCat("float('", RealText(real), "')");
  }
};

}  // namespace

Literal ParseLiteral(const std::string& code) {
  if (code == "None") return {};
  if (code == "True" || code == "False") return code == "True";
  if (code == "torch.strided") return Strided();
  for (size_t format = 0; format < kFormats.size(); ++format) {
    if (code == kFormats[format]) return static_cast<MemoryFormat>(format);
  }
  absl::string_view text = code;
  if (absl::ConsumePrefix(&text, "torch.device('") && absl::ConsumeSuffix(&text, "')")) {
    if (const Device device = DeviceNamed(std::string(text)); device.kind != Device::Kind::kOther) return device;
  } else if (absl::ConsumePrefix(&text, "torch.")) {
    if (const DType dtype = DTypeNamed(std::string(text)); dtype != DType::kUnknown) return dtype;
  } else {
    if (absl::ConsumePrefix(&text, "float('")) absl::ConsumeSuffix(&text, "')");
    if (double real = 0; absl::SimpleAtod(text, &real)) return real;
  }
  throw Unsupported(absl::StrCat("it takes ", code));
}

Argument Spell(const Literal& literal) { return Argument::Code(std::visit(Speller(), literal)); }

}  // namespace matchstick::compiler
