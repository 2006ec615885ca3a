/* Opens, queries and closes captures over and over, mostly without waiting for the answers.
 * build-aux/test-window-endurance runs many more rounds of it, also under ThreadSanitizer.
 */
#include "config.h"

#include <malloc.h>

#include "app/harness.h"
#include "app/profiles.h"
#include "app/suites.h"

#define N_STEPS 20
#define MAX_PAUSE_US 30000
/* Enough to be split between processors. */
#define N_LARGE_SAMPLES 250000
/* GTK's caches of icons and styles have filled by then. Cairo's go on growing, by about 20 KB a
 * round.
 */
#define N_WARMING_ROUNDS 40
#define MAX_GROWTH_PER_ROUND 32768

typedef struct
{
  GRand *random;
  GPtrArray *files;
  GPtrArray *alive; /* closed windows, their widgets and their documents */
  guint n_opened;
  guint n_interrupted; /* steps that came while the window was busy */
} Endurance;

static guint
choose (Endurance *self, guint n_choices)
{
  return g_rand_int_range (self->random, 0, (gint32) n_choices);
}

static void
note_death (gpointer data, GObject *object)
{
  g_ptr_array_remove (((Endurance *) data)->alive, object);
}

static void
watch (Endurance *self, gpointer object)
{
  g_ptr_array_add (self->alive, object);
  g_object_weak_ref (object, note_death, self);
}

static void
watch_own_widgets (Endurance *self, GtkWidget *widget)
{
  if (g_str_has_prefix (G_OBJECT_TYPE_NAME (widget), "Stk"))
    watch (self, widget);
  for (GtkWidget *child = gtk_widget_get_first_child (widget); child != NULL;
       child = gtk_widget_get_next_sibling (child))
    watch_own_widgets (self, child);
}

static void
pause_at_random (Endurance *self, StkWindow *window)
{
  gint64 end_us = g_get_monotonic_time () + (choose (self, 2) ? choose (self, MAX_PAUSE_US) : 0);

  wait_until (g_get_monotonic_time () >= end_us);
  self->n_interrupted += stk_window_is_busy (window);
}

static GFile *
choose_file (Endurance *self)
{
  return self->files->pdata[choose (self, self->files->len)];
}

static void
export_at_random (Endurance *self, StkWindow *window)
{
  static const char *const formats[] = { "stoker", "svg", "pprof", "folded" };
  g_autoptr (GFile) file = g_file_new_for_path (stk_test_scratch ("exported"));

  stk_window_export (window, stk_format_find (formats[choose (self, G_N_ELEMENTS (formats))]),
                     file);
}

static void
take_step (Endurance *self, StkWindow *window)
{
  static const char *const actions[] = { "win.focus",  "win.drop",           "win.hide",
                                         "win.invert", "win.fold-recursion", "win.back",
                                         "win.back",   "win.zoom-in",        "win.zoom-out" };
  StkDocument *document = stk_window_get_document (window);
  const StkProfile *profile = get_state (window)->subject.profile;
  const gint64 tenth_ns = profile->info.duration_ns / 10;
  StkThreadId thread = choose (self, profile->n_threads);

  switch (choose (self, 12))
    {
    case 0:
      stk_document_select_range (document, choose (self, 5) * tenth_ns,
                                 (5 + choose (self, 5)) * tenth_ns);
      break;
    case 1:
      stk_document_pick_threads (document, &thread, 1, TRUE);
      break;
    case 2:
      stk_document_search (document, choose (self, 2) ? "a" : "");
      break;
    case 3:
      if (choose (self, 2))
        stk_window_compare (window, choose_file (self));
      else
        export_at_random (self, window);
      break;
    case 4:
    case 5:
    case 6:
      stk_document_choose_function (document, choose (self, profile->n_functions));
      gtk_widget_activate_action (GTK_WIDGET (window),
                                  actions[choose (self, G_N_ELEMENTS (actions))], NULL);
      break;
    default:
      stk_document_show_page (document, choose (self, STK_N_PAGES));
      for (guint i = 0; i < 3; i++)
        stk_document_show_view (document, choose (self, STK_N_VIEWS));
    }
}

static void
close_window (Endurance *self, StkWindow *window)
{
  watch_own_widgets (self, GTK_WIDGET (window));
  if (stk_window_get_document (window) != NULL)
    watch (self, stk_window_get_document (window));
  gtk_window_destroy (GTK_WINDOW (window));
}

static void
give_up_loading (Endurance *self)
{
  StkWindow *window = stk_window_open (harness_get_application (), choose_file (self));

  pause_at_random (self, window);
  if (stk_window_get_document (window) == NULL && choose (self, 2))
    gtk_widget_activate_action (GTK_WIDGET (window), "win.cancel", NULL);
  close_window (self, window);
}

