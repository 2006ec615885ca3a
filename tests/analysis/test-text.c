#include "analysis/query/units.h"
#include "analysis/tests.h"

static void
test_units (void)
{
  assert_takes (stk_format_value (1400 * MS, STK_UNIT_NANOSECONDS), "1.4 s");
  assert_takes (stk_format_value (412345678, STK_UNIT_NANOSECONDS), "412 ms");
  assert_takes (stk_format_value (999999999, STK_UNIT_NANOSECONDS), "1 s");
  assert_takes (stk_format_value (-1234, STK_UNIT_NANOSECONDS), "-1.23 µs");
  assert_takes (stk_format_value (32 << 20, STK_UNIT_BYTES), "32 MiB");
  assert_takes (stk_format_value (G_MAXINT64, STK_UNIT_BYTES), "8 EiB");
  assert_takes (stk_format_value (-123456, STK_UNIT_COUNT), "-123,456");
  assert_takes (stk_format_estimate (196483, STK_UNIT_COUNT), "196,000");
  assert_takes (stk_format_change (2048, STK_UNIT_BYTES), "+2 KiB");
  assert_takes (stk_format_percent (0, 0), "0 %");
  assert_takes (stk_format_percent (1, 100000), "<0.1 %");
  assert_takes (stk_format_percent (99999, 100000), "99.9 %");
  assert_takes (stk_format_percent (42, 1000), "4.2 %");
  assert_takes (stk_format_time (1250 * MS, 10 * MS), "1.25 s");
}

static void
test_shorten (void)
{
  const char *method = "std::vector<int, std::allocator<int> >::push_back(int const&)";

  assert_takes (stk_name_shorten (method, 80), method);
  assert_takes (stk_name_shorten (method, 40), "std::vector<…>::push_back(int const&)");
  assert_takes (stk_name_shorten (method, 30), "std::vector<…>::push_back(…)");
  assert_takes (stk_name_shorten (method, 18), "vector::push_back");
  assert_takes (stk_name_shorten (method, 6), "push_…");
  assert_takes (stk_name_shorten ("unsigned long ns::f<long>(long) const", 12), "ns::f<…>(…)");
  assert_takes (stk_name_shorten ("A<int>::operator<<(A<int> const&)", 20), "A<…>::operator<<(…)");
  assert_takes (stk_name_shorten ("(anonymous namespace)::F::operator()(int, int)", 14),
                "F::operator()");
  assert_takes (stk_name_shorten ("<alloc::vec::Vec<T,A> as core::ops::drop::Drop>::drop", 26),
                "alloc::vec::Vec<T,A>::drop");
  assert_takes (stk_name_shorten ("app::server::run::{{closure}}", 18), "run::{{closure}}");
  assert_takes (stk_name_shorten ("example/a/b/store.(*Tree).Insert", 21), "store.(*Tree).Insert");
}

static void
test_shorten_anything (void)
{
  static const char *const pieces[] = { "<", ">",        "(",  ")", "[",  "}", "::", " as ",
                                        " ", "operator", "->", "é", "漢", "😀", "/",  "a" };
  g_autoptr (GRand) random = g_rand_new_with_seed (1);

  for (int round = 0; round < 5000; round++)
    {
      g_autoptr (GString) name = g_string_new (NULL);
      guint columns = g_rand_int_range (random, 0, 20);
      g_autofree char *shortened = NULL;

      for (int n = g_rand_int_range (random, 0, 14); n > 0; n--)
        g_string_append (name, pieces[g_rand_int_range (random, 0, G_N_ELEMENTS (pieces))]);
      shortened = stk_name_shorten (name->str, columns);
      g_assert_true (g_utf8_validate (shortened, -1, NULL));
      g_assert_cmpuint (stk_text_get_width (shortened), <=, columns);
    }
}

void
add_text_tests (void)
{
  g_test_add_func ("/text/units", test_units);
  g_test_add_func ("/text/shorten", test_shorten);
  g_test_add_func ("/text/shorten-anything", test_shorten_anything);
}
