#include "minifier/triage/unpack.h"

#include <iconv.h>
#include <unistd.h>
#include <zlib.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <memory>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "minifier/triage/plain_text.h"
#include "support/text.h"

namespace matchstick {
namespace {

bool IsUtf16(absl::string_view bytes) {
  return absl::StartsWith(bytes, "\xFF\xFE") || absl::StartsWith(bytes, "\xFE\xFF");
}

absl::Status Unreadable() {
  return absl::NotFoundError(absl::StrCat("cannot read it: ", std::strerror(errno), ". Check the path."));
}

absl::Status TooLarge(size_t most_bytes, bool packed) {
  return absl::OutOfRangeError(absl::StrCat(packed ? "it unpacks to more than " : "it is larger than ",
                                            BytesText(static_cast<int64_t>(most_bytes)),
                                            ". Split its text, as with `split -C 500M`, or pass its end."));
}

// Skipping text takes no memory, and a fraction of the time of keeping it.
bool UnpacksPast(gzFile file, size_t packed_bytes, size_t most_bytes) {
  constexpr size_t kHighestRatio = 1032;
  if (gzdirect(file) != 0 || packed_bytes < most_bytes / kHighestRatio) return false;
  gzseek(file, static_cast<z_off_t>(most_bytes), SEEK_SET);
  const bool more = gzgetc(file) >= 0;
  gzrewind(file);
  return more;
}

}  // namespace

absl::StatusOr<std::string> ReadUnpacked(const std::string& path, size_t most_bytes) {
  // zlib passes a file that is not compressed through as it is.
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(
      path == "-" ? gzdopen(dup(STDIN_FILENO), "rb") : gzopen(path.c_str(), "rb"), gzclose);
  if (file == nullptr) return Unreadable();
  std::error_code no_size;
  const size_t size = path == "-" ? 0 : std::filesystem::file_size(path, no_size);
  if (path != "-" && !no_size && UnpacksPast(file.get(), size, most_bytes))
    return TooLarge(most_bytes, /*packed=*/true);
  std::string text;
  std::array<char, 1 << 16> buffer;
  for (int count = 0; (count = gzread(file.get(), buffer.data(), buffer.size())) > 0;) {
    const absl::string_view piece(buffer.data(), count);
    if (text.empty() && IsBinary(piece) && !IsUtf16(piece)) return std::string(piece);
    if (std::max(no_size ? 0 : size, text.size() + piece.size()) > most_bytes)
      return TooLarge(most_bytes, gzdirect(file.get()) == 0);
    if (text.empty() && !no_size) text.reserve(size);
    text.append(piece.data(), piece.size());
  }
  int fault = Z_OK;
  gzerror(file.get(), &fault);
  if (fault == Z_OK) return text;
  if (fault == Z_ERRNO) return Unreadable();
  return absl::DataLossError(absl::StrCat("it is gzip, but ", fault == Z_BUF_ERROR ? "cut short" : "damaged",
                                          ". Fetch it again, or pass what `zcat` recovers of it."));
}

absl::Status DecodeUtf16(std::string& bytes) {
  if (!IsUtf16(bytes)) return absl::OkStatus();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<intptr_t>(converter) == -1)
    return absl::UnimplementedError("it is UTF-16, which this system's iconv cannot read. Save it as UTF-8.");
  std::string text(bytes.size() / 2 * 3, '\0');
  char* in = bytes.data();
  char* out = text.data();
  size_t in_left = bytes.size();
  size_t out_left = text.size();
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  if (in_left > 0) {
    return absl::DataLossError(absl::StrCat("it starts as UTF-16, but is not from byte ", bytes.size() - in_left,
                                            " on. Save it again, as UTF-8."));
  }
  text.resize(text.size() - out_left);
  bytes = std::move(text);
  return absl::OkStatus();
}

}  // namespace matchstick
