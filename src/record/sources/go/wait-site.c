#include "record/sources/go/wait-site.h"

#define MAX_DEPTH 8

/* The offsets of the semaphores in sync.Mutex and sync.RWMutex, which starts with a Mutex. */
enum
{
  MUTEX_SEMAPHORE = 4,
  WRITER_SEMAPHORE = 8,
  READER_SEMAPHORE = 12,
};

/* By the start of a name. Of those in a stack, the first in this list counts. */
static const struct
{
  const char *function;
  StkGoWaitSite site;
} sites[] = {
  { "sync.runtime_SemacquireMutex", { STK_STATE_LOCK } },
  { "sync.runtime_SemacquireRWMutex", { STK_STATE_LOCK } },
  { "sync.runtime_Semacquire", { STK_STATE_CONDITION, "sync.WaitGroup" } },
  { "sync.runtime_notifyListWait", { STK_STATE_CONDITION, "sync.Cond" } },
  { "runtime.chansend", { STK_STATE_CONDITION, "channel", STK_SUBJECT_OUTPUT } },
  { "runtime.chanrecv", { STK_STATE_CONDITION, "channel" } },
  { "runtime.selectgo", { STK_STATE_POLL, "channels" } },
  { "runtime.block", { STK_STATE_POLL, "channels", STK_SUBJECT_OUTSIDE } },
  { "time.Sleep", { STK_STATE_SLEEP, "timer" } },
  { "internal/poll.(*FD).Accept", { STK_STATE_PIPE, "socket", STK_SUBJECT_OUTSIDE } },
  { "internal/poll.(*FD).Write", { STK_STATE_PIPE, "socket or pipe", STK_SUBJECT_OUTPUT } },
  { "runtime.netpollblock", { STK_STATE_PIPE, "socket or pipe" } },
};

static const char *
get_name (const StkGoProcess *process, const StkFrameList *frames, guint index)
{
  return index < frames->count
             ? stk_go_skip_internal (stk_go_process_name_function (process, frames->ids[index]))
             : "";
}

/* A function that needs an argument after a call keeps it at the bottom of its caller's frame;
 * above the return address, where that is kept there.
 */
static guint64
read_first_argument (const StkGoProcess *process, const StkUnwindStack *bytes, guint64 callers_sp)
{
  guint64 at = callers_sp - bytes->address;

  if (at > bytes->size || bytes->size - at < 2 * sizeof at)
    return 0;
  if (*stk_go_process_name_function (process, stk_load_u64 (bytes->data, at)) != '\0')
    at += sizeof at;
  return stk_load_u64 (bytes->data, at);
}

static void
find_lock (StkGoWaitSite *self,
           const StkGoProcess *process,
           const StkFrameList *frames,
           const StkUnwindStack *bytes,
           guint index)
{
  guint64 semaphore = read_first_argument (process, bytes, frames->stack_pointers[index]);
  const char *caller = get_name (process, frames, ++index);
  gboolean is_mutex = g_str_equal (caller, "sync.(*Mutex).lockSlow");

  self->is_reader = !is_mutex && !g_str_equal (caller, "sync.(*RWMutex).Lock");
  self->is_rwlock = !is_mutex;
  self->lock = semaphore
               - (is_mutex          ? MUTEX_SEMAPHORE
                  : self->is_reader ? READER_SEMAPHORE
                                    : WRITER_SEMAPHORE);
  for (; g_str_has_prefix (caller, "sync.(*Mutex)") || g_str_has_prefix (caller, "sync.(*RWMutex)");
       caller = get_name (process, frames, ++index))
    self->is_rwlock |= g_str_has_prefix (caller, "sync.(*RWMutex)");
  self->lock_caller = MIN (index, frames->count - 1);
  self->lock_call = frames->ids[self->lock_caller] - process->bias;
}

gboolean
stk_go_wait_site_find (StkGoWaitSite *self,
                       const StkGoProcess *process,
                       const StkFrameList *frames,
                       const StkUnwindStack *bytes)
{
  const char *names[MAX_DEPTH];

  for (guint i = 0; i < MAX_DEPTH; i++)
    names[i] = get_name (process, frames, i);

  *self = (StkGoWaitSite){ STK_STATE_OTHER_WAIT };
  for (guint i = 0; i < G_N_ELEMENTS (sites); i++)
    for (guint depth = 1; depth < MAX_DEPTH; depth++)
      if (g_str_has_prefix (names[depth], sites[i].function))
        {
          *self = sites[i].site;
          if (self->state == STK_STATE_LOCK)
            find_lock (self, process, frames, bytes, depth);
          return TRUE;
        }
  return g_str_equal (names[0], "runtime.gopark");
}
