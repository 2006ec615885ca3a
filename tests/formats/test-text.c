/* The particulars of folded stacks, perf script and heaptrack. */
#include "analysis/metrics/metric.h"
#include "analysis/query/names.h"
#include "formats/profiles.h"

static void
test_folded_counts (void)
{
  g_autoptr (StkProfile) profile = load_text ("a;b 1.5\na;c\t0.25\nnot a stack\na;b 2.5\na;d "
                                              "0.75\nv 2;w 3 9000000000\na;; e  1e3\na;f -2\n");

  assert_stacks (profile, "samples", "a;b 4|a;d 1|a;e 1000|a;f -2|v 2;w 3  9000000000");
  g_assert_cmpuint (profile->info.skipped_lines, ==, 1);
  g_assert_true (has_notice (profile, "skipped-lines"));
  g_assert_true (has_notice (profile, "rounded"));
}

static void
test_folded_shared_prefixes (void)
{
  g_autoptr (StkProfile) profile = load_text ("a;b;c 1\na;b 2\na;bb;c 3\na;b;c;d 4\na 5\nab;c 6\n");

  assert_stacks (profile, NULL, "a 5|a;b 2|a;b;c 1|a;b;c;d 4|a;bb;c 3|ab;c 6");
}

static void
test_folded_suffixes (void)
{
  g_autoptr (StkProfile) profile = load_text ("run_[j];step_[i];write_[k] 1\n");
  const StkStack *leaf = &profile->stacks[profile->values[0].stack];
  const StkFrame *caller = &profile->frames[profile->stacks[leaf->parent].frame];

  assert_stacks (profile, NULL, "run;step;write 1");
  g_assert_cmpuint (profile->modules[profile->frames[leaf->frame].module].flags, ==,
                    STK_MODULE_KERNEL);
  g_assert_cmpuint (profile->modules[caller->module].flags, ==, STK_MODULE_JIT);
  g_assert_cmpuint (profile->locations[caller->location].inlined_into, !=, 0);
}

static void
test_folded_lookalikes (void)
{
  const char *const *texts = STK_ARGV ("[unknown];main 1\n", "{closure};main 1\n",
                                       "v 100\nwork 3\n", "job 12 step: load;read 4\n", "main 5");

  for (; *texts != NULL; texts++)
    {
      g_autoptr (StkProfile) profile = load_text (*texts);

      g_assert_cmpstr (profile->format, ==, "folded");
    }
}

static void
test_folded_cut (void)
{
  g_autoptr (StkProfile) profile = load_text ("main;a 1\nmain;b");

  assert_stacks (profile, NULL, "main;a 1");
  g_assert_true (profile->info.truncated);
}

