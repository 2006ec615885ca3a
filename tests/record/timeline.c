#include "timeline.h"

#include <errno.h>
#include <stdio.h>

#include "record/time/probe.h"

#define SCHEDULER_TICK_NS (4 * MS)

Timeline timeline;

static gboolean
is (const Step *step, const char *activity)
{
  return step != NULL && g_str_equal (step->activity, activity);
}

gboolean
step_is_on_cpu (const Step *self)
{
  return is (self, "run") || is (self, "steal");
}

StkStackId
step_get_stack (const Step *self)
{
  StkBuilder *builder = stk_session_get_builder (timeline.session);

  return stk_builder_intern_stack (builder, 0,
                                   stk_builder_intern_pseudo_frame (builder, self->function));
}

const Step *
script_get_step (const Script *self, gint64 time_ns)
{
  for (guint i = 0; i < self->n_steps && time_ns >= 0; i++)
    if ((time_ns -= self->steps[i].length_ms * MS) < 0)
      return &self->steps[i];
  return NULL;
}

/* As the kernel counts: a wait for a CPU only once it is over. */
static StkSchedStat
sum_steps (const Script *self, gint64 time_ns, gint64 *n_sleeps)
{
  StkSchedStat stat = { 0 };
  const Step *last = NULL;

  *n_sleeps = 0;
  for (const Step *step = self->steps; step < self->steps + self->n_steps && time_ns >= 0;
       last = step++)
    {
      stat.run_ns += is (step, "run") ? MIN (step->length_ms * MS, time_ns) : 0;
      stat.queued_ns += is (last, "wait") ? last->length_ms * MS : 0;
      stat.n_runs += step_is_on_cpu (step) && !step_is_on_cpu (last);
      *n_sleeps += is (step, "sleep");
      time_ns -= step->length_ms * MS;
    }
  return stat;
}

gint64
script_get_cpu_ns (const Script *self, gint64 time_ns)
{
  return sum_steps (self, time_ns, &(gint64){ 0 }).run_ns;
}

void
timeline_start (const char *const *scripts)
{
  timeline = (Timeline){ STK_RECORD_OPTIONS_INIT };
  timeline.session = stk_session_new (&timeline.options);
  timeline.tasks = stk_session_get_tasks (timeline.session);

  for (; *scripts != NULL; scripts++)
    {
      Script *script = &timeline.scripts[timeline.n_scripts];
      g_auto (GStrv) steps = g_strsplit (*scripts, ", ", -1);

      script->tid = PID + timeline.n_scripts++;
      for (char **text = steps; *text != NULL; text++)
        {
          Step *step = &script->steps[script->n_steps++];
          g_auto (GStrv) words = g_strsplit (*text, " ", 3);

          g_strlcpy (step->activity, words[0], sizeof step->activity);
          step->length_ms = (int) g_ascii_strtoll (words[1], NULL, 10);
          g_strlcpy (step->function, words[2] != NULL ? words[2] : "", sizeof step->function);
          script->end_ns += step->length_ms * MS;
        }
      timeline.end_ns = MAX (timeline.end_ns, script->end_ns);
    }
}

StkProfile *
timeline_finish (void)
{
  StkProfile *profile;

  stk_tasks_close_all (timeline.tasks, timeline.end_ns);
  stk_builder_get_info (stk_session_get_builder (timeline.session))->duration_ns = timeline.end_ns;
  profile = stk_builder_snapshot (stk_session_get_builder (timeline.session));
  stk_session_free (timeline.session);

  for (StkThreadId thread = 1; thread < profile->n_threads; thread++)
    g_assert_cmpint (weigh (profile, .thread_id = thread), ==, get_lifetime (profile, thread));
  return profile;
}

/* The stand-ins. */

static const Script *
find_living (pid_t tid)
{
  const Script *script = &timeline.scripts[(tid != 0 ? tid : PID) - PID];

  errno = ESRCH;
  return script_get_step (script, timeline.now_ns) != NULL ? script : NULL;
}

#define STAND_IN(name) typeof (name) __wrap_##name

STAND_IN (clock_getres);
STAND_IN (stk_session_get_time);
STAND_IN (stk_proc_read_name);
STAND_IN (stk_proc_read_schedstat);
STAND_IN (stk_proc_read_stat);
STAND_IN (stk_proc_read_status);
STAND_IN (stk_sleep_probe_look);

int
__wrap_clock_getres (clockid_t clock, struct timespec *resolution)
{
  *resolution = (struct timespec){ 0, SCHEDULER_TICK_NS };
  return 0;
}

gint64
__wrap_stk_session_get_time (StkSession *self)
{
  return timeline.now_ns;
}

gboolean
__wrap_stk_proc_read_name (pid_t pid, pid_t tid, char name[STK_TASK_NAME_SIZE])
{
  return FALSE;
}

gboolean
__wrap_stk_proc_read_schedstat (StkProcFile *file, pid_t pid, pid_t tid, StkSchedStat *stat)
{
  const Script *script = find_living (tid);

  if (script != NULL)
    *stat = sum_steps (script, timeline.now_ns, &(gint64){ 0 });
  return script != NULL;
}

gboolean
__wrap_stk_proc_read_stat (pid_t pid, pid_t tid, StkTaskStat *stat)
{
  const Script *script = find_living (tid);

  if (script != NULL)
    *stat = (StkTaskStat){ .state = is (script_get_step (script, timeline.now_ns), "sleep") ? 'S'
                                                                                            : 'R' };
  return script != NULL;
}

gint64
__wrap_stk_proc_read_status (pid_t pid, pid_t tid, const char *key)
{
  gint64 n_sleeps = -1;

  g_assert_cmpstr (key, ==, "voluntary_ctxt_switches");
  if (find_living (tid) != NULL)
    sum_steps (find_living (tid), timeline.now_ns, &n_sleeps);
  return n_sleeps;
}

StkProbeOutcome
__wrap_stk_sleep_probe_look (StkSleepProbe *self,
                             StkSession *session,
                             const StkTrackedThread *thread,
                             gboolean in_a_hurry,
                             StkSleepSite *site)
{
  const Script *script = find_living (thread->tid);
  const Step *step = script != NULL ? script_get_step (script, timeline.now_ns) : NULL;

  if (!is (step, "sleep"))
    return step != NULL ? STK_PROBE_RUNNABLE : STK_PROBE_ENDED;
  *site = (StkSleepSite){ step_get_stack (step), STK_STATE_SLEEP };
  self->copied_at_ns = timeline.now_ns;
  return STK_PROBE_ASLEEP;
}
