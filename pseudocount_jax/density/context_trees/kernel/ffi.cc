// What XLA calls. Nothing given is trusted: sizes are checked here, and rows in tables.h.

#include "xla/ffi/api/ffi.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <new>
#include <vector>

#include "instructions.h"
#include "tables.h"
#include "threads.h"

namespace ffi = xla::ffi;

using Flags = ffi::Buffer<ffi::PRED>;
using Symbols = ffi::Buffer<ffi::U16>;
using Int16s = ffi::Buffer<ffi::S16>;
using Int32s = ffi::Buffer<ffi::S32>;
using Floats = ffi::Buffer<ffi::F32>;

namespace cts {
namespace {

// A frame's pixels are summed in parts that follow from its size alone, so threads change no bit.
constexpr int64_t kMostParts = 32;
// In pixels × frames. Less work is done sooner than another thread can wake.
constexpr int64_t kLeastForAThread = 8192;

struct Options {
  Shape shape;
  int64_t vector_width, threads;  // the most to use
};

// All but the options have the same leading axes, of seeds.
struct Call {
  Options options;
  Int32s counts, totals;
  Floats odds, root_odds;
  Int16s links;
  Int32s rows_used, num_learnt;
  Symbols frames;
  const Flags* mask;  // null for a query, which must write to no table
  Floats results;     // [seeds, 3, frames]: log ρ, the gain and the overflow

  int64_t Seeds() const { return static_cast<int64_t>(num_learnt.element_count()); }
  int64_t NumFrames() const { return results.dimensions().back(); }

  bool IsSound() const {
    const Shape& shape = options.shape;
    if (!shape.IsSound() || results.dimensions().size() == 0) return false;
    const int64_t pixels = shape.Pixels();
    const auto has = [&](const auto& buffer, int64_t rows, int64_t each = 1) {
      int64_t size;
      return !__builtin_mul_overflow(Seeds(), rows, &size) &&
             !__builtin_mul_overflow(size, each, &size) &&
             static_cast<int64_t>(buffer.element_count()) == size;
    };
    return has(counts, shape.num_rows * shape.levels, pixels) &&
           has(totals, shape.num_rows, pixels) && has(odds, shape.NumOdds(), pixels) &&
           has(root_odds, pixels) && has(links, shape.NumLinks(), pixels) &&
           has(rows_used, shape.IsWhole() ? 0 : pixels) && has(frames, NumFrames(), pixels) &&
           (!mask || has(*mask, NumFrames())) && has(results, NumFrames(), 3);
  }

