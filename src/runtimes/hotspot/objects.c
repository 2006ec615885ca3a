/* Reads Java's objects: a thread's name, and the lock that it is parked on. The collector may move
 * them meanwhile, and then an answer is missing.
 */
#include "runtimes/hotspot/private.h"

#include <string.h>

#define ARRAY_DATA 4 /* of the JVM's own arrays of bytes and shorts */
#define MAX_FIELDS 128
#define MAX_SUPERCLASSES 8
#define SHORTS_PER_FIELD 6
#define FIELD_TAG_BITS 2
#define COMPACT_KLASS_SHIFT 42
#define ZGC_FIRST_REMAP_BIT 12

/* A packed field has a further number for each of these flags. */
#define OPTIONAL_PARTS (1 << 0 | 1 << 2 | 1 << 4)

static const char *const field_names[STK_JAVA_N_FIELDS] = {
  [STK_JAVA_THREAD_NAME] = "name",
  [STK_JAVA_THREAD_BLOCKER] = "parkBlocker",
  [STK_JAVA_STRING_VALUE] = "value",
  [STK_JAVA_STRING_CODER] = "coder",
  [STK_JAVA_LOCK_OWNER] = "exclusiveOwnerThread",
};

static bool
is_named (const StkRuntimeView *view, uint64_t pool, uint32_t index, const char *name)
{
  char found[32];

  stk_hotspot_read_constant (view, pool, index, found, sizeof found);
  return strcmp (found, name) == 0;
}

static uint32_t
search_field_array (const StkRuntimeView *view, uint64_t klass, uint64_t pool, const char *name)
{
  uint64_t array = stk_jvm_follow (view, klass, STK_JVM_KLASS_FIELDS);
  uint64_t count = stk_jvm_read_number (view->memory, array, 4) / SHORTS_PER_FIELD;
  uint16_t field[SHORTS_PER_FIELD];

  for (uint64_t i = 0; i < count && i < MAX_FIELDS; i++)
    if (stk_memory_read (view->memory, array + ARRAY_DATA + i * sizeof field, field, sizeof field)
        && is_named (view, pool, field[1], name))
      return ((uint32_t) field[5] << 16 | field[4]) >> FIELD_TAG_BITS;
  return 0;
}

static uint32_t
search_field_stream (const StkRuntimeView *view, uint64_t klass, uint64_t pool, const char *name)
{
  uint64_t array = stk_jvm_follow (view, klass, STK_JVM_KLASS_FIELD_STREAM);
  uint64_t size = stk_jvm_read_number (view->memory, array, 4) % STK_RUNTIME_SCRATCH_SIZE;
  StkPackedReader reader = stk_packed_reader_open (view, array + ARRAY_DATA, view->scratch, size);
  uint32_t count = stk_packed_reader_next (&reader);

  stk_packed_reader_next (&reader);
  for (uint32_t i = 0; i < count && i < MAX_FIELDS; i++)
    {
      uint32_t parts[5]; /* name, type, offset, Java's flags, the JVM's flags */

      for (size_t j = 0; j < sizeof parts / sizeof *parts; j++)
        parts[j] = stk_packed_reader_next (&reader);
      if (is_named (view, pool, parts[0], name))
        return parts[2];
      for (uint32_t flags = parts[4] & OPTIONAL_PARTS; flags != 0; flags &= flags - 1)
        stk_packed_reader_next (&reader);
    }
  return 0;
}

