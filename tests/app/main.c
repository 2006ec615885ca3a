#include "config.h"

#include "app/harness.h"
#include "app/suites.h"

const char *__lsan_default_suppressions (void);
int __lsan_is_turned_off (void);
void __sanitizer_malloc_hook (const volatile void *block, size_t size);

static gboolean has_started;
static const volatile void *volatile first_quark_table;

/* What this library keeps for good it hides from the leak checker. */
const char *
__lsan_default_suppressions (void)
{
  return "leak:libfontconfig\n";
}

/* GTK's file chooser leaks, in threads too. The one test that opens it runs in a process of its
 * own. */
int
__lsan_is_turned_off (void)
{
  return g_type_from_name ("GtkFileChooserWidget") != 0
         && g_type_class_peek (g_type_from_name ("GtkFileChooserWidget")) != NULL;
}

/* GLib abandons its first table of quarks on purpose once GTK outgrows it. Suppressing that by its
 * stack would hide every leak from g_malloc(), so a pointer to it is kept instead.
 */
void
__sanitizer_malloc_hook (const volatile void *block, size_t size)
{
  if (!has_started && size == 2048 * sizeof (char *))
    first_quark_table = block;
}

int
main (int argc, char **argv)
{
  int status;

  has_started = TRUE;
  g_test_init (&argc, &argv, NULL);
  harness_start ();

  add_model_tests ();
  add_page_tests ();
  add_input_tests ();
  add_shape_tests ();
  add_file_tests ();
  add_recording_tests ();
  add_loop_tests ();
  add_endurance_tests ();

  status = g_test_run ();
  harness_stop ();
  return status;
}
