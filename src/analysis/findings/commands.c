#include "config.h"

#include "analysis/findings/commands.h"

#include <glib/gi18n.h>

#include "analysis/findings/roles.h"
#include "analysis/query/groups.h"
#include "analysis/query/names.h"
#include "analysis/query/units.h"
#include "analysis/timeline/processes.h"

#define COMMAND_COLUMNS 60
#define MIN_SHARE 0.15
#define MIN_RUNS 10
#define MAX_BRIEF_NS 100000000
#define MAX_SERIAL_JOBS 1.2 /* at a time, on average */
#define MAX_BUSY_SHARE 0.67 /* of the CPUs */

/* A process with its descendants. */
typedef struct
{
  gint64 value;
  gint64 asleep;
  guint n_started;
  StkProcessId owner; /* the nearest script or build tool above it */
} Job;

/* The runs of one program by one script or build. */
typedef struct
{
  StkProcessId owner;
  StkStringId program;
  StkProcessId heaviest;
  guint count;
  gint64 value;
} Runs;

typedef struct
{
  StkFinder *finder;
  const StkProfile *profile;
  const StkDelays *delays;
  const guint8 *roles;
  Job *jobs;
  const StkProcessReport *page;
} Search;

/* A subshell has its parent's command line, and `sh -c` is only a means to run something. */
static gboolean
is_owner (const Search *self, StkProcessId id)
{
  const StkProcess *process = &self->profile->processes[id];
  g_autofree char *script = stk_process_dup_script (self->profile, id);

  if (self->roles[id] != STK_ROLE_DRIVER)
    return FALSE;
  if (self->jobs[id].owner == 0)
    return TRUE;
  return script != NULL
             ? process->command_line != self->profile->processes[process->parent].command_line
             : stk_process_is_build_tool (self->profile, id);
}

static Job *
sum_jobs (Search *self)
{
  const StkProfile *profile = self->profile;
  g_autofree guint8 *owns = g_new0 (guint8, profile->n_processes);
  Job *jobs = self->jobs = g_new0 (Job, profile->n_processes);

  for (StkProcessId id = 1; id < profile->n_processes; id++)
    {
      StkProcessId parent = profile->processes[id].parent < id ? profile->processes[id].parent : 0;

      jobs[id].owner = owns[parent] ? parent : jobs[parent].owner;
      owns[id] = is_owner (self, id);
    }
  for (StkProcessId id = profile->n_processes - 1; id > 0; id--)
    {
      Job *parent = &jobs[profile->processes[id].parent < id ? profile->processes[id].parent : 0];

      stk_accumulate (&jobs[id].value, self->delays->of_process[id].value);
      stk_accumulate (&jobs[id].asleep, self->delays->of_process[id].asleep);
      stk_accumulate (&parent->value, jobs[id].value);
      stk_accumulate (&parent->asleep, jobs[id].asleep);
      parent->n_started += jobs[id].n_started + 1;
    }
  return jobs;
}

/* Whether an owner ran it directly, or through nothing but shells. */
static gboolean
is_job (const Search *self, StkProcessId id)
{
  StkProcessId parent = self->profile->processes[id].parent;

  if (self->jobs[id].owner == 0
      || (stk_process_is_shell (self->profile, id) && !is_owner (self, id)))
    return FALSE;
  while (parent > self->jobs[id].owner && stk_process_is_shell (self->profile, parent))
    parent = self->profile->processes[parent].parent < parent
                 ? self->profile->processes[parent].parent
                 : 0;
  return parent == self->jobs[id].owner;
}

static char *
dup_name (const Search *self, StkProcessId id)
{
  char *script = stk_process_dup_script (self->profile, id);

  return script != NULL
             ? script
             : stk_text_ellipsize (stk_process_get_command (self->profile, id), COMMAND_COLUMNS);
}

static gint64
look_up_total (const Search *self, StkProcessId id)
{
  for (guint i = 0; i < self->page->tree->len; i++)
    if (g_array_index (self->page->tree, StkProcessCost, i).process == id)
      return g_array_index (self->page->tree, StkProcessCost, i).total;
  return 0;
}

/* It takes @name. The figure is that of @process on the page of processes. */
static StkFinding *
add_finding (
    const Search *self, StkFindingKind kind, StkProcessId process, char *name, gint64 value)
{
  StkFinding *finding = stk_finder_add_with_proof (
      self->finder, kind,
      stk_selection_copy_for_metric (self->finder->selection, STK_METRIC_CRITICAL), 0, FALSE);
  g_autofree char *subject = dup_name (self, process);
  g_autofree char *time = NULL, *share = NULL;

  g_free (finding->name);
  finding->name = name != NULL ? name : g_strdup (subject);
  finding->process = process;
  finding->cost = look_up_total (self, process);
  finding->unit = STK_UNIT_NANOSECONDS;
  finding->severity = MIN (stk_fraction (value, self->delays->total), 0.98);
  finding->gain_ns = stk_round (finding->severity * (double) self->page->total);

  time = stk_format_value (finding->cost, STK_UNIT_NANOSECONDS);
  share = stk_format_percent (finding->cost, self->page->total);
  stk_finding_say (finding, _ ("“%s” took %s, %s of the critical path."), subject, time, share);
  return finding;
}

