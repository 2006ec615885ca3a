#include "agent/heap/countdown.h"

#include "agent/runtime/runtime.h"

/* A thread notices within this many bytes that another has started the profiler. */
#define IDLE_GAP 65536

#define DEFAULT_PROFILER_INTERVAL (128 * 1024)

#define AIMED_NS_PER_WORK 200000
#define MAX_EXACT_EXTRA_WORK 50000
#define WINDOW_WORK 1024
#define WINDOW_NS 50000000
#define MAX_STEP 16
/* Only stacks that cost more than this many native ones may push the interval past its limit. */
#define COST_PER_MAX_INTERVAL 16
#define FIRST_INTERVAL 4096
#define FIRST_INTERVAL_OF_SCRIPT 16384
/* Below this, sampling saves nothing over recording every block. */
#define MIN_INTERVAL 16

StkProfilerSettings stk_profiler_settings = { .interval = DEFAULT_PROFILER_INTERVAL };
STK_THREAD_LOCAL StkCountdown stk_countdown;

/* In use if it is automatic. */
static StkHeapControl script_control STK_TABLE;

static inline StkHeapControl *
get_control (void)
{
  return STK_UNLIKELY (script_control.is_automatic) ? &script_control : &stk_agent.region->heap;
}

/* wyrand */
static uint64_t
draw_bits (void)
{
  uint64_t *state = &stk_countdown.random;
  unsigned __int128 product;

  if (*state == 0)
    *state = (stk_agent_now_ns () ^ (uintptr_t) state << 16) * 0x9e3779b97f4a7c15U;
  *state += 0xa0761d6478bd642fU;
  product = (unsigned __int128) *state * (*state ^ 0xe7037ed1a0b428dbU);
  return (uint64_t) product ^ (uint64_t) (product >> 64);
}

/* -interval * ln (u) for a uniform u, rounded up. Each squaring gives one bit of the logarithm. */
static uint64_t
draw_gap (uint32_t interval)
{
  const uint64_t ln_2 = 0xb17217f7d1cf79acU;
  const int n_fraction_bits = 32;
  uint64_t uniform = draw_bits () | 1;
  int n_zeros = __builtin_clzll (uniform);
  uint64_t mantissa = uniform << n_zeros;
  uint64_t minus_log2 = (uint64_t) (n_zeros + 1) << n_fraction_bits;
  uint64_t minus_ln;

  for (int bit = n_fraction_bits - 1; bit >= 0; bit--)
    {
      uint64_t square = (unsigned __int128) mantissa * mantissa >> 64;
      uint64_t is_two_or_more = square >> 63;

      minus_log2 -= is_two_or_more << bit;
      mantissa = square << (1 - is_two_or_more);
    }

  minus_ln = (unsigned __int128) minus_log2 * ln_2 >> 64;
  return (uint64_t) ((unsigned __int128) minus_ln * interval >> n_fraction_bits) + 1;
}

static void
restart_for_recorder (StkGap *gap)
{
  gap->interval = atomic_load_explicit (&get_control ()->interval, memory_order_relaxed);
  gap->bytes_left = gap->interval != 0 ? draw_gap (gap->interval) : 0;
  gap->is_running = true;
}

static void
choose_for_recorder (StkGap *gap, uint64_t cost, StkChoice *choice)
{
  if (!stk_agent_records (STK_FEATURE_HEAP))
    {
      *gap = (StkGap){ UINT64_MAX };
      return;
    }

  if (!gap->is_running)
    restart_for_recorder (gap);
  if (cost < gap->bytes_left)
    {
      gap->bytes_left -= cost;
      return;
    }

  choice->is_for_recorder = true;
  choice->interval = gap->interval;
  restart_for_recorder (gap);
}

static uint64_t
draw_for_profiler (uint32_t interval)
{
  return stk_profiler_settings.is_fixed ? interval : draw_gap (interval);
}

/* The block stands for one interval for each point that falls in it. */
static void
choose_for_profiler (StkGap *gap, uint64_t cost, StkChoice *choice)
{
  uint32_t interval;

  if (atomic_load_explicit (&stk_profiler_settings.n_starts, memory_order_relaxed) == 0)
    {
      *gap = (StkGap){ IDLE_GAP };
      return;
    }

  interval = stk_profiler_settings.interval;
  if (!gap->is_running)
    *gap = (StkGap){ draw_for_profiler (interval), interval, true };
  while (cost >= gap->bytes_left)
    {
      uint64_t overshoot = cost - gap->bytes_left;

      cost = overshoot % interval;
      choice->profiler_total += gap->interval + overshoot - cost;
      *gap = (StkGap){ draw_for_profiler (interval), interval, true };
    }
  gap->bytes_left -= cost;
}

/* More can have been used than was left only if a signal handler has allocated in between. */
static void
shorten (StkGap *gap, uint64_t used)
{
  gap->bytes_left -= used < gap->bytes_left ? used : gap->bytes_left;
}

