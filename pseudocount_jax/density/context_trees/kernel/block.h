// A block of neighbouring pixels, taken through all of a call's frames.
//
// Each pixel is a lane, which holds the numbers of the nodes on its path. A frame mostly leaves a
// pixel's path as it was, so only the lanes that changed go to the tables. The arithmetic is then
// plain loops over lanes, which the compiler vectorises. ../reference.py explains it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "log_sum.h"
#include "tables.h"

namespace cts {

constexpr int kLanes = 64;

struct Frame {
  const Symbol* symbols;  // null if any is out of range
  uint32_t num_learnt;    // before this one
  bool learn;
};

// Over the pixels of one frame.
struct Sums {
  LogSum surprise, gain;
  int64_t cut_short = 0;
};

template <int kDepth>
class Block {
 public:
  Block(const Shape& shape, const Tables& tables, int64_t start, bool is_writable)
      : tables_(tables),
        finder_(shape, tables),
        start_(start),
        pixels_(shape.Pixels()),
        width_(shape.width),
        hold_after_(shape.hold_after),
        size_(static_cast<int>(std::min<int64_t>(kLanes, pixels_ - start))),
        levels_(static_cast<uint32_t>(shape.levels)),
        is_writable_(is_writable) {
    int64_t column = start % width_;
    for (int lane = 0; lane < kLanes; ++lane) {
      has_left_[lane] = column > 0 ? ~0u : 0;
      has_right_[lane] = column < width_ - 1 ? ~0u : 0;
      is_pixel_[lane] = lane < size_;
      odds_[0][lane] = lane < size_ ? tables.root_odds[start + lane] : 1;
      column = column + 1 < width_ ? column + 1 : 0;
    }
  }

  CTS_INLINE void Recode(const Frame& frame, Sums& sums) {
    const uint64_t changed = (ReadContexts(frame.symbols) | stale_) & AllLanes();
    // A pass for each, so that many lanes wait for memory at once.
    PrefetchLinks(changed);
    Store(changed & loaded_);
    Find(changed, frame.learn);
    Load(changed);
    loaded_ = AllLanes();
    frame.num_learnt >= hold_after_ ? Predict<true>(frame, sums) : Predict<false>(frame, sums);
  }

  CTS_INLINE void Prefetch(const Symbol* symbols) const {
    constexpr int kInALine = 64 / sizeof(Symbol);
    const int64_t end = std::min(start_ + kLanes + kInALine - 1, pixels_);
    for (int64_t at = start_; at < end; at += kInALine) {
      __builtin_prefetch(symbols + at);
      __builtin_prefetch(symbols + std::max<int64_t>(at - width_ - 1, 0));
    }
  }

  CTS_INLINE void Finish() {
    Store(loaded_);
    if (is_writable_) std::copy(odds_[0], odds_[0] + size_, tables_.root_odds + start_);
  }

 private:
  struct Prediction {
    float prob, complement, rise;
  };
  using Span = Symbol[kLanes + 2];

  CTS_INLINE uint64_t AllLanes() const { return ~uint64_t{0} >> (64 - size_); }

  // The symbols from `from` on. Those outside the frame are 0, which takes a copy in `spare`.
  CTS_INLINE const Symbol* SpanAt(const Symbol* symbols, int64_t from, Span& spare) const {
    if (from >= 0 && from + kLanes + 2 <= pixels_) return symbols + from;
    std::memset(spare, 0, sizeof spare);
    const int64_t first = std::max<int64_t>(from, 0), end = std::min(from + kLanes + 2, pixels_);
    if (first < end) std::copy(symbols + first, symbols + end, spare + (first - from));
    return spare;
  }