static void
test_perf_headings (void)
{
  static const char *const cases[][2] = {
    { "sshd: me [priv] 12 [003] 5.000001: 9 cpu-clock: ", "0/12 sshd: me [priv]" },
    { "kworker/0:1 3/4 5.000000001: cpu-clock: ", "3/4 kworker/0:1" },
    { ":-1 -1/-1 [000] 5.1: 9 cycles: ", "0/0 :-1" },
    { "node 77 cpu-clock:", "0/77 node" },
    { "node\t77\t[001]\t9\tcycles:", "0/77 node" },
    { "cat 8 [000] U 5.1: 9 cycles:", "0/8 cat" },
    { "cat 8 5.1:", "0/8 cat" },
    { "cat 8 [000] 5.1: sched:sched_switch: prev_comm=a 1 2.5: next=b", "0/8 cat" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_autofree char *text =
          g_strconcat (cases[i][0], "\n\t10 leaf (/a)\n  a.c:3\n\t20 main (/a)\n", NULL);
      g_autoptr (StkProfile) profile = load_text (text);

      assert_text (describe_threads (profile), cases[i][1]);
      assert_stacks (profile, "samples", "main;leaf 1");
      g_assert_cmpuint (profile->info.skipped_lines, ==, 0);
    }
}

static void
test_perf_facts (void)
{
  g_autoptr (StkProfile) flat = load_fixture ("flat.perf-script");
  g_autoptr (StkProfile) cut = load_text (
      "a 1 1.0: 5 cpu-clock:\n\t10 f (/a)\n\na 1 2.0: 5 cpu-clock:\n\t10 f (/a)\n\t20 ma");

  g_assert_cmpuint (flat->info.lost_samples, ==, 9);
  g_assert_cmpint (flat->samples[2].time_ns, ==, 400000000);
  g_assert_true (cut->info.truncated);
  g_assert_cmpint (get_total (cut, "cpu"), ==, 10);
}

static void
test_perf_late_clock (void)
{
  g_autoptr (StkProfile) profile = load_text ("a 1 1.0: 7 page-faults:\n\t10 f (/a)\n\na 1 2.0: 5 "
                                              "cpu-clock:\n\t30 malloc (inlined)\n\t20 g (/a)\n");

  assert_text (describe_all (profile), "cpu: g;malloc 5\nsamples: g;malloc 1\npage-faults: f 7\n");
  g_assert_cmpstr (stk_metric_find (profile, NULL, NULL)->name, ==, "cpu");
  g_assert_cmpuint (profile->stacks[profile->samples[1].stack].parent, !=, 0);
}

static void
test_heaptrack_facts (void)
{
  g_autoptr (StkProfile) profile = load_fixture ("v3.heaptrack");
  const StkFrame *frame = &profile->frames[profile->stacks[profile->allocations[0].stack].frame];

  g_assert_cmpstr (stk_profile_get_property (profile, STK_PROPERTY_COMMAND), ==,
                   "/bin/shop --fast");
  g_assert_cmpstr (stk_profile_get_property (profile, STK_PROPERTY_LEAK_SUPPRESSIONS), ==, "grow");
  g_assert_cmpstr (profile->strings[profile->locations[frame->location].file], ==, "shop.cc");
  g_assert_cmpuint (profile->locations[frame->location].line, ==, 20);
  g_assert_cmpfloat (profile->readings[0].value, ==, 16 * 4096);
  g_assert_cmpint (profile->readings[0].time_ns, ==, 10000000);
}

static void
test_heaptrack_faults (void)
{
  g_autoptr (StkProfile) killed = load_text ("v 10400 3\na 8 0\n+ 0\n");

  assert_refused ("v 10400 3\nX a\nv 10400 3\nX b\n", STK_ERROR_CORRUPT, "line 4");
  g_assert_true (killed->info.truncated);
  g_assert_cmpint (get_total (killed, "leaked-bytes"), ==, 8);
  assert_refused ("v 20000 4\ns 1 a\n", STK_ERROR_UNSUPPORTED, "version 4");
  assert_refused ("v 10400 3\nx 2 /a\n", STK_ERROR_UNSUPPORTED, "heaptrack_interpret");
  assert_refused ("v 10400 3\na 8 0\n+ 1\n", STK_ERROR_CORRUPT, "line 3");
  assert_refused ("v 10400 3\nt 0 1\n", STK_ERROR_CORRUPT, "line 2");
}

void
add_text_tests (void)
{
  g_test_add_func ("/folded/counts", test_folded_counts);
  g_test_add_func ("/folded/shared-prefixes", test_folded_shared_prefixes);
  g_test_add_func ("/folded/suffixes", test_folded_suffixes);
  g_test_add_func ("/folded/lookalikes", test_folded_lookalikes);
  g_test_add_func ("/folded/cut", test_folded_cut);
  g_test_add_func ("/perf-script/headings", test_perf_headings);
  g_test_add_func ("/perf-script/facts", test_perf_facts);
  g_test_add_func ("/perf-script/late-clock", test_perf_late_clock);
  g_test_add_func ("/heaptrack/facts", test_heaptrack_facts);
  g_test_add_func ("/heaptrack/faults", test_heaptrack_faults);
}