static __attribute__ ((noinline)) StkChoice
choose_by_gaps (size_t size)
{
  StkCountdown *self = &stk_countdown;
  uint64_t used = self->bytes_granted - self->bytes_left;
  StkChoice choice = { 0 };

  if (STK_UNLIKELY (!stk_agent.has_started))
    {
      stk_agent_start ();
      if (!stk_agent.has_started)
        return choice;
    }

  shorten (&self->recorder, used);
  shorten (&self->profiler, used);
  choose_for_recorder (&self->recorder, stk_heap_get_cost (size), &choice);
  choose_for_profiler (&self->profiler, stk_heap_get_cost (size), &choice);

  self->bytes_granted = self->recorder.bytes_left < self->profiler.bytes_left
                            ? self->recorder.bytes_left
                            : self->profiler.bytes_left;
  self->bytes_left = self->bytes_granted;
  return choice;
}

/* Whether every block is for the recorder alone, and the gaps would stay as they are. */
static inline bool
is_exact (const StkCountdown *self)
{
  return self->recorder.is_running && self->recorder.interval == 0 && !self->profiler.is_running
         && stk_agent_records (STK_FEATURE_HEAP)
         && atomic_load_explicit (&get_control ()->interval, memory_order_relaxed) == 0
         && atomic_load_explicit (&stk_profiler_settings.n_starts, memory_order_relaxed) == 0;
}

StkChoice
stk_countdown_choose (size_t size)
{
  return is_exact (&stk_countdown) ? (StkChoice){ .is_for_recorder = true } : choose_by_gaps (size);
}

void
stk_countdown_reset (void)
{
  stk_countdown = (StkCountdown){ 0 };
}

static uint32_t
scale_interval (uint64_t interval, uint64_t work, uint64_t elapsed_ns)
{
  uint64_t base = interval > MIN_INTERVAL ? interval : MIN_INTERVAL;
  uint64_t cost = stk_agent_get_stack_cost ();
  uint64_t scaled = base * work * cost * AIMED_NS_PER_WORK / (elapsed_ns | 1);
  uint64_t max_interval =
      STK_HEAP_AUTO_MAX_INTERVAL * (stk_agent_get_thinning () + cost / COST_PER_MAX_INTERVAL);

  if (scaled > base * MAX_STEP)
    scaled = base * MAX_STEP;
  if (scaled < base / MAX_STEP)
    scaled = base / MAX_STEP;
  if (scaled > max_interval)
    scaled = max_interval;
  return scaled > MIN_INTERVAL ? scaled : 0;
}

static void
set_interval (StkHeapControl *control, uint32_t interval)
{
  _Atomic uint32_t *largest_interval = &stk_agent.region->heap.largest_interval;
  uint32_t largest = *largest_interval;

  control->interval = interval;
  while (largest < interval && !atomic_compare_exchange_weak (largest_interval, &largest, interval))
    continue;
}

void
stk_countdown_steer_for_script (void)
{
  script_control.work = script_control.window_first_work = STK_HEAP_AUTO_EXACT_BLOCKS;
  script_control.window_start_ns = stk_agent_now_ns ();
  set_interval (&script_control, FIRST_INTERVAL_OF_SCRIPT);
  script_control.is_automatic = true;
}

static bool
may_stay_exact (StkHeapControl *control, uint64_t total_work)
{
  uint64_t n_blocks =
      atomic_fetch_add_explicit (&control->n_exact_blocks, 1, memory_order_relaxed) + 1;

  return n_blocks < STK_HEAP_AUTO_EXACT_BLOCKS && total_work < n_blocks + MAX_EXACT_EXTRA_WORK;
}

/* The interval depends only on the past, and a sample is weighed by the one that its gap was drawn
 * with. So steering adds no bias, and races in it do no harm.
 */
void
stk_countdown_steer (uint32_t work)
{
  StkHeapControl *control = get_control ();
  uint64_t total = atomic_fetch_add_explicit (&control->work, work, memory_order_relaxed) + work;
  uint64_t first = control->window_first_work;
  uint32_t interval = FIRST_INTERVAL;
  uint64_t now_ns;

  if (first == 0 && may_stay_exact (control, total))
    return;

  now_ns = stk_agent_now_ns ();
  if (first != 0)
    {
      int64_t elapsed_ns = (int64_t) (now_ns - control->window_start_ns);

      if (total <= first || elapsed_ns < 0
          || (total - first < WINDOW_WORK && elapsed_ns < WINDOW_NS))
        return;
      interval = scale_interval (control->interval, total - first, elapsed_ns);
      if (control == &script_control && interval < FIRST_INTERVAL)
        interval = FIRST_INTERVAL;
    }

  if (!atomic_compare_exchange_strong (&control->window_first_work, &first, total))
    return;
  control->window_start_ns = now_ns;
  set_interval (control, interval);
}
