#include "config.h"

#include "analysis/findings/causes.h"

#include <glib/gi18n.h>

#include "analysis/metrics/heap-index.h"
#include "analysis/query/names.h"
#include "analysis/query/units.h"
#include "analysis/timeline/processes.h"

/* Shares of the culprit's delay. */
#define MAIN 0.4
#define NOTABLE 0.15

#define MIN_ITEMS 10
#define MAX_ROUND_TRIP_NS 50000000
#define MIN_CALLS 1000
#define MAX_TINY_BYTES 512
#define MIN_BLOCKS 1000
/* Clearing a page and mapping it takes at least this long. */
#define PAGE_FAULT_NS 500
#define COMMAND_COLUMNS 50

static double
get_allocator_share (const StkFacts *facts)
{
  return facts->activities[STK_ACTIVITY_ALLOCATING] + facts->activities[STK_ACTIVITY_FREEING];
}

static double
get_traffic_share (const StkFacts *facts)
{
  return facts->activities[STK_ACTIVITY_READING] + facts->activities[STK_ACTIVITY_WRITING];
}

static char *
format_share (double share)
{
  return stk_format_percent (stk_round (100 * MIN (share, 1)), 100);
}

static gboolean
explain_children (const StkCase *self, StkFinding *finding)
{
  const StkProfile *profile = self->finder->profile;
  const StkFacts *facts = self->facts;
  const StkLaneWait *longest = facts->stalls[STK_STALL_CHILD].longest;
  StkProcessId child = longest != NULL ? profile->threads[longest->waker].process : 0;
  g_autofree char *count = stk_format_value (facts->n_children, STK_UNIT_COUNT);
  g_autofree char *command =
      stk_text_ellipsize (stk_process_get_command (profile, child), COMMAND_COLUMNS);

  if (facts->stalls[STK_STALL_CHILD].share + facts->activities[STK_ACTIVITY_STARTING_PROCESSES]
          < MAIN
      || child == 0)
    return FALSE;
  if (facts->n_children < MIN_ITEMS)
    {
      stk_finding_say (finding, _ ("That was for the command “%s”."), command);
      return TRUE;
    }
  stk_finding_say (finding, _ ("It ran %s processes, such as “%s”."), count, command);
  stk_finding_advise (finding, "process-per-item",
                      _ ("Give one process many items, or do the work in this one."));
  return TRUE;
}

static gboolean
explain_round_trips (const StkCase *self, StkFinding *finding)
{
  const StkStallSum *replies = &self->facts->stalls[STK_STALL_REPLY];
  g_autofree char *count = stk_format_estimate (replies->count, STK_UNIT_COUNT);
  g_autofree char *mean =
      stk_format_value (replies->wait_ns / MAX (replies->count, 1), STK_UNIT_NANOSECONDS);

  if (replies->count < 2 * MIN_ITEMS || replies->wait_ns / replies->count > MAX_ROUND_TRIP_NS
      || replies->share < NOTABLE
      || MAX (replies->share + self->facts->stalls[STK_STALL_LOCK].share,
              get_traffic_share (self->facts))
             < MAIN)
    return FALSE;
  stk_finding_say (finding, _ ("It made about %s round trips of %s each."), count, mean);
  stk_finding_advise (finding, "round-trips",
                      _ ("Ask for many items in one request, or keep the answers."));
  return TRUE;
}

static gboolean
explain_syncs (const StkCase *self, StkFinding *finding)
{
  g_autofree char *share = format_share (self->facts->activities[STK_ACTIVITY_SYNCING]);
  gint64 n_waits = self->facts->stalls[STK_STALL_DISK].count;
  g_autofree char *count = stk_format_estimate (n_waits, STK_UNIT_COUNT);

  if (self->facts->activities[STK_ACTIVITY_SYNCING] < MAIN)
    return FALSE;
  stk_finding_say (finding, _ ("Syncing files took %s of its time."), share);
  if (n_waits >= MIN_ITEMS)
    stk_finding_advise (finding, "syncs", _ ("Write many records, then sync once."));
  return TRUE;
}

