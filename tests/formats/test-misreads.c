/* Files that could open with wrong figures. Each must give the right ones, or say what is wrong. */
#include "analysis/findings/findings.h"
#include "analysis/metrics/metric.h"
#include "analysis/trees/diff.h"
#include "formats/comparison.h"
#include "formats/io/protobuf.h"
#include "formats/profiles.h"

static void
assert_reads (const char *text, const char *stacks)
{
  g_autoptr (StkProfile) profile = load_json (text);

  assert_stacks (profile, NULL, stacks);
  g_assert_cmpuint (profile->info.skipped_lines, ==, 0);
}

static void
test_not_folded (void)
{
  static const char *const cases[][2] = {
    { "\tMon Time and Allocation Profiling Report  (Final)\nMAIN  MAIN  44  0\n main  Main  88  "
      "1\n",
      "GHC" },
    { "BeginHeader\n Stack, 12, 4\n Stack, 13, 4\n SampledProfile, 14, 1\n", "xperf" },
    { "# Overhead  Command\n  50.00%  ls  12\n", "perf report" },
    { "go 1.19 trace", "go tool trace" },
    { "MemTotal: 100\nMemFree: 50\n", "not a profile" },
    { "1 2 3\n4 5 6\n", "not a profile" },
    { "the first run took about 12\nthe next run took about 13\n", "not a profile" },
    { "            spin  1234\n            spin  1234\n", "not a profile" },
    { "2024;01;12;5 100\n2024;01;13;6 200\n", "not a profile" },
    { "2026-01-02T03:04:05.678Z main;a 1\n2026-01-02T03:04:05.679Z main;b 2\n", "prefix" },
    { "[12:00:01] main;a 1\n[12:00:01] main;b 2\n", "prefix" },
    { "web-1  | main;a 1\nweb-1  | main;b 2\n", "prefix" },
  };
  g_autofree char *tar = g_malloc0 (1024);
  g_autoptr (GBytes) plain = g_bytes_new_static (tar, 1024);
  g_autoptr (GBytes) packed = NULL;

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++)
    assert_refused (cases[i][0], STK_ERROR_UNKNOWN_FORMAT, cases[i][1]);
  g_strlcpy (tar, "a.folded", 100);
  g_strlcpy (tar + 257, "ustar", 6);
  assert_bytes_refused (packed = gzip (plain), STK_ERROR_UNKNOWN_FORMAT, "tar archive");
}

static void
test_counts (void)
{
  assert_refused ("main;a 7\nmain;b 1 500\n", STK_ERROR_CORRUPT,
                  "Line 2: its count seems to have a space");
  assert_refused ("main;a 1 500\nmain;b 12 345 678\n", STK_ERROR_CORRUPT, "space");
  assert_refused ("main;a 7\nmain;b 1.500\n", STK_ERROR_CORRUPT, "point");
  assert_refused ("main;a 1,5\nmain;b 2,5\n", STK_ERROR_CORRUPT, "decimal comma");
  assert_refused ("main;a 7\nmain;b 1\u00a0500\n", STK_ERROR_CORRUPT, "separator");
  assert_refused ("main;a 7,\nmain;b 1,\n", STK_ERROR_CORRUPT, "comma");
  assert_reads ("main;a 7000\nmain;worker 1 500\n", "main;a 7000|main;worker 1  500");
  assert_reads ("main;worker 1  500\nmain;worker 2  300\n",
                "main;worker 1  500|main;worker 2  300");
}

static void
assert_sides (const StkProfile *profile, const char *before, const char *after)
{
  g_autoptr (StkProfile) earlier = stk_comparison_get_side (profile, STK_SIDE_BEFORE);
  g_autoptr (StkProfile) later = stk_comparison_get_side (profile, STK_SIDE_AFTER);

  assert_stacks (earlier, NULL, before);
  assert_stacks (later, NULL, after);
  g_assert_false (stk_profile_has_baseline (earlier));
}

