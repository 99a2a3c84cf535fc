// The process's one thread pool.
//
// The caller is worker 0 and never waits for a worker that has not yet joined, so a sleeping or
// descheduled worker costs nothing but its help. A caller that finds the pool busy, which includes
// a nested call, does its tasks itself. Workers are detached and the pool is never destroyed:
// nothing has to happen at exit, and a forked child just abandons its copy.
#pragma once

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <mutex>
#include <new>
#include <thread>
#ifndef _WIN32
#include <pthread.h>
#include <signal.h>
#endif

namespace fastops {

using Task = void (*)(void* argument, std::ptrdiff_t task, int worker);
// Called every few hundredths of a second while the caller has no task left, but other workers do.
using Watch = void (*)(void* state);

inline double monotonic_seconds() {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

class Pool {
public:
    static void run(Task task, void* argument, std::ptrdiff_t tasks, int threads, Watch watch, void* state) {
        threads = static_cast<int>(std::min<std::ptrdiff_t>({threads, tasks, kMaxThreads}));
        if (threads > 1 && !busy.exchange(true, std::memory_order_acquire)) {
            if (!instance) instance = new (std::nothrow) Pool;
            const bool shared = instance != nullptr;
            if (shared) {
                instance->share(task, argument, tasks, threads);
                instance->await_workers(watch, state);
            }
            busy.store(false, std::memory_order_release);
            if (shared) return;
        }
        for (std::ptrdiff_t i = 0; i < tasks; ++i) task(argument, i, 0);
    }

    static void handle_forks() {
#ifndef _WIN32
        pthread_atfork(nullptr, nullptr, [] {
            instance = nullptr;
            busy.store(false);
        });
#endif
    }

private:
    static constexpr int kMaxThreads = 1024;
    // Long enough to bridge the Python code between two calls, short enough to waste little.
    static constexpr double kSpinSeconds = 100e-6;
    static constexpr std::chrono::milliseconds kWatchInterval{25};

    // Each worker starts on its own run of neighbouring tasks and then helps with the others' runs.
    // Neighbours share input rows and output pages; two threads faulting on one huge page take turns.
    struct alignas(64) Run {
        std::atomic<std::ptrdiff_t> next;
        std::ptrdiff_t end;
    };

    static inline std::atomic<bool> busy{false};
    static inline Pool* instance = nullptr;  // guarded by `busy`

    std::mutex mutex;
    std::condition_variable posted, finished;
    std::atomic<unsigned> generation{0};
    std::atomic<int> working{0};
    int started = 0, joined = 0, seats = 0, width = 0;
    Task task = nullptr;
    void* argument = nullptr;
    std::fenv_t environment;
    Run runs[kMaxThreads];

    template <class Condition>
    static bool spin_until(Condition condition) {
        const double deadline = monotonic_seconds() + kSpinSeconds;
        while (!condition()) {
            if (monotonic_seconds() > deadline) return false;
            std::this_thread::yield();
        }
        return true;
    }

    // Takes the lock without going to sleep: it is only ever held for a few instructions.
    std::unique_lock<std::mutex> acquire() {
        if (!spin_until([&] { return mutex.try_lock(); })) mutex.lock();
        return std::unique_lock<std::mutex>(mutex, std::adopt_lock);
    }

    void share(Task new_task, void* new_argument, std::ptrdiff_t tasks, int threads) {
        if (started < threads - 1) grow(threads - 1);
        task = new_task;
        argument = new_argument;
        width = threads;
        std::fegetenv(&environment);  // workers round and flush as the caller does
        for (int i = 0; i < threads; ++i) {
            runs[i].next.store(tasks * i / threads, std::memory_order_relaxed);
            runs[i].end = tasks * (i + 1) / threads;
        }
        {
            auto lock = acquire();
            joined = 0;
            seats = threads - 1;
            ++generation;
        }
        for (int i = 1; i < threads; ++i) posted.notify_one();
        work(0);
        auto lock = acquire();
        seats = 0;
    }

    void await_workers(Watch watch, void* state) {
        const auto idle = [&] { return working.load() == 0; };
        if (spin_until(idle)) return;
        for (auto lock = acquire(); !finished.wait_for(lock, kWatchInterval, idle); lock = acquire()) {
            lock.unlock();
            if (watch) watch(state);
        }
    }

    void work(int worker) {
        for (int i = 0; i < width; ++i) {
            Run& run = runs[(worker + i) % width];
            for (std::ptrdiff_t next; (next = run.next.fetch_add(1, std::memory_order_relaxed)) < run.end;)
                task(argument, next, worker);
        }
    }

    void serve(unsigned seen) {
        for (bool helped = true;;) {
            const auto news = [&] { return generation.load() != seen; };
            if (helped) spin_until(news);
            auto lock = acquire();
            posted.wait(lock, news);
            seen = generation.load();
            // A worker beyond the thread count goes back to sleep; one that was only late stays warm.
            helped = seats == 0 || joined < seats;
            if (joined >= seats) continue;
            const int worker = ++joined;
            ++working;
            lock.unlock();
            std::fesetenv(&environment);
            work(worker);
            lock = acquire();
            if (--working == 0) finished.notify_one();
        }
    }

    void grow(int wanted) {
#ifndef _WIN32
        sigset_t all, previous;  // workers inherit the mask, so signals keep going to Python's threads
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &previous);
#endif
        try {
            for (; started < wanted; ++started) std::thread(&Pool::serve, this, generation.load()).detach();
        } catch (const std::exception&) {
            // The system has no more threads to give; those that exist take over the others' runs.
        }
#ifndef _WIN32
        pthread_sigmask(SIG_SETMASK, &previous, nullptr);
#endif
    }
};

}  // namespace fastops
