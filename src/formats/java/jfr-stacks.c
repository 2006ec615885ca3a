#include "formats/java/jfr-stacks.h"

/* async-profiler gives this to native functions, whose "class" is their library. */
#define NATIVE_DESCRIPTOR "()L;"

StkStringId
stk_jfr_intern_class_name (StkJfrStacks *self, StkJfrValue class)
{
  g_autofree char *name = g_strdup (stk_jfr_get_text (self->chunk, class, "name"));

  return stk_builder_intern (self->import->builder, g_strdelimit (name, "/", '.'));
}

static void
append_parameters (GString *name, StkStr descriptor)
{
  static const char codes[] = "BCDFIJSZ";
  static const char *const types[] = { "byte", "char", "double", "float",
                                       "int",  "long", "short",  "boolean" };
  StkStr rest = stk_str_take_until (&descriptor, ')');
  const char *separator = "";
  guint n_dimensions = 0;

  g_string_append_c (name, '(');
  while (!stk_str_is_empty (rest))
    {
      const char code = *rest.start++, *primitive = strchr (codes, code);
      StkStr type = primitive != NULL ? stk_str_of (types[primitive - codes]) : (StkStr){ 0 };

      n_dimensions += code == '[';
      if (code == 'L')
        type = stk_str_take_until (&rest, ';');
      else if (primitive == NULL)
        continue;
      if (stk_str_find (type, '/') != NULL)
        type.start = stk_str_find_last (type, '/') + 1;
      g_string_append_len (g_string_append (name, separator), type.start, type.end - type.start);
      for (separator = ", "; n_dimensions > 0; n_dimensions--)
        g_string_append (name, "[]");
    }
  g_string_append_c (name, ')');
}

static StkFunctionId
intern_method (StkJfrStacks *self, StkJfrValue method, StkJfrValue frame)
{
  StkBuilder *builder = self->import->builder;
  StkJfrValue class = stk_jfr_get (self->chunk, method, "type");
  StkJfrValue loader = stk_jfr_get (self->chunk, class, "classLoader");
  g_autofree char *class_name = g_strdup (stk_jfr_get_text (self->chunk, class, "name"));
  g_autofree char *descriptor = g_strdup (stk_jfr_get_text (self->chunk, method, "descriptor"));
  g_autoptr (GString) name = g_string_new (stk_jfr_get_text (self->chunk, method, "name"));
  StkFunction function = { 0 };

  if (*class_name == '\0' || g_str_equal (descriptor, NATIVE_DESCRIPTOR))
    {
      if (g_str_equal (stk_jfr_get_text (self->chunk, frame, "type"), "Kernel"))
        function.module =
            stk_builder_intern_module (builder, STK_NAME_KERNEL, NULL, STK_MODULE_KERNEL);
      else
        function.module = stk_builder_intern_module (builder, class_name, NULL, 0);
    }
  else
    {
      const char *loader_name = stk_jfr_get_text (self->chunk, loader, "name");

      function.language = STK_LANGUAGE_JAVA;
      if (g_str_equal (loader_name, "bootstrap") || g_str_equal (loader_name, "platform"))
        function.origin = STK_ORIGIN_RUNTIME;
      if (stk_jfr_get_integer (self->chunk, method, "hidden"))
        function.flags = STK_FUNCTION_MACHINERY;
      g_string_prepend (g_string_prepend_c (name, '.'), g_strdelimit (class_name, "/", '.'));
      append_parameters (name, stk_str_of (descriptor));
    }
  function.name = stk_builder_intern (builder, name->len > 0 ? name->str : STK_NAME_UNKNOWN);
  return stk_builder_intern_source_function (builder, &function);
}

static StkFrameId
intern_frame (StkJfrStacks *self, StkJfrValue frame)
{
  StkJfrValue method = stk_jfr_get (self->chunk, frame, "method");
  StkFunctionId *function = stk_id_map_slot (&self->known, (guintptr) method.at, 'm');
  gint64 line = stk_jfr_get_integer (self->chunk, frame, "lineNumber");

  if (*function == 0)
    *function = intern_method (self, method, frame);
  return stk_builder_intern_location_frame (
      self->import->builder, stk_intern_line (self->import->builder, *function, 0, line, 0));
}

StkStackId
stk_jfr_intern_stack (StkJfrStacks *self, StkJfrValue trace, gboolean *is_cut)
{
  StkBuilder *builder = self->import->builder;
  StkStackId stack = stk_id_map_lookup (&self->known, (guintptr) trace.at, 's');
  g_autoptr (GArray) ids = NULL;
  StkJfrValue frames, frame;

  *is_cut = stk_jfr_get_integer (self->chunk, trace, "truncated") != 0;
  if (stack != 0 || trace.type == NULL)
    return stack;

  ids = g_array_new (FALSE, FALSE, sizeof (StkFrameId));
  frames = stk_jfr_get (self->chunk, trace, "frames");
  while (stk_jfr_next_element (self->chunk, &frames, &frame)
         && stk_import_may_continue (self->import, 0))
    g_array_append_vals (ids, &(StkFrameId){ intern_frame (self, frame) }, 1);
  if (*is_cut)
    stack = stk_builder_intern_stack (builder, 0,
                                      stk_builder_intern_pseudo_frame (builder, STK_NAME_CUT));
  stack = stk_import_intern_stack (self->import, stack, ids);
  return *stk_id_map_slot (&self->known, (guintptr) trace.at, 's') = stack;
}