static gboolean
explain_blocked_loop (const StkCase *self, StkFinding *finding)
{
  if (self->facts->waiting < MAIN || self->facts->in_event_loop < 0.5)
    return FALSE;
  stk_finding_say (finding, _ ("It blocks the event loop, so no other task runs meanwhile."));
  stk_finding_advise (finding, "blocked-event-loop",
                      _ ("Use the asynchronous call, or make this one in another thread."));
  return TRUE;
}

static gboolean
explain_sleep (const StkCase *self, StkFinding *finding)
{
  const StkStallSum *naps = &self->facts->stalls[STK_STALL_TIMER];
  g_autofree char *count = stk_format_estimate (naps->count, STK_UNIT_COUNT);

  if (naps->share < MAIN)
    return FALSE;
  /* Without perf, sleeps that follow closely are seen as one. */
  if (naps->count > 1 && naps->uncounted_ns < naps->wait_ns / 2)
    stk_finding_say (finding, _ ("It paused at least %s times."), count);
  stk_finding_advise (
      finding, "sleep",
      _ ("Wait for the event itself rather than for a fixed time, or let other work "
         "go on meanwhile."));
  return TRUE;
}

static gboolean
explain_tiny_calls (const StkCase *self, StkFinding *finding)
{
  const double *shares = self->facts->activities;
  gboolean reads = shares[STK_ACTIVITY_READING] > shares[STK_ACTIVITY_WRITING];
  StkActivity activity = reads ? STK_ACTIVITY_READING : STK_ACTIVITY_WRITING;
  g_autofree char *count = NULL, *size = NULL;
  gint64 n_calls, n_bytes;

  if (shares[activity] < MAIN || self->facts->waiting > MAIN)
    return FALSE;
  n_calls = stk_facts_count (self->finder, self->culprit, self->facts->process, activity,
                             reads ? STK_COUNTER_READ_CALLS : STK_COUNTER_WRITE_CALLS);
  n_bytes = stk_facts_count (self->finder, self->culprit, self->facts->process, activity,
                             reads ? STK_COUNTER_READ : STK_COUNTER_WRITTEN);
  if (n_calls < MIN_CALLS || n_bytes / n_calls > MAX_TINY_BYTES)
    return FALSE;

  count = stk_format_estimate (n_calls, STK_UNIT_COUNT);
  size = stk_format_value (stk_round (stk_fraction (n_bytes, n_calls)), STK_UNIT_BYTES);
  stk_finding_say (finding,
                   reads ? _ ("It made about %s reads of %s each.")
                         : _ ("It made about %s writes of %s each."),
                   count, size);
  stk_finding_advise (finding, reads ? "tiny-reads" : "tiny-writes",
                      reads ? _ ("Read into a buffer, many kilobytes at a time.")
                            : _ ("Write through a buffer, and don't flush it after each item."));
  return TRUE;
}

static gboolean
explain_file_lookups (const StkCase *self, StkFinding *finding)
{
  g_autofree char *share = format_share (self->facts->activities[STK_ACTIVITY_LOOKING_UP_FILES]);
  g_autofree char *count = NULL;
  gint64 n_calls;

  if (self->facts->activities[STK_ACTIVITY_LOOKING_UP_FILES] < MAIN || self->facts->waiting > MAIN)
    return FALSE;
  n_calls = stk_facts_count (self->finder, self->culprit, self->facts->process,
                             STK_ACTIVITY_LOOKING_UP_FILES, STK_COUNTER_LOOKUPS);
  count = stk_format_estimate (n_calls, STK_UNIT_COUNT);
  if (n_calls >= MIN_CALLS)
    stk_finding_say (finding, _ ("It looked up files about %s times, with calls such as stat."),
                     count);
  else
    stk_finding_say (finding, _ ("Looking up, opening and closing files took %s of its time."),
                     share);
  stk_finding_advise (finding, "file-lookups",
                      _ ("Look each file up once, and keep the answer or the open file."));
  return TRUE;
}

