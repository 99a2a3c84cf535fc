// Strains the pool for ThreadSanitizer: `pool_stress ROUNDS`. See wheelhouse-config/sanitize.sh.
//
// Tasks use plain memory, as the drivers do, so an ordering that the pool fails to give is reported as a race.

#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

#include "pool.hpp"

namespace {

using fastops::Pool;

constexpr int kCallers = 4, kMostThreads = 6;
std::atomic<long> helped{0}, watched{0};

struct Job {
    int threads, stamp;
    bool nests, dawdles;
    std::vector<int> results;
    long done_by[kMostThreads] = {};  // scratch memory, which each worker has to itself
};

void require(bool holds, const char* what) {
    if (holds) return;
    std::fprintf(stderr, "pool_stress: expected that %s\n", what);
    std::_Exit(1);
}

void run(Job job);

void task(void* argument, std::ptrdiff_t number, int worker) {
    Job& job = *static_cast<Job*>(argument);
    require(worker < job.threads, "workers are numbered below the thread count");
    job.results[number] += job.stamp;
    ++job.done_by[worker];
    if (worker) helped.fetch_add(1, std::memory_order_relaxed);  // relaxed, so that it orders nothing
    if (job.nests && number == 1) run({3, job.stamp, false, false, std::vector<int>(5)});
    if (job.dawdles) std::this_thread::sleep_for(std::chrono::milliseconds(worker ? 40 : 1));
    else if (number % 8 == 0) std::this_thread::yield();
}

void run(Job job) {
    const auto watch = [](void*) { watched.fetch_add(1, std::memory_order_relaxed); };
    Pool::run(task, &job, job.results.size(), job.threads, watch, nullptr);
    std::size_t done = 0;
    for (long count : job.done_by) done += count;
    require(done == job.results.size(), "all tasks have ended when the call does");
    for (int result : job.results) require(result == job.stamp, "each task runs once");
}

void call(int seed, int rounds) {
    std::minstd_rand random(seed);
    for (int round = 1; round <= rounds; ++round) {
        const int threads = 1 + random() % kMostThreads;
        run({threads, round, random() % 8 == 0, false, std::vector<int>(random() % 40)});
        // Long enough for the workers to go to sleep.
        if (random() % 32 == 0) std::this_thread::sleep_for(std::chrono::microseconds(300));
    }
}

}  // namespace

int main(int argc, char** argv) {
    require(argc == 2, "the one argument is the number of rounds");
    const int rounds = std::atoi(argv[1]);
    std::vector<std::thread> callers;
    for (int i = 1; i <= kCallers; ++i) callers.emplace_back(call, i, rounds);
    for (auto& caller : callers) caller.join();
    call(kCallers + 1, rounds);
    for (int attempt = 0; attempt < 1000 && watched < 3; ++attempt) run({3, 1, false, true, std::vector<int>(6)});
    require(helped > 0, "other threads take tasks");
    require(watched > 0, "a caller that waits for a slow worker keeps watch");
    std::printf("pool_stress: other threads took %ld tasks\n", helped.load());
}
