/* Named stacks of any thread of one process, Node or not, each taken on request. */
#pragma once

#include "core/facts/threads.h"
#include "userspace/capture/watched.h"

struct thread_stacks;

/*
 * Only reads. Fails for a missing process, and with -EACCES without the right to look into it.
 * `naming` must outlive the result.
 */
int thread_stacks_open(pid_t pid, const struct naming *naming, struct thread_stacks **out,
		       struct diag *d);
void thread_stacks_free(struct thread_stacks *stacks); /* accepts NULL */

/* NULL if the process is not Node. */
const struct node_process *thread_stacks_node(const struct thread_stacks *stacks);
/* NULL if the thread runs no event loop. */
const struct watched_loop *thread_stacks_loop(struct thread_stacks *stacks, pid_t tid);
/* Releases what is kept for a thread that has gone. */
void thread_stacks_forget(struct thread_stacks *stacks, pid_t tid);

/*
 * Fails as snapshot_thread() does. `out` is valid until the next look. `with_job` adds the async
 * callers and the request.
 */
int thread_stacks_look(struct thread_stacks *stacks, pid_t tid, bool with_job,
		       struct thread_look *out, struct diag *d);
