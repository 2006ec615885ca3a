#include "config.h"

#include <errno.h>
#include <glib/gi18n.h>
#include <sys/syscall.h>

#include "record/session/clock.h"
#include "record/session/permissions.h"
#include "record/time/probe.h"
#include "record/time/wait-reason.h"
#include "record/time/wait-subject.h"

#define TIME_TO_SETTLE (30 * STK_MILLISECOND)
#define FIRST_STACK_SIZE 8192
#define STACK_MARGIN 512
#define STACK_GROWTH 8

static StkInterpreter *
get_interpreter (StkSession *session, const StkTrackedThread *thread)
{
  return stk_resolver_get_interpreter (stk_session_get_resolver (session), thread->process->row.id);
}

/* The thread's script is part of what it has to sleep through, so that is read before the time. */
static StkStackId
unwind_with_script (StkSleepProbe *self,
                    StkSession *session,
                    const StkTrackedThread *thread,
                    const StkUnwindRegisters *registers,
                    const StkUnwindStack *bytes,
                    StkUnwindResult *result)
{
  StkResolver *resolver = stk_session_get_resolver (session);
  StkFrameList frames = stk_resolver_unwind_frames (resolver, thread->row.id, self->copied_at_ns,
                                                    registers, bytes, result);
  StkInterpreter *interpreter = get_interpreter (session, thread);

  self->remote.memory =
      (StkProcessMemory){ thread->tid, { bytes->address, bytes->size }, bytes->data };
  frames = stk_resolver_add_runtime_frames (resolver, interpreter, &self->remote, &frames);
  self->copied_at_ns = stk_session_get_time (session);
  return stk_resolver_intern_frames (resolver, thread->row.id, self->copied_at_ns, &frames,
                                     interpreter);
}

/* Copying is most of the cost, so this starts with as much as the thread's last stack needed. */
static StkStackId
unwind (StkSleepProbe *self,
        StkSession *session,
        const StkTrackedThread *thread,
        const StkSystemCall *call)
{
  gsize size = self->stack_size != 0 ? self->stack_size : FIRST_STACK_SIZE;
  guint8 *buffer = stk_session_get_stack_buffer (session);
  StkUnwindRegisters registers;

  stk_unwind_registers_from_pc_sp (&registers, call->pc, call->sp);
  for (;; size *= STACK_GROWTH)
    {
      gsize wanted = MIN (size, STK_STACK_BUFFER_SIZE);
      gssize n_read = stk_process_memory_read (thread->tid, call->sp, buffer, wanted);
      StkUnwindStack bytes = { buffer, call->sp, MAX (n_read, 0) };
      StkUnwindResult result;
      StkStackId stack = 0;

      self->copied_at_ns = stk_session_get_time (session);
      if (get_interpreter (session, thread) == NULL)
        stack =
            stk_session_unwind (session, thread, self->copied_at_ns, &registers, &bytes, &result);
      /* That may have come upon one. */
      if (get_interpreter (session, thread) != NULL)
        stack = unwind_with_script (self, session, thread, &registers, &bytes, &result);
      if (result.end == STK_UNWIND_ROOT && result.last_sp - call->sp < STK_STACK_BUFFER_SIZE)
        self->stack_size = result.last_sp - call->sp + STACK_MARGIN;

      /* The search for a frame pointer also fails for want of bytes. */
      if (bytes.size < size || result.end == STK_UNWIND_ROOT || result.end == STK_UNWIND_TOO_DEEP
          || (result.end == STK_UNWIND_NO_RULE && size >= STACK_GROWTH * FIRST_STACK_SIZE))
        return stack;
    }
}

static void
note_denial (StkSession *session)
{
  StkObstacle obstacle = stk_permissions_explain_tracing ();
  g_autofree char *text =
      g_strdup_printf (_ ("Some waiting has no stack or reason: %s."), obstacle.reason);

  stk_builder_add_notice (stk_session_get_builder (session), "no-wait-stacks", text,
                          obstacle.remedy);
}

