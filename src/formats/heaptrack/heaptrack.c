/* heaptrack's files, versions 0 to 3: lines of a letter and hexadecimal numbers.
 *
 * From version 1 on a free names only its kind, a size and a stack. It is paired with the youngest
 * live block of that kind, which leaves every total right and only guesses at lifetimes.
 */
#include "config.h"

#include <glib/gi18n.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "formats/format.h"
#include "formats/io/import.h"
#include "formats/io/str.h"
#include "profile/heap-tracker.h"

#define MAX_EVENT_BYTES 10
#define NEWEST_VERSION 3
#define SIZED_STRINGS_VERSION 3
#define RELEASE_THAT_MEANS_VERSION_1 0x010200

typedef struct
{
  guint64 size;
  StkStackId stack;
  StkBlockHandle youngest;
} Kind;

typedef struct
{
  StkImport *import;
  StkBuilder *builder;
  StkHeapTracker *tracker;
  guint64 version;
  guint64 page_size;

  /* By the file's indexes. */
  GArray *strings;
  GArray *frames; /* 0 for one that is hidden */
  GArray *stacks;
  GArray *kinds;

  GArray *older_blocks; /* for each live block, the next older one of its kind */
  StkIdMap pointers;    /* version 0: the block at each address */
  StkBlockHandle just_allocated;
  gint64 time_ns;
  StkProcessId process;
  StkThreadId thread;
  gboolean has_end;
  StkIdMap first_functions; /* by name and module */
} Reader;

static inline const char *
parse_digits (const char *c, const char *end, guint64 *value)
{
  guint64 sum = 0;

  for (; c < end && g_ascii_isxdigit (*c); c++)
    sum = sum << 4 | ((*c & 0xf) + 9 * (*c >> 6));
  *value = sum;
  return c;
}

static inline gboolean
take_number (StkStr *line, guint64 *value)
{
  const char *c = line->start;
  const char *first;

  while (c < line->end && (*c == ' ' || *c == '\t'))
    c++;
  first = c;
  line->start = c = parse_digits (first, line->end, value);
  return c > first && c - first <= 16 && (c == line->end || *c == ' ' || *c == '\t');
}

/* Takes an index into @table, and gives what the table holds there. */
static gboolean
take_id (StkStr *line, const GArray *table, guint32 *id)
{
  guint64 index;

  if (!take_number (line, &index) || index >= table->len)
    return FALSE;
  *id = g_array_index (table, guint32, index);
  return TRUE;
}

static gboolean
parse_version (StkStr line, guint64 *version)
{
  guint64 release;

  if (!stk_str_equals (stk_str_take_word (&line), "v") || !take_number (&line, &release)
      || release < 0x100)
    return FALSE;
  *version = release == RELEASE_THAT_MEANS_VERSION_1;
  return stk_str_is_empty (line) || (take_number (&line, version) && stk_str_is_empty (line));
}

static gboolean
recognise_heaptrack (const StkHead *head)
{
  StkStr lines = stk_head_get_lines (head);
  StkStr line;
  guint64 version;

  return stk_str_take_content_line (&lines, &line) && parse_version (line, &version)
         && (!stk_str_take_content_line (&lines, &line)
             || stk_str_length (stk_str_take_word (&line)) == 1);
}

static gboolean
read_string (Reader *self, StkStr line)
{
  guint64 length;
  StkStringId string;

  if (self->version >= SIZED_STRINGS_VERSION && !take_number (&line, &length))
    return FALSE;
  string = stk_str_intern (stk_str_strip (line), self->builder);
  g_array_append_val (self->strings, string);
  return TRUE;
}

/* Heap stacks end at the user's call, here as in heaptrack's own reports. */
static gboolean
is_operator_new (Reader *self, StkStringId name)
{
  static const char *const names[] = {
    "operator new(unsigned long)",
    "operator new[](unsigned long)",
    "operator new(unsigned int)",
    "operator new[](unsigned int)",
    NULL,
  };

  return g_strv_contains (names, stk_builder_get_string (self->builder, name));
}

/* Only the file of each call is known, which in old files may be that of inlined code. So it tells
 * namesakes apart only if it is no header, and only from a function that has such a file too.
 */
static StkFunctionId
intern_named_function (Reader *self, StkFunction function)
{
  StkFunctionId *first = stk_id_map_slot (&self->first_functions, function.name, function.module);
  const char *path = stk_builder_get_string (self->builder, function.file);
  const char *extension = strrchr (path, '.');

  if (extension == NULL || g_ascii_tolower (extension[1]) != 'c')
    function.file = 0;
  if (*first == 0)
    *first = stk_builder_intern_source_function (self->builder, &function);
  return function.file != 0 && stk_builder_peek (self->builder)->functions[*first].file != 0
             ? stk_builder_intern_source_function (self->builder, &function)
             : *first;
}

