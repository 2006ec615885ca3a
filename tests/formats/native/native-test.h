/* What the tests of the formats with addresses share. */
#pragma once

#include "formats/load.h"
#include "support/support.h"

/* Returns "root;…;leaf", with inlined functions. Free it with g_free(). */
char *describe_stack (const StkProfile *profile, StkStackId stack);

#define assert_stack(profile, stack, expected)                                                     \
  G_STMT_START                                                                                     \
  {                                                                                                \
    g_autofree char *described = describe_stack ((profile), (stack));                              \
    g_assert_cmpstr (described, ==, (expected));                                                   \
  }                                                                                                \
  G_STMT_END

/* The metric's total over the stacks that match @pattern, in which "*" stands for anything. */
gint64 sum_stacks (const StkProfile *profile, const char *metric, const char *pattern);
gboolean has_notice (const StkProfile *profile, const char *kind);

/* @folder, for symbols, may be NULL. These fail the test if the file doesn't open. */
StkProfile *load_bytes (GByteArray *contents, const char *folder);
StkProfile *load_path (const char *path, const char *folder);
/* Loads every prefix and many damaged copies, none of which may crash or give too much. */
void check_damage (GByteArray *contents, const char *metric);

/* Appends @value as a number of @size bytes. */
void put_number (GByteArray *bytes, guint64 value, gsize size, gboolean big_endian);
/* Appends @text and zeros, up to a multiple of @alignment. */
void put_text (GByteArray *bytes, const char *text, gsize alignment);

/* One of two libraries that differ in the name of their function: plugin_a or plugin_b. */
typedef struct
{
  const char *path;
  char build_id[64];
  guint64 function; /* its offset, which is also its address */
  guint64 call;     /* the return address of its call, in the inlined call_back() */
} Plugin;

const Plugin *get_plugin (char letter);
/* Returns the path of a scratch copy. */
const char *copy_plugin (char letter, const char *name);

void add_gperftools_tests (void);
void add_naming_tests (void);
void add_perf_data_tests (void);
void add_perf_tool_tests (void);
void add_resolver_tests (void);
void add_syscap_tests (void);