  // Returns a bit for each lane whose context or symbol has changed.
  CTS_INLINE uint64_t ReadContexts(const Symbol* symbols) {
    Span spares[2];
    const Symbol* __restrict line = SpanAt(symbols, start_ - 1, spares[0]);
    const Symbol* __restrict above = SpanAt(symbols, start_ - 1 - width_, spares[1]);
    uint8_t differs[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) {
      const uint32_t symbol = line[lane + 1];
      const uint32_t context[] = {line[lane] & has_left_[lane], above[lane + 1],
                                  above[lane] & has_left_[lane],
                                  above[lane + 2] & has_right_[lane]};
      const uint32_t old_leaf = nodes_[kDepth][lane];
      uint32_t node = 0;
      for (int d = 1; d <= kDepth; ++d) {
        nodes_[d][lane] = node = node * levels_ + 1 + context[d - 1];
      }
      differs[lane] = ((node ^ old_leaf) | (symbol ^ symbols_[lane])) != 0;
      symbols_[lane] = symbol;
    }
    static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);
    uint64_t bits = 0;
    for (int lane = 0; lane < kLanes; lane += 8) {
      uint64_t eight;
      std::memcpy(&eight, differs + lane, 8);
      bits |= (eight * 0x0102040810204080 >> 56) << lane;  // gathers each byte's lowest bit
    }
    return bits;
  }

  CTS_INLINE void PrefetchLinks(uint64_t lanes) const {
    for (; lanes; lanes &= lanes - 1) {
      const int lane = __builtin_ctzll(lanes);
      finder_.PrefetchLinks<kDepth>(static_cast<uint32_t>(start_ + lane), nodes_, lane);
    }
  }

  CTS_INLINE void Store(uint64_t lanes) {
    const Tables tables = tables_;
    for (; lanes && is_writable_; lanes &= lanes - 1) {
      const int lane = __builtin_ctzll(lanes), last = last_[lane];
      const Path& path = paths_[lane];
      tables.counts[path.count_at[0]] = counts_[0][lane];
      for (int d = 1; d <= kDepth; ++d) {
        if (d > last) break;
        tables.counts[path.count_at[d]] = counts_[d][lane];
        tables.totals[path.node_at[d]] = totals_[d][lane];
        if (d < kDepth) tables.odds[path.node_at[d]] = odds_[d][lane];
      }
    }
  }

  CTS_INLINE void Find(uint64_t lanes, bool claim) {
    const PathFinder finder = finder_;
    uint64_t borrowed = 0, cut_short = cut_short_ & ~lanes;
    for (; lanes; lanes &= lanes - 1) {
      const int lane = __builtin_ctzll(lanes);
      const Found found = finder.Find<kDepth>(static_cast<uint32_t>(start_ + lane), symbols_[lane],
                                              nodes_, lane, claim, paths_[lane]);
      last_[lane] = found.last;
      if (found.is_borrowed) borrowed |= uint64_t{1} << lane;
      if (found.last < kDepth) cut_short |= uint64_t{1} << lane;
    }
    stale_ = borrowed, cut_short_ = cut_short;
  }

  CTS_INLINE void Load(uint64_t lanes) {
    const Tables tables = tables_;
    for (; lanes; lanes &= lanes - 1) {
      const int lane = __builtin_ctzll(lanes), last = last_[lane];
      const Path& path = paths_[lane];
      counts_[0][lane] = tables.counts[path.count_at[0]];
      for (int d = 1; d <= kDepth; ++d) {
        if (d > last) break;
        counts_[d][lane] = tables.counts[path.count_at[d]];
        totals_[d][lane] = tables.totals[path.node_at[d]];
        if (d < kDepth) odds_[d][lane] = tables.odds[path.node_at[d]];
      }
    }
  }

