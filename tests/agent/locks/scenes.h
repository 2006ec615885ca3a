/* A program that contends for locks in known ways, and prints what it measured as KEY=NUMBER. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* A function that shows in stacks under its own name, also while it makes its last call. */
#define VISIBLE __attribute__ ((noinline, noipa, optimize ("no-optimize-sibling-calls")))
#ifdef __clang__
#undef VISIBLE
#define VISIBLE __attribute__ ((noinline, disable_tail_calls))
#endif

#define N_ELEMENTS(array) (sizeof (array) / sizeof *(array))

typedef struct
{
  pthread_t thread;
  _Atomic int tid;
  void (*function) (void *);
  void *data;
} Task;

int64_t now_ns (void);
void sleep_ms (int ms);
struct timespec deadline_in_ms (clockid_t clock, int ms);

void task_start (Task *self, void (*function) (void *), void *data);
/* Returns once the task sleeps on a futex, or has spun for some time. */
void task_await_blocked (Task *self);
void task_await_call (Task *self, int system_call);
void task_start_blocked (Task *self, void (*function) (void *), void *data);
void task_join (Task *self);

void mutex_init (pthread_mutex_t *mutex, int type, int robustness, int protocol, int sharing);
/* As a task's function. */
void lock_and_unlock (void *mutex);

void scene_duels (void);
void scene_idle (void);
void scene_readers (void);
void scene_herd (void);
void scene_names (void);
void scene_tail_call (void);
void scene_hot (void);
void scene_kernel (void);
void scene_processes (void);
void scene_deadlock (void);
void scene_allocator (void);
void scene_behaviour (void);
