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

void add_resolver_tests (void);
