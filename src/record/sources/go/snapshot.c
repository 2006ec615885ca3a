#include "record/sources/go/snapshot.h"

#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "record/session/clock.h"
#include "stacks/process-memory.h"

#define NAP_US 200
#define DELIVERY_US 60
#define MAX_DELAY_US 60
#define FIRST_PATIENCE 4
#define MAX_PATIENCE 50
#define SLICE_NS 100000
#define MAX_STACK_SIZE ((guint64) 1 << 20)
#define SYSTEM_STACK_SIZE ((guint64) 16384)
/* The frames above the place at which a thread enters its system stack. */
#define SYSTEM_STACK_ROOT 512
/* A signal's frame, with the largest registers that processors have. */
#define SIGNAL_FRAME_SIZE 16384
/* Its context and its information lie at most so far apart. */
#define INFO_DISTANCE 512

typedef struct
{
  guint cpu;
  GThread *thread;
  GAsyncQueue *requests; /* the worker itself tells it to end */
  GAsyncQueue *answers;
  guint patience; /* so many more late moments are passed over */
} Worker;

struct _StkGoWorkers
{
  GHashTable *by_cpu;
  GAsyncQueue *answers;
  guint64 serial;
};

StkGoSnapshot *
stk_go_snapshot_new (void)
{
  StkGoSnapshot *self = g_new0 (StkGoSnapshot, 1);

  self->bytes = g_byte_array_new ();
  return self;
}

void
stk_go_snapshot_free (StkGoSnapshot *self)
{
  stk_proc_file_close (&self->schedstat);
  g_byte_array_unref (self->bytes);
  g_free (self);
}

static gboolean
has_run (StkGoSnapshot *self)
{
  StkSchedStat before = self->totals;

  stk_proc_read_schedstat (&self->schedstat, self->pid, self->tid, &self->totals);
  return self->totals.run_ns != before.run_ns || self->totals.n_runs != before.n_runs;
}

static StkMemoryRange
get_top (guint64 low, guint64 high, guint64 max_size)
{
  guint64 size = high > low ? MIN (high - low, max_size) : 0;

  return (StkMemoryRange){ high - size, size };
}

static gboolean
copy_stacks (StkGoSnapshot *self,
             const StkMemory *memory,
             StkMemoryRange own,
             StkMemoryRange system)
{
  g_byte_array_set_size (self->bytes, own.size + system.size + 1);
  self->stack = (StkUnwindStack){ self->bytes->data, own.address, own.size };
  self->system_stack =
      (StkUnwindStack){ self->bytes->data + own.size, system.address, system.size };
  return memory->gather (memory->user_data, (StkMemoryRange[]){ own, system }, 2, self->bytes->data)
         == 2;
}

static gboolean
send_signal (StkGoSnapshot *self)
{
  siginfo_t info = { .si_signo = SIGURG, .si_code = SI_QUEUE };

  memcpy (&info.si_value, &self->serial, sizeof self->serial);
  return syscall (SYS_rt_tgsigqueueinfo, self->pid, self->tid, SIGURG, &info) == 0;
}

typedef struct
{
  guint64 tid, goroutine, scheduler, handler;
  guint64 clock_sp, clock_pc;
  guint64 wanted_signals;
} Words;

static gboolean
read_words (const StkGoSnapshot *self, const StkMemory *memory, Words *words)
{
  const StkMemoryRange ranges[] = {
    { self->thread + self->layout.m.procid, 8 },
    { self->thread + self->layout.m.curg, 8 },
    { self->thread + self->layout.m.g0, 8 },
    { self->thread + self->layout.m.gsignal, 8 },
    { self->thread + self->layout.m.vdso_sp, 8 },
    { self->thread + self->layout.m.vdso_pc, 8 },
    { self->wanted_signals, 8 },
  };

  return memory->gather (memory->user_data, ranges, G_N_ELEMENTS (ranges), words)
             == G_N_ELEMENTS (ranges)
         && words->tid == (guint64) self->inner_tid;
}

