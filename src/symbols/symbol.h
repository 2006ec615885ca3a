/* Names come from several tables: ELF's, DWARF, Go's, the kernel's. These are the answers that all
 * of them give, so that a caller need not care which one knew.
 */
#pragma once

#include "arch/code.h"
#include "base/language.h"

#define STK_SYMBOLS_ERROR (stk_symbols_error_quark ())

typedef enum
{
  STK_SYMBOLS_ERROR_NOT_ELF,
  STK_SYMBOLS_ERROR_MISMATCH,
} StkSymbolsError;

GQuark stk_symbols_error_quark (void);

/* Its data is NULL if the binary has no such section. */
typedef StkUnwindSection StkSection;

#define STK_MAX_CODE_SEGMENTS 3

typedef struct
{
  StkSection eh_frame_hdr;
  StkSection eh_frame;
  StkSection go_table;
  /* The executable segments. They read as zeros until stk_binary_load_code() fills them in. */
  StkSection code[STK_MAX_CODE_SEGMENTS];
  guint64 entry_address; /* 0 if there is none */
} StkUnwindSections;

typedef struct
{
  const char *name;     /* demangled, without version or clone suffix; not checked to be UTF-8 */
  guint64 offset;       /* of what was looked up, from the start of the symbol */
  guint64 size;         /* 0 if unknown */
  StkLanguage language; /* as far as the mangling tells */
  gboolean is_shared;   /* other functions were folded into this code */
} StkSymbol;

/* What tells a function from others of its name. Each part may be unknown. */
typedef struct
{
  const char *file;
  guint line;
  StkLanguage language;
  gboolean is_shared;
} StkDefinition;

typedef struct
{
  const char *function; /* NULL only for the outermost, when nothing names it */
  const char *file;     /* that @line is in, or NULL */
  guint line;           /* being executed in this function: for all but the last, a call; or 0 */
  StkDefinition definition;
} StkSourceLocation;
