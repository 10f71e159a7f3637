/* A thread whose allocations, locks, clocks and system calls are intercepted. */
#pragma once

#include <stdbool.h>

typedef struct {
  long allocations; /* Calls of malloc, of free and of their relatives. Every operator new ends in one of them. */
  long locks;
  long clocks;      /* These need no system call, so the kernel would not see them. */
  long system_call; /* The number of the first, at which the thread stops, or -1. That covers mmap and futex. */
} Offences;

/* Runs `work` on such a thread, and `meanwhile` again and again on this one. The thread never ends, since that would
 * take a system call. */
Offences watch(void (*work)(void), void (*meanwhile)(void));
