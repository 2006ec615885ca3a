#include "stacks/namer.h"

#define N_WORKERS 2
/* A batch goes out at this size without waiting for an update, to overlap with reading a file. */
#define FULL_BATCH 512
/* The C library is in every stack, and its debug information takes some 50 ms to unpack. A program
 * that is seen at fewer of its addresses spends too little time there for lines to tell anything.
 */
#define FIRST_BATCH_OF_C_LIBRARY 200

typedef struct
{
  StkFrameId frame;
  guint64 offset;
  /* The answer */
  guint n_locations;
  guint32 function_offset;
  const char *kernel_module;
} Request;

typedef struct
{
  StkBinary *binary; /* one of these two */
  StkKernelSymbols *kernel;
  GArray *requests;
  GArray *locations; /* of all requests, one after the other */
  gboolean is_held_back;
} Batch;

struct _StkNamer
{
  StkBuilder *builder;
  GHashTable *open_batches; /* by binary or kernel; NULL for one that has had batches before */
  GThreadPool *workers;
  GAsyncQueue *answers;
  guint n_unanswered;
  GCancellable *stop_downloads;
  gint is_closing; /* atomic */
  gboolean spares_c_library;
};

static void
free_batch (gpointer data)
{
  Batch *batch = data;

  if (batch == NULL)
    return;
  g_array_unref (batch->requests);
  g_array_unref (batch->locations);
  g_free (batch);
}

static void
answer_batch (gpointer data, gpointer user_data)
{
  g_autoptr (GArray) found = g_array_new (FALSE, FALSE, sizeof (StkSourceLocation));
  StkNamer *self = user_data;
  Batch *batch = data;

  for (guint i = 0; i < batch->requests->len && !g_atomic_int_get (&self->is_closing); i++)
    {
      Request *request = &g_array_index (batch->requests, Request, i);
      StkSymbol symbol;

      g_array_set_size (found, 0);
      if (batch->binary != NULL)
        stk_binary_find_locations (batch->binary, request->offset, found, self->stop_downloads);
      else if (stk_kernel_symbols_find_function (batch->kernel, request->offset, &symbol,
                                                 &request->kernel_module))
        {
          g_array_append_vals (found, &(StkSourceLocation){ .function = symbol.name }, 1);
          request->function_offset = symbol.offset;
        }

      request->n_locations = found->len;
      g_array_append_vals (batch->locations, found->data, found->len);
    }
  g_async_queue_push (self->answers, batch);
}

StkNamer *
stk_namer_new (StkBuilder *builder)
{
  StkNamer *self;

  g_return_val_if_fail (builder != NULL, NULL);

  self = g_new0 (StkNamer, 1);
  self->builder = builder;
  self->open_batches = g_hash_table_new (NULL, NULL);
  self->workers = g_thread_pool_new (answer_batch, self, N_WORKERS, FALSE, NULL);
  self->answers = g_async_queue_new_full (free_batch);
  self->stop_downloads = g_cancellable_new ();
  return self;
}

void
stk_namer_spare_c_library (StkNamer *self)
{
  g_return_if_fail (self != NULL);

  self->spares_c_library = TRUE;
}

static gboolean
is_c_library (StkBinary *binary)
{
  g_autofree char *name = g_path_get_basename (stk_binary_get_path (binary));

  return g_str_has_prefix (name, "libc.so.") || g_str_has_prefix (name, "ld-linux");
}

static void
send_batch (StkNamer *self, Batch *batch)
{
  self->n_unanswered++;
  g_thread_pool_push (self->workers, batch, NULL);
}

static void
send_open_batches (StkNamer *self)
{
  GHashTableIter iter;
  gpointer batch;

  g_hash_table_iter_init (&iter, self->open_batches);
  while (g_hash_table_iter_next (&iter, NULL, &batch))
    if (batch != NULL && !((Batch *) batch)->is_held_back)
      {
        send_batch (self, batch);
        g_hash_table_iter_replace (&iter, NULL);
      }
}

static void
free_open_batch (gpointer source, gpointer batch, gpointer unused)
{
  free_batch (batch);
}

void
stk_namer_free (StkNamer *self)
{
  g_atomic_int_set (&self->is_closing, TRUE);
  g_cancellable_cancel (self->stop_downloads);
  g_thread_pool_free (self->workers, FALSE, TRUE);
  g_hash_table_foreach (self->open_batches, free_open_batch, NULL);

  g_object_unref (self->stop_downloads);
  g_async_queue_unref (self->answers);
  g_hash_table_unref (self->open_batches);
  g_free (self);
}

static void
add_request (StkNamer *self, StkBinary *binary, StkKernelSymbols *kernel, const Request *request)
{
  gpointer source = binary != NULL ? (gpointer) binary : kernel;
  Batch *batch = NULL;
  gboolean is_first =
      !g_hash_table_lookup_extended (self->open_batches, source, NULL, (gpointer *) &batch);

  if (batch == NULL)
    {
      batch = g_new (Batch, 1);
      *batch =
          (Batch){ binary, kernel, g_array_new (FALSE, FALSE, sizeof (Request)),
                   g_array_new (FALSE, FALSE, sizeof (StkSourceLocation)),
                   is_first && self->spares_c_library && binary != NULL && is_c_library (binary) };
    }
  g_array_append_vals (batch->requests, request, 1);

  /* The first request loads the debug information, so the sooner the better. */
  if (batch->is_held_back ? batch->requests->len == FIRST_BATCH_OF_C_LIBRARY
                          : is_first || batch->requests->len == FULL_BATCH)
    send_batch (self, g_steal_pointer (&batch));
  g_hash_table_insert (self->open_batches, source, batch);
}

