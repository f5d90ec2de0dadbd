#include "simulator/cubin.h"

#include <elf.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace matchstick {
namespace {

// A record of the section .nv.info. Only one with a payload has a size in `value`.
struct InfoRecord {
  uint8_t format;
  uint8_t attribute;
  uint16_t value;
};

constexpr uint8_t kWithPayload = 4;
constexpr uint8_t kFrameSize = 0x11;
constexpr uint8_t kRegisterCount = 0x2f;
// From sm_90 on, the section of a kernel's shared memory begins with the part that the driver keeps for itself.
constexpr int kReservedSharedBytes = 1024;

std::string_view From(std::string_view bytes, size_t offset) { return bytes.substr(std::min(offset, bytes.size())); }

// Zeros, past the end.
template <typename Record>
Record RecordAt(std::string_view bytes, size_t offset) {
  Record record = {};
  if (From(bytes, offset).size() >= sizeof(record)) std::memcpy(&record, bytes.data() + offset, sizeof(record));
  return record;
}

std::string NameAt(std::string_view names, size_t offset) {
  const std::string_view rest = From(names, offset);
  return std::string(rest.substr(0, rest.find('\0')));
}

}  // namespace

std::string_view CubinAt(const void* image) {
  const auto* bytes = static_cast<const char*>(image);
  if (std::strncmp(bytes, ELFMAG, SELFMAG) != 0) return {};
  const auto header = RecordAt<Elf64_Ehdr>({bytes, sizeof(Elf64_Ehdr)}, 0);
  return {bytes, header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr)};  // The sections come before their table.
}

std::map<std::string, KernelResources> ReadCubin(std::string_view cubin) {
  const auto header = RecordAt<Elf64_Ehdr>(cubin, 0);
  const auto section = [&](size_t index) {
    return RecordAt<Elf64_Shdr>(cubin, header.e_shoff + index * sizeof(Elf64_Shdr));
  };
  const auto contents = [&](const Elf64_Shdr& each) { return From(cubin, each.sh_offset).substr(0, each.sh_size); };
  std::map<std::string, Elf64_Shdr> sections;
  for (size_t i = 0; i < header.e_shnum; ++i)
    sections[NameAt(contents(section(header.e_shstrndx)), section(i).sh_name)] = section(i);

  std::map<std::string, KernelResources> kernels;
  const std::string_view info = contents(sections[".nv.info"]);
  for (size_t at = 0; at < info.size();) {
    const auto record = RecordAt<InfoRecord>(info, at);
    const auto [symbol, number] = RecordAt<std::array<uint32_t, 2>>(info, at + sizeof(record));
    at += sizeof(record) + (record.format == kWithPayload ? record.value : 0);
    if (record.attribute != kRegisterCount && record.attribute != kFrameSize) continue;
    const auto entry = RecordAt<Elf64_Sym>(contents(sections[".symtab"]), symbol * sizeof(Elf64_Sym));
    const std::string name = NameAt(contents(sections[".strtab"]), entry.st_name);
    KernelResources& kernel = kernels[name];
    (record.attribute == kRegisterCount ? kernel.registers : kernel.local_bytes) = static_cast<int>(number);
    const bool reserves = contents(sections[".strtab"]).find(".nv.reservedSmem") != std::string_view::npos;
    const int declared = static_cast<int>(sections[".nv.shared." + name].sh_size);
    kernel.shared_bytes = std::max(declared - (reserves ? kReservedSharedBytes : 0), 0);
  }
  return kernels;
}

}  // namespace matchstick