static void
tell_sleep (const Search *self, StkProcessId process, gint64 asleep)
{
  StkFinding *finding = add_finding (self, STK_FINDING_WAIT, process, NULL, asleep);
  g_autofree char *time = stk_format_value (asleep, STK_UNIT_NANOSECONDS);

  stk_finding_say (finding, _ ("It slept for %s of that."), time);
  stk_finding_advise (
      finding, "sleep",
      _ ("Wait for the event itself rather than for a fixed time, or let other work "
         "go on meanwhile."));
}

static gint64
sum_cpu_below (const Search *self, StkProcessId id)
{
  const StkProcessCost *rows = (const StkProcessCost *) self->page->tree->data;
  guint n_rows = self->page->tree->len, top = 0;
  gint64 cpu_ns = 0;

  while (top < n_rows && rows[top].process != id)
    top++;
  for (guint i = top + 1; i < n_rows && rows[i].depth > rows[top].depth; i++)
    stk_accumulate (&cpu_ns, rows[i].cpu_ns);
  return cpu_ns;
}

/* Whether they took turns though there was room for two. Process ids ascend with their starts. */
static gboolean
were_serial (const Search *self, const Runs *runs)
{
  gint64 reach_ns = 0, sum_ns = 0, covered_ns = 0;

  for (StkProcessId id = 1; id < self->profile->n_processes; id++)
    if (self->jobs[id].owner == runs->owner && is_job (self, id))
      {
        gint64 start_ns = self->profile->processes[id].start_ns,
               end_ns = stk_process_get_end (self->profile, id);

        stk_accumulate (&sum_ns, stk_subtract (end_ns, start_ns));
        stk_accumulate (&covered_ns, MAX (stk_subtract (end_ns, MAX (start_ns, reach_ns)), 0));
        reach_ns = MAX (reach_ns, end_ns);
      }
  return stk_fraction (sum_ns, covered_ns) < MAX_SERIAL_JOBS
         && MAX (stk_fraction (sum_cpu_below (self, runs->owner), covered_ns), 1)
                <= MAX_BUSY_SHARE * stk_profile_get_usable_cpus (self->profile);
}

static void
tell_brief_runs (const Search *self, const Runs *runs)
{
  const Job *owner = &self->jobs[runs->owner];
  const char *program = self->profile->strings[runs->program];
  g_autofree char *script = dup_name (self, runs->owner);
  g_autofree char *count = stk_format_value (runs->count, STK_UNIT_COUNT);
  g_autofree char *started = stk_format_value (owner->n_started, STK_UNIT_COUNT);
  StkFinding *finding = add_finding (self, STK_FINDING_CPU, runs->owner,
                                     g_strdup_printf ("%s (%s)", program, script), owner->value);

  stk_finding_say (finding, _ ("It started %s processes, and “%s” alone %s times."), started,
                   program, count);
  stk_finding_advise (finding, "process-per-item",
                      _ ("Give one process all the items, or use the shell's own commands."));
}

static void
tell_runs (const Search *self, const Runs *runs)
{
  const char *program = self->profile->strings[runs->program];
  g_autofree char *count = stk_format_value (runs->count, STK_UNIT_COUNT);
  g_autofree char *longest = dup_name (self, runs->heaviest);
  g_autofree char *time = NULL, *share = NULL;
  StkFinding *finding =
      add_finding (self, STK_FINDING_CPU, runs->heaviest, g_strdup (program), runs->value);

  finding->cost = 0;
  for (guint i = 0; i < self->page->tree->len; i++)
    {
      const StkProcessCost *row = &g_array_index (self->page->tree, StkProcessCost, i);

      if (self->jobs[row->process].owner == runs->owner && is_job (self, row->process)
          && self->profile->processes[row->process].name == runs->program)
        stk_accumulate (&finding->cost, row->total);
    }
  time = stk_format_value (finding->cost, STK_UNIT_NANOSECONDS);
  share = stk_format_percent (finding->cost, self->page->total);
  g_clear_pointer (&finding->text, g_free);
  stk_finding_say (finding,
                   _ ("%s runs of “%s” took %s, %s of the critical path. The longest was “%s”."),
                   count, program, time, share, longest);
  if (were_serial (self, runs))
    stk_finding_advise (
        finding, "serial",
        _ ("They ran one at a time while other CPUs were idle: run several at once."));
}

