/* A live recording never gives the same numbers twice, so it cannot show that a state machine is
 * exactly right. Here a script says what each thread does, millisecond by millisecond, and stands
 * in for the kernel: the linker sends the recorder's looks at the clock and at /proc to it.
 */
#pragma once

#include "record/session/clock.h"
#include "record/session/session-private.h"
#include "rows.h"

#define MS STK_MILLISECOND
#define PID 1000

/* A script is a list of steps, such as "run 20 parse, wait 5, sleep 30 read". To wait is to wait
 * for a CPU. "steal" is running that the thread's CPU clock leaves out. It ends after its last
 * step.
 */
typedef struct
{
  char activity[8];
  int length_ms;
  char function[32];
} Step;

typedef struct
{
  pid_t tid; /* PID for the first, and so on */
  Step steps[256];
  guint n_steps;
  gint64 end_ns;
} Script;

typedef struct
{
  StkRecordOptions options;
  StkSession *session;
  StkTasks *tasks;
  Script scripts[4];
  guint n_scripts;
  gint64 now_ns;
  gint64 end_ns;
} Timeline;

/* The one that the stand-ins answer for. */
extern Timeline timeline;

/* @scripts ends with NULL. */
void timeline_start (const char *const *scripts);
/* Closes all threads, and checks that each one's rows add up to its lifetime. */
StkProfile *timeline_finish (void);

/* The step that is under way just after @time_ns, or NULL. */
const Step *script_get_step (const Script *self, gint64 time_ns);
gint64 script_get_cpu_ns (const Script *self, gint64 time_ns);
gboolean step_is_on_cpu (const Step *self);
StkStackId step_get_stack (const Step *self);
