// Sums of log(1 + u), kept as products so that hardly any logarithm is taken.
#pragma once

#include <cmath>

#include "tables.h"

namespace cts {

// (1 + a)(1 + b) − 1, which keeps small terms whole.
inline double Compound(double a, double b) { return a + b + a * b; }

class LogSum {
 public:
  // `u` must be below 1e200.
  CTS_INLINE void AddLog1p(double u) {
    excess_ = Compound(excess_, u);
    if (excess_ > 1e100 || excess_ < -0.5) {
      logs_ += std::log1p(excess_);
      excess_ = 0;
    }
  }

  // Each `u` is below 1e12, so 16 can be compounded at once.
  template <int kSize>
  CTS_INLINE void AddLog1p(const float (&u)[kSize]) {
    double half[kSize / 2], quarter[kSize / 4], eighth[kSize / 8];
    Fold(u, half);
    Fold(half, quarter);
    Fold(quarter, eighth);
    for (int i = 0; i < kSize / 16; ++i) AddLog1p(Compound(eighth[i], eighth[i + kSize / 16]));
  }

  void Add(const LogSum& other) {
    logs_ += other.logs_;
    AddLog1p(other.excess_);
  }

  double Value() const { return logs_ + std::log1p(excess_); }

 private:
  template <typename T, int kHalf>
  CTS_INLINE static void Fold(const T (&whole)[2 * kHalf], double (&half)[kHalf]) {
    for (int i = 0; i < kHalf; ++i) half[i] = Compound(whole[i], whole[i + kHalf]);
  }

  double logs_ = 0, excess_ = 0;
};

}  // namespace cts
