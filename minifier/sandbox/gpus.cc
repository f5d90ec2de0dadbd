#include "minifier/sandbox/gpus.h"

#include <algorithm>
#include <cstdlib>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "support/programs.h"

namespace matchstick {
namespace {

constexpr int64_t kContextBytes = int64_t{1} << 30;

}  // namespace

std::vector<Gpu> ParseGpus(const std::string& table, const char* visible) {
  std::vector<std::vector<std::string>> rows;
  for (const absl::string_view line : absl::StrSplit(table, '\n')) rows.push_back(absl::StrSplit(line, ", "));
  std::erase_if(rows, [](const auto& row) { return row.size() != 3; });
  std::vector<std::string> ids = absl::StrSplit(visible != nullptr ? visible : "", ',', absl::SkipWhitespace());
  for (size_t i = 0; visible == nullptr && i < rows.size(); ++i) ids.push_back(rows[i][0]);

  std::vector<Gpu> gpus;
  for (const std::string& id : ids) {
    const auto row =
        std::ranges::find_if(rows, [&](const auto& each) { return each[0] == id || absl::StartsWith(each[1], id); });
    // CUDA stops at the first name that it does not know.
    if (row == rows.end() && !absl::StartsWith(id, "MIG-")) break;
    int64_t mebibytes = 0;
    gpus.push_back({id, row != rows.end() && absl::SimpleAtoi((*row)[2], &mebibytes) ? mebibytes << 20 : 0});
  }
  return gpus;
}

const std::vector<Gpu>& VisibleGpus() {
  const std::vector<std::string> query = {"nvidia-smi", "--query-gpu=index,uuid,memory.free",
                                          "--format=csv,noheader,nounits"};
  static const auto& gpus =
      *new std::vector<Gpu>(ParseGpus(RunPrograms({query})[0].output, std::getenv("CUDA_VISIBLE_DEVICES")));
  return gpus;
}

std::vector<Gpu> WithRoom(std::vector<Gpu> gpus, int64_t bytes, size_t fewest) {
  while (gpus.size() > fewest) {
    const auto fullest = std::ranges::min_element(
        gpus, {}, [](const Gpu& gpu) { return gpu.id.starts_with("MIG-") ? INT64_MAX : gpu.free_bytes; });
    if (fullest->id.starts_with("MIG-") || fullest->free_bytes >= bytes + kContextBytes) break;
    gpus.erase(fullest);
  }
  return gpus;
}

int TrialsThatFit(const std::vector<Gpu>& gpus, int64_t bytes) {
  int64_t each = INT16_MAX;
  for (const Gpu& gpu : gpus) each = std::min(each, gpu.free_bytes / (bytes + kContextBytes));
  return static_cast<int>(std::max<int64_t>(each, 1) * std::max<int64_t>(std::ssize(gpus), 1));
}

std::string TurnedGpus(const std::vector<Gpu>& gpus, int worker) {
  std::string ids;
  for (size_t i = 0; i < gpus.size(); ++i) absl::StrAppend(&ids, i > 0 ? "," : "", gpus[(i + worker) % gpus.size()].id);
  return ids;
}

}  // namespace matchstick
