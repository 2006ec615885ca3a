/* Each lock with its waiters beside its holders, and the waits that never ended. */
#include "config.h"

#include <glib/gi18n.h>

#include "analysis/locks/locks.h"
#include "analysis/query/names.h"
#include "analysis/query/own-code.h"
#include "analysis/query/units.h"
#include "cli/report.h"

#define TEXT_LIMIT 15
#define N_DETAILED_LOCKS 3
#define MAX_SITE_LINES 5
#define MAX_COMPARED_NAMES 1000

static void
add_sites (const StkReport *report, const char *key, const GArray *sites, gboolean has_counts)
{
  stk_data_begin_list (report->data, key);
  for (guint i = 0; i < sites->len; i++)
    {
      const StkLockSite *site = &g_array_index (sites, StkLockSite, i);

      stk_data_begin_object (report->data, NULL);
      stk_data_add_function (report->data, report->profile, site->function);
      if (has_counts)
        stk_data_add_integer (report->data, "count", site->count);
      stk_data_add_integer (report->data, "wait_ns", site->wait_ns);
      stk_data_add_stack (report->data, "stack", report->profile, site->stack);
      stk_data_end (report->data);
    }
  stk_data_end (report->data);
}

static const char *
get_top_site (const StkProfile *profile, const GArray *sites)
{
  return sites->len > 0
             ? stk_function_get_name (profile, g_array_index (sites, StkLockSite, 0).function)
             : "";
}

static void
add_lock (const StkReport *report, const StkLockCost *cost)
{
  const StkProfile *profile = report->profile;
  const StkLock *lock = &profile->locks[cost->lock];
  g_autofree char *address = g_strdup_printf ("0x%" G_GINT64_MODIFIER "x", lock->address);
  StkData *data = report->data;

  stk_data_begin_object (data, NULL);
  stk_data_add_text (data, "lock", cost->name);
  stk_data_add_text (data, "type", stk_lock_type_get_name (lock->type));
  stk_data_add_text (data, "event", stk_wait_event_get_name (cost->event));
  stk_data_add_integer (data, "count", cost->count);
  stk_data_add_integer (data, "wait_ns", cost->wait_ns);
  stk_data_add_integer (data, "max_ns", cost->max_ns);
  stk_data_add_integer (data, "pid", profile->processes[lock->process].pid);
  stk_data_add_text (data, "address", address);
  stk_data_add_text (data, "top_caller", get_top_site (profile, cost->callers));
  stk_data_add_text (data, "top_holder", get_top_site (profile, cost->holders));
  add_sites (report, "callers", cost->callers, TRUE);
  add_sites (report, "holders", cost->holders, FALSE);
  stk_data_add_histogram (data, "waits_ns", &cost->waits);
  stk_data_end (data);
}

static void
add_locks (const StkReport *report, const StkLockReport *locks)
{
  StkData *data = report->data;

  stk_data_add_integer (data, "count", locks->count);
  stk_data_add_integer (data, "wait_ns", locks->wait_ns);
  stk_data_begin_table (data, "rows",
                        "lock,type,event,count,wait_ns,max_ns,pid,address,top_caller,top_holder");
  for (guint i = 0; i < stk_report_limit (report, locks->locks->len, 0); i++)
    add_lock (report, locks->locks->pdata[i]);
  stk_data_end (data);

  stk_data_add_integer (data, "deadlocks", locks->n_cycles);
  stk_data_begin_list (data, "open_waits");
  for (guint i = 0; i < locks->open_waits->len; i++)
    {
      const StkOpenWait *wait = &g_array_index (locks->open_waits, StkOpenWait, i);
      g_autofree char *lock = stk_lock_describe (report->profile, wait->lock);

      stk_data_begin_object (data, NULL);
      stk_report_add_thread (report, wait->thread);
      stk_data_add_text (data, "lock", lock);
      stk_data_add_function (data, report->profile, wait->function);
      stk_data_add_integer (data, "holder", report->profile->threads[wait->holder].tid);
      stk_data_add_integer (data, "wait_ns", wait->waited_ns);
      stk_data_add_integer (data, "deadlock", wait->cycle);
      stk_data_add_stack (data, "stack", report->profile, wait->stack);
      stk_data_end (data);
    }
  stk_data_end (data);
}

void
stk_print_open_waits (FILE *stream, const StkLockReport *locks)
{
  for (guint i = 0; i < locks->open_waits->len; i++)
    {
      const StkOpenWait *wait = &g_array_index (locks->open_waits, StkOpenWait, i);
      g_autofree char *text = stk_open_wait_describe (locks->profile, wait);
      g_autofree char *time = stk_format_value (wait->waited_ns, STK_UNIT_NANOSECONDS);

      if (i == 0 || wait->cycle != wait[-1].cycle)
        {
          fputc ('\n', stream);
          stk_print_wrapped (stream, wait->cycle != 0 ? STK_STYLE_BAD : STK_STYLE_BOLD, 0,
                             wait->cycle != 0 ? _ ("Deadlock: a cycle of waits")
                                              : _ ("Still Waiting at the End"));
        }
      fprintf (stream, "  %s (%s)\n", text, time);
    }
}

static char *
describe_kind (const StkProfile *profile, const StkLockCost *cost)
{
  const char *kind = stk_lock_get_kind (profile, cost->lock);
  StkLockType type = profile->locks[cost->lock].type;

  if (cost->event == STK_WAIT_SLEEP_SHARED && !cost->is_idle)
    return g_strdup_printf (_ ("%s, to read"), kind);
  if (cost->event == STK_WAIT_SPIN && type != STK_LOCK_SPINLOCK)
    return g_strdup_printf (_ ("%s, spinning"), kind);
  return type == STK_LOCK_RWLOCK ? g_strdup_printf (_ ("%s, to write"), kind) : g_strdup (kind);
}