/* Returns whether the state alone settles the matter. */
static gboolean
look_at_state (const StkTrackedThread *thread, StkProbeOutcome *outcome, StkSleepSite *site)
{
  StkTaskStat stat;

  if (!stk_proc_read_stat (thread->process->pid, thread->tid, &stat))
    *outcome = errno == ENOENT || errno == ESRCH ? STK_PROBE_ENDED : STK_PROBE_RUNNABLE;
  else if (stk_task_stat_is_dead (&stat))
    *outcome = STK_PROBE_ENDED;
  else if (stat.state == 'R')
    *outcome = STK_PROBE_RUNNABLE;
  else
    *outcome = STK_PROBE_ASLEEP;

  if (*outcome == STK_PROBE_ASLEEP && g_ascii_tolower (stat.state) == 't')
    *site = (StkSleepSite){ site->stack, STK_STATE_STOPPED };
  return *outcome != STK_PROBE_ASLEEP;
}

StkProbeOutcome
stk_sleep_probe_look (StkSleepProbe *self,
                      StkSession *session,
                      const StkTrackedThread *thread,
                      gboolean in_a_hurry,
                      StkSleepSite *site)
{
  StkProbeOutcome outcome = STK_PROBE_ASLEEP;
  pid_t pid = thread->process->pid;
  StkSystemCall call;

  *site = (StkSleepSite){ 0, STK_STATE_OTHER_WAIT };
  self->lacks_peer = FALSE;
  self->copied_at_ns = stk_session_get_time (session);
  if (!stk_proc_read_system_call (&self->system_call, pid, thread->tid, &call))
    {
      gboolean is_denied = errno == EPERM || errno == EACCES;

      if (errno == EAGAIN)
        return STK_PROBE_RUNNABLE;

      /* An ending thread's files pass to root, which is no cause for a notice. */
      if (!look_at_state (thread, &outcome, site) && is_denied
          && stk_proc_read_status (pid, thread->tid, "VmSize") >= 0)
        note_denial (session);
      return outcome;
    }

  if (call.sp != 0 && thread->account->ledger.rules->records_waits)
    {
      site->stack = unwind (self, session, thread, &call);
      site->state = stk_wait_reason_find (&call, pid, thread->tid,
                                          stk_session_get_builder (session), site->stack);
      if (call.number == SYS_futex && get_interpreter (session, thread) != NULL
          && stk_resolver_is_runtime_lock (stk_session_get_resolver (session),
                                           get_interpreter (session, thread), &self->remote,
                                           call.arguments[0], call.sp))
        site->state = STK_STATE_LOCK;
      self->lacks_peer = stk_wait_subject_find (session, thread, &call, site);
    }

  if (call.sp == 0)
    {
      StkBuilder *builder = stk_session_get_builder (session);

      site->stack = stk_builder_intern_stack (
          builder, 0, stk_builder_intern_pseudo_frame (builder, STK_NAME_KERNEL));
    }

  /* A short sleep may be over by now, and is none the worse for it. */
  if ((call.number < 0 || call.sp == 0 || !in_a_hurry) && look_at_state (thread, &outcome, site)
      && outcome == STK_PROBE_ENDED)
    return STK_PROBE_ENDED;
  return STK_PROBE_ASLEEP;
}

gboolean
stk_sleep_probe_complete (StkSleepProbe *self,
                          StkSession *session,
                          const StkTrackedThread *thread,
                          StkSleepSite *site)
{
  StkSleepSite again = { site->stack, site->state };
  StkSystemCall call;

  if (!self->lacks_peer)
    return TRUE;
  if (stk_session_get_time (session) - self->copied_at_ns < TIME_TO_SETTLE)
    return FALSE;

  self->lacks_peer = FALSE;
  if (stk_proc_read_system_call (&self->system_call, thread->process->pid, thread->tid, &call))
    stk_wait_subject_find (session, thread, &call, &again);
  if (again.on == site->on)
    site->peer = again.peer;
  return TRUE;
}

void
stk_sleep_probe_check_for_stop (const StkTrackedThread *thread, StkSleepSite *site)
{
  StkProbeOutcome outcome;

  look_at_state (thread, &outcome, site);
}

void
stk_sleep_probe_clear (StkSleepProbe *self)
{
  stk_proc_file_close (&self->system_call);
}