static void
test_differential (void)
{
  g_autoptr (StkProfile) profile = load_text ("main;a 10 20\nmain;b 5 1\nmain;c 0 3\n");
  g_autoptr (GBytes) bytes = export_bytes (profile, "pprof", NULL, FALSE);
  g_autoptr (StkProfile) again = load_bytes (bytes);

  assert_stacks (profile, NULL, "main;a 10|main;b -4|main;c 3");
  assert_sides (profile, "main;a 10|main;b 5", "main;a 20|main;b 1|main;c 3");
  assert_sides (again, "main;a 10|main;b 5", "main;a 20|main;b 1|main;c 3");
  g_assert_cmpint (stk_get_whole (profile, stk_metric_find (profile, NULL, NULL), 9), ==, 15);
}

static void
test_pprof_baseline (void)
{
  static const char *const strings[] = { "", "samples", "count", "pprof::base", "true" };
  g_autoptr (GString) base = g_string_new (NULL);
  g_autoptr (StkProfile) profile = NULL;
  g_autoptr (GBytes) bytes = NULL;
  GString *file = g_string_new (NULL);

  stk_proto_add_message (file, 1, &(StkProtoNumbers){ { 0, 1, 2 } });
  stk_proto_add_message (file, 2, &(StkProtoNumbers){ { 0, 0, 3 } });
  stk_proto_add_numbers (base, &(StkProtoNumbers){ { 0, 0, -8 } });
  stk_proto_add_message (base, 3, &(StkProtoNumbers){ { 0, 3, 4 } });
  stk_proto_add_bytes (file, 2, base->str, base->len);
  for (guint i = 0; i < G_N_ELEMENTS (strings); i++)
    stk_proto_add_bytes (file, 6, strings[i], strlen (strings[i]));
  profile = load_bytes (bytes = g_string_free_to_bytes (file));
  g_assert_cmpint (get_total (profile, NULL), ==, -5);
  assert_sides (profile, "[unknown] 8", "[unknown] 3");
}

static void
test_mangled (void)
{
  assert_reads (
      "_RNvCs1234_4shop5total;_ZN4shop4CartC1Ev 1\n_RNvCs1234_4shop5total;_ZN4shop4CartC2Ev 2\n",
      "shop::total;shop::Cart::Cart() 3");
  assert_reads ("a.out`_ZN4shop3addEi;shop::pay::h0123456789abcdef;shop::Cart$LT$T$GT$::new::"
                "h0123456789abcdef;_Zebra 1\n",
                "a.out`shop::add(int);shop::pay;shop::Cart<T>::new;_Zebra 1");
  assert_reads ("[{'ph':'X','name':'_ZN4shop3addEi','ts':0,'dur':1}]", "shop::add(int) 1000");
}

static void
test_trace_events (void)
{
  assert_reads (
      "[{'ph':'X','name':'a','ts':0,'dur':100.001},{'ph':'X','name':'b','ts':100,'dur':101},"
      "{'ph':'X','name':'in','ts':150,'dur':51},{'ph':'X','name':'c','ts':200,'dur':100}]",
      "a 100000|b 50000|b;in 50000|c 100000");
  assert_reads (
      "[{'ph':'X','name':'Frontend','ts':0,'dur':5},"
      "{'ph':'X','tid':2,'name':'Total Frontend','ts':0,'dur':5,'args':{'count':1,'avg ms':0}}]",
      "Frontend 5000");
  assert_reads ("{'traceEvents':[{'ph':'X','name':'a','ts':0,'dur':5,},\n],'other':[1,],}",
                "a 5000");
  assert_refused ("{'traceEvents':[{'ph':'X','name':}]}", STK_ERROR_CORRUPT, "offset");
}

