/* Usage: wary SCENARIO. Fails if it notices a sampler. */
#include "wary.h"

#include <sys/mman.h>

static _Atomic int64_t *burnt_ns;

NOINLINE void
burn (int64_t duration_ns)
{
  *burnt_ns += spin (duration_ns);
}

NOINLINE void
idle_burn (int64_t duration_ns)
{
  spin (duration_ns);
}

void
run_thread (void *(*function) (void *), const pthread_attr_t *attributes)
{
  pthread_t thread;

  CHECK (pthread_create (&thread, attributes, function, NULL) == 0);
  CHECK (pthread_join (thread, NULL) == 0);
}

void
handle (int number, void (*handler) (int), int flags)
{
  struct sigaction action = { .sa_handler = handler, .sa_flags = flags };

  CHECK (sigaction (number, &action, NULL) == 0);
}

int
main (int argc, char **argv)
{
  static const Scenario scenarios[] = {
    { "masks", block_everything },
    { "handlers", handle_everything },
    { "waits", wait_for_everything },
    { "self-profiling", profile_itself },
    { "held-back", hold_back },
    { "interruptions", interrupt_calls },
    { "tiny-stacks", use_tiny_stacks },
    { "signal-stacks", use_signal_stacks },
    { "small-signal-stacks", use_small_signal_stacks },
    { "reused-signal-stack", reuse_signal_stack },
    { "handler-places", place_handlers },
    { "signals-from-thread", take_signals_from_thread },
    { "stack-overflow", overflow_stack },
    { "libc-signals", change_user_and_cancel },
    { "timers", use_timers },
    { "timer-limit", use_up_timers },
    { "children", start_children },
    { "inheritance", check_inheritance },
    { "short-waits", wait_briefly },
  };

  burnt_ns = mmap (NULL, 8, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  CHECK (burnt_ns != MAP_FAILED);
  run_scenario (scenarios, N_ELEMENTS (scenarios), argv[1]);
  if (*burnt_ns > 0)
    printf ("burn=%ld\n", *burnt_ns);
  return 0;
}
