#include "runtime/thread_pool.h"

#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <numeric>
#include <thread>

#include "tests/runtime/helpers.h"

namespace relay::test {
namespace {

using testing::Each;
using testing::HasSubstr;

template <typename Body>
int32_t launch(ThreadPool& pool, int64_t count, const Body& body) {
  const KernelTask task = [](const void* closure, int64_t index, int32_t worker) -> int32_t {
    return (*static_cast<const Body*>(closure))(index, worker);
  };
  return pool.parallel_for(task, &body, count);
}

bool runs_each_task_once(ThreadPool& pool, int64_t count) {
  std::vector<int> runs(count);
  std::vector<std::atomic<bool>> working(pool.threads());
  const int32_t status = launch(pool, count, [&](int64_t index, int32_t worker) {
    if (working.at(worker).exchange(true)) return 1;
    ++runs.at(index);
    working[worker] = false;
    return 0;
  });
  return status == 0 && runs == std::vector<int>(count, 1);
}

/// Runs one task on each thread, since none can end before all have started.
template <typename Body>
void on_every_thread(ThreadPool& pool, Body body) {
  std::atomic<int> started = 0;
  launch(pool, pool.threads(), [&](int64_t /*index*/, int32_t worker) {
    for (++started; started < pool.threads();) std::this_thread::yield();
    body(worker);
    return 0;
  });
}

TEST(ThreadPool, RunsEachTaskOnceWithOneTaskPerWorkerAtATime) {
  for (const int threads : {1, 2, 5}) {
    ThreadPool pool(threads);
    for (int turn = 0; turn < 2000; ++turn) ASSERT_TRUE(runs_each_task_once(pool, turn % 41));
  }
}

TEST(ThreadPool, WakesWorkersThatHaveGoneToSleep) {
  ThreadPool pool(3);
  std::vector<int> visits(3);
  for (int turn = 0; turn < 3; ++turn) {
    on_every_thread(pool, [&](int worker) { ++visits[worker]; });
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  EXPECT_THAT(visits, Each(3));
}

TEST(ThreadPool, ReportsAFailureAndThenWorksAgain) {
  ThreadPool pool(2);
  EXPECT_EQ(launch(pool, 100, [](int64_t index, int32_t /*worker*/) { return index == 77 ? 18 : 0; }), 18);
  EXPECT_TRUE(runs_each_task_once(pool, 100));
}

TEST(ThreadPool, ServesCallersThatShareIt) {
  ThreadPool pool(2);
  const auto call = [&] {
    for (int turn = 0; turn < 1000; ++turn) ASSERT_TRUE(runs_each_task_once(pool, 16));
  };
  const std::jthread first(call);
  const std::jthread second(call);
}

TEST(ThreadPool, StartsNewWorkersInAChildProcess) {
  auto pool = std::make_unique<ThreadPool>(2);
  ASSERT_TRUE(runs_each_task_once(*pool, 10));
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    on_every_thread(*pool, [](int /*worker*/) {});
    const bool right = runs_each_task_once(*pool, 10);
    pool.reset();
    _exit(right ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_TRUE(runs_each_task_once(*pool, 10));
}

TEST(ThreadPool, KeepsWorkersToTheirCpus) {
  const int cpu = sched_getcpu();
  ThreadPool pool(2, {&cpu, 1});
  int seen = -1;
  int allowed = -1;
  on_every_thread(pool, [&](int worker) {
    if (worker == 0) return;
    seen = sched_getcpu();
    allowed = default_thread_count();
  });
  EXPECT_EQ(seen, cpu);
  EXPECT_EQ(allowed, 1);
}

TEST(ThreadPool, RefusesImpossibleSettings) {
  EXPECT_THAT(error_from([] { ThreadPool(-1); }), HasSubstr("from 1 to 1024"));
  EXPECT_THAT(error_from([] { ThreadPool(1, std::vector{99'999}); }), HasSubstr("CPU 99999"));
}

}  // namespace
}  // namespace relay::test
