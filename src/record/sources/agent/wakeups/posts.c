#include "record/sources/agent/wakeups/posts.h"

#include "protocol/wakeups.h"

/* A call that took less may not have slept, and then an earlier post is no waker. */
#define CERTAIN_SLEEP_NS 50000
/* A post is made just before the call that wakes, which a wait may overtake by so much. */
#define OVERTAKING_NS 20000
/* A post so long before the wait's end was most likely taken by a thread that did not sleep. */
#define STALE_NS 5000000

static guint
get_first (const StkPosts *self)
{
  return self->n_added - MIN (self->n_added, STK_N_KEPT_POSTS);
}

static StkPost *
get_post (const StkPosts *self, guint number)
{
  return self->all != NULL ? &self->all[number % STK_N_KEPT_POSTS] : (StkPost *) &self->first;
}

void
stk_posts_clear (StkPosts *self)
{
  g_free (self->all);
  *self = (StkPosts){ 0 };
}

const StkPost *
stk_posts_get_latest (const StkPosts *self)
{
  return self->n_added > 0 ? get_post (self, self->n_added - 1) : NULL;
}

void
stk_posts_add (StkPosts *self, StkPost post)
{
  StkPost *last = (StkPost *) stk_posts_get_latest (self);

  if (last != NULL && last->n_unused > 0 && last->thread == post.thread && last->stack == post.stack
      && last->flags == post.flags && !(post.flags & STK_POST_TO_ALL))
    {
      last->last_ns = post.last_ns;
      last->n_unused++;
      return;
    }

  if (last != NULL && self->all == NULL)
    {
      self->all = g_new (StkPost, STK_N_KEPT_POSTS);
      self->all[0] = self->first;
    }
  *get_post (self, self->n_added++) = post;
}

static gboolean
blame (const StkPost *post, gint64 time_ns, StkWakeup *wait)
{
  wait->waker = post->thread;
  wait->waker_stack = post->stack;
  wait->lead_ns = MAX (wait->time_ns + wait->span_ns - time_ns, 0);
  wait->flags |= post->flags & STK_POST_VAGUE ? STK_WAKEUP_INFERRED : 0;
  return TRUE;
}

/* Of a semaphore, a condition or a futex, where it may go to any of several threads. */
static gboolean
is_stale (const StkPost *post, gint64 time_ns, gint64 end_ns)
{
  return !(post->flags & (STK_POST_SHARED | STK_POST_TO_ALL)) && end_ns - time_ns > STALE_NS;
}

/* The row may stand for several posts, of which only the first and the last have a time. */
static gboolean
take (StkPost *post, StkWakeup *wait)
{
  gint64 end_ns = wait->time_ns + wait->span_ns;
  gboolean is_first = post->first_ns >= wait->time_ns
                      && (!is_stale (post, post->first_ns, end_ns) || post->last_ns > end_ns);

  if (!(post->flags & STK_POST_TO_ALL))
    post->n_unused = is_first ? post->n_unused - 1 : 0;
  return blame (post, is_first ? post->first_ns : post->last_ns, wait);
}

gboolean
stk_posts_take_oldest (StkPosts *self, StkWakeup *wait)
{
  gint64 end_ns = wait->time_ns + wait->span_ns;
  StkPost *earlier = NULL;
  StkPost *stale = NULL;

  for (guint i = get_first (self); i < self->n_added; i++)
    {
      StkPost *post = get_post (self, i);

      if (post->thread == wait->thread || post->n_unused == 0 || post->first_ns > end_ns)
        continue;
      if (post->last_ns < wait->time_ns)
        {
          earlier = post;
          continue;
        }
      if (!is_stale (post, post->last_ns, end_ns))
        return take (post, wait);
      stale = post;
    }
  if (stale != NULL)
    return take (stale, wait);

  /* One write wakes all that poll a descriptor, and one that reads it too. */
  if (wait->state != STK_STATE_CONDITION && stk_posts_take_latest (self, wait))
    return TRUE;

  /* Its poster was held up on the way into the call, or is still in a long write. */
  if (earlier == NULL || wait->span_ns < CERTAIN_SLEEP_NS
      || (wait->time_ns - earlier->last_ns > OVERTAKING_NS
          && (!(earlier->flags & STK_POST_SHARED) || (earlier->flags & STK_POST_TO_ALL))))
    return FALSE;
  wait->flags |= STK_WAKEUP_INFERRED;
  return blame (earlier, end_ns, wait);
}

/* Unlocks are told of afterwards, and so in any order. */
gboolean
stk_posts_take_latest (const StkPosts *self, StkWakeup *wait)
{
  const StkPost *latest = NULL;

  for (guint i = get_first (self); i < self->n_added; i++)
    {
      const StkPost *post = get_post (self, i);

      if (post->thread != wait->thread && post->last_ns >= wait->time_ns
          && post->first_ns <= wait->time_ns + wait->span_ns
          && (latest == NULL || post->last_ns >= latest->last_ns))
        latest = post;
    }
  return latest != NULL && blame (latest, latest->last_ns, wait);
}
