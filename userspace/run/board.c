#include "userspace/run/board.h"

#include <errno.h>

#include "core/hash.h"
#include "core/host.h"
#include "core/mask/mask.h"
#include "userspace/analysis/history.h"
#include "userspace/capture/ebpf/kernel_names.h"
#include "userspace/run/intake.h"
#include "userspace/target/resources.h"
#include "userspace/target/tree.h"

/* An attach takes tens of milliseconds, in which nothing is drained. */
#define ADOPTION_SLICE_NS (50 * NS_PER_MS)
/* A process that has ended well stays this long. Any other stays as long as a finding does. */
#define FAREWELL_NS (3 * NS_PER_S)
#define ENDED_MAX 64
/* Over less time, a share of it means little. */
#define PERIOD_MIN_NS (100 * NS_PER_MS)
/* The serials of the processes that cannot be watched are their pids. */
#define FIRST_SERIAL (UINT64_C(1) << 32)
#define UNKNOWN (-1.0)

/* The engines' counters leave out idle processes for long, so the board reads the CPU itself. */
struct metered_loop {
	struct loop_id id;
	struct task_meter *meter; /* of a worker */
	uint64_t cpu_ns, read_ns;
};

/* One process. It has its own catalog of frames, so that all is freed when it has gone. */
struct board_member {
	UT_hash_handle hh;
	pid_t pid;
	uint64_t serial;
	struct process *process;
	struct live_options options; /* the board's, with a listener of its own */
	struct intake intake;
	struct history *history;
	struct event run; /* sent once the attach has worked */
	ARRAY_OF(struct metered_loop) loops; /* those that run */
	struct report *report; /* as of the last refresh */
	uint64_t ended_ns; /* 0 while it runs */
};

struct unwatched_process {
	pid_t pid;
	char title[NODE_TITLE_SZ];
	struct diag why;
};

struct board {
	const struct live_options *options;
	uint64_t span_ns, start_ns, next_serial;
	struct event_sink sink;
	struct warner warner;
	warning_list warnings;
	char host[HOST_NAME_SZ];
	struct kernel_symbols *kernel_symbols;
	struct elf_cache *elf_cache;
	struct run_loop loop;
	struct board_member *running; /* by pid */
	ARRAY_OF(struct board_member *) members; /* also those that have ended; oldest first */
	ARRAY_OF(struct unwatched_process) unwatched;
	struct overview overview;
};

/* A process's own warnings are in its report, and a refusal is in its row. */
static const struct warner silence;

static void keep_warning(void *context, struct warning warning)
{
	struct board *board = context;

	if (board->warnings.cnt < OVERVIEW_WARNINGS_MAX)
		warning_list_add(&board->warnings, warning);
}

static double read_cpu_percent(const struct board_member *member, struct metered_loop *loop)
{
	struct metered_loop before = *loop;
	struct counter_event reading = { 0 };

	if (!loop->meter)
		reading.cpu_ns = process_cpu_ns(member->process);
	else if (!task_meter_read(loop->meter, &reading))
		return UNKNOWN;
	loop->cpu_ns = reading.cpu_ns;
	loop->read_ns = clock_now_ns();
	if (!loop->cpu_ns || !before.cpu_ns || loop->read_ns < before.read_ns + PERIOD_MIN_NS)
		return UNKNOWN;
	return percent_of(saturating_sub(loop->cpu_ns, before.cpu_ns),
			  loop->read_ns - before.read_ns);
}

static void add_loop(struct board_member *member, const struct event *event)
{
	struct metered_loop *loop = array_push(&member->loops);

	loop->id = (struct loop_id){ event->pid, event->tid, event->loop.role };
	if (loop->id.role == LOOP_WORKER)
		loop->meter = task_meter_new(member->process, event->tid);
	read_cpu_percent(member, loop);
}

static void remove_loop(struct board_member *member, pid_t tid)
{
	size_t kept_cnt = 0;

	array_for_each(loop, &member->loops) {
		if (loop->id.tid == tid)
			task_meter_free(loop->meter);
		else
			member->loops.items[kept_cnt++] = *loop;
	}
	member->loops.cnt = kept_cnt;
}

static void deliver(struct board_member *member, const struct event *event)
{
	if (event->kind == EVENT_PROCESS)
		intake_begin(&member->intake, member->run);
	if (!member->intake.run.time_ns)
		return;
	event_send(&member->intake.sink, event);
	if (event->kind == EVENT_LOOP)
		add_loop(member, event);
	else if (event->kind == EVENT_LOOP_END)
		remove_loop(member, event->tid);
}

static void stop_metering(struct board_member *member)
{
	array_for_each(loop, &member->loops)
		task_meter_free(loop->meter);
	array_free(&member->loops);
	process_free(member->process);
	member->process = NULL;
}

