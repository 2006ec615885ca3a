/* Several threads may post to an object and several wait for it, so time alone pairs them wrongly.
 * A wait was ended by the oldest post since its start that has not woken another thread.
 * Only a descriptor's post may wake several.
 */
#pragma once

#include "profile/rows.h"

/* Posts in a row by one thread from one stack. */
typedef struct
{
  gint64 first_ns;
  gint64 last_ns;
  StkThreadId thread;
  StkStackId stack;
  guint32 n_unused;
  guint32 flags; /* StkPostFlags */
} StkPost;

#define STK_N_KEPT_POSTS 16

/* The latest posts to one object. Zero bytes are none. */
typedef struct
{
  guint n_added;
  StkPost first; /* most objects get no other */
  StkPost *all;  /* STK_N_KEPT_POSTS, once there are two */
} StkPosts;

void stk_posts_clear (StkPosts *self);
void stk_posts_add (StkPosts *self, StkPost post);
/* NULL if there is none. */
const StkPost *stk_posts_get_latest (const StkPosts *self);

/* These fill in the waker of @wait, whose times and thread are set, and say if they could. */
gboolean stk_posts_take_oldest (StkPosts *self, StkWakeup *wait);
/* For a lock: whoever let go of it last. */
gboolean stk_posts_take_latest (const StkPosts *self, StkWakeup *wait);
