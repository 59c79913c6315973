// Shares tasks between the calling thread and XLA's pool.
#pragma once

#ifdef __linux__
#include <sched.h>
#endif

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <thread>
#include <vector>

#include "xla/ffi/api/ffi.h"

namespace cts {

inline int64_t CoreOr(int64_t otherwise) {
#ifdef __linux__
  if (const int core = sched_getcpu(); core >= 0) return core;
#endif
  return otherwise;
}

// Returns when each task has run once, on `threads` ≥ 1. It never waits for a helper that has yet
// to start, so a busy pool cannot block it.
inline void RunTasks(xla::ffi::ThreadPool& pool, int64_t threads, int64_t tasks,
                     const std::function<void(int64_t)>& run) {
  struct Board {
    explicit Board(int64_t tasks) : is_taken(static_cast<size_t>(tasks)), left(tasks) {}
    std::vector<std::atomic<bool>> is_taken;
    std::atomic<int64_t> left;
  };
  // A helper may start after the call has returned. It then finds every task taken.
  const auto board = std::make_shared<Board>(tasks);
  // Each core starts at its own place, so that tables stay in one core's cache between calls.
  const auto work_from = [board, tasks, threads, run = &run](int64_t thread) {
    const int64_t first = CoreOr(thread) % threads * tasks / threads;
    for (int64_t step = 0; step < tasks; ++step) {
      const int64_t task = (first + step) % tasks;
      if (!board->is_taken[static_cast<size_t>(task)].exchange(true)) {
        (*run)(task);
        --board->left;
      }
    }
  };
  for (int64_t helper = 1; helper < threads; ++helper) {
    pool.Schedule([work_from, helper] { work_from(helper); });
  }
  work_from(0);
  while (board->left > 0) std::this_thread::yield();
}

}  // namespace cts