/* An event of no process, such as a loss, is for all. */
static void route_event(void *context, const struct event *event)
{
	struct board *board = context;
	struct board_member *member = hash_find(board->running, pid, event->pid);

	if (!event->pid)
		for (struct board_member *each = board->running; each; each = each->hh.next)
			deliver(each, event);
	if (!member)
		return;
	deliver(member, event);
	if (event->kind != EVENT_PROCESS_EXIT)
		return;
	/* After an exec, the same pid may come again at once. */
	HASH_DEL(board->running, member);
	stop_metering(member);
	member->ended_ns = clock_now_ns();
	member->intake.memory_watch.tracker = NULL;
}

static void free_member(struct board_member *member)
{
	stop_metering(member);
	report_free(member->report);
	intake_release(&member->intake);
	history_free(member->history);
	free(member);
}

static int adopt(void *context, struct node_process *node, struct diag *d)
{
	struct board *board = context;
	struct process *process;
	int err = process_open(process_pid(node->process), &process, d);

	if (err) {
		node_process_free(node);
		return err;
	}

	struct board_member *member = must_calloc(1, sizeof(*member));

	member->pid = process_pid(process);
	member->serial = board->next_serial++;
	member->process = process;
	member->history = history_new(board->span_ns);
	member->options = *board->options;
	member->options.warner = silence;
	member->options.listener = (struct stall_listener){ .on_finding = history_note_finding,
							    .context = member->history };
	member->run = intake_run_event(board->loop.engine, board->host);
	intake_init(&member->intake, &member->options, board->kernel_symbols);
	member->intake.memory_watch.tracker = board->loop.tracker;
	analysis_forgo_resonance(member->intake.analysis);
	analysis_keep_history(member->intake.analysis, member->history);
	HASH_ADD_INT(board->running, pid, member);
	err = tracker_add(board->loop.tracker, node, &member->intake.naming, d);
	if (err) {
		HASH_DEL(board->running, member);
		free_member(member);
	} else {
		*array_push(&board->members) = member;
	}
	return err;
}

static bool may_be_node(pid_t pid, struct elf_cache *cache)
{
	struct node_process *node = NULL;
	int err = node_process_open(pid, cache, &node, &(struct diag){ 0 });

	node_process_free(node);
	return err != -ENOEXEC && err != -ESRCH;
}

/* A pid that would have no row must not pass in silence. */
static int check_root(pid_t pid, struct elf_cache *cache, struct diag *d)
{
	struct process *root = NULL;
	pid_list below = { 0 };
	int err = process_open(pid, &root, d);
	bool is_found = err || may_be_node(pid, cache);

	process_free(root);
	if (!is_found)
		tree_descendants(pid, &below);
	array_for_each(child, &below)
		is_found = is_found || may_be_node(*child, cache);
	array_free(&below);
	if (is_found)
		return err;
	return node_process_fail_tree(pid, d);
}

static int open_engine(struct board *board, struct diag *d)
{
	const struct live_options *options = board->options;
	struct engine_options wanted = engine_options_of(options, &board->warner);
	int err = 0;

	if (!engine_has(options->engine, ENGINE_TAKES_PROCESSES))
		return diag_fail(d, -EINVAL, "top cannot use the cdp engine; leave out --engine");
	array_for_each(pid, &options->pids)
		err = err ?: check_root(*pid, board->elf_cache, d);
	return err ?: options->engine->open(&wanted, &board->loop.engine, d);
}

int board_start(const struct live_options *options, uint64_t span_ns, struct board **out,
		struct diag *d)
{
	struct board *board = must_new(struct board, .options = options, .span_ns = span_ns,
				       .next_serial = FIRST_SERIAL, .elf_cache = elf_cache_new());

	board->sink = (struct event_sink){ route_event, board };
	board->warner = (struct warner){ keep_warning, board };

	int err = open_engine(board, d);

	if (err) {
		board_free(board);
		return err;
	}
	host_name(board->host);
	board->start_ns = clock_now_ns();
	board->kernel_symbols = kernel_symbols_through_bpf();
	board->loop.tracker = tracker_new(board->loop.engine, &board->sink);
	board->loop.family = family_new(
		(struct family_scope){ .roots = options->pids, .whole_host = !options->pids.cnt },
		(struct family_setting){ board->loop.tracker, board->elf_cache, adopt, board,
					 &silence, "a process" });
	board->loop.adoption_limit_ns = ADOPTION_SLICE_NS;
	board->loop.is_adopting = true;
	board_refresh(board);
	*out = board;
	return 0;
}

bool board_run(struct board *board, const struct run_plan *plan)
{
	return run_loop_run(&board->loop, plan);
}

bool board_is_adopting(const struct board *board)
{
	return board->loop.is_adopting;
}

