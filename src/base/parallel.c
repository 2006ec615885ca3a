#include "base/parallel.h"

#define MIN_ITEMS_PER_PART 100000

typedef struct
{
  StkPartFunc func;
  StkPart part;
  gpointer user_data;
  GThread *thread;
} Job;

guint
stk_count_parts (guint64 n_items)
{
  guint64 n_worthwhile = MIN (n_items / MIN_ITEMS_PER_PART, STK_MAX_PARTS);

  return n_worthwhile > 1 ? MIN (n_worthwhile, g_get_num_processors ()) : 1;
}

static gpointer
run_job (gpointer data)
{
  const Job *job = data;

  job->func (job->part, job->user_data);
  return NULL;
}

void
stk_run_parts (guint n_parts, StkPartFunc func, gpointer user_data)
{
  Job jobs[STK_MAX_PARTS];

  for (guint i = 0; i < n_parts; i++)
    {
      jobs[i] = (Job){ func, { i, n_parts }, user_data };
      if (i > 0)
        jobs[i].thread = g_thread_try_new ("query", run_job, &jobs[i], NULL);
    }
  for (guint i = 0; i < n_parts; i++)
    if (jobs[i].thread != NULL)
      g_thread_join (jobs[i].thread);
    else
      run_job (&jobs[i]);
}
