#include "config.h"

#include "app/profiles.h"

enum
{
  MAIN = 1,
  WORKER = 2,
};

StkStackId
intern_stack (StkBuilder *builder, const char *names)
{
  StkModuleId module = stk_builder_intern_module (builder, "/opt/server", "", STK_MODULE_PROGRAM);
  g_auto (GStrv) frames = g_strsplit (names, ";", 0);
  StkStackId stack = 0;

  for (char **name = frames; *name != NULL; name++)
    {
      StkFunctionId function =
          stk_builder_intern_function (builder, stk_builder_intern (builder, *name), module, 0);

      stack = stk_builder_intern_stack (builder, stack,
                                        stk_builder_intern_function_frame (builder, function));
    }

  return stack;
}

StkBuilder *
start_profile (void)
{
  StkBuilder *builder = stk_builder_new ();

  stk_builder_get_info (builder)->data = STK_DATA_TIMES | STK_DATA_SAMPLES | STK_DATA_CPU;
  stk_builder_add_thread (builder, stk_builder_add_process (builder, 10, "server", 0), 10, "main",
                          0);
  return builder;
}

void
add_running (StkBuilder *builder, StkThreadId thread, const char *stack, int from_ms, int to_ms)
{
  StkStackId id = intern_stack (builder, stack);

  for (int ms = from_ms; ms < to_ms; ms += 10)
    stk_builder_add_sample (builder, &(StkSample){ ms * MS, 10 * MS, 10 * MS, id, thread, 1 });
}

static void
add_waiting (StkBuilder *builder)
{
  StkStackId store = intern_stack (builder, "work;store");
  StkLockId lock = stk_builder_add_lock (
      builder, &(StkLock){ .process = 1, .symbol = stk_builder_intern (builder, "queue_lock") });

  stk_builder_add_sample (builder, &(StkSample){ 800 * MS, 200 * MS, 200 * MS,
                                                 intern_stack (builder, "main;rest"), MAIN, 0,
                                                 STK_STATE_SLEEP });
  stk_builder_add_sample (
      builder, &(StkSample){ 200 * MS, 400 * MS, 400 * MS, store, WORKER, 0, STK_STATE_LOCK });
  stk_builder_add_wait (
      builder, &(StkWait){ 200 * MS, 400 * MS, 400 * MS, 400 * MS, 1, lock, store, WORKER, MAIN });
  stk_builder_add_wakeup (builder, &(StkWakeup){ 200 * MS, 400 * MS, 400 * MS, 0, 1, store, WORKER,
                                                 intern_stack (builder, "main;parse;scan"), MAIN,
                                                 .state = STK_STATE_LOCK });
  stk_builder_add_blame (builder, &(StkBlame){ 200 * MS, 400 * MS, 400 * MS, lock,
                                               intern_stack (builder, "main;parse;scan"), MAIN });
}

static StkAllocationId
allocate (StkBuilder *builder, int ms, guint size, const char *stack)
{
  return stk_builder_add_allocation (
      builder, &(StkAllocation){ ms * MS, size, size, 1, intern_stack (builder, stack), MAIN });
}

static void
add_heap (StkBuilder *builder)
{
  allocate (builder, 0, 1 << 20, "main;load_table");
  for (int ms = 0; ms < 1000; ms += 10)
    {
      StkAllocationId block = allocate (builder, ms, 100, "main;produce");

      allocate (builder, ms + 1, 1024, "main;remember");
      stk_builder_add_free (builder, &(StkFree){ (ms + 5) * MS, block,
                                                 intern_stack (builder, "work;consume"), WORKER });
    }
}

StkBuilder *
build_server (void)
{
  StkBuilder *builder = start_profile ();
  StkStringId request = stk_builder_intern (builder, "request");

  stk_builder_get_info (builder)->data |= STK_DATA_OFF_CPU | STK_DATA_WALL | STK_DATA_HEAP
                                          | STK_DATA_HEAP_THREADS | STK_DATA_LOCKS | STK_DATA_BLAME;
  stk_builder_add_thread (builder, 1, 11, "worker", 0);
  add_running (builder, MAIN, "main;parse;scan", 0, 600);
  add_running (builder, MAIN, "main;render", 600, 800);
  add_running (builder, WORKER, "work;compress", 0, 200);
  add_waiting (builder);
  add_heap (builder);

  stk_builder_add_mark (builder, &(StkMark){ 100 * MS, 100 * MS, MAIN, 0, request });
  stk_builder_add_mark (builder, &(StkMark){ 500 * MS, 300 * MS, MAIN, 0, request });
  stk_builder_add_log (builder, &(StkLog){ 5 * MS, 1, stk_builder_intern (builder, "ready <b>") });
  return builder;
}

StkBuilder *
build_script (void)
{
  StkBuilder *builder = start_profile ();
  StkStringId shell = stk_builder_intern (builder, "sh");

  stk_builder_get_info (builder)->data |= STK_DATA_OFF_CPU | STK_DATA_WALL;
  stk_builder_get_info (builder)->duration_ns = 1000 * MS;
  stk_builder_edit_process (builder, 1)->name = shell;
  for (int i = 0; i < 2; i++)
    {
      const char *name = i == 0 ? "fetch" : "pack";
      gint64 start_ns = i * 800 * MS, span_ns = (i == 0 ? 800 : 200) * MS;
      StkProcessId process = stk_builder_add_process (builder, 20 + i, name, start_ns);
      StkThreadId thread = stk_builder_add_thread (builder, process, 20 + i, name, start_ns);
      StkStackId wait = intern_stack (builder, "wait");

      stk_builder_edit_process (builder, process)->parent = 1;
      stk_builder_edit_process (builder, process)->end_ns = start_ns + span_ns;
      stk_builder_edit_thread (builder, thread)->end_ns = start_ns + span_ns;
      stk_builder_add_sample (builder,
                              &(StkSample){ start_ns, span_ns, span_ns, 0, thread, 0,
                                            i == 0 ? STK_STATE_SLEEP : STK_STATE_RUNNING });
      stk_builder_add_sample (
          builder, &(StkSample){ start_ns, span_ns, span_ns, wait, 1, 0, STK_STATE_CHILD });
      stk_builder_add_wakeup (builder,
                              &(StkWakeup){ start_ns, span_ns, span_ns, .count = 1, .stack = wait,
                                            .thread = 1, .waker = thread, .state = STK_STATE_CHILD,
                                            .flags = STK_WAKEUP_END });
    }
  return builder;
}
