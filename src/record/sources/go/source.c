/* This file finds the Go processes, and gives each part of the work its share of time. */
#include "config.h"

#include "record/sources/go/source.h"

#include <fcntl.h>
#include <glib/gi18n.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/id-map.h"
#include "protocol/messages.h"
#include "record/session/clock.h"
#include "record/sources/agent/notices.h"
#include "record/sources/go/goroutines.h"
#include "record/sources/go/heap.h"
#include "symbols/go-symbols.h"

#define MIN_PERIOD (4 * STK_MILLISECOND)
#define START_UP_INTERVAL STK_MILLISECOND
#define START_UP (20 * STK_MILLISECOND)
#define SEARCH_INTERVAL (50 * STK_MILLISECOND)
#define MAX_CHECK_INTERVAL (500 * STK_MILLISECOND)
#define NOTABLE_AGE (200 * STK_MILLISECOND)
#define HEAP_INTERVAL (10 * STK_MILLISECOND)
/* A sweep is followed by a rest that is so many times as long as it took. */
#define SWEEP_REST 40
/* The first sight of a stack is dear, so rest that was taken beyond the need counts, up to this. */
#define SAVED_REST (400 * STK_MILLISECOND)
#define HEAP_REST 100

enum
{
  FILE_OTHER = 1,
  FILE_GO,
};

/* What changes with an exec, even of the same file. */
typedef struct
{
  guint64 entry;
  guint64 random;
} Image;

typedef struct
{
  StkGoProcess process;
  Image image;
  StkGoCpu *cpu; /* each of these may be NULL */
  StkGoroutines *goroutines;
  StkGoHeap *heap;

  clockid_t clock;
  gint64 swept_cpu_ns;
  gint64 heap_cpu_ns;
  gint64 heap_cost_ns; /* of the last reading */
  gint64 sweep_due_ns;
  gint64 heap_due_ns;
} Target;

/* Any process of the recording. */
typedef struct
{
  pid_t pid;
  gint64 check_due_ns;
  gint64 program_start_ns;
  Image refused;
  Target *target; /* nullable */
} Candidate;

typedef struct
{
  StkSource parent;
  StkSession *session;
  const StkRecordOptions *options;
  StkTasks *tasks;
  gint64 period_ns;

  StkIdMap files;         /* by inode and time of change */
  GHashTable *programs;   /* by StkBinary */
  GHashTable *candidates; /* by the process's row */
  StkGoWorkers *workers;
  gboolean has_seen_go;
  gboolean has_noted_child;
  gboolean is_starting; /* a Go process's runtime is */
} GoSource;

static gboolean
runs_go (GoSource *self, pid_t tid)
{
  g_autofree char *path = g_strdup_printf ("/proc/%d/exe", tid);
  struct stat status;
  guint32 *kind;

  if (stat (path, &status) != 0)
    return FALSE;
  kind = stk_id_map_slot (&self->files, status.st_ino,
                          status.st_ctim.tv_sec * STK_SECOND + status.st_ctim.tv_nsec);
  if (*kind == 0)
    *kind = stk_go_is_program (path) ? FILE_GO : FILE_OTHER;
  return *kind == FILE_GO;
}

static Image
read_image (pid_t tid)
{
  Elf64_auxv_t vector[64];
  gssize size = stk_proc_read (tid, 0, "auxv", (char *) vector, sizeof vector);
  Image image = { 0 };

  for (gsize i = 0; i < MAX (size, 0) / sizeof *vector; i++)
    if (vector[i].a_type == AT_ENTRY)
      image.entry = vector[i].a_un.a_val;
    else if (vector[i].a_type == AT_RANDOM)
      image.random = vector[i].a_un.a_val;
  return image;
}

static gboolean
is_same_image (Image a, Image b)
{
  return a.entry == b.entry && a.random == b.random;
}

/* Targets. */

static void
free_target (Target *self, gint64 end_ns)
{
  if (self->heap != NULL)
    stk_go_heap_free (self->heap, end_ns);
  if (self->goroutines != NULL)
    stk_goroutines_free (self->goroutines, end_ns);
  g_clear_pointer (&self->cpu, stk_go_cpu_free);
  g_free (self);
}