/* Returns the offset of a field of @klass or of a class that it extends, or 0. */
static uint32_t
find_field (const StkRuntimeView *view, uint64_t klass, StkJavaField field)
{
  _Atomic uint32_t *known =
      (_Atomic uint32_t *) &stk_hotspot_get (view->runtime)->java_fields[field];

  for (uint32_t i = 0; *known == 0 && klass != 0 && i < MAX_SUPERCLASSES; i++)
    {
      uint64_t pool = stk_jvm_follow (view, klass, STK_JVM_KLASS_POOL);
      uint32_t offset = stk_jvm_has (view, STK_JVM_KLASS_FIELD_STREAM)
                            ? search_field_stream (view, klass, pool, field_names[field])
                            : search_field_array (view, klass, pool, field_names[field]);

      if (offset != 0)
        *known = offset;
      klass = stk_jvm_follow (view, klass, STK_JVM_KLASS_SUPER);
    }
  return *known;
}

/* The lowest of the remap bits that is set tells where the address begins. */
static uint64_t
read_wide_reference (const StkRuntimeView *view, uint64_t address)
{
  uint64_t word = address != 0 ? stk_memory_read_word (view->memory, address) : 0;

  if (!stk_hotspot_get (view->runtime)->has_shifted_references)
    return word;
  word >>= ZGC_FIRST_REMAP_BIT;
  return word != 0 ? word >> (__builtin_ctzll (word) + 1) : 0;
}

static uint64_t
read_reference (const StkRuntimeView *view, uint64_t object, uint64_t klass, StkJavaField field)
{
  uint32_t offset = object != 0 ? find_field (view, klass, field) : 0;
  uint64_t narrow;

  if (offset == 0)
    return 0;
  if (!stk_hotspot_get (view->runtime)->has_narrow_references)
    return read_wide_reference (view, object + offset);

  narrow = stk_jvm_read_number (view->memory, object + offset, 4);
  return narrow == 0 ? 0
                     : stk_jvm_read_static (view, STK_JVM_OOP_BASE, 8)
                           + (narrow << stk_jvm_read_static (view, STK_JVM_OOP_SHIFT, 4) % 64);
}

static uint64_t
read_class (const StkRuntimeView *view, uint64_t object)
{
  const StkHotSpot *self = stk_hotspot_get (view->runtime);
  uint64_t header[2];
  uint64_t narrow;

  if (!stk_memory_read (view->memory, object, header, sizeof header))
    return 0;
  if (!self->has_narrow_classes)
    return header[1];

  narrow = self->has_compact_headers ? header[0] >> COMPACT_KLASS_SHIFT : (uint32_t) header[1];
  return stk_jvm_read_static (view, STK_JVM_KLASS_BASE, 8)
         + (narrow << stk_jvm_read_static (view, STK_JVM_KLASS_SHIFT, 4) % 64);
}

static size_t
read_class_name (const StkRuntimeView *view, uint64_t klass, char *name, size_t size)
{
  return stk_hotspot_read_symbol (view, stk_jvm_follow (view, klass, STK_JVM_KLASS_NAME), name,
                                  size);
}

uint64_t
stk_hotspot_read_handle (const StkRuntimeView *view, uint64_t owner, StkHotSpotItem handle)
{
  return read_wide_reference (view, stk_jvm_follow (view, owner, handle));
}

/* Queues, futures, latches and a lock's conditions park threads too, on objects of other classes.
 */
static bool
is_lock_class (const char *name)
{
  static const char package[] = "java/util/concurrent/locks/";

  if (strncmp (name, package, strlen (package)) != 0)
    return false;
  name += strlen (package);
  return strncmp (name, "Reentrant", strlen ("Reentrant")) == 0
         || strcmp (name, "StampedLock") == 0;
}

