/* What a recording would get on this machine, for "stoker check" and the window. */
#pragma once

#include "record/session/permissions.h"

typedef enum
{
  /* The kinds of --collect. */
  STK_ABILITY_CPU,
  STK_ABILITY_WALL,
  STK_ABILITY_HEAP,
  STK_ABILITY_LOCKS,
  STK_ABILITY_KERNEL_LOCKS,

  STK_ABILITY_FIRST_FEATURE,
  STK_ABILITY_KERNEL_STACKS = STK_ABILITY_FIRST_FEATURE,
  STK_ABILITY_ATTACH,
  STK_ABILITY_SYSTEM,
  STK_N_ABILITIES
} StkAbilityId;

typedef struct
{
  const char *name;
  gboolean is_available;
  const char *limit;    /* a clause on how it works less well, or NULL */
  StkObstacle obstacle; /* why it is missing or limited */
} StkAbilityCheck;

/* A language whose own functions are recorded, and the runtime that has to run it. */
typedef struct
{
  const char *name;
  const char *runtime;
  const char *oldest_version;
  const char *newest_version;
} StkKnownLanguage;

/* Returns FALSE once @index is past the last. */
gboolean stk_abilities_get_language (guint index, StkKnownLanguage *language);

void stk_abilities_check (StkAbilityCheck abilities[STK_N_ABILITIES]);