/* The thread waits for this CPU, so nothing of its own changes, unless another CPU takes it. */
static StkGoSnapshotState
take (StkGoSnapshot *self, const StkTaskStat *stat)
{
  StkProcessMemory source = { self->tid };
  StkMemory memory = stk_process_memory_open (&source);
  const StkGoroutine *own = &self->goroutine;
  StkGoroutine scheduler, handler;
  Words words;

  if (!read_words (self, &memory, &words))
    return STK_GO_SNAPSHOT_MISSED;

  self->kernel_time_ns = stk_clock_read_kernel ();
  self->clock_call = (StkGoPlace){ words.clock_sp, words.clock_pc };
  stk_goroutine_read (&self->goroutine, &self->layout, &memory, words.goroutine);
  if (own->call.sp != 0)
    return copy_stacks (self, &memory,
                        get_top (own->call.sp, stk_goroutine_get_top (own), MAX_STACK_SIZE),
                        (StkMemoryRange){ 0 })
                   && !has_run (self)
               ? STK_GO_SNAPSHOT_IN_CALL
               : STK_GO_SNAPSHOT_MISSED;

  /* Go counts signals from bit 0, and the kernel from bit 1. */
  if (words.wanted_signals >> SIGURG & 1)
    return STK_GO_SNAPSHOT_UNWELCOME;
  if (!((stat->caught_signals & ~stat->blocked_signals) >> (SIGURG - 1) & 1)
      || !stk_goroutine_read (&scheduler, &self->layout, &memory, words.scheduler)
      || !stk_goroutine_read (&handler, &self->layout, &memory, words.handler)
      || !copy_stacks (self, &memory,
                       get_top (own->stack.address, stk_goroutine_get_top (own), MAX_STACK_SIZE),
                       get_top (scheduler.stack.address, scheduler.saved.sp + SYSTEM_STACK_ROOT,
                                SYSTEM_STACK_SIZE)))
    return STK_GO_SNAPSHOT_MISSED;

  self->signal_stack = handler.stack;
  return !has_run (self) && send_signal (self) && !has_run (self) ? STK_GO_SNAPSHOT_SIGNALLED
                                                                  : STK_GO_SNAPSHOT_MISSED;
}

/* A context is known by naming the signal stack that it is on. */
static gboolean
find_context (StkGoSnapshot *self, const guint8 *bytes, gsize size)
{
  const guint8 *info = memmem (bytes, size, &self->serial, sizeof self->serial);
  gsize place = info != NULL ? (gsize) (info - bytes) : 0;

  for (gsize at = place - MIN (place, INFO_DISTANCE);
       info != NULL && at < MIN (place + INFO_DISTANCE, size); at += sizeof (guint64))
    if (at + offsetof (ucontext_t, uc_mcontext) <= size
        && stk_load_u64 (bytes, at + offsetof (ucontext_t, uc_stack.ss_sp))
               == self->signal_stack.address
        && stk_load_u64 (bytes, at + offsetof (ucontext_t, uc_stack.ss_size))
               == self->signal_stack.size)
      {
        ucontext_t context = { 0 };

        memcpy (&context, bytes + at, MIN (sizeof context, size - at));
        stk_unwind_registers_from_context (&self->registers, &context);
        self->is_at_fault = stk_arch_is_context_at_fault (&context);
        return TRUE;
      }
  return FALSE;
}

void
stk_go_snapshot_collect (StkGoSnapshot *self)
{
  StkMemoryRange top =
      get_top (self->signal_stack.address, self->signal_stack.address + self->signal_stack.size,
               SIGNAL_FRAME_SIZE);
  guint8 bytes[SIGNAL_FRAME_SIZE];
  StkSchedStat now = { 0 };
  gboolean is_alive;

  g_return_if_fail (self->state == STK_GO_SNAPSHOT_SIGNALLED);

  is_alive = stk_proc_read_schedstat (&self->schedstat, self->pid, self->tid, &now);
  if (is_alive && now.n_runs == self->totals.n_runs)
    return;
  if (stk_process_memory_read (self->tid, top.address, bytes, top.size) == (gssize) top.size
      && find_context (self, bytes, top.size))
    self->state = STK_GO_SNAPSHOT_COMPLETE;
  /* It has had time to take the signal, so one of the runtime's own has come over it. */
  else if (!is_alive || now.run_ns - self->totals.run_ns > STK_MILLISECOND / 2
           || now.n_runs - self->totals.n_runs > 2)
    self->state = STK_GO_SNAPSHOT_MISSED;
}

void
stk_go_snapshot_refresh (StkGoSnapshot *self, StkMemoryRange range)
{
  if (stk_memory_range_contains ((StkMemoryRange){ self->stack.address, self->stack.size }, range))
    stk_process_memory_read (self->tid, range.address,
                             self->bytes->data + (range.address - self->stack.address), range.size);
}

/* A worker that has to wait for its CPU may get it through something that the thread does, such as
 * waking another, and would find it there too often. But some kernels let no task in before the
 * next tick, and that is a fair moment too.
 */
static gboolean
is_fair (Worker *self, gint64 delay_us)
{
  if (delay_us < MAX_DELAY_US)
    self->patience = MAX_PATIENCE;
  else if (self->patience > 0)
    self->patience--;
  return delay_us < MAX_DELAY_US || self->patience == 0;
}

/* A thread that is ready to run may still be where it slept, or where it gave way to another. One
 * that has woken during a short nap, or has run for most of it, is what the nap's end preempted.
 */
