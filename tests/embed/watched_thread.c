#include "tests/embed/watched_thread.h"

#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

static _Thread_local bool is_watched;
static Offences offences = {.system_call = -1};
static atomic_bool has_stopped;

/* Defines a function that counts the call, and passes it on to glibc's other name for it. */
#define INTERCEPT_ALLOCATION(result, name, parameters, arguments) \
  result __libc_##name parameters;                                \
  result name parameters {                                        \
    if (is_watched) ++offences.allocations;                       \
    return __libc_##name arguments;                               \
  }
/* NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses) */
INTERCEPT_ALLOCATION(void*, malloc, (size_t size), (size))
INTERCEPT_ALLOCATION(void*, calloc, (size_t count, size_t size), (count, size))
INTERCEPT_ALLOCATION(void*, realloc, (void* memory, size_t size), (memory, size))
INTERCEPT_ALLOCATION(void*, memalign, (size_t alignment, size_t size), (alignment, size))
void __libc_free(void* memory);

void free(void* memory) {
  if (is_watched) ++offences.allocations;
  __libc_free(memory);
}
void* aligned_alloc(size_t alignment, size_t size) { return memalign(alignment, size); }
int posix_memalign(void** memory, size_t alignment, size_t size) {
  *memory = memalign(alignment, size);
  return *memory ? 0 : ENOMEM;
}

/* The same for a function that has no other name. */
#define INTERCEPT(counter, name, parameters, arguments)           \
  int name parameters {                                           \
    static int(*_Atomic real) parameters;                         \
    if (is_watched) ++offences.counter;                           \
    if (!real) real = (int(*) parameters)dlsym(RTLD_NEXT, #name); \
    return real arguments;                                        \
  }
INTERCEPT(locks, pthread_mutex_lock, (pthread_mutex_t * lock), (lock))
INTERCEPT(locks, pthread_mutex_trylock, (pthread_mutex_t * lock), (lock))
INTERCEPT(locks, pthread_rwlock_rdlock, (pthread_rwlock_t * lock), (lock))
INTERCEPT(locks, pthread_rwlock_wrlock, (pthread_rwlock_t * lock), (lock))
INTERCEPT(locks, pthread_spin_lock, (pthread_spinlock_t * lock), (lock))
INTERCEPT(locks, pthread_once, (pthread_once_t * once, void (*first)(void)), (once, first))
INTERCEPT(clocks, clock_gettime, (clockid_t clock, struct timespec* time), (clock, time))
/* NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses) */

static _Noreturn void stop(void) {
  has_stopped = true;
  for (;;) continue;
}

static void on_system_call(int signal, siginfo_t* details, void* context) {
  (void)signal, (void)context;
  offences.system_call = details->si_syscall;
  stop();
}

static void* run_watched(void* work) {
  struct sock_filter trap_all = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP);
  const struct sock_fprog filter = {1, &trap_all};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0) {
    perror("seccomp");
    exit(1);
  }
  is_watched = true;
  (*(void (**)(void))work)();
  stop();
}

Offences watch(void (*work)(void), void (*meanwhile)(void)) {
  const struct sigaction action = {.sa_sigaction = on_system_call, .sa_flags = SA_SIGINFO};
  pthread_t thread;
  pthread_attr_t small_stack;
  if (sigaction(SIGSYS, &action, NULL) != 0 || pthread_attr_init(&small_stack) != 0 ||
      pthread_attr_setstacksize(&small_stack, 256 << 10) != 0 ||
      pthread_create(&thread, &small_stack, run_watched, (void*)&work) != 0)
    exit(1);
  while (!has_stopped) {
    meanwhile();
    usleep(200);
  }
  return offences;
}
