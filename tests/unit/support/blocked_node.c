#include "tests/unit/support/blocked_node.h"

#include <string.h>
#include <unistd.h>

#include "tests/unit/support/unit.h"
#include "userspace/capture/stacks/snapshot.h"

static void keep_warning(void *context, struct warning warning)
{
	warning_list_add(context, warning);
}

void blocked_node_start(const char *version, const char *const args[], struct blocked_node *out)
{
	*out = (struct blocked_node){
		.child = official_node_start(version, args),
		.naming = { catalog_new(), kernel_symbols_new(), &out->warner, JS_NAMES_V8 },
		.warner = { keep_warning, &out->warnings },
	};
}

bool blocked_node_next(struct blocked_node *node)
{
	struct diag d;

	if (node->stacks)
		assert_int_equal(write(fileno(node->child.input), "x", 1), 1);
	if (getline(&node->line, &node->line_sz, node->child.output) < 0)
		return false;
	node->line[strcspn(node->line, "\n")] = '\0';
	assert_true(official_node_await_read(&node->child));
	if (!node->stacks) {
		assert_int_equal(
			thread_stacks_open(node->child.pid, &node->naming, &node->stacks, &d), 0);
		node->loop = thread_stacks_loop(node->stacks, node->child.pid);
		array_for_each(warning, &node->warnings)
			fail_msg("%s", warning->text);
		assert_true(node->loop && node->loop->jobs);
	}
	return true;
}

void blocked_node_stop(struct blocked_node *node)
{
	official_node_kill(&node->child);
	thread_stacks_free(node->stacks);
	kernel_symbols_free(node->naming.kernel_symbols);
	catalog_free(node->naming.catalog);
	warning_list_free(&node->warnings);
	free(node->line);
	*node = (struct blocked_node){ 0 };
}

struct activity blocked_node_look(struct blocked_node *node)
{
	struct thread_look look;
	struct diag d;

	if (thread_stacks_look(node->stacks, node->child.pid, true, &look, &d))
		fail_msg("%s", d.message);
	return look.activity;
}

void blocked_node_copy_job(struct blocked_node *node, struct job_copy *out)
{
	static struct capture capture;
	repeated_reads repeated = { 0 };
	uint64_t stopped_ns;
	struct diag d;

	if (snapshot_thread(loop_process(node->loop), node->child.pid, &node->loop->subject,
			    &repeated, &capture, out, &stopped_ns, &d))
		fail_msg("%s", d.message);
	array_free(&repeated);
	assert_true(out->stamp.time_ns);
}