static void
answer (Worker *self, GPtrArray *batch)
{
  gboolean has_signalled = FALSE;
  gint64 delay_us;

  for (guint i = 0; i < batch->len; i++)
    has_run (batch->pdata[i]);
  delay_us = g_get_monotonic_time () + NAP_US;
  g_usleep (NAP_US);
  delay_us = g_get_monotonic_time () - delay_us;

  for (guint i = 0; i < batch->len; i++)
    {
      StkGoSnapshot *snapshot = batch->pdata[i];
      gint64 before_ns = snapshot->totals.run_ns;
      gint64 run_us =
          has_run (snapshot) ? (snapshot->totals.run_ns - before_ns) / STK_MICROSECOND : 0;
      StkTaskStat stat;

      if (run_us > snapshot->was_ready * NAP_US / 2
          && stk_proc_read_stat (snapshot->pid, snapshot->tid, &stat) && stat.state == 'R'
          && stat.cpu == self->cpu && sched_getcpu () == (int) self->cpu
          && is_fair (self, MAX (delay_us, run_us - NAP_US)))
        snapshot->state = take (snapshot, &stat);
      has_signalled |= snapshot->state == STK_GO_SNAPSHOT_SIGNALLED;
    }
  if (!has_signalled)
    return;

  g_usleep (DELIVERY_US);
  for (guint i = 0; i < batch->len; i++)
    if (((StkGoSnapshot *) batch->pdata[i])->state == STK_GO_SNAPSHOT_SIGNALLED)
      stk_go_snapshot_collect (batch->pdata[i]);
}

/* From Linux 6.12, a task that asks for short slices preempts others as soon as it wakes. */
static void
settle (const Worker *self)
{
  struct
  {
    guint32 size, policy;
    guint64 flags;
    gint32 nice;
    guint32 priority;
    guint64 runtime, deadline, period;
  } attributes = { sizeof attributes, SCHED_OTHER, .nice = nice (0), .runtime = SLICE_NS };
  cpu_set_t *cpus = CPU_ALLOC (self->cpu + 1);
  gsize size = CPU_ALLOC_SIZE (self->cpu + 1);

  CPU_ZERO_S (size, cpus);
  CPU_SET_S (self->cpu, size, cpus);
  sched_setaffinity (0, size, cpus);
  CPU_FREE (cpus);
  syscall (SYS_sched_setattr, 0, &attributes, 0);
  /* With slack, a nap would tend to end together with one of the program's own timers. */
  prctl (PR_SET_TIMERSLACK, 1);
}

static gpointer
work (gpointer data)
{
  g_autoptr (GPtrArray) batch = g_ptr_array_new ();
  Worker *self = data;
  gboolean is_over = FALSE;

  settle (self);
  while (!is_over)
    {
      g_ptr_array_set_size (batch, 0);
      for (gpointer next = g_async_queue_pop (self->requests); next != NULL;
           next = g_async_queue_try_pop (self->requests))
        if (next == self)
          is_over = TRUE;
        else
          g_ptr_array_add (batch, next);

      if (!is_over)
        answer (self, batch);
      for (guint i = 0; i < batch->len; i++)
        g_async_queue_push (self->answers, batch->pdata[i]);
    }
  return NULL;
}

static void
free_worker (gpointer data)
{
  Worker *self = data;

  g_async_queue_push (self->requests, self);
  if (self->thread != NULL)
    g_thread_join (self->thread);
  g_async_queue_unref (self->requests);
  g_free (self);
}

StkGoWorkers *
stk_go_workers_new (void)
{
  StkGoWorkers *self = g_new0 (StkGoWorkers, 1);

  self->by_cpu = g_hash_table_new_full (NULL, NULL, NULL, free_worker);
  self->answers = g_async_queue_new_full ((GDestroyNotify) stk_go_snapshot_free);
  self->serial = (guint64) g_random_int () << 32 | (guint64) 1 << 63;
  return self;
}

void
stk_go_workers_free (StkGoWorkers *self)
{
  g_hash_table_unref (self->by_cpu);
  g_async_queue_unref (self->answers);
  g_free (self);
}

void
stk_go_workers_push (StkGoWorkers *self, StkGoSnapshot *snapshot, guint cpu)
{
  Worker *worker = g_hash_table_lookup (self->by_cpu, GUINT_TO_POINTER (cpu));

  if (worker == NULL)
    {
      worker = g_new (Worker, 1);
      *worker = (Worker){ cpu, NULL, g_async_queue_new (), self->answers, FIRST_PATIENCE };
      worker->thread = g_thread_try_new ("stoker-go", work, worker, NULL);
      g_hash_table_insert (self->by_cpu, GUINT_TO_POINTER (cpu), worker);
    }
  snapshot->state = STK_GO_SNAPSHOT_MISSED;
  snapshot->serial = ++self->serial;
  g_async_queue_push (worker->thread != NULL ? worker->requests : self->answers, snapshot);
}

StkGoSnapshot *
stk_go_workers_pop (StkGoWorkers *self)
{
  return g_async_queue_try_pop (self->answers);
}