static StkFunctionId
intern_function (
    Reader *self, StkStringId name, StkModuleId module, StkStringId file, guint64 address)
{
  g_autofree char *text = NULL;

  if (name != 0)
    return intern_named_function (self, (StkFunction){ name, module, file });

  /* The file doesn't say where modules were mapped, so there is no offset to show. */
  text = g_strdup_printf ("0x%" G_GINT64_MODIFIER "x", address);
  return stk_builder_intern_function (self->builder, stk_builder_intern (self->builder, text),
                                      module, STK_FUNCTION_UNNAMED);
}

static gboolean
read_code_address (Reader *self, StkStr line)
{
  g_autoptr (GArray) places = g_array_new (FALSE, FALSE, sizeof (StkLocation));
  StkLocationId location = 0;
  StkModuleId module;
  StkStringId path;
  StkFrameId frame;
  guint64 address;

  if (!take_number (&line, &address) || !take_id (&line, self->strings, &path))
    return FALSE;
  module = stk_builder_intern_module (self->builder, stk_builder_get_string (self->builder, path),
                                      NULL, 0);
  do
    {
      StkLocation place = { 0 };
      StkStringId name = 0;
      guint64 number = 0;

      if (!(stk_str_is_empty (line) || take_id (&line, self->strings, &name))
          || !(stk_str_is_empty (line) || take_id (&line, self->strings, &place.file))
          || !(stk_str_is_empty (line) || take_number (&line, &number)))
        return FALSE;
      if (is_operator_new (self, name))
        continue;
      place.function = intern_function (self, name, module, place.file, address);
      place.line = MIN (number, G_MAXUINT32);
      g_array_append_val (places, place);
    }
  while (!stk_str_is_empty (line) && places->len <= STK_LIMIT_INLINE_DEPTH + 1);

  for (guint i = places->len; i-- > 0;)
    {
      g_array_index (places, StkLocation, i).inlined_into = location;
      location =
          stk_builder_intern_location (self->builder, &g_array_index (places, StkLocation, i));
    }
  frame = location != 0 ? stk_builder_intern_location_frame (self->builder, location) : 0;
  g_array_append_val (self->frames, frame);
  return TRUE;
}

static gboolean
read_stack (Reader *self, StkStr line)
{
  StkFrameId frame;
  StkStackId stack;

  if (!take_id (&line, self->frames, &frame) || !take_id (&line, self->stacks, &stack))
    return FALSE;
  if (frame != 0)
    stack = stk_builder_intern_stack (self->builder, stack, frame);
  g_array_append_val (self->stacks, stack);
  return TRUE;
}

static gboolean
take_kind (Reader *self, StkStr *line, Kind *kind)
{
  *kind = (Kind){ 0 };
  return take_number (line, &kind->size) && take_id (line, self->stacks, &kind->stack);
}

static gboolean
read_kind (Reader *self, StkStr line)
{
  Kind kind;

  if (!take_kind (self, &line, &kind))
    return FALSE;
  g_array_append_val (self->kinds, kind);
  return TRUE;
}

/* The file has a time every 10 ms. One nanosecond for each event keeps their order in between. */
static gint64
tick (Reader *self)
{
  self->time_ns = stk_add (self->time_ns, 1);
  return self->time_ns;
}

static StkBlockHandle
allocate (Reader *self, const Kind *kind)
{
  StkAllocation allocation = { .time_ns = tick (self),
                               .size = kind->size,
                               .bytes = kind->size,
                               .count = 1,
                               .stack = kind->stack,
                               .thread = self->thread };

  self->just_allocated = stk_heap_tracker_allocate (self->tracker, &allocation);
  return self->just_allocated;
}

/* A @block of 0 is one from before heaptrack attached. */
static void
release (Reader *self, StkBlockHandle block)
{
  StkFree free_row = { .time_ns = tick (self),
                       .thread = self->thread,
                       .flags = block == self->just_allocated ? STK_FREE_TEMPORARY : 0 };

  if (block != 0)
    stk_heap_tracker_release (self->tracker, block, &free_row);
  self->just_allocated = 0;
}

