// Writes how a script becomes a rank: of a fake process group, or among real peers that it forks.
#include "absl/strings/str_replace.h"
#include "minifier/case/world.h"
#include "minifier/emit/script_parts.h"

namespace matchstick {
namespace {

constexpr const char* kStartRanks = R"python(def start_ranks(count, backend, own=0):
    """Forks the other ranks, which end when this one does."""
    rank, store = own, tempfile.mktemp()
    for other in set(range(count)) - {own}:
        if os.fork() == 0:
            rank = other
            ctypes.CDLL(None).prctl(1, 9)  # PR_SET_PDEATHSIG, SIGKILL
            break
    os.environ["GLOO_SOCKET_IFNAME"] = os.environ["NCCL_SOCKET_IFNAME"] = "lo"$gpu
    store, limit = torch.distributed.FileStore(store, count), datetime.timedelta(seconds=120)
    torch.distributed.init_process_group(backend, store=store, rank=rank, world_size=count, timeout=limit))python";

constexpr const char* kOwnGpu = R"python(
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "0,1,2,3,4,5,6,7")
    os.environ["CUDA_VISIBLE_DEVICES"] = visible.split(",")[rank])python";

}  // namespace

std::vector<Definition> WorldDefinitions(const World& world) {
  if (world.size == 0) return {};
  const Definition name = {.provides = {kWorld},
                           .text = absl::StrCat(kWorld, " = torch.distributed.group.WORLD.group_name")};
  if (!world.real) {
    return {{.provides = {"FakeStore"}, .text = "from torch.testing._internal.distributed.fake_pg import FakeStore"},
            {.provides = {"torch.distributed"},
             .text = absl::StrCat(R"(torch.distributed.init_process_group("fake", store=FakeStore(), rank=)",
                                  world.rank, ", world_size=", world.size, ")"),
             .note = "runs as one rank of a fake process group"},
            name};
  }
  const std::string check =
      "torch.distributed.set_debug_level(torch.distributed.DebugLevel.DETAIL)  # Compares the ranks' collectives.\n";
  return {{.provides = {"start_ranks"},
           .text = absl::StrReplaceAll(kStartRanks, {{"$gpu", world.backend == "nccl" ? kOwnGpu : ""}})},
          {.provides = {"torch.distributed"},
           .text = absl::StrCat(world.others.empty() ? "" : check, "start_ranks(", world.size, ", ",
                                Quote(world.backend), world.rank == 0 ? "" : absl::StrCat(", own=", world.rank), ")"),
           .note = "starts its ranks itself, on this machine"},
          name};
}

Lines OnTheirRanks(const World& world, const Lines& own, const Lines& other) {
  Lines branches = {absl::StrCat("if torch.distributed.get_rank() in ", TupleText(world.others), ":")};
  Append(branches, Indented(other));
  branches.emplace_back("else:");
  Append(branches, Indented(own));
  branches.emplace_back("torch.distributed.barrier()");
  Lines lines = {"try:"};
  Append(lines, Indented(branches));
  Append(lines,
         {"except RuntimeError as error:", R"(    if "mismatch between collectives" in str(error):)",
          R"(        raise TimeoutError("these ranks would wait for each other until their timeout") from error)",
          "    raise"});
  return lines;
}

}  // namespace matchstick
