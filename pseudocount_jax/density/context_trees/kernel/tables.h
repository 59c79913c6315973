// One seed's tables, laid out as in ../tables.py, and where a pixel's path is in them.
#pragma once

#include <algorithm>
#include <cstdint>

// Clang would else leave a call to a version without the caller's instruction set.
#define CTS_INLINE [[gnu::always_inline]] inline

namespace cts {

using Symbol = uint16_t;

constexpr int kMaxDepth = 4;
constexpr uint32_t kMaxCount = INT32_MAX;

// Once `IsSound`, every index into a table fits 31 bits.
struct Shape {
  int64_t height, width, levels, depth, direct_depth, num_rows;
  int64_t hold_after;  // frames learnt, from which the gain holds the weights

  int64_t Pixels() const { return height * width; }
  bool IsWhole() const { return direct_depth == depth; }
  int64_t NumLinks() const { return NodesTo(depth) - NodesTo(direct_depth); }
  int64_t NumOdds() const { return IsWhole() ? NodesTo(depth - 1) : num_rows; }

  // Stops at 2³¹, so that it cannot overflow.
  int64_t NodesTo(int64_t last_depth) const {
    int64_t nodes = 0;
    for (int64_t d = 0; d <= last_depth; ++d) {
      nodes = std::min(nodes * levels + 1, int64_t{1} << 31);
    }
    return nodes;
  }

  bool IsSound() const {
    const auto fits = [](int64_t size) { return size >= 1 && size <= INT32_MAX; };
    return fits(height) && fits(width) && fits(Pixels()) && fits(levels) && fits(num_rows) &&
           depth >= 1 && depth <= kMaxDepth && direct_depth >= 0 && direct_depth <= depth &&
           fits(num_rows * levels) && fits(num_rows * levels * Pixels()) && fits(NodesTo(depth)) &&
           NodesTo(direct_depth) <= num_rows &&
           (IsWhole() || (num_rows <= INT16_MAX && fits(NumLinks() * Pixels())));
  }
};

// Counts are unsigned here, so that no damaged value makes the arithmetic undefined.
struct Tables {
  uint32_t* counts;
  uint32_t* totals;
  float* odds;
  float* root_odds;
  int16_t* links;
  int32_t* rows_used;
};

// One pixel's path, root first. It ends early where the pool has no row for a node.
struct Path {
  uint32_t count_at[kMaxDepth + 1];
  uint32_t node_at[kMaxDepth + 1];  // in both `totals` and `odds`
};

struct Found {
  int last;          // the depth of the path's last node
  bool is_borrowed;  // some row is still free, and the next frame may claim it
};

class PathFinder {
 public:
  PathFinder(const Shape& shape, const Tables& tables)
      : tables_(tables),
        pixels_(static_cast<uint32_t>(shape.Pixels())),
        levels_(static_cast<uint32_t>(shape.levels)),
        num_rows_(static_cast<uint32_t>(shape.num_rows)),
        num_direct_(static_cast<uint32_t>(shape.NodesTo(shape.direct_depth))),
        direct_depth_(static_cast<int>(shape.direct_depth)) {}

  template <int kDepth, typename Nodes>
  CTS_INLINE void PrefetchLinks(uint32_t pixel, const Nodes& nodes, int lane) const {
    for (int d = 1; d <= kDepth; ++d) {
      if (d > direct_depth_) __builtin_prefetch(&Link(pixel, nodes[d][lane]));
    }
  }

  // `nodes[d][lane]` is the path's node at depth d. New nodes keep their rows if `claim`.
  template <int kDepth, typename Nodes>
  CTS_INLINE Found Find(uint32_t pixel, uint32_t symbol, const Nodes& nodes, int lane, bool claim,
                        Path& path) const {
    uint32_t borrowed = 0;
    path.count_at[0] = symbol * pixels_ + pixel;
    for (int d = 1; d <= kDepth; ++d) {
      uint32_t row = nodes[d][lane];
      if (d > direct_depth_) {
        int16_t& link = Link(pixel, row);
        row = static_cast<uint32_t>(link);
        const bool is_new = row == 0;
        if (is_new) row = static_cast<uint32_t>(tables_.rows_used[pixel]) + borrowed;
        // The pool is full, or the state is damaged.
        if (row - num_direct_ >= num_rows_ - num_direct_) return {d - 1, borrowed > 0};
        if (is_new && claim) {
          link = static_cast<int16_t>(row);
          ++tables_.rows_used[pixel];
        } else if (is_new) {
          ++borrowed;
        }
      }
      path.node_at[d] = row * pixels_ + pixel;
      path.count_at[d] = (row * levels_ + symbol) * pixels_ + pixel;
      __builtin_prefetch(tables_.counts + path.count_at[d]);
      __builtin_prefetch(tables_.totals + path.node_at[d]);
      if (d < kDepth) __builtin_prefetch(tables_.odds + path.node_at[d]);
    }
    return {kDepth, borrowed > 0};
  }

 private:
  CTS_INLINE int16_t& Link(uint32_t pixel, uint32_t node) const {
    return tables_.links[(node - num_direct_) * pixels_ + pixel];
  }

  Tables tables_;
  uint32_t pixels_, levels_, num_rows_, num_direct_;
  int direct_depth_;
};

}  // namespace cts
