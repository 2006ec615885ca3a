/* A method that is written in C has its name only as a symbol's number, and its class as an object.
 *
 * The table of symbols is not exported, so it is sought among the runtime's variables, once.
 * Classes are known by the exported variables that hold them.
 */
#include "runtimes/ruby/private.h"

#define MAX_SEARCHED_BYTES (128 * STK_MEMORY_BLOCK)
#define MEMO_KEY 0x53594d424f4c53

/* An operator's id is its serial number; any other has flags below that. */
#define MAX_OPERATOR_ID 1023
#define ID_FLAG_BITS 4
#define MIN_SYMBOLS 1000
#define MAX_SYMBOLS (1 << 26)
/* The table is an array of arrays, with a string and a symbol for each serial number. */
#define SYMBOLS_PER_ARRAY 512
#define OBJECT_CLASS 8

typedef struct
{
  uint64_t last_serial;
  uint64_t by_name;
  uint64_t by_serial;
} Table;

const char *const stk_ruby_class_variables[STK_RUBY_N_CLASSES] = {
  "rb_cArray",  "rb_cBasicObject", "rb_cClass",      "rb_cDir",     "rb_cEnumerator", "rb_cFile",
  "rb_cFloat",  "rb_cHash",        "rb_cIO",         "rb_cInteger", "rb_cMatch",      "rb_cModule",
  "rb_cProc",   "rb_cRange",       "rb_cRegexp",     "rb_cString",  "rb_cStruct",     "rb_cSymbol",
  "rb_cThread", "rb_cTime",        "rb_eException",  "rb_mKernel",  "rb_mComparable", "rb_mGC",
  "rb_mMath",   "rb_mProcess",     "rb_mEnumerable",
};

static bool
copy_symbol (const StkRuntimeView *view, uint64_t table, uint64_t id, char *text, size_t size)
{
  uint64_t serial = id > MAX_OPERATOR_ID ? id >> ID_FLAG_BITS : id;
  uint64_t array = stk_memory_read_word (view->memory, table + offsetof (Table, by_serial));

  array = stk_ruby_read_element (view, array, serial / SYMBOLS_PER_ARRAY);
  return stk_ruby_copy_string (
      view, stk_ruby_read_element (view, array, serial % SYMBOLS_PER_ARRAY * 2), text, size);
}

static bool
is_table (const StkRuntimeView *view, uint64_t address, const Table *table)
{
  char name[3] = "";

  return table->last_serial >= MIN_SYMBOLS && table->last_serial < MAX_SYMBOLS
         && table->by_name > UINT16_MAX && table->by_serial > UINT16_MAX
         && copy_symbol (view, address, '+', name, sizeof name) && name[0] == '+'
         && name[1] == '\0';
}

static uint64_t
find_table (const StkRuntimeView *view)
{
  const uint64_t end = view->runtime->end - view->runtime->end % 8;
  const uint64_t step = STK_MEMORY_BLOCK - sizeof (Table);
  uint64_t *words = view->scratch;
  StkMemoValue known = { 0 };

  if (stk_memo_find (view->runtime->memo, MEMO_KEY, &known))
    return known.words[0];

  known = (StkMemoValue){ 0 };
  for (uint64_t at = end - STK_MEMORY_BLOCK; end - at < MAX_SEARCHED_BYTES && known.words[0] == 0;
       at -= step)
    if (stk_memory_read (view->memory, at, words, STK_MEMORY_BLOCK))
      for (uint32_t i = 0; i <= step / 8 && known.words[0] == 0; i++)
        if (is_table (view, at + 8 * i, &(Table){ words[i], words[i + 1], words[i + 2] }))
          known.words[0] = at + 8 * i;
  stk_memo_add (view->runtime->memo, MEMO_KEY, known);
  return known.words[0];
}

/* "Array#", or "File." for a method of the class itself. */
static void
name_owner (const StkRuntimeView *view, uint64_t owner, char *text, size_t size)
{
  const StkRuby *ruby = stk_ruby_get (view->runtime);
  StkMemoryRange *ranges = view->scratch;
  uint64_t *objects = (uint64_t *) (ranges + STK_RUBY_N_CLASSES);

  for (uint32_t i = 0; i < STK_RUBY_N_CLASSES; i++)
    ranges[i] = (StkMemoryRange){ ruby->classes[i], sizeof owner };
  for (int is_singleton = 0; is_singleton < 2; is_singleton++)
    {
      stk_memory_gather_all (view->memory, ranges, STK_RUBY_N_CLASSES, objects);
      for (uint32_t i = 0; i < STK_RUBY_N_CLASSES; i++)
        {
          if (objects[i] == owner)
            {
              stk_text_append (text, size, stk_ruby_class_variables[i] + sizeof "rb_c" - 1);
              stk_text_append (text, size, is_singleton ? "." : "#");
              return;
            }
          ranges[i].address = objects[i] + OBJECT_CLASS;
        }
    }
}

bool
stk_ruby_name_c_method (const StkRuntimeView *view, uint64_t entry, char *text, size_t size)
{
  StkRubyMethod method;

  if (!stk_memory_read (view->memory, entry, &method, sizeof method))
    return false;

  name_owner (view, method.owner, text, size);
  if (!copy_symbol (view, find_table (view), method.id, text, size))
    stk_text_append (text, size, "(C method)");
  return true;
}
