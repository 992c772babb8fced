// Just enough of CUDA to run cupyx.jit's output on the host.
//
// A block's threads are fibers. Each runs alone until its next shuffle or __syncwarp, and a warp
// runs alone until its next __syncthreads. That is as far apart as real threads may drift, so a
// missing barrier gives a wrong answer here. Accesses to global arrays are checked, and so is that
// all threads reach the same barriers.
#include <cmath>
#include <csetjmp>
#include <cstddef>
#include <cstring>
#include <tuple>
#include <ucontext.h>

#define __device__
#define __global__
#define __forceinline__
#define __launch_bounds__(...)
#define __shared__ static
#define STD std
#define CUDART_INF INFINITY
using std::exp, std::fabs, std::fmax, std::fmin, std::isnan, std::log1p, std::ptrdiff_t, std::sqrt;
template <class T> T max(T a, T b) { return a > b ? a : b; }
template <class T> T min(T a, T b) { return a < b ? a : b; }
template <class T> T _floor_divide(T x, T y) { return x / y - ((x < 0) != (y < 0) && x % y); }

static struct { unsigned x; } threadIdx, blockIdx, blockDim;
alignas(16) static unsigned char dynamic_shared[64 << 10];
extern "C" { long vote_count; }

namespace fibers {
constexpr unsigned MAX_THREADS = 1024, WARP = 32, STACK_BYTES = 128 << 10;
enum { NEW = -3, RETURNED, BLOCK_BARRIER, WARP_BARRIER, WARP_REDUCTION = 32 };  // or a lane mask
static jmp_buf scheduler, suspended[MAX_THREADS];
static char stacks[MAX_THREADS][STACK_BYTES];
static const char* fault;
static int state[MAX_THREADS];
static unsigned warp_round, block_round;
static long long exchange[2][MAX_THREADS];
static int block_votes[2];
static void (*body)();

[[noreturn]] static void fail(const char* cause) { fault = cause; _longjmp(scheduler, 1); }

static __attribute__((noinline)) void wait(int barrier) {
  state[threadIdx.x] = barrier;
  if (!_setjmp(suspended[threadIdx.x])) _longjmp(scheduler, 1);
}

static void start() { body(); state[threadIdx.x] = RETURNED; _longjmp(scheduler, 1); }

static __attribute__((noinline)) void resume() {
  static ucontext_t context;
  if (_setjmp(scheduler)) return;
  if (state[threadIdx.x] != NEW) _longjmp(suspended[threadIdx.x], 1);
  getcontext(&context);
  context.uc_stack = {stacks[threadIdx.x], 0, STACK_BYTES};
  makecontext(&context, start, 0);
  setcontext(&context);
}

// Odd blocks run their warps and threads in reverse order.
static unsigned order(unsigned turn, unsigned count) { return blockIdx.x % 2 ? count - 1 - turn : turn; }

static void run_warp(unsigned first, unsigned count) {
  do {
    for (unsigned turn = 0; turn < count && !fault; turn++) {
      threadIdx.x = first + order(turn, count);
      resume();
    }
    warp_round++;
    for (unsigned thread = first; thread < first + count && !fault; thread++)
      if (state[thread] != state[first]) fault = "the threads of a warp diverged at a barrier";
  } while (!fault && state[first] >= WARP_BARRIER);
}

static const char* launch(unsigned block_count, unsigned thread_count, unsigned shared_bytes) {
  const unsigned warp_count = (thread_count + WARP - 1) / WARP;
  fault = nullptr, blockDim.x = thread_count;
  for (blockIdx.x = 0; blockIdx.x < block_count; blockIdx.x++) {
    const unsigned checked_bytes = shared_bytes ? sizeof dynamic_shared : 0;
    memset(dynamic_shared, 0xFF, checked_bytes);
    for (unsigned thread = 0; thread < thread_count; thread++) state[thread] = NEW;
    do {
      block_votes[++block_round % 2] = 0;
      for (unsigned turn = 0; turn < warp_count; turn++) {
        run_warp(order(turn, warp_count) * WARP, min(WARP, thread_count));
        if (fault) return fault;
      }
      for (unsigned warp = 1; warp < warp_count; warp++)
        if (state[warp * WARP] != state[0]) return "the warps of a block diverged at a barrier";
    } while (state[0] != RETURNED);
    for (unsigned byte = shared_bytes; byte < checked_bytes; byte++)
      if (dynamic_shared[byte] != 0xFF) return "a write past the end of shared memory";
  }
  return nullptr;
}

// Returns the values of this thread's warp.
template <class T> const long long* exchange_values(T value, int barrier) {
  long long* values = exchange[warp_round % 2];
  memcpy(values + threadIdx.x, &value, sizeof value);
  wait(barrier);
  return values + threadIdx.x / WARP * WARP;
}

template <class... Arguments, size_t... INDICES>
void call(void (*kernel)(Arguments...), void** arguments, std::index_sequence<INDICES...>) {
  kernel(*(Arguments*)arguments[INDICES]...);
}
}  // namespace fibers

static void __syncwarp() { fibers::wait(fibers::WARP_BARRIER); }
static void __syncthreads() { fibers::wait(fibers::BLOCK_BARRIER); }

static int __syncthreads_or(int flag) {
  int* votes = fibers::block_votes + fibers::block_round % 2;
  *votes |= flag;
  __syncthreads();
  return *votes;
}

template <class T> T __shfl_xor_sync(unsigned, T value, int lane_mask) {
  const long long* values = fibers::exchange_values(value, lane_mask);
  memcpy(&value, values + (threadIdx.x % fibers::WARP ^ lane_mask), sizeof value);
  return value;
}

static int __reduce_max_sync(unsigned, int value) {
  const long long* values = fibers::exchange_values(value, fibers::WARP_REDUCTION);
  for (unsigned lane = 0; lane < fibers::WARP; lane++) value = max(value, (int)values[lane]);
  return value;
}

static int __any_sync(unsigned mask, bool flag) {
  vote_count += threadIdx.x == 0;
  return __reduce_max_sync(mask, flag);
}

static int __float_as_int(float value) { int bits; memcpy(&bits, &value, 4); return bits; }
static float __int_as_float(int bits) { float value; memcpy(&value, &bits, 4); return value; }
static int __popcll(unsigned long long word) { return __builtin_popcountll(word); }
static int atomicAdd(int* counter, int value) { return (*counter += value) - value; }

template <int> struct Dim {};

template <class T, int N, bool CONTIGUOUS, bool> struct CArray {
  static_assert(CONTIGUOUS, "kernels take contiguous arrays");
  T* data;
  ptrdiff_t shape[N], strides[N];

  T* at(ptrdiff_t index) const {
    if (index < 0 || index >= shape[0]) fibers::fail("an index out of bounds");
    return (T*)((char*)data + index * strides[0]);
  }
  T& operator[](ptrdiff_t index) const { return *at(index); }

  auto _slicing(int index) const {
    CArray<T, N - 1, true, false> part{at(index)};
    for (int axis = 1; axis < N; axis++)
      part.shape[axis - 1] = shape[axis], part.strides[axis - 1] = strides[axis];
    return part;
  }
  template <class Index> auto _slicing(Index index, Dim<2>) const {
    return _slicing(std::get<0>(index))._slicing(std::get<1>(index));
  }
  template <int AXIS = 0, class Index> T& _indexing(Index index) const {
    if constexpr (N == 1) return *at(std::get<AXIS>(index));
    else return _slicing(std::get<AXIS>(index)).template _indexing<AXIS + 1>(index);
  }
};