/* As perf pads them. */
static void
test_perf_fields (void)
{
  static const char *const cases[][2] = {
    { "\n\t          401126 add\n\t          401200 main\n\n\n\t          401126 add\n\t          "
      "401200 main\n\n",
      "samples: main;add 2\n" },
    { "dd   812 \n\t          401126 add\n\t          401200 main\n\n", "samples: main;add 1\n" },
    { "dd    250000 cpu-clock: \n\t          401126 add\n ABI:2    AX:0x0\n",
      "cpu: add 250000\nsamples: add 1\n" },
    { "cpu-clock: \n\t          401126 add\n insn: 48 01\ncpu-clock: \n\t          401126 add\n",
      "samples: add 2\ncpu-clock: add 2\n" },
    { "           401126 add\n           401130 add\n", "samples: add 2\n" },
    { "              dd   812     250000            401126 add (/bin/dd)\n", "samples: add 1\n" },
    { "   12.500000:            401126 add\n", "samples: add 1\n" },
    { "dd 8 1.5: 7 cpu-clock:     7ffc12345678            401126 add (/bin/dd) ABI:2    AX:0x0\n",
      "cpu: add 7\nsamples: add 1\n" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_autoptr (StkProfile) profile = load_text (cases[i][0]);

      g_assert_cmpstr (profile->format, ==, "perf-script");
      assert_text (describe_all (profile), cases[i][1]);
      g_assert_cmpuint (profile->info.skipped_lines, ==, 0);
    }
}

static void
assert_first_finding (const char *text, const char *function)
{
  g_autoptr (StkProfile) profile = load_text (text);
  g_autoptr (StkSelection) selection = stk_selection_new (NULL);
  g_autoptr (GPtrArray) findings = stk_findings_new (profile, selection, NULL, NULL);

  g_assert_cmpuint (findings->len, >, 0);
  g_assert_cmpstr (
      stk_profile_get_function_name (profile, ((StkFinding *) findings->pdata[0])->function), ==,
      function);
}

static void
test_findings (void)
{
  assert_first_finding ("(root);(idle) 900\n(root);(program) 500\n(root);work 100\n", "work");
  assert_first_finding ("events: Ir\nfn=main\n1 10\nfn=work\n1 900\n", "work");
  assert_first_finding ("heap profile: 2: 4194384 [2: 4194384] @ heap/1048576\n"
                        "1: 4194304 [1: 4194304] @ 0x11\n#\t0x10\tmain.hold+0x1\t/a.go:7\n"
                        "1: 80 [1: 80] @ 0x21\n#\t0x20\tmain.small+0x1\t/a.go:9\n",
                        "main.hold");
}

static void
test_cachegrind_namesakes (void)
{
  assert_reads (
      "cmd: a\nevents: Ir\nfl=a.h\nfn=f\n1 1\nfl=a.c\nfn=f\n1 2\nfl=b.c\nfn=f\n1 8\nsummary: 11\n",
      "f 3|f 8");
}

static void
test_massif_without_peak (void)
{
  assert_reads (
      "cmd: a\ntime_unit: i\nsnapshot=0\nmem_heap_B=10\nheap_tree=detailed\nn1: 10 (heap)\n"
      " n0: 10 0x1: f (a.c:1)\nsnapshot=1\nmem_heap_B=12\nheap_tree=empty\n",
      "[not in a detailed snapshot] 2|f 10");
}

static void
test_java_locks (void)
{
  g_autoptr (StkProfile) profile = load_fixture ("shop.jfr");

  g_assert_cmpuint (profile->n_locks - 1, ==, 2);
  g_assert_cmpstr (profile->strings[profile->locks[2].kind], ==, "ReentrantLock");
  g_assert_cmpint (profile->samples[3].time_ns, ==, 1000500000);
}

void
add_misread_tests (void)
{
  g_test_add_func ("/misreads/not-folded", test_not_folded);
  g_test_add_func ("/misreads/counts", test_counts);
  g_test_add_func ("/misreads/differential", test_differential);
  g_test_add_func ("/misreads/pprof-baseline", test_pprof_baseline);
  g_test_add_func ("/misreads/mangled", test_mangled);
  g_test_add_func ("/misreads/trace-events", test_trace_events);
  g_test_add_func ("/misreads/perf-fields", test_perf_fields);
  g_test_add_func ("/misreads/findings", test_findings);
  g_test_add_func ("/misreads/cachegrind-namesakes", test_cachegrind_namesakes);
  g_test_add_func ("/misreads/massif-without-peak", test_massif_without_peak);
  g_test_add_func ("/misreads/java-locks", test_java_locks);
}
