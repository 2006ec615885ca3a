/* Agents must neither wait for a recorder that has died, nor leave shared memory behind. This owns
 * that memory, its clock, and the sign of life that agents look at.
 */
#pragma once

#include "protocol/region.h"

#include <glib.h>
#include <sys/types.h>

typedef struct _StkRegionOwner StkRegionOwner;

/* Whether the limits on memory that a command would inherit leave room for the agent. */
gboolean stk_region_fits_limits (void);

/* Under such limits the region is smaller. */
StkRegionOwner *stk_region_owner_new (GError **error);
void stk_region_owner_free (StkRegionOwner *self);

/* Targets can write to all of it. */
StkRegion *stk_region_owner_get_region (StkRegionOwner *self);
/* A copy that they can't. */
const StkClock *stk_region_owner_get_clock (StkRegionOwner *self);
/* An eventfd that becomes readable when an agent rings the region's bell, or -1. */
int stk_region_owner_get_bell_fd (StkRegionOwner *self);
/* The value for STK_AGENT_VARIABLE. */
char *stk_region_owner_dup_address (StkRegionOwner *self);

gboolean stk_region_owner_give_to_user (StkRegionOwner *self, uid_t uid);

/* Switches all agents off, as the recorder's death would. */
void stk_region_owner_stop (StkRegionOwner *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkRegionOwner, stk_region_owner_free)
