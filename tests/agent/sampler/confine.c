/* Usage: confine [--unprivileged] perf|no-perf SECONDS COMMAND [ARG…]
 * Runs a command as the tests do, for scripts: with a time limit, and with perf denied if asked.
 */
#include "support/support.h"

#include <stdio.h>

int
main (int argc, char **argv)
{
  StkRunOptions options = { 0 };
  g_autoptr (StkRun) run = NULL;

  options.unprivileged = argc > 1 && g_str_equal (argv[1], "--unprivileged");
  argc -= options.unprivileged;
  argv += options.unprivileged;
  if (argc < 4)
    {
      g_printerr ("Usage: confine [--unprivileged] perf|no-perf SECONDS COMMAND [ARG...]\n");
      return 2;
    }

  options.deny_perf = g_str_equal (argv[1], "no-perf");
  options.timeout_s = g_ascii_strtoull (argv[2], NULL, 10);
  run = stk_test_run (&options, (const char *const *) argv + 3);
  fwrite (run->out, 1, run->out_size, stdout);
  fflush (stdout);
  fputs (run->err, stderr);
  return run->status;
}
