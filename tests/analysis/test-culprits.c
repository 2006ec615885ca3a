/* Which function a finding names, and what it says the time went to. */
#include "analysis/findings/findings.h"
#include "analysis/tests.h"

#define READ ";read@/usr/lib/libc.so.6"
#define LIBRARY "@/usr/lib/libstdc++.so.6"

static void
check_first (const char *folded, const char *name, const char *cause)
{
  g_autoptr (StkProfile) profile = fixture_from_folded (folded);
  g_autoptr (StkSelection) all = stk_selection_new (NULL);
  g_autoptr (GPtrArray) findings = stk_findings_new (profile, all, NULL, NULL);
  const StkFinding *first = findings->len > 0 ? findings->pdata[0] : NULL;

  g_assert_cmpstr (first != NULL ? first->name : NULL, ==, name);
  if (first != NULL)
    g_assert_cmpstr (first->cause, ==, cause);
}

static void
test_shared_helpers (void)
{
  check_first ("main;page;load_rows;db_get;pump" READ " 600\n"
               "main;page;load_user;db_get;pump" READ " 20\n"
               "main;page;draw 380\n",
               "load_rows", "");
  /* No caller accounts for it. */
  check_first ("main;load_rows;pump" READ " 350\nmain;load_user;pump" READ " 300\nmain;draw 350\n",
               "pump", "");
  /* Nothing shows that it is shared, and its name does not count. */
  check_first ("main;load_rows;Db::query(int)" READ " 600\nmain;draw 400\n", "Db::query(int)", "");
  check_first ("main;load_rows;next_line" READ " 600\nmain;draw 400\n", "next_line", "");
  /* It computes by itself. */
  check_first ("main;pay;find_account 600\nmain;audit;find_account 20\nmain;draw 380\n",
               "find_account", "");
}

static void
test_entry_points (void)
{
  check_first ("main;pump" READ " 900\nmain;set_up;pump" READ " 20\n", "pump", "");
  check_first ("_start@/bin/app;main:7@/bin/app 900\n", "app", "");
  check_first ("(idle) 900\n(program) 100\n", NULL, NULL);
  check_first ("[unknown] 900\n", NULL, NULL);
}

static void
test_gathering (void)
{
  check_first (
      "main;look_up(int) 300\n"
      "main;look_up(int);each_row;look_up(int)::{lambda(int)#1}::operator()(int) const 300\n"
      "main;draw 400\n",
      "look_up(int)", "");
  check_first ("main;loop;report;add 200\nmain;loop;report;next 200\nmain;loop;report;match 200\n"
               "main;loop;get;add 5\nmain;loop;get;next 5\nmain;loop;draw 390\n",
               "report", "");
  check_first ("main;handle;parse 600\nmain;handle;sign 250\nmain;handle;log 150\n", "parse", "");
  /* A wrapper that appears twice is no recursion, and hides nobody. */
  check_first ("main;timed;load;timed;pump" READ " 600\nmain;timed;ping;timed;pump" READ
               " 10\nmain;draw 390\n",
               "load", "");
}

static void
test_causes (void)
{
  static const char *const cases[][2] = {
    { "__cxa_throw" LIBRARY ";malloc@/usr/lib/libc.so.6", "exceptions" },
    { "std::__detail::_Compiler<char>::_Compiler()" LIBRARY, "regex" },
    { "std::find<int*, int>(int*, int*, int const&)" LIBRARY, "linear-search" },
    { "__memmove_avx_unaligned_erms@/usr/lib/libc.so.6", "copying" },
    { "[garbage collection]", "garbage-collection" },
    { "fstatat64@/usr/lib/libc.so.6", "file-lookups" },
    { "_int_malloc@/usr/lib/libc.so.6", "allocation" },
    { "sqrt@/usr/lib/libm.so.6", "" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_autofree char *most = g_strdup_printf ("main;work;%s 700\nmain;work 300\n", cases[i][0]);
      g_autofree char *little = g_strdup_printf ("main;work;%s 200\nmain;work 800\n", cases[i][0]);

      check_first (most, "work", cases[i][1]);
      check_first (little, "work", "");
    }
}

static void
test_handful_of_samples (void)
{
  check_first ("main;work 8\n", NULL, NULL);
}

void
add_culprit_tests (void)
{
  g_test_add_func ("/culprits/shared-helpers", test_shared_helpers);
  g_test_add_func ("/culprits/entry-points", test_entry_points);
  g_test_add_func ("/culprits/gathering", test_gathering);
  g_test_add_func ("/culprits/causes", test_causes);
  g_test_add_func ("/culprits/handful-of-samples", test_handful_of_samples);
}
