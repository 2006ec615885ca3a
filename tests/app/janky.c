/* A window that animates for 90 frames, and has one slow handler in every 30th. With an argument
 * that handler is a timer's, which runs between the frames.
 */
#include <gtk/gtk.h>
#include <time.h>

#define N_FRAMES 90
/* Longer than a busy display keeps a frame waiting, or that wait would be the cause. */
#define SLOW_NS 250000000

static gboolean uses_timer;
static guint n_frames;

static gint64
get_cpu_time (void)
{
  struct timespec now;

  clock_gettime (CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1000000000 + now.tv_nsec;
}

G_GNUC_NO_INLINE static void
reload_thumbnails (gpointer unused)
{
  for (gint64 end_ns = get_cpu_time () + SLOW_NS; get_cpu_time () < end_ns;)
    for (volatile int i = 0; i < 100000;)
      i++;
}

static gboolean
tick (GtkWidget *label, GdkFrameClock *clock, gpointer unused)
{
  g_autofree char *text = g_strdup_printf ("Frame %u", ++n_frames);

  gtk_label_set_text (GTK_LABEL (label), text);
  if (n_frames % 30 == 15 && uses_timer)
    g_timeout_add_once (1, reload_thumbnails, NULL);
  else if (n_frames % 30 == 15)
    reload_thumbnails (NULL);
  return G_SOURCE_CONTINUE;
}

int
main (int argc, char **argv)
{
  GtkWidget *label;
  GtkWindow *window;

  uses_timer = argc > 1;
  gtk_init ();
  label = gtk_label_new ("");
  gtk_widget_add_tick_callback (label, tick, NULL, NULL);
  window = g_object_new (GTK_TYPE_WINDOW, "child", label, NULL);
  gtk_window_present (window);
  while (n_frames < N_FRAMES)
    g_main_context_iteration (NULL, TRUE);
  gtk_window_destroy (window);
  return 0;
}