  template <bool kHoldsWeights>
  CTS_INLINE void Predict(const Frame& frame, Sums& sums) {
    const float prior = 1.0f / static_cast<float>(levels_);
    const float switch_rate = 1 / (static_cast<float>(frame.num_learnt) + 2);
    const uint32_t learn = frame.learn, num_learnt = frame.num_learnt;
    const auto estimate_and_count = [&](int d, int lane) __attribute__((always_inline)) {
      const uint32_t count = counts_[d][lane], total = d ? totals_[d][lane] : num_learnt;
      const uint32_t step = total != kMaxCount ? learn : 0;
      counts_[d][lane] = count + step;
      if (d) totals_[d][lane] = total + step;
      return Estimate(count, total, prior);
    };

    alignas(64) float prob[kLanes], complement[kLanes], rise[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) {
      const Prediction leaf = estimate_and_count(kDepth, lane);
      prob[lane] = leaf.prob, complement[lane] = leaf.complement, rise[lane] = leaf.rise;
    }
#pragma GCC unroll 4
    for (int d = kDepth - 1; d >= 0; --d) {
      const int learns_below = frame.learn ? d : kDepth;
      for (int lane = 0; lane < kLanes; ++lane) {
        const Prediction own = estimate_and_count(d, lane);
        const float odds = odds_[d][lane];
        float new_odds;
        const Prediction child = {prob[lane], complement[lane], rise[lane]};
        const Prediction mixed = Mix<kHoldsWeights>(own, child, odds, switch_rate, new_odds);
        const bool has_child = last_[lane] > d;
        prob[lane] = has_child ? mixed.prob : own.prob;
        complement[lane] = has_child ? mixed.complement : own.complement;
        rise[lane] = has_child ? mixed.rise : own.rise;
        odds_[d][lane] = last_[lane] > learns_below ? new_odds : odds;
      }
    }
    for (int lane = 0; lane < kLanes; ++lane) {
      const float scale = is_pixel_[lane] / prob[lane];
      complement[lane] *= scale, rise[lane] *= scale;
    }
    sums.surprise.AddLog1p(complement);
    sums.gain.AddLog1p(rise);
    sums.cut_short += __builtin_popcountll(cut_short_);
  }

  // Through int32, which every instruction set converts in one step.
  CTS_INLINE static float AsFloat(uint32_t count) {
    return static_cast<float>(static_cast<int32_t>(count));
  }

  CTS_INLINE static Prediction Estimate(uint32_t count, uint32_t total, float prior) {
    const float seen = AsFloat(total), others = AsFloat(total - count) + (1 - prior);
    const float over_both = 1 / ((seen + 1) * (seen + 2)), scale = over_both * (seen + 2);
    return {(AsFloat(count) + prior) * scale, others * scale, others * over_both};
  }

  template <bool kHoldsWeights>
  CTS_INLINE static Prediction Mix(const Prediction& own, const Prediction& child, float odds,
                                   float switch_rate, float& new_odds) {
    const float own_part = odds * own.prob, parts = own_part + child.prob;
    const float over_both = 1 / ((1 + odds) * parts), over_parts = over_both * (1 + odds);
    const float child_weight = over_both * parts, own_weight = odds * child_weight;
    const float own_posterior = own_part * over_parts, child_posterior = child.prob * over_parts;
    const float switched = switch_rate * (child_posterior - own_posterior);
    const float new_own = own_posterior + switched, new_child = child_posterior - switched;
    new_odds = new_own / new_child;

    const bool near_one = own.prob + child.prob > 1;
    const float lead = near_one ? child.complement - own.complement : own.prob - child.prob;
    const float weight_rise = own_weight * over_parts * lead + switched;
    return {parts * child_weight, own_weight * own.complement + child_weight * child.complement,
            kHoldsWeights ? own_weight * own.rise + child_weight * child.rise
                          : new_own * own.rise + new_child * child.rise + weight_rise * lead};
  }

  // By depth and lane. The root's total is the frame's `num_learnt`.
  alignas(64) uint32_t counts_[kDepth + 1][kLanes] = {};
  alignas(64) uint32_t totals_[kDepth + 1][kLanes] = {};
  alignas(64) float odds_[kDepth][kLanes] = {};
  alignas(64) uint32_t nodes_[kDepth + 1][kLanes] = {};
  alignas(64) uint32_t symbols_[kLanes] = {};
  alignas(64) int32_t last_[kLanes] = {};
  alignas(64) uint32_t has_left_[kLanes], has_right_[kLanes];
  alignas(64) float is_pixel_[kLanes];
  Path paths_[kLanes];
  // A bit for each lane. The stale ones are loaded even if the next frame leaves them alike.
  uint64_t stale_ = ~uint64_t{0}, loaded_ = 0, cut_short_ = 0;

  const Tables tables_;
  const PathFinder finder_;
  const int64_t start_, pixels_, width_, hold_after_;
  const int size_;
  const uint32_t levels_;
  const bool is_writable_;
};

}  // namespace cts
