#pragma once

#include "analysis/fixture.h"
#include "analysis/query/names.h"
#include "support/support.h"

void add_condense_tests (void);
void add_culprit_tests (void);
void add_diff_tests (void);
void add_finding_tests (void);
void add_heap_tests (void);
void add_identity_tests (void);
void add_lock_tests (void);
void add_property_tests (void);
void add_text_tests (void);
void add_timeline_tests (void);
void add_tree_tests (void);
void add_wait_tests (void);

/* Compares a string that the caller owns, and frees it. */
#define assert_takes(actual, expected)                                                             \
  G_STMT_START                                                                                     \
  {                                                                                                \
    g_autofree char *taken = (actual);                                                             \
    g_assert_cmpstr (taken, ==, (expected));                                                       \
  }                                                                                                \
  G_STMT_END

#define assert_function(profile, function, expected)                                               \
  g_assert_cmpstr (stk_function_get_name ((profile), (function)), ==, (expected))