static gboolean
explain_page_faults (const StkCase *self, StkFinding *finding)
{
  gint64 n_faults = stk_facts_count (self->finder, self->culprit, self->facts->process,
                                     STK_ACTIVITY_NONE, STK_COUNTER_PAGE_FAULTS);
  g_autofree char *count = stk_format_estimate (n_faults, STK_UNIT_COUNT);

  if (n_faults < MIN_CALLS
      || (double) n_faults * PAGE_FAULT_NS
             < NOTABLE * (double) stk_facts_weigh (self->finder, self->culprit, STK_METRIC_CPU))
    return FALSE;
  stk_finding_say (finding, _ ("It caused about %s page faults."), count);
  stk_finding_advise (
      finding, "page-faults",
      _ ("The kernel maps and clears each fresh page: reuse buffers, or make them smaller."));
  return TRUE;
}

/* The causes that show in the library functions alone. */
static gboolean
explain_activity (const StkCase *self, StkFinding *finding)
{
  static const struct
  {
    StkActivity activity;
    const char *cause;
    const char *fact;
    const char *advice;
  } causes[] = {
    { STK_ACTIVITY_EXCEPTIONS, "exceptions", N_ ("Throwing exceptions took %s of its time."),
      N_ ("Test for the common case, rather than throw and catch.") },
    { STK_ACTIVITY_BUILDING_REGEX, "regex",
      N_ ("Building regular expressions took %s of its time."),
      N_ ("Build each once, and keep it.") },
    { STK_ACTIVITY_STARTING_THREADS, "thread-per-item",
      N_ ("Starting threads took %s of its time."), N_ ("Keep a pool of threads.") },
    { STK_ACTIVITY_SEARCHING, "linear-search", N_ ("Linear search took %s of its time."),
      N_ ("Look items up by key, in a hash table or a tree.") },
    { STK_ACTIVITY_COLLECTING_GARBAGE, "garbage-collection",
      N_ ("Garbage collection took %s of its time."),
      N_ ("Make fewer or smaller objects here, or reuse them.") },
    { STK_ACTIVITY_COPYING, "copying", N_ ("Copying took %s of its time."),
      N_ ("Pass a reference, or change the data in place.") },
  };

  for (guint i = 0; i < G_N_ELEMENTS (causes); i++)
    {
      const double *shares = self->facts->activities;
      double share =
          shares[causes[i].activity]
          + (causes[i].activity == STK_ACTIVITY_COPYING ? shares[STK_ACTIVITY_DEEP_COPYING] : 0);
      g_autofree char *text = format_share (share);
      g_auto (GStrv) parts = NULL;

      if (share < MAIN)
        continue;
      parts = g_strsplit (_ (causes[i].fact), "%s", 2);
      stk_finding_say (finding, "%s%s%s", parts[0], text, parts[1] != NULL ? parts[1] : "");
      stk_finding_advise (finding, causes[i].cause, _ (causes[i].advice));
      return TRUE;
    }
  return FALSE;
}

static gint64
count_foreign_frees (const StkCase *self)
{
  const StkProfile *profile = self->finder->profile;
  gint64 count = 0;

  for (const StkFree *row = profile->frees; row < profile->frees + profile->n_frees; row++)
    {
      const StkAllocation *block = &profile->allocations[row->allocation];

      if (row->thread != block->thread && block->time_ns >= self->finder->from_ns
          && block->time_ns < self->finder->to_ns && self->culprit->stacks[block->stack])
        count += block->count;
    }
  return count;
}

static gint64
count_blocks (const StkCase *self)
{
  return stk_facts_weigh (self->finder, self->culprit, STK_METRIC_ALLOC_COUNT);
}

