// The loops over a block, compiled for each instruction set, and chosen when they are called.
#pragma once

#include <cstdint>

#include "block.h"
#include "tables.h"

namespace cts {

// Some neighbouring blocks of one seed.
struct Part {
  Shape shape;
  Tables tables;
  int64_t start, end;  // pixels
  const Frame* frames;
  Sums* sums;  // for each frame
  int64_t num_frames;
  bool is_writable;
};

template <int kDepth>
CTS_INLINE void RecodeBlocks(const Part& part) {
  constexpr int64_t kFramesAhead = 4;
  for (int64_t start = part.start; start < part.end; start += kLanes) {
    Block<kDepth> block(part.shape, part.tables, start, part.is_writable);
    for (int64_t t = 0; t < part.num_frames; ++t) {
      if (t + kFramesAhead < part.num_frames && part.frames[t + kFramesAhead].symbols) {
        block.Prefetch(part.frames[t + kFramesAhead].symbols);
      }
      if (part.frames[t].symbols) block.Recode(part.frames[t], part.sums[t]);
    }
    block.Finish();
  }
}

CTS_INLINE void RecodePart(const Part& part) {
  switch (part.shape.depth) {
    case 1:
      return RecodeBlocks<1>(part);
    case 2:
      return RecodeBlocks<2>(part);
    case 3:
      return RecodeBlocks<3>(part);
    default:
      return RecodeBlocks<4>(part);
  }
}

// Floats in a vector.
enum Width { kPortable = 4, kAvx2 = 8, kAvx512 = 16 };

inline void RecodePortably(const Part& part) { RecodePart(part); }

#if defined(__x86_64__)
[[gnu::target("avx2,fma,bmi,popcnt")]] inline void RecodeWithAvx2(const Part& part) {
  RecodePart(part);
}

[[gnu::target("avx512f,avx512bw,avx512dq,avx512vl,fma,bmi,popcnt")]] inline void RecodeWithAvx512(
    const Part& part) {
  RecodePart(part);
}

inline Width WidestVector() {
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                        __builtin_cpu_supports("bmi") && __builtin_cpu_supports("popcnt");
  if (!has_avx2) return kPortable;
  const bool has_all = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                       __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  return has_all ? kAvx512 : kAvx2;
}

inline auto RecoderUpTo(int64_t width) {
  width = std::min<int64_t>(width, WidestVector());
  return width >= kAvx512 ? RecodeWithAvx512 : width >= kAvx2 ? RecodeWithAvx2 : RecodePortably;
}
#else
inline auto RecoderUpTo(int64_t) { return RecodePortably; }
#endif

}  // namespace cts
