/* The layout is lockstat's, which scripts parse, so it is neither translated nor localised. */
#include "cli/lockstat/table.h"

#include "analysis/query/names.h"
#include "base/arithmetic.h"
#include "cli/views/views.h"

#define LOCK_COLUMNS 22

typedef struct
{
  FILE *stream;
  const StkLockstatOptions *options;
  double divisor;
  gint64 table_total;
} Printer;

/* A run of sites with one lock. */
typedef struct
{
  StkLockstatSite sum;
  StkLockstatSite *sites;
  guint n_sites;
} Lock;

static gint64
get_amount (const StkLockstatOptions *options, const StkLockstatSite *site)
{
  return options->by_count ? site->count : site->wait_ns;
}

static int
compare_amounts (gconstpointer a, gconstpointer b, gpointer options)
{
  return STK_COMPARE (get_amount (options, b), get_amount (options, a));
}

static void
print_number (FILE *stream, const char *format, double value)
{
  char digits[G_ASCII_DTOSTR_BUF_SIZE];

  fputs (g_ascii_formatd (digits, sizeof digits, format, value), stream);
  fputc (' ', stream);
}

static void
print_row (const Printer *self, const StkLockstatSite *site, const char *caller)
{
  double count = (double) site->count / self->divisor;
  gboolean is_average = self->options->per_cpu || self->options->per_second;
  guint width = stk_text_get_width (site->lock_name);

  print_number (self->stream, "%6.2f",
                100 * stk_fraction (get_amount (self->options, site), self->table_total));
  print_number (self->stream, is_average && count < 9999.995 ? "%7.2f" : "%7.0f", count);
  print_number (self->stream, "%9.2f", (double) site->wait_ns / 1e6 / self->divisor);
  fprintf (self->stream, "%s%*s %s\n", site->lock_name, LOCK_COLUMNS - MIN (width, LOCK_COLUMNS),
           "", caller);
}

static void
print_table (Printer *self, StkLockstatSite *sites, guint n_sites)
{
  g_autoptr (GArray) locks = g_array_new (FALSE, FALSE, sizeof (Lock));

  self->table_total = 0;
  for (guint i = 0; i < n_sites; i++)
    {
      Lock *lock;

      if (i == 0 || sites[i].lock != sites[i - 1].lock)
        g_array_append_vals (locks, &(Lock){ { .lock_name = sites[i].lock_name }, &sites[i] }, 1);
      lock = &g_array_index (locks, Lock, locks->len - 1);
      lock->n_sites++;
      stk_accumulate (&lock->sum.count, sites[i].count);
      stk_accumulate (&lock->sum.wait_ns, sites[i].wait_ns);
      stk_accumulate (&self->table_total, get_amount (self->options, &sites[i]));
    }
  g_array_sort_with_data (locks, compare_amounts, (gpointer) self->options);

  fprintf (self->stream,
           "\n-- %s\n\n"
           "Total%%  Count   Time/ms          Lock                       Caller\n"
           "------ ------- --------- ---------------------- ------------------------------\n",
           stk_lockstat_get_title (sites->table));
  for (guint i = 0; i < locks->len; i++)
    {
      const Lock *lock = &g_array_index (locks, Lock, i);

      g_qsort_with_data (lock->sites, (int) lock->n_sites, sizeof *sites, compare_amounts,
                         (gpointer) self->options);
      if (lock->n_sites > 1 || self->options->merge_callers)
        print_row (self, &lock->sum, "<all>");
      for (guint j = 0; j < lock->n_sites && !self->options->merge_callers; j++)
        print_row (self, &lock->sites[j], lock->sites[j].caller);
    }
}

static double
get_divisor (const StkProfile *profile, const StkLockstatOptions *options)
{
  const char *cpus = stk_profile_get_property (profile, STK_PROPERTY_CPUS);
  double divisor = 1;

  if (options->per_cpu && cpus != NULL)
    divisor *= (double) MAX (g_ascii_strtoll (cpus, NULL, 10), 1);
  if (options->per_second && profile->info.duration_ns > 0)
    divisor *= (double) profile->info.duration_ns / 1e9;
  return divisor;
}

void
stk_lockstat_print (FILE *stream,
                    const StkProfile *profile,
                    const StkLockstatOptions *options,
                    GArray *sites)
{
  Printer printer = { stream, options, get_divisor (profile, options) };
  StkLockstatSite *rows = (StkLockstatSite *) sites->data;
  g_autoptr (StkSelection) all = stk_selection_new (NULL);
  g_autoptr (StkLockReport) report = stk_lock_report_new (profile, all, NULL, NULL);

  fputs (STK_LOCKSTAT_OPENING, stream);
  print_number (stream, "%.2f", (double) profile->info.duration_ns / 1e9);
  fputs ("seconds.", stream);
  if (options->per_cpu || options->per_second)
    fprintf (stream, " Displaying %s%saverages.", options->per_cpu ? "per-CPU " : "",
             options->per_second ? "per-second " : "");
  fputc ('\n', stream);

  if (sites->len == 0)
    fputs ("None of the selected events were recorded.\n", stream);
  for (guint start = 0, end = 0; start < sites->len; start = end)
    {
      while (end < sites->len && rows[end].table == rows[start].table)
        end++;
      print_table (&printer, rows + start, end - start);
    }
  if (report != NULL)
    stk_print_open_waits (stream, report);
}