static void renew_report(struct board_member *member)
{
	if (!member->intake.analysis)
		return;
	report_free(member->report);
	member->report = member->ended_ns ? intake_finish(&member->intake)
					  : analysis_cut(member->intake.analysis);
}

static bool is_of_interest(const struct board_member *member)
{
	return report_state(member->report) < STATE_UNSURE ||
	       report_find_fate(member->report, FATE_UNKNOWN);
}

/* Where too many have ended, those that ended well go first, and then the oldest. */
static void drop_old_members(struct board *board, uint64_t now_ns)
{
	for (int with_interest = 0; with_interest <= 1; with_interest++) {
		size_t ended_cnt = board->members.cnt - HASH_COUNT(board->running), kept_cnt = 0;
		uint64_t stay_ns = with_interest ? board->span_ns : FAREWELL_NS;

		array_for_each(entry, &board->members) {
			struct board_member *member = *entry;

			if (member->ended_ns && is_of_interest(member) == with_interest &&
			    (ended_cnt > ENDED_MAX || now_ns > member->ended_ns + stay_ns)) {
				free_member(member);
				ended_cnt--;
			} else {
				board->members.items[kept_cnt++] = member;
			}
		}
		board->members.cnt = kept_cnt;
	}
}

static struct overview_loop describe_loop(struct board_member *member, struct loop_id id)
{
	const struct loop_summary *period = history_last_period(member->history, id.tid);
	struct overview_loop shown = { id, true, UNKNOWN, UNKNOWN };

	array_for_each(loop, &member->loops) {
		if (loop->id.tid != id.tid)
			continue;
		shown.has_ended = false;
		shown.cpu_percent = read_cpu_percent(member, loop);
		if (period && period->watched_ns >= PERIOD_MIN_NS)
			shown.busy_percent = percent_of(period->busy_ns, period->watched_ns);
	}
	return shown;
}

static void add_row(struct overview *overview, struct board_member *member)
{
	const struct report *report = member->report;

	/* Its first events are still waiting for a source map. */
	if (!report->targets.cnt || !report->loops.cnt)
		return;

	struct overview_process *row = array_push(&overview->processes);

	*row = (struct overview_process){ member->serial, member->pid,
					  report->targets.items[0].title, .report = report };
	array_for_each(loop, &report->loops) {
		struct overview_loop shown = describe_loop(member, loop->id);

		if (!shown.has_ended || loop->id.role == LOOP_MAIN ||
		    overview_loop_facts(report, loop->id.tid).worst_finding)
			*array_push(&row->loops) = shown;
	}
}

static void note_unwatched(void *context, pid_t pid, const char *why)
{
	struct board *board = context;
	struct process *process;

	if (process_open(pid, &process, &(struct diag){ 0 }))
		return;

	struct unwatched_process *unwatched = array_push(&board->unwatched);

	unwatched->pid = pid;
	process_title(process, unwatched->title);
	mask_copy(MASK_NAME, unwatched->why.message, sizeof(unwatched->why.message), why);
	process_free(process);
}

void board_refresh(struct board *board)
{
	struct overview *overview = &board->overview;
	uint64_t now_ns = clock_now_ns();

	overview_release(overview);
	*overview = (struct overview){ .engine = board->loop.engine->kind->name,
				       .host = board->host,
				       .threshold_ns = board->options->threshold_ns,
				       .wall_ns = clock_wall_ns(),
				       .time_ns = now_ns,
				       .span_ns = MIN(now_ns - board->start_ns, board->span_ns),
				       .is_adopting = board->loop.is_adopting };
	array_for_each(warning, &board->warnings)
		overview->warnings[overview->warning_cnt++] = warning->text;
	array_for_each(member, &board->members)
		renew_report(*member);
	drop_old_members(board, now_ns);
	array_for_each(member, &board->members)
		add_row(overview, *member);
	board->unwatched.cnt = 0;
	family_list_refused(board->loop.family, note_unwatched, board);
	array_for_each(unwatched, &board->unwatched)
		*array_push(&overview->processes) =
			(struct overview_process){ (uint64_t)unwatched->pid, unwatched->pid,
						   unwatched->title,
						   .refusal = unwatched->why.message };
	overview_sort(overview);
}

const struct overview *board_overview(const struct board *board)
{
	return &board->overview;
}

void board_stop(struct board *board)
{
	array_for_each(member, &board->members)
		(*member)->intake.memory_watch.tracker = NULL;
	run_loop_release(&board->loop);
}

void board_free(struct board *board)
{
	board_stop(board);
	overview_release(&board->overview);
	HASH_CLEAR(hh, board->running);
	array_for_each(member, &board->members)
		free_member(*member);
	array_free(&board->members);
	array_free(&board->unwatched);
	warning_list_free(&board->warnings);
	elf_cache_free(board->elf_cache);
	kernel_symbols_free(board->kernel_symbols);
	free(board);
}
