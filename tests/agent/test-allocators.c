/* Every way to allocate, above every allocator. */
#include "recording.h"

/* A library that is installed, one that is built here, or NULL for libc's own. */
static gboolean
find_allocator (const char *name, const char **preload)
{
  g_autofree char *variable = g_strconcat ("LD_PRELOAD=", name, NULL);
  g_autoptr (StkRun) run = NULL;

  *preload = name != NULL && g_str_has_prefix (name, "liballocator") ? get_program (name) : name;
  if (*preload != name || name == NULL)
    return TRUE;

  run = stk_test_run (NULL, STK_ARGV ("env", variable, "true"));
  if (run->err[0] != '\0')
    g_test_skip_printf ("%s is not installed", name);
  return run->err[0] == '\0';
}

static void
test_variants (gconstpointer allocator)
{
  g_autoptr (Recording) self = NULL;
  const char *preload;

  if (!find_allocator (allocator, &preload))
    return;

  self = record_heap ("exact", preload, SCENE ("variants", "10"));
  assert_metric (self, "alloc-count", "use_variants", 10 * 8);
  assert_metric (self, "alloc-bytes", "use_variants", 10 * (7 * 128 + 1));
  assert_metric (self, "leaked-count", "use_variants", 0);
  for (guint32 i = 0; i < self->profile->n_allocations; i++)
    {
      StkStackId stack = self->profile->allocations[i].stack;
      g_autofree char *names = recording_describe_stack (self, stack);

      g_assert_null (strstr (names, "use_variants;"));
    }
}

static void
test_checking_allocator (void)
{
  g_setenv ("MALLOC_CHECK_", "3", TRUE);
  test_variants ("libc_malloc_debug.so.0");
  g_unsetenv ("MALLOC_CHECK_");
}

static void
test_nested_calls_are_sampled_once (void)
{
  g_autoptr (Recording) self =
      record_heap ("2K", get_program ("liballocator.so"), SCENE ("variants", "30000"));

  stk_assert_within_percent (recording_get (self, "alloc-bytes", "use_variants"),
                             30000 * (7 * 128 + 1), 5);
}

static void
test_operators (gconstpointer allocator)
{
  g_autoptr (Recording) self = NULL;
  const char *preload;

  if (!find_allocator (allocator, &preload))
    return;

  self = record_heap ("exact", preload, STK_ARGV (get_program ("cxx-scenes"), "operators"));
  assert_metric (self, "alloc-bytes", "use_operators", 10 * 12 * 256);
  assert_metric (self, "temporary-count", "use_operators", 10 * 12);
}

static void
test_private_interface (void)
{
  g_autoptr (Recording) self = NULL;
  const char *preload;

  if (!find_allocator ("libjemalloc.so.2", &preload))
    return;

  self = record_heap ("exact", preload, SCENE ("jemalloc"));
  assert_metric (self, "alloc-count", "use_jemalloc", 6);
  assert_metric (self, "leaked-bytes", "use_jemalloc", 77);
}

static void
test_plugin_keeps_its_operators (void)
{
  g_autoptr (Recording) self = record_exactly (SCENE ("plugins", get_program ("libcxx-plugin.so")));

  assert_metric (self, "leaked-bytes", "work", sizeof (long) + 100);
}

static void
test_before_the_constructor (gconstpointer call)
{
  g_autoptr (Recording) self = NULL;

  g_setenv ("FIRST_CALL", call, TRUE);
  self = record_heap ("exact", get_program ("libearly.so"), SCENE ("known"));
  assert_metric (self, "alloc-bytes", "allocate_early", 300);
  assert_metric (self, "alloc-bytes", "resize_late", 100000);
  assert_metric (self, "leaked-count", "allocate_early", 0);
  assert_metric (self, "leaked-count", "resize_late", 0);
}

static void
test_users_preload_survives (void)
{
  const char *preload = get_program ("liballocator.so");
  g_autofree char *expected = g_strconcat (preload, "\n", NULL);
  g_autoptr (Recording) self =
      record_heap ("exact", preload, STK_ARGV ("sh", "-c", "printenv LD_PRELOAD"));

  g_assert_cmpstr (self->run->out, ==, expected);
}

void
add_allocator_tests (void)
{
  static const char *const first_calls[] = {
    "dlsym", "dlopen", "bindtextdomain", "setlocale", "setenv", "pthread_atfork",
  };
  static const char *const allocators[][2] = {
    { "glibc", NULL },
    { "layered", "liballocator.so" },
    { "classic-hash", "liballocator-classic.so" },
    { "jemalloc", "libjemalloc.so.2" },
    { "tcmalloc", "libtcmalloc_minimal.so.4" },
  };

  for (gsize i = 0; i < G_N_ELEMENTS (allocators); i++)
    {
      g_autofree char *variants = g_strconcat ("/allocators/variants/", allocators[i][0], NULL);
      g_autofree char *operators = g_strconcat ("/allocators/operators/", allocators[i][0], NULL);

      g_test_add_data_func (variants, allocators[i][1], test_variants);
      g_test_add_data_func (operators, allocators[i][1], test_operators);
    }
  for (gsize i = 0; i < G_N_ELEMENTS (first_calls); i++)
    {
      g_autofree char *path =
          g_strconcat ("/allocators/before-the-constructor/", first_calls[i], NULL);

      g_test_add_data_func (path, first_calls[i], test_before_the_constructor);
    }
  g_test_add_func ("/allocators/variants/checking", test_checking_allocator);
  g_test_add_func ("/allocators/nested-calls-are-sampled-once", test_nested_calls_are_sampled_once);
  g_test_add_func ("/allocators/private-interface", test_private_interface);
  g_test_add_func ("/allocators/plugin-keeps-its-operators", test_plugin_keeps_its_operators);
  g_test_add_func ("/allocators/users-preload-survives", test_users_preload_survives);
}