/* The program whose runs, at or below @top, have most of its delay; or 0. */
static StkStringId
find_main_program (const Search *self, StkProcessId top)
{
  const StkProfile *profile = self->profile;
  g_autofree guint8 *is_below = g_new0 (guint8, profile->n_processes);
  g_autofree gint64 *of_name = g_new0 (gint64, profile->n_strings);

  for (StkProcessId id = top; id < profile->n_processes; id++)
    {
      const StkProcess *process = &profile->processes[id];

      is_below[id] = id == top || (process->parent < id && is_below[process->parent]);
      if (is_below[id])
        stk_accumulate (&of_name[process->name], self->delays->of_process[id].value);
      if (of_name[process->name] > self->jobs[top].value / 2)
        return process->name;
    }
  return 0;
}

static void
tell_job (const Search *self, StkProcessId id)
{
  const Job *job = &self->jobs[id];
  StkStringId inner;
  StkFinding *finding;

  if (job->asleep > job->value / 2)
    {
      tell_sleep (self, id, job->asleep);
      return;
    }

  inner = find_main_program (self, id);
  finding = add_finding (self, STK_FINDING_CPU, id, NULL, job->value);
  if (inner != 0 && inner != self->profile->processes[id].name)
    stk_finding_say (finding, _ ("Most of that was in “%s”."), self->profile->strings[inner]);
}

static int
compare_runs (gconstpointer a, gconstpointer b)
{
  return STK_COMPARE (((const Runs *) b)->value, ((const Runs *) a)->value);
}

static GArray *
list_runs (const Search *self)
{
  g_auto (StkGroups) groups = stk_groups_new (sizeof (Runs), offsetof (Runs, heaviest));

  for (StkProcessId id = 1; id < self->profile->n_processes; id++)
    if (is_job (self, id) && !is_owner (self, id))
      {
        Runs *runs = stk_groups_get (
            &groups, &(Runs){ self->jobs[id].owner, self->profile->processes[id].name });

        if (runs->count++ == 0 || self->jobs[id].value > self->jobs[runs->heaviest].value)
          runs->heaviest = id;
        stk_accumulate (&runs->value, self->jobs[id].value);
      }
  return stk_groups_finish (&groups, compare_runs);
}

/* Returns the owner if the finding is about all that it did. */
static StkProcessId
examine (const Search *self, const Runs *runs)
{
  const Job *owner = &self->jobs[runs->owner], *heaviest = &self->jobs[runs->heaviest];
  gboolean is_script = stk_process_is_shell (self->profile, runs->owner);
  gint64 least = stk_round (MIN_SHARE * (double) self->delays->total);

  if (is_script && heaviest->asleep > heaviest->value / 2 && owner->asleep >= least)
    tell_sleep (self, runs->owner, owner->asleep);
  else if (heaviest->value > runs->value / 3 && heaviest->value >= least)
    {
      tell_job (self, runs->heaviest);
      return 0;
    }
  else if (is_script && runs->count >= MIN_RUNS && runs->value / runs->count < MAX_BRIEF_NS
           && owner->value >= least)
    tell_brief_runs (self, runs);
  else if (runs->count > 1 && runs->value >= least)
    tell_runs (self, runs);
  else
    return 0;
  return runs->owner;
}

void
stk_find_slow_commands (StkFinder *finder, const StkDelays *delays)
{
  const StkProfile *profile = finder->profile;
  Search self = { finder, profile, delays, stk_process_roles_get (profile) };
  g_autofree Job *jobs = sum_jobs (&self);
  g_autofree guint8 *is_told = g_new0 (guint8, profile->n_processes);
  g_autoptr (StkSelection) selection =
      stk_selection_copy_for_metric (finder->selection, STK_METRIC_CRITICAL);
  g_autoptr (StkProcessReport) page = NULL;
  g_autoptr (GArray) all = NULL;

  if (jobs[0].value < MAX (stk_round (MIN_SHARE * (double) delays->total), STK_MIN_GAIN_NS)
      || (self.page = page = stk_process_report_new (profile, selection, finder->cancellable, NULL))
             == NULL)
    return;

  all = list_runs (&self);
  for (guint i = 0; i < MIN (all->len, STK_MAX_FINDINGS_OF_A_KIND); i++)
    if (!is_told[g_array_index (all, Runs, i).owner])
      {
        is_told[examine (&self, &g_array_index (all, Runs, i))] = TRUE;
        is_told[0] = FALSE;
      }

  /* A shell may compute by itself. */
  for (StkProcessId id = 1; id < profile->n_processes; id++)
    if (!is_told[id] && delays->of_process[id].value > MAX (delays->total / 3, STK_MIN_GAIN_NS)
        && self.roles[id] == STK_ROLE_DRIVER)
      stk_finding_say (add_finding (&self, STK_FINDING_CPU, id, NULL, delays->of_process[id].value),
                       _ ("Much of that was its own work, not that of commands that it ran."));
}
