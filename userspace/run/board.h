/* The run behind `loopscope top`: follows processes as they come and go, and judges each alone. */
#pragma once

#include "userspace/analysis/overview.h"
#include "userspace/run/live.h"

struct board;

/*
 * Follows the Node processes at or under the pids, or with none those of the host. Each report
 * reaches back `span_ns`. `options` must outlive the result. The first steps adopt the processes.
 */
int board_start(const struct live_options *options, uint64_t span_ns, struct board **out,
		struct diag *d);
/* Watches as run_loop_run() does. */
bool board_run(struct board *board, const struct run_plan *plan);
/* Whether processes that it has found are still waiting for their turn. */
bool board_is_adopting(const struct board *board);

/* Only this and board_free() change the overview, so another thread may read it in between. */
void board_refresh(struct board *board);
const struct overview *board_overview(const struct board *board);

/* Lets go of every process. The overview stays. */
void board_stop(struct board *board);
void board_free(struct board *board);