/* Locks that one place created share a name, and their addresses tell them apart. */
static char *
name_apart (const StkProfile *profile, StkLockCost **costs, guint n_costs, guint index)
{
  for (guint i = 0; i < n_costs; i++)
    if (costs[i]->lock != costs[index]->lock && g_str_equal (costs[i]->name, costs[index]->name))
      return g_strdup_printf ("%s (0x%" G_GINT64_MODIFIER "x)", costs[index]->name,
                              profile->locks[costs[index]->lock].address);
  return g_strdup (costs[index]->name);
}

static void
print_table (const StkReport *report, StkLockCost **costs, guint n_costs, gint64 total_ns)
{
  static const StkSheetColumn columns[] = {
    { N_ ("Waited") },
    { NULL, STK_SHEET_TEXT, STK_STYLE_ACCENT },
    { N_ ("Waits") },
    { N_ ("Longest") },
    { N_ ("Lock"), STK_SHEET_TEXT },
    { N_ ("Kind"), STK_SHEET_TEXT, STK_STYLE_DIM },
    { N_ ("Mostly In"), STK_SHEET_NAME },
    { N_ ("Mostly Held By"), STK_SHEET_NAME },
  };
  g_autoptr (StkSheet) sheet = stk_sheet_new (columns, G_N_ELEMENTS (columns));
  guint n_rows = stk_report_limit (report, n_costs, TEXT_LIMIT);

  for (guint i = 0; i < n_rows; i++)
    {
      stk_sheet_add_value (sheet, costs[i]->wait_ns, STK_UNIT_NANOSECONDS);
      stk_sheet_add_bar (sheet, costs[i]->wait_ns, total_ns);
      stk_sheet_add_value (sheet, costs[i]->count, STK_UNIT_COUNT);
      stk_sheet_add_value (sheet, costs[i]->max_ns, STK_UNIT_NANOSECONDS);
      stk_sheet_take (sheet,
                      name_apart (report->profile, costs, MIN (n_rows, MAX_COMPARED_NAMES), i));
      stk_sheet_take (sheet, describe_kind (report->profile, costs[i]));
      stk_sheet_add (sheet, get_top_site (report->profile, costs[i]->callers));
      stk_sheet_add (sheet, get_top_site (report->profile, costs[i]->holders));
    }
  stk_sheet_print (sheet);
  stk_report_print_rest (n_rows, n_costs);
}

static void
print_sites (const StkProfile *profile, const char *title, const GArray *sites, gint64 total_ns)
{
  const StkSheetColumn columns[] = {
    { N_ ("Time") },
    { NULL },
    { N_ ("Waits") },
    { title, STK_SHEET_NAME },
    { NULL, STK_SHEET_NAME, STK_STYLE_DIM },
  };
  g_autoptr (StkSheet) sheet = stk_sheet_new (columns, G_N_ELEMENTS (columns));

  for (guint i = 0; i < MIN (sites->len, MAX_SITE_LINES); i++)
    {
      const StkLockSite *site = &g_array_index (sites, StkLockSite, i);

      stk_sheet_add_value (sheet, site->wait_ns, STK_UNIT_NANOSECONDS);
      stk_sheet_add_percent (sheet, site->wait_ns, total_ns);
      stk_sheet_add_value (sheet, site->count, STK_UNIT_COUNT);
      stk_sheet_add (sheet, stk_function_get_name (profile, site->function));
      stk_sheet_take (sheet,
                      stk_location_describe (
                          profile, stk_stack_find_location (profile, site->stack, site->function)));
    }
  stk_sheet_print (sheet);
  if (sites->len > 0)
    putchar ('\n');
}

static void
print_locks (const StkReport *report, const StkLockReport *locks)
{
  StkLockCost **costs = (StkLockCost **) locks->locks->pdata;
  guint n_contended = 0;

  while (n_contended < locks->locks->len && !costs[n_contended]->is_idle)
    n_contended++;

  stk_print_line (STK_STYLE_BOLD, "%s", _ ("Locks"));
  stk_report_print_selection (report);
  if (n_contended == 0)
    printf ("  %s\n", _ ("No thread had to wait for a lock."));
  print_table (report, costs, n_contended, locks->wait_ns);
  stk_print_open_waits (stdout, locks);

  for (guint i = 0; i < stk_report_limit (report, n_contended, N_DETAILED_LOCKS); i++)
    {
      g_autofree char *kind = describe_kind (report->profile, costs[i]);
      g_autofree char *name =
          name_apart (report->profile, costs, MIN (n_contended, MAX_COMPARED_NAMES), i);
      g_autofree char *title = g_strdup_printf ("%s: %s", name, kind);

      stk_print_heading (title);
      print_sites (report->profile, N_ ("Waiter"), costs[i]->callers, costs[i]->wait_ns);
      print_sites (report->profile, N_ ("Holder"), costs[i]->holders, costs[i]->wait_ns);
      stk_print_histogram (&costs[i]->waits, STK_UNIT_NANOSECONDS);
    }

  if (n_contended == locks->locks->len)
    return;
  stk_print_heading (_ ("Idle Waits, Which Are Not Contention"));
  print_table (report, costs + n_contended, locks->locks->len - n_contended, 0);
}

gboolean
stk_report_locks (const StkReport *self, GError **error)
{
  g_autoptr (StkLockReport) locks =
      stk_lock_report_new (self->profile, self->selection, NULL, error);

  if (locks != NULL)
    (self->data != NULL ? add_locks : print_locks) (self, locks);
  return locks != NULL;
}