static void
note_unknown (const StkGoProcess *process)
{
  g_autofree char *text = g_strdup_printf (
      _ ("The goroutines, locks and heap of %s are not shown: Stoker does not know "
         "that build of Go."),
      stk_go_process_get_name (process));

  stk_builder_add_notice (process->builder, "unknown-runtime", text,
                          _ ("Stoker knows Go 1.18 and later."));
}

static gboolean
find_program (GoSource *self, StkGoProcess *process, Image image)
{
  StkBinary *binary;

  stk_resolver_read_maps (process->resolver, process->row);
  binary = stk_resolver_find_binary (process->resolver, process->row, image.entry, &process->bias);
  if (binary == NULL)
    return FALSE;

  if ((process->program = g_hash_table_lookup (self->programs, binary)) != NULL)
    return TRUE;
  process->program = stk_go_program_new (binary, &process->memory, process->bias);
  if (process->program->is_known)
    return g_hash_table_insert (self->programs, binary, process->program);

  /* A process that has ended meanwhile, or may not be read, says nothing of its version. */
  if (stk_memory_read_word (&process->memory, image.entry) != 0
      && is_same_image (image, read_image (process->source.tid)))
    note_unknown (process);
  g_clear_pointer (&process->program, stk_go_program_free);
  return FALSE;
}

/* The file stays with the program that ran when it was opened, so no write can reach a later one.
 */
static StkGoHeap *
start_heap (GoSource *self, Target *target)
{
  g_autofree char *path = g_strdup_printf ("/proc/%d/mem", target->process.source.tid);
  int fd = self->options->command != NULL ? open (path, O_WRONLY | O_CLOEXEC) : -1;
  StkGoHeap *heap = is_same_image (target->image, read_image (target->process.source.tid))
                        ? stk_go_heap_new (&target->process, fd)
                        : NULL;

  if (fd >= 0)
    close (fd);
  return heap;
}

static Target *
start_target (GoSource *self, const StkTrackedProcess *tracked, Image image)
{
  const StkTrackedThread *first = tracked->threads.head->data;
  Target *target = g_new0 (Target, 1);
  StkGoProcess *process = &target->process;
  guint collect = self->options->collect;

  *process = (StkGoProcess){ self->session,
                             stk_session_get_builder (self->session),
                             stk_session_get_resolver (self->session),
                             .pid = tracked->pid,
                             .row = tracked->row.id,
                             .main_thread = first->row.id,
                             .source = { first->tid } };
  process->memory = stk_process_memory_open (&process->source);
  target->image = image;
  target->sweep_due_ns = -SAVED_REST;
  if (clock_getcpuclockid (process->pid, &target->clock) != 0
      || !find_program (self, process, image))
    {
      g_free (target);
      return NULL;
    }

  if (collect & STK_COLLECT_HEAP)
    target->heap = start_heap (self, target);
  if (stk_session_get_rules (self->session)->records_cpu)
    target->cpu = stk_go_cpu_new (process, self->workers);
  if (collect & (STK_COLLECT_WALL | STK_COLLECT_LOCKS))
    target->goroutines = stk_goroutines_new (process, target->cpu);
  return target;
}

static gint64
get_cost (gint64 start_cpu_ns)
{
  return stk_clock_read (CLOCK_THREAD_CPUTIME_ID) - start_cpu_ns;
}

/* A thread's time reaches its process's clock with the scheduler's tick, or when it sleeps. */
static void
follow (Target *self, gint64 now_ns)
{
  gint64 cpu_ns = stk_clock_read (self->clock);
  gint64 start_ns;

  if (self->goroutines != NULL && now_ns >= self->sweep_due_ns)
    {
      start_ns = stk_clock_read (CLOCK_THREAD_CPUTIME_ID);
      if (cpu_ns != self->swept_cpu_ns)
        stk_goroutines_sweep (self->goroutines, now_ns);
      else
        stk_goroutines_skip (self->goroutines, now_ns);
      self->swept_cpu_ns = cpu_ns;
      self->sweep_due_ns =
          MIN (MAX (self->sweep_due_ns, now_ns - SAVED_REST) + SWEEP_REST * get_cost (start_ns),
               now_ns + STK_SECOND);
    }
  if (self->heap != NULL && now_ns >= self->heap_due_ns && cpu_ns != self->heap_cpu_ns)
    {
      gint64 last_cost_ns = self->heap_cost_ns;

      start_ns = stk_clock_read (CLOCK_THREAD_CPUTIME_ID);
      stk_go_heap_read (self->heap, now_ns);
      self->heap_cpu_ns = cpu_ns;
      self->heap_cost_ns = get_cost (start_ns);
      /* An exit during the rest loses allocations, so one dear reading does not lengthen it. */
      self->heap_due_ns =
          now_ns
          + CLAMP (HEAP_REST * MIN (self->heap_cost_ns, last_cost_ns), HEAP_INTERVAL, STK_SECOND);
    }
  if (self->cpu != NULL)
    stk_go_cpu_tick (self->cpu, now_ns);
}