/* It adds to any other cause. */
static gboolean
explain_allocation (const StkCase *self, StkFinding *finding)
{
  const StkFacts *facts = self->facts;
  double share = get_allocator_share (facts);
  gboolean estimated = stk_heap_is_sampled (self->finder->profile);
  gboolean is_told = share + facts->activities[STK_ACTIVITY_COLLECTING_GARBAGE]
                         + facts->activities[STK_ACTIVITY_DEEP_COPYING]
                     >= NOTABLE;
  gint64 n_blocks = is_told ? count_blocks (self) : 0;
  g_autofree char *count = stk_finder_format_amount (n_blocks, STK_UNIT_COUNT, estimated);
  g_autofree char *text = format_share (share);

  if (finding->kind == STK_FINDING_CROSS_THREAD)
    {
      g_autofree char *foreign =
          stk_finder_format_amount (count_foreign_frees (self), STK_UNIT_COUNT, estimated);

      stk_finding_say (finding, _ ("It allocated %s blocks that another thread freed."), foreign);
      stk_finding_advise (finding, "cross-thread",
                          _ ("That is slow in most allocators: hand the blocks back for reuse."));
      return TRUE;
    }
  if (n_blocks >= MIN_BLOCKS && share >= NOTABLE)
    stk_finding_say (finding, _ ("Allocating and freeing %s blocks took %s of its time."), count,
                     text);
  else if (n_blocks >= MIN_BLOCKS)
    stk_finding_say (finding, _ ("It allocated %s blocks."), count);
  else if (share >= MAIN)
    stk_finding_say (finding, _ ("Allocating and freeing took %s of its time."), text);
  if (share >= MAIN && *finding->cause == '\0')
    stk_finding_advise (finding, "allocation",
                        _ ("Reuse the memory, or allocate for many items at a time."));
  return share >= MAIN;
}

/* So does this. */
static gboolean
explain_company (const StkCase *self, StkFinding *finding)
{
  gboolean is_straggler = self->facts->company == STK_COMPANY_STRAGGLER;

  if (self->facts->company == STK_COMPANY_USUAL || self->facts->waiting > MAIN
      || finding->kind == STK_FINDING_LOCK)
    return FALSE;
  stk_finding_say (
      finding, is_straggler
                   ? _ ("Its thread ran on alone after the others had run out of work.")
                   : _ ("It ran alone while other CPUs were idle, unlike the rest of the run."));
  if (*finding->cause == '\0')
    stk_finding_advise (finding, is_straggler ? "straggler" : "serial",
                        is_straggler
                            ? _ ("Split this task, or start it first.")
                            : _ ("Share this step among threads, or overlap it with the others."));
  return TRUE;
}

StkFindingKind
stk_case_get_kind (const StkCase *self)
{
  const StkFacts *facts = self->facts;
  gint64 n_blocks;

  if (facts->waiting >= MAIN)
    return STK_FINDING_WAIT;
  if (get_allocator_share (facts) < MAIN || (n_blocks = count_blocks (self)) < MIN_BLOCKS
      || facts->activities[STK_ACTIVITY_DEEP_COPYING] >= MAIN)
    return STK_FINDING_CPU;
  if (count_foreign_frees (self) > n_blocks / 2)
    return STK_FINDING_CROSS_THREAD;
  return stk_facts_weigh (self->finder, self->culprit, STK_METRIC_LEAKED_COUNT) < n_blocks / 2
             ? STK_FINDING_CHURN
             : STK_FINDING_CPU;
}

gboolean
stk_case_explain (const StkCase *self, StkFinding *finding)
{
  static gboolean (*const causes[]) (const StkCase *self, StkFinding *finding) = {
    explain_children,   explain_round_trips,  explain_syncs,    explain_sleep,
    explain_tiny_calls, explain_file_lookups, explain_activity, explain_page_faults,
  };
  gboolean is_explained = FALSE;

  for (guint i = 0; i < G_N_ELEMENTS (causes) && !is_explained; i++)
    is_explained = causes[i](self, finding);
  is_explained |= explain_blocked_loop (self, finding);
  is_explained |= explain_allocation (self, finding);
  is_explained |= explain_company (self, finding);
  return is_explained;
}