static void
set_function (StkBuilder *builder, StkFrameId frame, StkFunctionId function, guint32 offset)
{
  StkLocation location = { .function = function };

  stk_builder_name_frame (builder, frame, stk_builder_intern_location (builder, &location), offset);
}

static StkFunctionId
intern_function (StkBuilder *builder,
                 const char *name,
                 StkModuleId module,
                 StkDefinition definition)
{
  StkFunction function = { .name = stk_builder_intern (builder, name),
                           .module = module,
                           .file = stk_builder_intern (builder, definition.file),
                           .line = definition.line,
                           .language = definition.language,
                           .flags = definition.is_shared ? STK_FUNCTION_SHARED : 0 };

  return stk_builder_intern_source_function (builder, &function);
}

gboolean
stk_frame_is_unnamed (StkBuilder *builder, StkFrameId frame)
{
  const StkProfile *profile = stk_builder_peek (builder);
  StkLocationId location = profile->frames[frame].location;

  return location == 0
         || (profile->functions[profile->locations[location].function].flags
             & STK_FUNCTION_UNNAMED);
}

void
stk_name_frame_plainly (StkBuilder *builder,
                        StkFrameId frame,
                        const char *function,
                        guint32 function_offset)
{
  StkModuleId module = stk_builder_get_frame (builder, frame)->module;

  set_function (builder, frame, intern_function (builder, function, module, (StkDefinition){ 0 }),
                function_offset);
}

void
stk_name_frame_by_offset (StkBuilder *builder, StkFrameId frame, guint32 function_offset)
{
  StkFrame row = *stk_builder_get_frame (builder, frame);

  set_function (
      builder, frame,
      stk_builder_intern_unnamed_function (builder, row.module, row.offset - function_offset),
      function_offset);
}

void
stk_namer_add_frame (StkNamer *self, StkFrameId frame, StkCodeFile *file, guint64 offset)
{
  StkBinary *binary = stk_code_file_get_binary (file);
  Request request = { .frame = frame, .offset = offset };
  StkSymbol symbol;

  if (binary != NULL && stk_binary_find_function (binary, offset, &symbol))
    {
      request.function_offset = symbol.offset;
      stk_name_frame_plainly (self->builder, frame, symbol.name, request.function_offset);
    }
  else if (stk_frame_is_unnamed (self->builder, frame))
    {
      request.function_offset = offset - stk_code_file_find_function_start (file, offset);
      stk_name_frame_by_offset (self->builder, frame, request.function_offset);
    }

  if (binary != NULL)
    add_request (self, binary, NULL, &request);
}

void
stk_namer_add_kernel_frame (StkNamer *self,
                            StkFrameId frame,
                            StkKernelSymbols *symbols,
                            guint64 address)
{
  add_request (self, NULL, symbols, &(Request){ .frame = frame, .offset = address });
}

static void
apply_answer (StkBuilder *builder, const Request *request, const StkSourceLocation *found)
{
  StkFrame frame = *stk_builder_get_frame (builder, request->frame);
  StkLocationId innermost = 0;

  if (request->kernel_module != NULL)
    {
      g_autofree char *name = g_strdup_printf ("[%s]", request->kernel_module);

      frame.module = stk_builder_intern_module (builder, name, NULL, STK_MODULE_KERNEL);
    }

  for (guint i = 0; i < request->n_locations; i++)
    {
      StkLocation location = { .file = stk_builder_intern (builder, found[i].file),
                               .line = found[i].line,
                               .inlined_into = innermost };

      if (found[i].function != NULL)
        location.function =
            intern_function (builder, found[i].function, frame.module, found[i].definition);
      else
        location.function = stk_builder_peek (builder)->locations[frame.location].function;
      innermost = stk_builder_intern_location (builder, &location);
    }

  if (innermost != 0 && innermost != frame.location)
    stk_builder_name_frame (builder, request->frame, innermost, request->function_offset);
}

static void
apply_batch (StkNamer *self, Batch *batch)
{
  guint first = 0;

  for (guint i = 0; i < batch->requests->len; i++)
    {
      const Request *request = &g_array_index (batch->requests, Request, i);

      if (request->n_locations > 0)
        apply_answer (self->builder, request,
                      &g_array_index (batch->locations, StkSourceLocation, first));
      first += request->n_locations;
    }
  free_batch (batch);
  self->n_unanswered--;
}

void
stk_namer_update (StkNamer *self)
{
  Batch *batch;

  send_open_batches (self);
  while ((batch = g_async_queue_try_pop (self->answers)) != NULL)
    apply_batch (self, batch);
}

static void
forward_cancellation (GCancellable *cancellable, gpointer target)
{
  g_cancellable_cancel (target);
}

void
stk_namer_finish (StkNamer *self, GCancellable *cancellable)
{
  gulong handler = 0;

  if (cancellable != NULL)
    handler = g_cancellable_connect (cancellable, G_CALLBACK (forward_cancellation),
                                     self->stop_downloads, NULL);

  send_open_batches (self);
  while (self->n_unanswered > 0)
    apply_batch (self, g_async_queue_pop (self->answers));
  g_cancellable_disconnect (cancellable, handler);
}
