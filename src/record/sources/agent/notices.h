/* A program that ran without the agent would look as if it had no leak and no contention. These say
 * what is missing, and why. */
#pragma once

#include "protocol/target.h"
#include "record/session/session.h"

/* @features has bit n set if StkFeatureId n was wanted. @program is NULL if too many were named. */
void
stk_notice_refusal (StkSession *session, guint features, const char *program, StkRefusal refusal);
/* @cause is a clause, such as "the agent is missing". */
void stk_notice_agent_trouble (
    StkSession *session, guint features, const char *kind, const char *cause, const char *remedy);
