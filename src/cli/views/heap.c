/* The heap: what was not freed, what filled it, and what allocated most. */
#include "config.h"

#include <glib/gi18n.h>

#include "analysis/heap/account.h"
#include "analysis/heap/leak-check.h"
#include "analysis/query/units.h"
#include "cli/views/views.h"

#define TEXT_LIMIT 10
#define CHART_COLUMNS 48
#define DATA_BINS 100

static void
add_size_point (StkData *data, const char *name, const StkSizePoint *point)
{
  stk_data_begin_object (data, name);
  stk_data_add_integer (data, "time_ns", point->time_ns);
  stk_data_add_integer (data, "resident_bytes", point->total);
  for (StkSizePart part = 0; part < STK_N_SIZE_PARTS; part++)
    stk_data_add_integer (data, stk_size_part_get_name (part), point->bytes[part]);
  stk_data_end (data);
}

static void
add_account (const StkReport *report)
{
  g_autoptr (StkSizeAccount) account = stk_size_account_new (report->profile, report->selection);

  if (account == NULL)
    return;
  stk_data_begin_object (report->data, "size");
  stk_data_add_integer (report->data, "pid", report->profile->processes[account->process].pid);
  add_size_point (report->data, "highest", &account->highest);
  stk_data_begin_list (report->data, "points");
  for (guint i = 0; i < account->points->len; i++)
    add_size_point (report->data, NULL, &g_array_index (account->points, StkSizePoint, i));
  stk_data_end (report->data);
  stk_data_end (report->data);
}

static void
print_account (const StkReport *report)
{
  g_autoptr (StkSizeAccount) account = stk_size_account_new (report->profile, report->selection);
  const StkProfile *profile = report->profile;
  g_autofree char *total = NULL;
  g_autofree char *title = NULL;
  const StkSizePoint *last;

  if (account == NULL || account->highest.total <= 0)
    return;

  last = &g_array_index (account->points, StkSizePoint, account->points->len - 1);
  last -= last->total == 0;
  total = stk_format_value (account->highest.total, STK_UNIT_BYTES);
  title = g_strdup_printf (_ ("Size of “%s”, at Most %s"),
                           profile->strings[profile->processes[account->process].name], total);
  stk_print_heading (title);
  printf ("  %10s  %10s\n", _ ("Largest"), _ ("At the End"));
  for (StkSizePart part = 0; part < STK_N_SIZE_PARTS; part++)
    {
      g_autofree char *then = stk_format_value (account->highest.bytes[part], STK_UNIT_BYTES);
      g_autofree char *now = stk_format_value (last->bytes[part], STK_UNIT_BYTES);

      if (account->has_heap || part > STK_PART_FREE_HEAP)
        printf ("  %10s  %10s  %s\n", then, now, stk_size_part_get_title (part));
    }
}

static void
add_heap (const StkReport *report, const StkHeapReport *heap, const StkHeapChart *chart)
{
  StkTableRows total = { &stk_site_table, &heap->total, 1, .profile = heap->profile };
  StkData *data = report->data;

  stk_data_add_boolean (data, "estimated", heap->estimated);
  stk_data_add_cells (
      data, total, 0,
      "alloc_bytes,alloc_count,peak_bytes,leaked_bytes,leaked_count,temporary_count,growth_bytes,"
      "lost_bytes,lost_count,resident_bytes");
  stk_data_add_text (data, "leak_check", stk_leak_check_get_name (heap->profile));
  stk_data_add_main_table (data, "rows",
                           stk_report_limit_rows (report, stk_site_rows (heap, heap->sites)));

  add_account (report);
  stk_data_add_histogram (data, "sizes", &heap->sizes);
  stk_data_add_histogram (data, "lifetimes_ns", &heap->lifetimes);
  stk_data_begin_object (data, "live");
  stk_data_add_integer (data, "from_ns", chart->from_ns);
  stk_data_add_integer (data, "to_ns", chart->to_ns);
  stk_data_begin_list (data, "bytes");
  for (guint bin = 0; bin < chart->n_bins && report->profile->n_allocations > 0; bin++)
    stk_data_add_integer (data, NULL, chart->bytes[bin]);
  stk_data_end (data);
  stk_data_end (data);
}

