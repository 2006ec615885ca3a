/* The parts of a program that fails if it notices a sampler. */
#pragma once

#include "burn.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

/* Long enough for some samples. */
#define STEP_NS (24 * MS)

/* The profile must show as much time in here as the program prints at its end. */
void burn (int64_t duration_ns);
/* Time that may have any stack. */
void idle_burn (int64_t duration_ns);
void run_thread (void *(*function) (void *), const pthread_attr_t *attributes);
void handle (int number, void (*handler) (int), int flags);

void block_everything (void);
void handle_everything (void);
void wait_for_everything (void);
void profile_itself (void);
void hold_back (void);
void interrupt_calls (void);

void use_tiny_stacks (void);
void use_signal_stacks (void);
void use_small_signal_stacks (void);

void reuse_signal_stack (void);
void place_handlers (void);
void take_signals_from_thread (void);
void overflow_stack (void);

void change_user_and_cancel (void);
void use_timers (void);
void use_up_timers (void);
void start_children (void);
void check_inheritance (void);
void wait_briefly (void);