  Tables TablesOf(int64_t seed) const {
    const auto own = [&](const auto& buffer) {
      return buffer.typed_data() + static_cast<int64_t>(buffer.element_count()) / Seeds() * seed;
    };
    return {reinterpret_cast<uint32_t*>(own(counts)),
            reinterpret_cast<uint32_t*>(own(totals)),
            own(odds),
            own(root_odds),
            own(links),
            own(rows_used)};
  }
};

bool AreBelow(const Symbol* symbols, int64_t size, int64_t levels) {
  Symbol most = 0;
  for (int64_t at = 0; at < size; ++at) most = std::max(most, symbols[at]);
  return most < levels;
}

// Also moves the seed's `num_learnt` on.
void ListFrames(const Call& call, int64_t seed, Frame* frames) {
  const Shape& shape = call.options.shape;
  int32_t& num_learnt = call.num_learnt.typed_data()[seed];
  for (int64_t t = 0; t < call.NumFrames(); ++t) {
    const int64_t index = seed * call.NumFrames() + t;
    const Symbol* symbols = call.frames.typed_data() + index * shape.Pixels();
    const bool is_valid = AreBelow(symbols, shape.Pixels(), shape.levels);
    // As a byte, since a bool that is neither 0 nor 1 is undefined.
    const bool learn =
        is_valid && call.mask && static_cast<const uint8_t*>(call.mask->untyped_data())[index];
    frames[t] = {is_valid ? symbols : nullptr, static_cast<uint32_t>(num_learnt), learn};
    if (learn && num_learnt < INT32_MAX) ++num_learnt;
  }
}

void WriteResults(const Call& call, int64_t seed, const Frame* frames, const Sums* sums,
                  int64_t parts) {
  const int64_t count = call.NumFrames();
  const double pixels = static_cast<double>(call.options.shape.Pixels());
  float* results = call.results.typed_data() + seed * 3 * count;
  for (int64_t t = 0; t < count; ++t) {
    Sums whole;
    for (int64_t part = 0; part < parts; ++part) {
      const Sums& own = sums[part * count + t];
      whole.surprise.Add(own.surprise);
      whole.gain.Add(own.gain);
      whole.cut_short += own.cut_short;
    }
    results[t] = frames[t].symbols ? static_cast<float>(-whole.surprise.Value())
                                   : std::numeric_limits<float>::quiet_NaN();
    results[count + t] = static_cast<float>(whole.gain.Value());
    results[2 * count + t] = static_cast<float>(static_cast<double>(whole.cut_short) / pixels);
  }
}

void Recode(ffi::ThreadPool& pool, const Call& call) {
  const Shape& shape = call.options.shape;
  const int64_t seeds = call.Seeds(), count = call.NumFrames(), pixels = shape.Pixels();
  const int64_t blocks = (pixels + kLanes - 1) / kLanes, parts = std::min(blocks, kMostParts);
  int64_t threads = std::min({pool.num_threads(), call.options.threads, seeds * parts,
                              1 + seeds * count * pixels / kLeastForAThread});
  threads = std::max<int64_t>(threads, 1);
  std::vector<Frame> frames(static_cast<size_t>(seeds * count));
  std::vector<Sums> sums(static_cast<size_t>(seeds * parts * count));
  const auto recode = RecoderUpTo(call.options.vector_width);

  RunTasks(pool, std::min(threads, seeds), seeds,
           [&](int64_t seed) { ListFrames(call, seed, frames.data() + seed * count); });
  RunTasks(pool, threads, seeds * parts, [&](int64_t task) {
    const int64_t seed = task / parts, part = task % parts;
    const auto edge = [&](int64_t at) { return std::min(at * blocks / parts * kLanes, pixels); };
    recode({shape, call.TablesOf(seed), edge(part), edge(part + 1), frames.data() + seed * count,
            sums.data() + task * count, count, call.mask != nullptr});
  });
  RunTasks(pool, std::min(threads, seeds), seeds, [&](int64_t seed) {
    WriteResults(call, seed, frames.data() + seed * count, sums.data() + seed * parts * count,
                 parts);
  });
}

ffi::Error Run(ffi::ThreadPool& pool, const Call& call) {
  if (!call.IsSound()) {
    return ffi::Error::InvalidArgument("CTS's tables or frames do not fit its options.");
  }
  try {
    if (call.results.element_count() > 0) Recode(pool, call);
  } catch (const std::bad_alloc&) {
    return ffi::Error(ffi::ErrorCode::kResourceExhausted, "CTS was given too many frames at once.");
  }
  return ffi::Error::Success();
}

// The arguments that follow `mask` are the tables, which XLA has aliased to the results.
ffi::Error Learn(ffi::ThreadPool pool, Options options, Symbols frames, Flags mask,
                 ffi::RemainingArgs, ffi::Result<Floats> results, ffi::Result<Int32s> counts,
                 ffi::Result<Int32s> totals, ffi::Result<Floats> odds,
                 ffi::Result<Floats> root_odds, ffi::Result<Int16s> links,
                 ffi::Result<Int32s> rows_used, ffi::Result<Int32s> num_learnt) {
  return Run(pool, {options, *counts, *totals, *odds, *root_odds, *links, *rows_used, *num_learnt,
                    frames, &mask, *results});
}

ffi::Error Query(ffi::ThreadPool pool, Options options, Symbols frames, Int32s counts,
                 Int32s totals, Floats odds, Floats root_odds, Int16s links, Int32s rows_used,
                 Int32s num_learnt, ffi::Result<Floats> results) {
  return Run(pool, {options, counts, totals, odds, root_odds, links, rows_used, num_learnt, frames,
                    nullptr, *results});
}

}  // namespace
}  // namespace cts

XLA_FFI_REGISTER_STRUCT_ATTR_DECODING(cts::Shape, StructMember<int64_t>("height"),
                                      StructMember<int64_t>("width"),
                                      StructMember<int64_t>("levels"),
                                      StructMember<int64_t>("depth"),
                                      StructMember<int64_t>("direct_depth"),
                                      StructMember<int64_t>("num_rows"),
                                      StructMember<int64_t>("hold_after"));
XLA_FFI_REGISTER_STRUCT_ATTR_DECODING(cts::Options, StructMember<cts::Shape>("shape"),
                                      StructMember<int64_t>("vector_width"),
                                      StructMember<int64_t>("threads"));

// The number in these names is raised with every change to the arguments; see ../native.py.
#pragma GCC visibility push(default)
XLA_FFI_DEFINE_HANDLER_SYMBOL(cts_learn_2, cts::Learn,
                              ffi::Ffi::Bind()
                                  .Ctx<ffi::ThreadPool>()
                                  .Attrs<cts::Options>()
                                  .Arg<Symbols>()
                                  .Arg<Flags>()
                                  .RemainingArgs()
                                  .Ret<Floats>()
                                  .Ret<Int32s>()
                                  .Ret<Int32s>()
                                  .Ret<Floats>()
                                  .Ret<Floats>()
                                  .Ret<Int16s>()
                                  .Ret<Int32s>()
                                  .Ret<Int32s>());
XLA_FFI_DEFINE_HANDLER_SYMBOL(cts_query_2, cts::Query,
                              ffi::Ffi::Bind()
                                  .Ctx<ffi::ThreadPool>()
                                  .Attrs<cts::Options>()
                                  .Arg<Symbols>()
                                  .Arg<Int32s>()
                                  .Arg<Int32s>()
                                  .Arg<Floats>()
                                  .Arg<Floats>()
                                  .Arg<Int16s>()
                                  .Arg<Int32s>()
                                  .Arg<Int32s>()
                                  .Ret<Floats>());
#pragma GCC visibility pop
