/* The heap: what was not freed, what filled it, and what allocated most. */
#include "config.h"

#include <glib/gi18n.h>

#include "analysis/heap/heap.h"
#include "analysis/query/names.h"
#include "analysis/query/own-code.h"
#include "analysis/query/units.h"
#include "cli/report.h"

#define TEXT_LIMIT 10
#define CHART_COLUMNS 48
#define DATA_BINS 100

static void
add_figures (StkData *data, const StkHeapSite *site)
{
  stk_data_add_integer (data, "alloc_bytes", site->alloc_bytes);
  stk_data_add_integer (data, "alloc_count", site->alloc_count);
  stk_data_add_integer (data, "peak_bytes", site->peak_bytes);
  stk_data_add_integer (data, "leaked_bytes", site->leaked_bytes);
  stk_data_add_integer (data, "leaked_count", site->leaked_count);
  stk_data_add_integer (data, "temporary_count", site->temporary_count);
  stk_data_add_integer (data, "growth_bytes", site->growth_bytes);
}

static void
add_heap (const StkReport *report, const StkHeapReport *heap, const StkHeapChart *chart)
{
  StkData *data = report->data;

  stk_data_add_boolean (data, "estimated", heap->estimated);
  add_figures (data, &heap->total);
  stk_data_begin_table (data, "rows",
                        "function,module,file,line,alloc_bytes,alloc_count,peak_bytes,leaked_bytes,"
                        "leaked_count,temporary_count,growth_bytes,leak,stack");
  for (guint i = 0; i < stk_report_limit (report, heap->sites->len, 0); i++)
    {
      const StkHeapSite *site = &g_array_index (heap->sites, StkHeapSite, i);

      stk_data_begin_object (data, NULL);
      stk_data_add_function (data, report->profile, site->function);
      stk_data_add_location (data, report->profile, site->location);
      add_figures (data, site);
      stk_data_add_text (data, "leak", stk_leak_kind_get_name (site->leak));
      stk_data_add_stack (data, "stack", report->profile, site->stack);
      stk_data_end (data);
    }
  stk_data_end (data);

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

static void
add_place (StkSheet *sheet, const StkProfile *profile, const StkHeapSite *site)
{
  stk_sheet_add (sheet, stk_function_get_name (profile, site->function));
  if (profile->locations[site->location].file != 0)
    stk_sheet_take (sheet, stk_location_describe (profile, site->location));
  else
    stk_sheet_add (sheet, stk_profile_get_module_name (profile, site->function));
}

static void
print_leaks (const StkReport *report, const StkHeapReport *heap)
{
  static const StkSheetColumn columns[] = {
    { N_ ("Bytes") },
    { N_ ("Blocks") },
    { N_ ("Pattern"), STK_SHEET_TEXT },
    { N_ ("Function"), STK_SHEET_NAME },
    { N_ ("Place"), STK_SHEET_NAME, STK_STYLE_DIM },
  };
  g_autoptr (StkSheet) sheet = stk_sheet_new (columns, G_N_ELEMENTS (columns));
  const StkHeapSite *sites = (const StkHeapSite *) heap->sites->data;
  guint n_leaks = 0;
  guint n_rows;

  while (n_leaks < heap->sites->len && sites[n_leaks].leak != STK_LEAK_NONE)
    n_leaks++;
  n_rows = stk_report_limit (report, n_leaks, TEXT_LIMIT);
  if (n_rows == 0)
    return;

  for (const StkHeapSite *site = sites; site < sites + n_rows; site++)
    {
      stk_sheet_add_value (sheet, site->leaked_bytes, STK_UNIT_BYTES);
      stk_sheet_add_value (sheet, site->leaked_count, STK_UNIT_COUNT);
      if (site->leak == STK_LEAK_ONCE && report->profile->n_allocations == 0)
        stk_sheet_add (sheet, "");
      else
        stk_sheet_add (sheet, stk_leak_kind_get_title (site->leak));
      stk_sheet_set_style (sheet, site->leak == STK_LEAK_STEADY ? STK_STYLE_WARNING
                                  : site->leak > STK_LEAK_ONCE  ? STK_STYLE_DIM
                                                                : STK_STYLE_PLAIN);
      add_place (sheet, report->profile, site);
    }
  stk_print_heading (_ ("Not Freed"));
  stk_print_line (STK_STYLE_DIM, "%s",
                  _ ("The program may still have needed this memory. What grows steadily is most "
                     "likely a leak."));
  stk_sheet_print (sheet);
  stk_report_print_rest (n_rows, n_leaks);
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
  static const StkSheetColumn columns[] = {
    { N_ ("At Peak") },
    { N_ ("Allocated") },
    { N_ ("Blocks") },
    { N_ ("Temporary") },
    { N_ ("Function"), STK_SHEET_NAME },
    { N_ ("Place"), STK_SHEET_NAME, STK_STYLE_DIM },
  };
  g_autoptr (StkSheet) sheet = stk_sheet_new (columns, G_N_ELEMENTS (columns));
  g_autoptr (GArray) sorted = g_array_copy (heap->sites);

  if (G_STRUCT_MEMBER (gint64, &heap->total, offset) <= 0)
    return;

  g_array_sort_with_data (sorted, compare_figure, GSIZE_TO_POINTER (offset));
  for (guint i = 0; i < stk_report_limit (report, sorted->len, TEXT_LIMIT); i++)
    {
      const StkHeapSite *site = &g_array_index (sorted, StkHeapSite, i);

      if (G_STRUCT_MEMBER (gint64, site, offset) <= 0)
        break;
      stk_sheet_add_value (sheet, site->peak_bytes, STK_UNIT_BYTES);
      stk_sheet_add_value (sheet, site->alloc_bytes, STK_UNIT_BYTES);
      stk_sheet_add_value (sheet, site->alloc_count, STK_UNIT_COUNT);
      stk_sheet_add_value (sheet, site->temporary_count, STK_UNIT_COUNT);
      add_place (sheet, report->profile, site);
    }
  stk_print_heading (title);
  stk_sheet_print (sheet);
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
  print_leaks (report, heap);
  print_top_sites (report, heap, _ ("Largest at the Peak"), offsetof (StkHeapSite, peak_bytes));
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