/* Candidates. */

static void
end_target (Candidate *candidate, gint64 end_ns)
{
  if (candidate->target != NULL)
    free_target (g_steal_pointer (&candidate->target), end_ns);
}

/* Nothing in a static program hands the agent on. */
static void
note_child (GoSource *self, const StkTrackedProcess *process)
{
  const StkProfile *profile = stk_builder_peek (stk_session_get_builder (self->session));
  const Candidate *parent = g_hash_table_lookup (
      self->candidates, GUINT_TO_POINTER (profile->processes[process->row.id].parent));
  guint features = 1U << STK_FEATURE_SAMPLER;
  g_autofree char *path = NULL;
  StkTaskStat stat;

  if (parent == NULL || parent->target == NULL || self->options->command == NULL
      || self->has_noted_child)
    return;

  features |= self->options->collect & STK_COLLECT_HEAP ? 1U << STK_FEATURE_HEAP : 0;
  features |= self->options->collect & STK_COLLECT_LOCKS ? 1U << STK_FEATURE_LOCKS : 0;
  path = g_strdup_printf ("/proc/%d/exe", parent->pid);
  self->has_noted_child = stk_target_check (AT_FDCWD, path, NULL) == STK_REFUSAL_STATIC_GO
                          && stk_proc_read_stat (process->pid, 0, &stat) && !stat.is_exiting;
  if (self->has_noted_child)
    stk_notice_refusal (self->session, features, stat.name, STK_REFUSAL_RAW_EXEC);
}

/* The runtime starts a second thread once it is set up. A fork that has yet to exec has only one.
 */
static void
check (GoSource *self, Candidate *candidate, const StkTrackedProcess *process, gint64 now_ns)
{
  const StkTrackedThread *first = process->threads.head->data;
  gint64 age_ns = now_ns - first->account->ledger.program_start_ns;
  Image image = { 0 };

  if (now_ns < candidate->check_due_ns
      && candidate->program_start_ns == first->account->ledger.program_start_ns)
    return;
  candidate->program_start_ns = first->account->ledger.program_start_ns;
  candidate->check_due_ns = now_ns + MIN (age_ns / 4, MAX_CHECK_INTERVAL);

  if (runs_go (self, first->tid))
    image = read_image (first->tid);
  else if (age_ns > NOTABLE_AGE)
    note_child (self, process);
  /* One that is ending has no image any more. */
  if (candidate->target != NULL && !is_same_image (image, candidate->target->image)
      && read_image (first->tid).entry != 0)
    end_target (candidate, now_ns);
  if (candidate->target != NULL || image.entry == 0 || is_same_image (image, candidate->refused))
    return;

  self->has_seen_go = TRUE;
  if (stk_proc_count_threads (process->pid) < 2)
    {
      self->is_starting |= age_ns < START_UP;
      candidate->check_due_ns = now_ns;
    }
  else if ((candidate->target = start_target (self, process, image)) == NULL)
    candidate->refused = image;
}

static Candidate *
get_candidate (GoSource *self, const StkTrackedProcess *process)
{
  Candidate *candidate = g_hash_table_lookup (self->candidates, GUINT_TO_POINTER (process->row.id));

  if (candidate == NULL)
    {
      candidate = g_new0 (Candidate, 1);
      g_hash_table_insert (self->candidates, GUINT_TO_POINTER (process->row.id), candidate);
    }
  if (candidate->pid != process->pid)
    {
      end_target (candidate, process->start_ns);
      *candidate = (Candidate){ process->pid };
    }
  return candidate;
}

