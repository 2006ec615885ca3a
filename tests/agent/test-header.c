/* stoker.h */
#include "recording.h"

static const StkMark *
find_mark (const StkProfile *profile, const char *name)
{
  for (guint32 i = 0; i < profile->n_marks; i++)
    if (g_str_equal (profile->strings[profile->marks[i].name], name))
      return &profile->marks[i];
  g_assert_not_reached ();
}

static void
check_timeline (const Recording *self)
{
  const StkProfile *profile = self->profile;
  const StkMark *draw = find_mark (profile, "draw");
  const StkMark *click = find_mark (profile, "click");
  guint n_readings = 0;

  g_assert_cmpstr (profile->strings[draw->category], ==, "frames");
  g_assert_cmpstr (profile->strings[draw->message], ==, "the first");
  g_assert_cmpint (draw->span_ns, >, 19900000);
  g_assert_cmpfloat (draw->span_ns, <, 1.005 * stk_run_get_number (self->run, "longest_ns"));
  g_assert_cmpint (click->span_ns, ==, 0);
  g_assert_cmpint (click->time_ns, >, draw->time_ns);
  g_assert_cmpuint (click->thread, ==, profile->allocations[0].thread);

  for (guint32 i = 0; i < profile->n_readings; i++)
    if (g_str_equal (profile->strings[profile->counters[profile->readings[i].counter].name],
                     "length"))
      {
        g_assert_cmpfloat (profile->readings[i].value, ==, 2.5);
        n_readings++;
      }
  g_assert_cmpuint (n_readings, ==, 1);
}

static void
test_annotations (gconstpointer program)
{
  g_autoptr (StkRun) plain = stk_test_run (NULL, STK_ARGV (get_program (program)));
  g_autoptr (Recording) self = record_exactly (STK_ARGV (get_program (program)));

  stk_run_assert_status (plain, 0);
  stk_assert_contains (plain->out, "present=0 evaluated=0");
  stk_assert_contains (self->run->out, "present=1 evaluated=1");
  check_timeline (self);

  assert_metric (self, "leaked-bytes", "make_arena", 100000);
  assert_metric (self, "alloc-bytes", "fill_arena", 7000);
  assert_metric (self, "leaked-bytes", "fill_arena", 7);
  assert_metric (self, "alloc-bytes", "use_arena", 150);
  assert_metric (self, "leaked-bytes", "use_arena", 50);
}

static void
test_profiler_without_recorder (void)
{
  g_autoptr (StkRun) run = stk_test_run (NULL, STK_ARGV (get_program ("self-profiled")));

  stk_run_assert_status (run, 0);
  g_assert_cmpstr (run->out, ==, "waited=1\n");
}

static void
test_profiler_beside_recorder (void)
{
  g_autoptr (Recording) self = record_exactly (STK_ARGV (get_program ("self-profiled")));

  g_assert_cmpstr (self->run->out, ==, "waited=0\n");
  assert_metric (self, "alloc-count", "allocate", 3 + 640 + 2 + 200000 + 1);
}

void
add_header_tests (void)
{
  g_test_add_data_func ("/header/annotations/c", "annotated", test_annotations);
  g_test_add_data_func ("/header/annotations/c++", "annotated-cxx", test_annotations);
  g_test_add_func ("/header/profiler/without-recorder", test_profiler_without_recorder);
  g_test_add_func ("/header/profiler/beside-recorder", test_profiler_beside_recorder);
}