/* The recorder goes on adding to the profile that the queries read. */
static StkWindow *
start_recording (void)
{
  static const char *const command[] = { "sh", "-c", "while :; do echo $(seq 9); done", NULL };

  return stk_window_record (
      harness_get_application (),
      &(StkRecordRequest){ .name = "target", .command = command, .directory = "/" });
}

static void
run_round (Endurance *self, guint round)
{
  const gboolean is_live = round % 10 == 9;
  StkWindow *window;

  give_up_loading (self);
  window = is_live ? start_recording ()
                   : stk_window_open (harness_get_application (),
                                      self->files->pdata[round % self->files->len]);
  wait_until (stk_window_get_document (window) != NULL);
  self->n_opened++;

  for (guint i = 0; i < (is_live ? 6 * N_STEPS : N_STEPS); i++)
    {
      take_step (self, window);
      pause_at_random (self, window);
    }
  close_window (self, window);
  for (gint64 start_us = g_get_monotonic_time (); self->alive->len > 0;)
    harness_iterate (start_us, G_OBJECT_TYPE_NAME (self->alive->pdata[0]));
}

static void
add_file (Endurance *self, const char *path)
{
  g_ptr_array_add (self->files, g_file_new_for_path (path));
}

static void
add_files (Endurance *self)
{
  g_autoptr (StkBuilder) builder = build_server ();

  add_file (self, write_profile (builder, "small.stoker"));
  for (guint i = 0; i < N_LARGE_SAMPLES; i++)
    stk_builder_add_sample (
        builder, &(StkSample){ 1000 * MS + (gint64) i * 1000, 1000, 1000,
                               1 + i % (stk_builder_peek (builder)->n_stacks - 1), 1, 1 });
  add_file (self, write_profile (builder, "large.stoker"));
  add_file (self, stk_test_source ("tests/capture/version-1.stoker"));
  add_file (self, stk_test_source ("tests/formats/fixtures/stacks.folded"));
  add_file (self, stk_test_source ("tests/formats/fixtures/v3.heaptrack"));
  add_file (self, stk_test_source ("tests/formats/fixtures/shared.firefox.json"));
}

/* Naming the frames of a perf.data has threads of its own. */
static void
add_perf_file (Endurance *self)
{
  const char *path = stk_test_scratch ("perf.data");
  const char *script = "perf record -N -e cpu-clock -F 1000 --call-graph dwarf -o $0 "
                       "sh -c 'seq 500000 | sort -R' >/dev/null";
  g_autoptr (StkRun) run = stk_test_run (NULL, STK_ARGV ("sh", "-c", script, path));

  if (run->status == 0)
    add_file (self, path);
  else
    g_test_message ("No perf.data is among the files: %s", run->err);
}

/* 0 under a sanitizer, which has an allocator of its own. */
static gint64
measure_heap (void)
{
  gint64 end_us = g_get_monotonic_time () + G_USEC_PER_SEC;
  struct mallinfo2 heap;

  /* Other threads are still freeing. */
  wait_until (g_get_monotonic_time () >= end_us);
  heap = mallinfo2 ();
  return (gint64) (heap.uordblks + heap.hblkhd);
}

static void
test_open_and_close (void)
{
  const char *wish = g_getenv ("STK_TEST_ROUNDS");
  const guint n_rounds = wish != NULL ? g_ascii_strtoull (wish, NULL, 10) : 2;
  g_autoptr (GRand) random = g_rand_new_with_seed (n_rounds);
  g_autoptr (GPtrArray) files = g_ptr_array_new_with_free_func (g_object_unref);
  g_autoptr (GPtrArray) alive = g_ptr_array_new ();
  Endurance self = { random, files, alive };
  gint64 warm_bytes = 0;

  add_files (&self);
  if (wish != NULL)
    add_perf_file (&self);
  for (guint round = 0; round < n_rounds; round++)
    {
      if (round == N_WARMING_ROUNDS)
        warm_bytes = measure_heap ();
      run_round (&self, round);
    }

  g_test_message ("%u captures opened, %u steps taken while the window was busy", self.n_opened,
                  self.n_interrupted);
  g_assert_cmpuint (self.n_interrupted, >, 0);
  if (warm_bytes > 0)
    {
      gint64 growth = (measure_heap () - warm_bytes) / (n_rounds - N_WARMING_ROUNDS);

      g_test_message ("The heap had %" G_GINT64_FORMAT " bytes, and grew by %" G_GINT64_FORMAT
                      " a round",
                      warm_bytes, growth);
      g_assert_cmpint (growth, <, MAX_GROWTH_PER_ROUND);
    }
}

void
add_endurance_tests (void)
{
  harness_add ("/endurance/open-and-close", test_open_and_close);
}