static gboolean
go_drain (StkSource *source, gint64 deadline_ns)
{
  GoSource *self = (GoSource *) source;
  g_autoptr (GPtrArray) processes = stk_tasks_list_processes (self->tasks);
  gint64 now_ns = stk_session_get_time (self->session);
  gboolean has_targets = FALSE;

  stk_go_cpu_take_answers (self->workers);
  self->is_starting = FALSE;
  for (guint i = 0; i < processes->len; i++)
    {
      const StkTrackedProcess *process = processes->pdata[i];
      Candidate *candidate;

      if (process->threads.length == 0)
        continue;
      /* Until Go turns up, a process with one thread is not worth a look. */
      candidate = get_candidate (self, process);
      if (self->has_seen_go || process->threads.length > 1)
        check (self, candidate, process, now_ns);
      if (candidate->target == NULL)
        continue;

      candidate->target->process.source.tid =
          ((StkTrackedThread *) process->threads.head->data)->tid;
      follow (candidate->target, stk_session_get_time (self->session));
      has_targets = TRUE;
    }

  /* At uneven steps, so as not to keep time with the program. */
  if (self->is_starting)
    source->interval_ns = START_UP_INTERVAL;
  else if (has_targets)
    source->interval_ns =
        (gint64) ((double) self->period_ns * stk_session_get_thinning (self->session)
                  * g_random_double_range (0.75, 1.25));
  else
    source->interval_ns = self->has_seen_go || !stk_session_has_perf (self->session)
                              ? 2 * MIN_PERIOD
                              : SEARCH_INTERVAL;
  return FALSE;
}

static gboolean
flush_candidate (gpointer row, gpointer value, gpointer data)
{
  Candidate *candidate = value;
  Target *target = candidate->target;
  GoSource *self = data;
  gint64 end_ns = stk_builder_peek (stk_session_get_builder (self->session))
                      ->processes[GPOINTER_TO_UINT (row)]
                      .end_ns;

  if (end_ns != STK_TIME_OPEN)
    {
      end_target (candidate, end_ns);
      return TRUE;
    }
  if (target != NULL && target->cpu != NULL)
    stk_go_cpu_flush (target->cpu);
  if (target != NULL && target->goroutines != NULL)
    stk_goroutines_flush (target->goroutines);
  return FALSE;
}

static void
go_flush (StkSource *source)
{
  GoSource *self = (GoSource *) source;

  stk_go_cpu_take_answers (self->workers);
  g_hash_table_foreach_remove (self->candidates, flush_candidate, self);
}

static void
go_finish (StkSource *source)
{
  GoSource *self = (GoSource *) source;
  GHashTableIter iter;
  Candidate *candidate;

  go_flush (source);
  for (g_hash_table_iter_init (&iter, self->candidates);
       g_hash_table_iter_next (&iter, NULL, (gpointer *) &candidate);)
    {
      /* It outlives the recording, and the next reading may not have been due. */
      if (candidate->target != NULL && candidate->target->heap != NULL)
        stk_go_heap_read (candidate->target->heap, stk_session_get_time (self->session));
      end_target (candidate, STK_TIME_OPEN);
    }
}

static void
go_prepare (StkSource *source, StkLaunch *launch)
{
  ((GoSource *) source)->has_seen_go = stk_go_is_program (stk_launch_get_executable (launch));
}

/* Under --system the processes are strangers', and get no signal. */
static StkSource *
go_create (StkSession *session, GError **error)
{
  const StkRecordOptions *options = stk_session_get_options (session);
  GoSource *self;

  if (options->system)
    return NULL;

  self = g_new0 (GoSource, 1);
  self->parent = (StkSource){ &stk_go_source_class, -1, START_UP_INTERVAL };
  self->session = session;
  self->options = options;
  self->tasks = stk_session_get_tasks (session);
  self->period_ns = MAX (STK_SECOND / options->frequency_hz, MIN_PERIOD);
  stk_id_map_init (&self->files);
  self->programs = g_hash_table_new_full (NULL, NULL, NULL, (GDestroyNotify) stk_go_program_free);
  self->candidates = g_hash_table_new_full (NULL, NULL, NULL, g_free);
  self->workers = stk_go_workers_new ();
  return &self->parent;
}

static void
go_free (StkSource *source)
{
  GoSource *self = (GoSource *) source;

  go_finish (source);
  g_hash_table_unref (self->candidates);
  stk_go_workers_free (self->workers);
  g_hash_table_unref (self->programs);
  stk_id_map_clear (&self->files);
  g_free (self);
}

const StkSourceClass stk_go_source_class = {
  .create = go_create,
  .prepare = go_prepare,
  .drain = go_drain,
  .flush = go_flush,
  .finish = go_finish,
  .free = go_free,
};
