#include "userspace/analysis/requests/span_tree.h"

#include "core/text.h"

#define NAME_SZ 128
/* So that no sum of forged figures overflows. */
#define FIGURE_MAX (UINT64_C(1) << 50)
#define NO_PARENT SIZE_MAX

void span_tree_release(struct span_tree *tree)
{
	array_for_each(node, &tree->nodes)
		free((char *)node->span.name);
	array_free(&tree->nodes);
	tree->omitted_cnt = 0;
}

static void add_figure(uint64_t *sum, uint64_t figure)
{
	*sum += MIN(figure, FIGURE_MAX);
	*sum = MIN(*sum, FIGURE_MAX);
}

static void add_cost(struct span_cost *sum, const struct span_cost *cost)
{
	add_figure(&sum->cpu_ns, cost->cpu_ns);
	add_figure(&sum->gc_ns, cost->gc_ns);
	add_figure(&sum->io_wait_ns, cost->io_wait_ns);
	add_figure(&sum->lock_wait_ns, cost->lock_wait_ns);
	add_figure(&sum->other_wait_ns, cost->other_wait_ns);
	add_figure(&sum->allocated_bytes, cost->allocated_bytes);
}

static void add_counts(struct span_counts_event *sum, const struct span_counts_event *counts)
{
	add_figure(&sum->started_cnt, counts->started_cnt);
	add_figure(&sum->unfinished_cnt, counts->unfinished_cnt);
	add_figure(&sum->orphan_cnt, counts->orphan_cnt);
	add_figure(&sum->over_limit_cnt, counts->over_limit_cnt);
	add_figure(&sum->lost_slot_cnt, counts->lost_slot_cnt);
}

/* Spans whose request never came belong to no other. */
static void turn_to(struct span_collector *collector, const struct event *event)
{
	if (collector->tid != event->tid || collector->request_id != event->context_id)
		span_tree_release(&collector->pending);
	collector->tid = event->tid;
	collector->request_id = event->context_id;
}

void span_collector_accept(struct span_collector *collector, const struct event *event)
{
	char name[NAME_SZ];

	if (event->kind == EVENT_SPAN_COUNTS) {
		add_counts(&collector->counts, &event->span_counts);
		return;
	}
	turn_to(collector, event);
	if (collector->pending.nodes.cnt == SPAN_TREE_MAX) {
		collector->pending.omitted_cnt++;
		return;
	}

	struct span_node *node = array_push(&collector->pending.nodes);

	text_copy_valid(name, sizeof(name), event->span.name);
	add_cost(&node->total, &event->span.own);
	node->span = event->span;
	node->span.name = must_strdup(name);
	node->span.duration_ns = MIN(node->span.duration_ns, FIGURE_MAX);
	node->span.own = node->total;
}

/* Only an earlier span can be a parent, so there is no cycle. */
static size_t parent_of(const struct span_node *nodes, size_t index)
{
	for (size_t i = index; nodes[index].span.parent_id && i--;)
		if (nodes[i].span.id == nodes[index].span.parent_id)
			return i;
	return NO_PARENT;
}

static void arrange(struct span_tree *tree)
{
	size_t cnt = tree->nodes.cnt, next_root_place = 0;
	struct span_node *nodes = tree->nodes.items, *arranged = must_calloc(cnt, sizeof(*nodes));
	struct {
		size_t parent, descendant_cnt, next_child_place;
	} *links = must_calloc(cnt, sizeof(*links));

	for (size_t i = cnt; i--;) {
		size_t parent = links[i].parent = parent_of(nodes, i);

		if (parent == NO_PARENT)
			continue;
		links[parent].descendant_cnt += 1 + links[i].descendant_cnt;
		add_cost(&nodes[parent].total, &nodes[i].total);
	}
	for (size_t i = 0; i < cnt; i++) {
		size_t parent = links[i].parent;
		size_t *place =
			parent == NO_PARENT ? &next_root_place : &links[parent].next_child_place;

		if (parent == NO_PARENT)
			nodes[i].span.parent_id = 0;
		else
			nodes[i].depth = nodes[parent].depth + 1;
		arranged[*place] = nodes[i];
		links[i].next_child_place = *place + 1;
		*place += 1 + links[i].descendant_cnt;
	}
	free(links);
	free(nodes);
	tree->nodes.items = arranged;
	tree->nodes.capacity = cnt;
}

struct span_tree span_collector_take(struct span_collector *collector, const struct event *event)
{
	turn_to(collector, event);

	struct span_tree tree = collector->pending;

	collector->pending = (struct span_tree){ 0 };
	if (tree.nodes.cnt)
		arrange(&tree);
	return tree;
}
