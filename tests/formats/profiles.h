/* What the tests of formats share. Whatever is not meant to fail is asserted not to. */
#pragma once

#include "base/error.h"
#include "formats/export.h"
#include "formats/load.h"
#include "support/support.h"

StkProfile *load_path (const char *path);
StkProfile *load_bytes (GBytes *bytes);
StkProfile *load_text (const char *text);
/* With apostrophes for quotes. */
StkProfile *load_json (const char *text);
/* Loading must fail with @code and a message that holds @words. */
void assert_bytes_refused (GBytes *bytes, StkError code, const char *words);
void assert_refused (const char *json_or_text, StkError code, const char *words);

GBytes *read_fixture (const char *name);
StkProfile *load_fixture (const char *name);
GBytes *gzip (GBytes *bytes);

GBytes *export_bytes (const StkProfile *profile,
                      const char *format,
                      const StkSelection *selection,
                      gboolean only_metric);
gint64 get_total (const StkProfile *profile, const char *metric);
/* The folded stacks, sorted and joined by "|". */
char *describe_selection (const StkProfile *profile, const StkSelection *selection);
char *describe_stacks (const StkProfile *profile, const char *metric);
/* Each metric's name and stacks. */
char *describe_all (const StkProfile *profile);
/* "pid/tid name" for each thread, joined by "|". */
char *describe_threads (const StkProfile *profile);
gboolean has_notice (const StkProfile *profile, const char *kind);

#define assert_text(owned_text, expected)                                                          \
  G_STMT_START                                                                                     \
  {                                                                                                \
    g_autofree char *actual = owned_text;                                                          \
    g_assert_cmpstr (actual, ==, expected);                                                        \
  }                                                                                                \
  G_STMT_END
#define assert_stacks(profile, metric, expected)                                                   \
  assert_text (describe_stacks (profile, metric), expected)

void add_call_graph_tests (void);
void add_misread_tests (void);
void add_namesake_tests (void);
void add_corpus_tests (void);
void add_fixture_tests (void);
void add_input_tests (void);
void add_limit_tests (void);
void add_text_tests (void);
void add_json_tests (void);
void add_pprof_tests (void);
void add_export_tests (void);
void add_peer_tests (void);