static void
print_chart (const StkHeapChart *chart)
{
  static const char *const levels[] = { " ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
  g_autofree char *from = stk_format_value (chart->from_ns, STK_UNIT_NANOSECONDS);
  g_autofree char *to = stk_format_value (chart->to_ns, STK_UNIT_NANOSECONDS);
  g_autoptr (GString) line = g_string_new (NULL);

  if (chart->max_bytes <= 0 || chart->to_ns == chart->from_ns)
    return;

  for (guint bin = 0; bin < chart->n_bins; bin++)
    {
      gint64 level = stk_round (8 * stk_fraction (chart->bytes[bin], chart->max_bytes));

      g_string_append (line, levels[chart->bytes[bin] > 0 ? MAX (level, 1) : 0]);
    }
  stk_print_heading (_ ("In Use"));
  printf ("  %s ", from);
  stk_print_styled (stdout, STK_STYLE_ACCENT, line->str);
  printf (" %s\n", to);
}

static GArray *
list_sites_with (const StkHeapReport *heap, gsize offset)
{
  GArray *sites = g_array_new (FALSE, FALSE, sizeof (StkHeapSite));

  for (guint i = 0; i < heap->sites->len; i++)
    if (G_STRUCT_MEMBER (gint64, &g_array_index (heap->sites, StkHeapSite, i), offset) > 0)
      g_array_append_val (sites, g_array_index (heap->sites, StkHeapSite, i));
  return sites;
}

static void
print_lost (const StkReport *report, const StkHeapReport *heap)
{
  g_autoptr (GArray) sites = list_sites_with (heap, offsetof (StkHeapSite, lost_count));
  g_autofree char *gap = stk_leak_check_describe_gap (heap->profile);

  stk_print_heading (_ ("Lost"));
  if (gap != NULL)
    stk_print_line (STK_STYLE_DIM, "%s", gap);
  else if (sites->len == 0)
    stk_print_line (STK_STYLE_DIM, "%s",
                    heap->estimated ? _ ("No sampled block of malloc's was lost.")
                                    : _ ("No block of malloc's was lost."));
  if (sites->len > 0)
    stk_report_print_table (report, NULL, stk_site_rows (heap, sites),
                            "lost_bytes,lost_count,pattern,function+place", TEXT_LIMIT);
}

static void
print_leaks (const StkReport *report, const StkHeapReport *heap)
{
  g_autoptr (GArray) sites = list_sites_with (heap, offsetof (StkHeapSite, leaked_bytes));

  if (sites->len == 0)
    return;

  stk_print_heading (_ ("Not Freed"));
  stk_print_line (STK_STYLE_DIM, "%s",
                  _ ("The program may still have needed this memory, unless it is lost."));
  stk_report_print_table (report, NULL, stk_site_rows (heap, sites),
                          "leaked_bytes,leaked_count,pattern,function+place", TEXT_LIMIT);
}

static int
compare_figure (gconstpointer a, gconstpointer b, gpointer offset)
{
  return STK_COMPARE (G_STRUCT_MEMBER (gint64, b, GPOINTER_TO_SIZE (offset)),
                      G_STRUCT_MEMBER (gint64, a, GPOINTER_TO_SIZE (offset)));
}

static void
print_top_sites (const StkReport *report,
                 const StkHeapReport *heap,
                 const char *title,
                 gsize offset)
{
  const char *columns = offset == offsetof (StkHeapSite, resident_bytes)
                            ? "resident_bytes,function+place"
                            : "peak_bytes,alloc_bytes,alloc_count,temporary_count,function+place";
  g_autoptr (GArray) sorted = g_array_copy (heap->sites);
  guint n_sites = 0;

  g_array_sort_with_data (sorted, compare_figure, GSIZE_TO_POINTER (offset));
  while (n_sites < stk_report_limit (report, sorted->len, TEXT_LIMIT)
         && G_STRUCT_MEMBER (gint64, &g_array_index (sorted, StkHeapSite, n_sites), offset) > 0)
    n_sites++;
  stk_report_print_table (report, title, stk_table_slice (stk_site_rows (heap, sorted), 0, n_sites),
                          columns, TEXT_LIMIT);
}

static void
print_heap (const StkReport *report, const StkHeapReport *heap, const StkHeapChart *chart)
{
  guint first;
  guint end;

  stk_print_line (STK_STYLE_BOLD, "%s", _ ("Memory"));
  stk_report_print_selection (report);
  stk_report_print_totals (report, 1U << STK_TOPIC_MEMORY);
  if (heap->estimated)
    stk_print_line (STK_STYLE_DIM, "%s",
                    _ ("Allocations were sampled, so all figures here are estimates, and the peak "
                       "tends high."));
  print_chart (chart);
  print_account (report);
  print_lost (report, heap);
  print_leaks (report, heap);
  print_top_sites (report, heap, _ ("Largest at the Peak"), offsetof (StkHeapSite, peak_bytes));
  if (heap->total.resident_bytes > 0)
    print_top_sites (report, heap, _ ("Resident, by Who First Touched It"),
                     offsetof (StkHeapSite, resident_bytes));
  print_top_sites (report, heap, _ ("Most Allocations"), offsetof (StkHeapSite, alloc_count));

  if (stk_histogram_get_extent (&heap->sizes, &first, &end) > 0)
    stk_print_heading (_ ("Blocks by Size"));
  stk_print_histogram (&heap->sizes, STK_UNIT_BYTES);
  if (stk_histogram_get_extent (&heap->lifetimes, &first, &end) > 0)
    stk_print_heading (_ ("Freed Blocks by Lifetime"));
  stk_print_histogram (&heap->lifetimes, STK_UNIT_NANOSECONDS);
}

gboolean
stk_report_heap (const StkReport *self, GError **error)
{
  guint n_bins =
      self->data != NULL ? DATA_BINS : MIN (CHART_COLUMNS, stk_terminal_get_width (stdout) / 2);
  g_autoptr (StkHeapReport) heap =
      stk_heap_report_new (self->profile, self->selection, self->suppressions, NULL, error);
  g_autoptr (StkHeapChart) chart =
      heap != NULL ? stk_heap_chart_new (heap, self->selection, 0, n_bins, NULL, error) : NULL;

  if (chart != NULL)
    (self->data != NULL ? add_heap : print_heap) (self, heap, chart);
  return chart != NULL;
}