StkRuntimeLock
stk_hotspot_identify_lock (const StkRuntimeView *view, uint64_t futex, uint64_t stack_pointer)
{
  StkHotSpotItem current =
      stk_jvm_has (view, STK_JVM_THREAD_MOUNTED) ? STK_JVM_THREAD_MOUNTED : STK_JVM_THREAD_OBJECT;
  uint64_t monitor, blocker;
  char name[64];

  if (!stk_hotspot_is_java_thread (view, view->thread))
    return (StkRuntimeLock){ STK_RUNTIME_LOCK_NONE };
  if ((monitor = stk_jvm_follow (view, view->thread, STK_JVM_THREAD_MONITOR)) != 0)
    return (StkRuntimeLock){ STK_RUNTIME_LOCK_RECURSIVE, monitor };

  blocker =
      read_reference (view, stk_hotspot_read_handle (view, view->thread, current),
                      stk_jvm_read_static (view, STK_JVM_THREAD_CLASS, 8), STK_JAVA_THREAD_BLOCKER);
  if (blocker != 0 && read_class_name (view, read_class (view, blocker), name, sizeof name) > 0
      && is_lock_class (name))
    return (StkRuntimeLock){ STK_RUNTIME_LOCK_PLAIN, blocker };
  return (StkRuntimeLock){ STK_RUNTIME_LOCK_NONE };
}

uint64_t
stk_hotspot_read_lock_owner (const StkRuntimeView *view, uint64_t lock)
{
  uint64_t klass = read_class (view, lock);
  char name[64];

  /* A StampedLock has none. */
  read_class_name (view, klass, name, sizeof name);
  return strstr (name, "Reentrant") != NULL
             ? read_reference (view, lock, klass, STK_JAVA_LOCK_OWNER)
             : 0;
}

/* Returns the end of what it wrote: at most 4 bytes. */
static char *
write_utf8 (char *text, uint32_t code)
{
  int n_more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

  *text++ = (char) (n_more == 0 ? code : 0xff80U >> n_more | code >> 6 * n_more);
  while (n_more-- > 0)
    *text++ = (char) (0x80 | (code >> 6 * n_more & 0x3f));
  return text;
}

/* A string's bytes are Latin-1 or UTF-16. */
static void
convert_string (const uint8_t *bytes, size_t n_bytes, bool is_wide, char *text, size_t size)
{
  const char *limit = text + size - 4;

  for (size_t i = 0; i + is_wide < n_bytes && text < limit; i += 1 + is_wide)
    {
      uint32_t code = is_wide ? bytes[i] | bytes[i + 1] << 8 : bytes[i];

      if (code >> 10 == 0xd800 >> 10 && i + 3 < n_bytes)
        {
          i += 2;
          code = 0x10000 + ((code & 0x3ff) << 10 | (bytes[i + 1] & 3) << 8 | bytes[i]);
        }
      text = write_utf8 (text, code);
    }
  *text = '\0';
}

bool
stk_hotspot_name_thread (const StkRuntimeView *view, char *name, size_t size)
{
  const StkHotSpot *self = stk_hotspot_get (view->runtime);
  uint64_t string =
      read_reference (view, stk_hotspot_read_handle (view, view->thread, STK_JVM_THREAD_OBJECT),
                      stk_jvm_read_static (view, STK_JVM_THREAD_CLASS, 8), STK_JAVA_THREAD_NAME);
  uint64_t string_class = stk_jvm_read_static (view, STK_JVM_STRING_CLASS, 8);
  uint64_t array = read_reference (view, string, string_class, STK_JAVA_STRING_VALUE);
  uint32_t coder = find_field (view, string_class, STK_JAVA_STRING_CODER);
  uint64_t length = array + (self->has_compact_headers ? 8 : self->has_narrow_classes ? 12 : 16);
  /* Until JDK 22 the elements were aligned as words. */
  uint64_t elements = self->major_version < 23 ? (length + 4 + 7) & ~UINT64_C (7) : length + 4;
  uint64_t n_bytes = stk_jvm_read_number (view->memory, length, 4);

  if (n_bytes > 2 * size)
    n_bytes = 2 * size;
  if (array == 0 || coder == 0 || n_bytes == 0 || read_class (view, string) != string_class
      || !stk_memory_read (view->memory, elements, view->scratch, n_bytes))
    return false;

  convert_string (view->scratch, n_bytes,
                  stk_jvm_read_number (view->memory, string + coder, 1) != 0, name, size);
  return true;
}