static inline void
add_event (Reader *self, gboolean is_allocation, guint64 index)
{
  Kind *kind = &g_array_index (self->kinds, Kind, index);
  StkBlockHandle block;

  if (is_allocation)
    {
      block = allocate (self, kind);
      if (block >= self->older_blocks->len)
        g_array_set_size (self->older_blocks, block + 1);
      g_array_index (self->older_blocks, StkBlockHandle, block) = kind->youngest;
      kind->youngest = block;
    }
  else
    {
      block = kind->youngest;
      kind->youngest = g_array_index (self->older_blocks, StkBlockHandle, block);
      release (self, block);
    }
}

static gboolean
read_event (Reader *self, gboolean is_allocation, StkStr line)
{
  guint64 index;

  if (!take_number (&line, &index) || index >= self->kinds->len)
    return FALSE;
  add_event (self, is_allocation, index);
  return TRUE;
}

/* Nearly all of a file is such events, so those spelled as heaptrack does go straight from the
 * buffer. */
static void
read_plain_events (Reader *self)
{
  gsize size, n_lines = 0;
  const char *start = (const char *) stk_input_peek (self->import->input, 0, &size);
  const char *at = start;

  for (; size - (at - start) > MAX_EVENT_BYTES && (*at == '+' || *at == '-') && at[1] == ' ';
       n_lines++)
    {
      guint64 index;
      const char *end = parse_digits (at + 2, at + MAX_EVENT_BYTES, &index);

      if (end == at + 2 || *end != '\n' || index >= self->kinds->len)
        break;
      add_event (self, *at == '+', index);
      at = end + 1;
    }
  stk_input_skip_lines (self->import->input, at - start, n_lines);
}

static gboolean
read_event_with_pointer (Reader *self, gboolean is_allocation, StkStr line)
{
  StkBlockHandle *block;
  guint64 pointer;
  Kind kind;

  if ((is_allocation && !take_kind (self, &line, &kind)) || !take_number (&line, &pointer))
    return FALSE;
  block = stk_id_map_slot (&self->pointers, pointer, 0);
  if (!is_allocation)
    release (self, *block);
  *block = is_allocation ? allocate (self, &kind) : 0;
  return TRUE;
}

static gboolean
read_clock (Reader *self, StkStr line)
{
  guint64 time_ms;

  if (!take_number (&line, &time_ms) || time_ms > G_MAXINT64 / STK_NS_PER_MS)
    return FALSE;
  self->time_ns = MAX (self->time_ns, (gint64) time_ms * STK_NS_PER_MS);
  return TRUE;
}

static gboolean
read_resident_size (Reader *self, StkStr line)
{
  StkCounter counter = { stk_builder_intern (self->builder, "Memory"),
                         stk_builder_intern (self->builder, STK_COUNTER_RESIDENT), self->process,
                         STK_UNIT_BYTES };
  guint64 n_pages;

  if (!take_number (&line, &n_pages))
    return FALSE;
  stk_builder_add_reading (
      self->builder, &(StkReading){ self->time_ns, (double) n_pages * (double) self->page_size,
                                    stk_builder_intern_counter (self->builder, &counter) });
  return TRUE;
}

/* A second one starts another recording, whose indexes would be taken for the first one's. */
static gboolean
read_command (Reader *self, StkStr line)
{
  g_autofree char *command = stk_str_dup (stk_str_strip (line));
  StkStr program = stk_str_take_word (&line);
  const char *slash = stk_str_find_last (program, '/');
  StkStringId command_line = stk_builder_intern (self->builder, command);
  StkStringId name = stk_str_intern (
      (StkStr){ slash != NULL ? slash + 1 : program.start, program.end }, self->builder);

  if (stk_builder_edit_process (self->builder, self->process)->command_line != 0)
    return FALSE;
  stk_builder_set_property (self->builder, STK_PROPERTY_COMMAND, command);
  stk_builder_edit_process (self->builder, self->process)->name = name;
  stk_builder_edit_process (self->builder, self->process)->command_line = command_line;
  return TRUE;
}

static void
read_suppression (Reader *self, StkStr line)
{
  g_autofree char *rule = stk_str_dup (stk_str_strip (line));

  if (g_str_has_prefix (rule, "leak:"))
    stk_builder_set_property (self->builder, STK_PROPERTY_LEAK_SUPPRESSIONS,
                              rule + strlen ("leak:"));
}

