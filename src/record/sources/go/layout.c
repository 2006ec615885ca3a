#include "record/sources/go/layout.h"

#define MAX_FIELDS 128
#define MAX_OFFSET 8192
#define SCAN_BIT 0x1000

/* Offsets in the description of a type, which have held since Go 1.7. */
enum
{
  TYPE_KIND = 23,
  POINTER_ELEMENT = 48,
  STRUCT_FIELDS = 56,
  STRUCT_N_FIELDS = 64,

  KIND_MASK = 31,
  KIND_STRUCT = 25,
};

typedef struct
{
  guint64 name; /* flags, a length, and the text */
  guint64 type;
  guint64 offset;
} Field;

typedef struct
{
  const char *name;
  guint32 *offset;
  guint64 *type; /* nullable */
} Wish;

static gboolean
find_fields (const StkMemory *memory, guint64 type, const Wish *wishes, guint n_wishes)
{
  guint64 n_fields = stk_memory_read_word (memory, type + STRUCT_N_FIELDS);
  Field fields[MAX_FIELDS];
  guint n_found = 0;
  guint shift;

  if ((stk_memory_read_word (memory, type + TYPE_KIND) & KIND_MASK) != KIND_STRUCT || n_fields < 2
      || n_fields > MAX_FIELDS
      || !stk_memory_read (memory, stk_memory_read_word (memory, type + STRUCT_FIELDS), fields,
                           n_fields * sizeof *fields))
    return FALSE;

  /* Go 1.18 keeps a flag in the lowest bit. A type's size is its first word. */
  shift = fields[1].offset / 2 == stk_memory_read_word (memory, fields[0].type);
  for (const Field *field = fields; field < fields + n_fields; field++)
    {
      char name[32] = "";

      stk_memory_read (memory, field->name, name, sizeof name);
      for (const Wish *wish = wishes; wish < wishes + n_wishes; wish++)
        if ((guint8) name[1] == strlen (wish->name)
            && memcmp (name + 2, wish->name, (guint8) name[1]) == 0 && field->offset < MAX_OFFSET)
          {
            *wish->offset = field->offset >> shift;
            if (wish->type != NULL)
              *wish->type = field->type;
            n_found++;
          }
    }
  return n_found == n_wishes;
}

gboolean
stk_go_layout_read (StkGoLayout *self, const StkMemory *memory, guint64 type)
{
  guint64 m_pointer = 0, place_type = 0;
  const Wish of_g[] = {
    { "stack", &self->g.stack },
    { "m", &self->g.m, &m_pointer },
    { "sched", &self->g.sched, &place_type },
    { "syscallsp", &self->g.syscallsp },
    { "syscallpc", &self->g.syscallpc },
    { "atomicstatus", &self->g.atomicstatus },
    { "goid", &self->g.goid },
    { "trackingSeq", &self->g.tracking_seq },
    { "startpc", &self->g.startpc },
  };
  const Wish of_m[] = {
    { "g0", &self->m.g0 },           { "procid", &self->m.procid },
    { "gsignal", &self->m.gsignal }, { "curg", &self->m.curg },
    { "id", &self->m.id },           { "newSigstack", &self->m.new_sigstack },
    { "alllink", &self->m.alllink }, { "vdsoSP", &self->m.vdso_sp },
    { "vdsoPC", &self->m.vdso_pc },
  };

  if (!find_fields (memory, type, of_g, G_N_ELEMENTS (of_g))
      || !find_fields (memory, place_type, &(Wish){ "lr", &self->g.link }, 1)
      || !find_fields (memory, stk_memory_read_word (memory, m_pointer + POINTER_ELEMENT), of_m,
                       G_N_ELEMENTS (of_m)))
    return FALSE;

  self->g.prefix = self->g.sched + self->g.link + sizeof (guint64);
  for (guint i = 0; i < G_N_ELEMENTS (of_g); i++)
    self->g.prefix = MAX (self->g.prefix, *of_g[i].offset + 2 * sizeof (guint64));
  return self->g.prefix <= STK_GO_MAX_PREFIX;
}

StkGoroutine
stk_goroutine_parse (const StkGoLayout *layout, const guint8 *bytes)
{
  guint64 low = stk_load_u64 (bytes, layout->g.stack);
  guint64 high = stk_load_u64 (bytes, layout->g.stack + sizeof low);

  return (StkGoroutine){
    .stack = { low, high > low ? high - low : 0 },
    .thread = stk_load_u64 (bytes, layout->g.m),
    .saved = { stk_load_u64 (bytes, layout->g.sched),
               stk_load_u64 (bytes, layout->g.sched + sizeof low),
               stk_load_u64 (bytes, layout->g.sched + layout->g.link) },
    .call = { stk_load_u64 (bytes, layout->g.syscallsp),
              stk_load_u64 (bytes, layout->g.syscallpc) },
    .id = stk_load_u64 (bytes, layout->g.goid),
    .start_pc = stk_load_u64 (bytes, layout->g.startpc),
    .status = stk_load_i32 (bytes, layout->g.atomicstatus) & ~SCAN_BIT,
    .turn = bytes[layout->g.tracking_seq],
  };
}

gboolean
stk_goroutine_read (StkGoroutine *self,
                    const StkGoLayout *layout,
                    const StkMemory *memory,
                    guint64 address)
{
  guint8 bytes[STK_GO_MAX_PREFIX];

  *self = (StkGoroutine){ 0 };
  if (address == 0 || !stk_memory_read (memory, address, bytes, layout->g.prefix))
    return FALSE;
  *self = stk_goroutine_parse (layout, bytes);
  return TRUE;
}
