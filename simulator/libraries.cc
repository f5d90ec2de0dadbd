// cuBLAS, cuDNN, cuFFT and NCCL, far enough for products, convolutions, attention and collectives to be planned and
// called. Their other functions are in idle_functions.inc.
#include <cstring>

#include "simulator/device.h"

namespace matchstick {
namespace {

// Numbers of cudnnBackendAttributeName_t and cudnnBackendAttributeType_t.
constexpr int kHeuristicResults = 202;
constexpr int kEngineOfConfig = 300;
constexpr int kInt64Type = 3;
constexpr int kInt32Type = 23;
constexpr int kCudnnNotSupported = 3000;

struct Communicator {
  int size;
  int rank;
};

// ncclUniqueId, which is passed by value.
struct CommunicatorId {
  std::array<char, 128> bytes;
};

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

// A function of the real library that is handed this finds it not initialised, and says so.
int cublasCreate_v2(void** handle) {
  *handle = std::calloc(1 << 16, 1);
  return 0;
}

[[gnu::alias("cublasCreate_v2")]] decltype(cublasCreate_v2) cudnnCreate;

int cublasGetMathMode(void* /*handle*/, int* mode) { return *mode = 0; }
int cublasGetPointerMode_v2(void* /*handle*/, int* mode) { return *mode = 0; }

int cublasLtMatmulAlgoGetHeuristic(void* /*handle*/, void* /*operation*/, void* /*a*/, void* /*b*/, void* /*c*/,
                                   void* /*d*/, void* /*preference*/, int /*wanted*/, void* results, int* found) {
  constexpr size_t kResultBytes = 96;
  std::memset(results, 0, kResultBytes);
  *found = 1;
  return 0;
}

int cudnnBackendCreateDescriptor(int /*type*/, void** descriptor) {
  *descriptor = NewHandle();
  return 0;
}

// Every graph has one engine, which has no notes and no knobs, and needs no workspace.
int cudnnBackendGetAttribute(void* /*descriptor*/, int name, int type, int64_t room, int64_t* count, void* elements) {
  const size_t bytes = type == kInt64Type ? sizeof(int64_t) : type == kInt32Type ? sizeof(int32_t) : 0;
  if (count != nullptr)
    *count = static_cast<int64_t>(bytes > 0 || name == kHeuristicResults || name == kEngineOfConfig);
  if (elements != nullptr && room > 0) std::memset(elements, 0, bytes);
  return 0;
}

// PyTorch checks the layout of a recurrent network's weights, which only cuDNN knows.
int cudnnCreateRNNDescriptor() { return kCudnnNotSupported; }

[[gnu::alias("cudnnCreateRNNDescriptor")]] int cudnnSetDropoutDescriptor(), cudnnSetCTCLossDescriptor_v9();

int cudnnGetStream(void* /*handle*/, void** stream) {
  *stream = nullptr;
  return 0;
}

int cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(void* /*handle*/, int /*mode*/, int /*ops*/, void* /*x*/,
                                                             void* /*z*/, void* /*y*/, void* /*scale*/,
                                                             void* /*activation*/, size_t* bytes) {
  *bytes = 0;
  return 0;
}

int cudnnGetBatchNormalizationTrainingExReserveSpaceSize(void* /*handle*/, int /*mode*/, int /*ops*/,
                                                         void* /*activation*/, void* /*x*/, size_t* bytes) {
  *bytes = 0;
  return 0;
}

int cudnnGetBatchNormalizationBackwardExWorkspaceSize(void* /*handle*/, int /*mode*/, int /*ops*/, void* /*x*/,
                                                      void* /*y*/, void* /*dy*/, void* /*dz*/, void* /*dx*/,
                                                      void* /*scale*/, void* /*activation*/, size_t* bytes) {
  *bytes = 0;
  return 0;
}

int cufftXtMakePlanMany(int /*plan*/, int /*rank*/, void* /*sizes*/, void* /*in*/, int64_t /*stride*/,
                        int64_t /*distance*/, int /*type*/, void* /*out*/, int64_t /*out_stride*/,
                        int64_t /*out_distance*/, int /*out_type*/, int64_t /*batch*/, size_t* bytes) {
  *bytes = 0;
  return 0;
}

// No rank ever hears from another, or waits for one.
int ncclCommInitRank(Communicator** communicator, int size, CommunicatorId /*id*/, int rank) {
  *communicator = new Communicator{size, rank};
  return 0;
}

[[gnu::alias("ncclCommInitRank")]] decltype(ncclCommInitRank) ncclCommInitRankConfig;

int ncclCommSplit(const Communicator* parent, int color, int key, Communicator** communicator) {
  *communicator = color < 0 ? nullptr : new Communicator{parent->size, key};
  return 0;
}

int ncclCommCount(const Communicator* communicator, int* size) {
  *size = communicator->size;
  return 0;
}

int ncclCommUserRank(const Communicator* communicator, int* rank) {
  *rank = communicator->rank;
  return 0;
}

// As if every rank had sent the same, which is what DistributedDataParallel checks for.
int ncclAllGather(const char* sent, char* gathered, size_t count, unsigned type, const Communicator* communicator) {
  constexpr std::array<size_t, 10> kElementBytes = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2};
  const size_t bytes = count * (type < kElementBytes.size() ? kElementBytes.at(type) : 1);
  for (int rank = 0; rank < communicator->size && bytes > 0 && bytes <= 1 << 20; ++rank)
    std::memmove(gathered + rank * bytes, sent, bytes);
  return 0;
}

int ncclCommGetAsyncError(const Communicator* /*communicator*/, int* error) { return *error = 0; }

}  // extern "C"
// NOLINTEND(readability-identifier-naming)

}  // namespace matchstick