/* Returns FALSE for a fault that would put everything after it out of step. */
static gboolean
read_line (Reader *self, StkStr line)
{
  char letter = *line.start++;

  if (G_UNLIKELY (!stk_str_is_empty (line) && !g_ascii_isspace (*line.start)) && letter != '#')
    letter = '?';
  switch (letter)
    {
    case '+':
    case '-':
      return self->version > 0 ? read_event (self, letter == '+', line)
                               : read_event_with_pointer (self, letter == '+', line);
    case 'a':
      return read_kind (self, line);
    case 't':
      return read_stack (self, line);
    case 'i':
      return read_code_address (self, line);
    case 's':
      return read_string (self, line);
    case 'c':
      return read_clock (self, line);
    case 'R':
      return read_resident_size (self, line);
    case 'I':
      return take_number (&line, &self->page_size);
    case 'v':
      return parse_version ((StkStr){ line.start - 1, line.end }, &self->version)
             && self->version <= NEWEST_VERSION;
    case 'x':
    case 'm':
      return FALSE;
    case 'X':
      return read_command (self, line);
    case 'S':
      read_suppression (self, line);
      break;
    case 'A':
      stk_builder_add_notice (self->builder, "attached",
                              _ ("heaptrack attached to a running program, so earlier blocks are "
                                 "missing and those still in use at the end look leaked."),
                              _ ("Record the program from its start."));
      break;
    case '#':
      self->has_end |= stk_str_has_prefix (stk_str_strip (line), "strings:");
      break;
    default:
      stk_import_skip_line (self->import);
    }
  return TRUE;
}

static gboolean
explain_fault (Reader *self, StkStr line, GError **error)
{
  if (self->version > NEWEST_VERSION)
    return stk_fail_newer (error, "heaptrack", stk_to_signed (self->version), NEWEST_VERSION);
  if (*line.start != 'x' && *line.start != 'm')
    return stk_fail_damaged (error, _ ("line %llu, before offset %llu, is not as heaptrack writes"),
                             (unsigned long long) stk_input_get_line_number (self->import->input),
                             (unsigned long long) stk_input_get_offset (self->import->input));
  g_set_error_literal (error, STK_ERROR, STK_ERROR_UNSUPPORTED,
                       _ ("It is a raw heaptrack recording; pass it through heaptrack_interpret on "
                          "the machine that made it"));
  return FALSE;
}

static gboolean
read_lines (Reader *self, GError **error)
{
  StkInput *input = self->import->input;
  StkStr line;

  while (stk_import_read_line (self->import, &line))
    {
      if (stk_input_is_line_unfinished (input) && *line.start != '#')
        break;
      if (*line.start == 'i' && !stk_import_may_continue (self->import, 0))
        break;
      if (!read_line (self, line))
        return explain_fault (self, line, error);
      if (self->version > 0)
        read_plain_events (self);
    }
  stk_heap_tracker_flush (self->tracker);
  stk_builder_get_info (self->builder)->duration_ns = stk_add (self->time_ns, 1);
  if (!self->has_end)
    stk_import_mark_truncated (self->import, stk_input_get_offset (input));
  return TRUE;
}

static GArray *
new_id_table (void)
{
  return g_array_set_size (g_array_new (FALSE, TRUE, sizeof (guint32)), 1);
}

static gboolean
read_heaptrack (StkImport *import, GError **error)
{
  g_autoptr (StkHeapTracker) tracker =
      stk_heap_tracker_new (import->builder, STK_HEAP_UNFOLDED_BLOCKS);
  g_autoptr (GArray) strings = new_id_table ();
  g_autoptr (GArray) frames = new_id_table ();
  g_autoptr (GArray) stacks = new_id_table ();
  g_autoptr (GArray) older_blocks = new_id_table ();
  g_autoptr (GArray) kinds = g_array_new (FALSE, FALSE, sizeof (Kind));
  Reader self = { import, import->builder, tracker, .page_size = 4096, strings,
                  frames, stacks,          kinds,   older_blocks };
  gboolean is_read;

  stk_builder_get_info (self.builder)->data = STK_DATA_TIMES | STK_DATA_HEAP;
  self.process = stk_builder_add_process (self.builder, 0, NULL, 0);
  self.thread = stk_builder_add_thread (self.builder, self.process, 0, NULL, 0);
  stk_id_map_init (&self.pointers);
  stk_id_map_init (&self.first_functions);
  is_read = read_lines (&self, error);
  stk_id_map_clear (&self.pointers);
  stk_id_map_clear (&self.first_functions);
  return is_read;
}

const StkFormat stk_format_heaptrack = {
  .name = "heaptrack",
  .title = N_ ("heaptrack recording"),
  .recognise = recognise_heaptrack,
  .read = read_heaptrack,
};
