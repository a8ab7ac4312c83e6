#include "userspace/report/text/pending.h"

#include "core/text.h"
#include "userspace/report/text/sections.h"
#include "userspace/report/wording/format.h"
#include "userspace/report/wording/pending_wording.h"
#include "userspace/report/wording/thread_wording.h"

/* So that the pools are on the first screen, the functions that hold up no request follow them. */
enum section {
	SECTION_HOLDING_UP,
	SECTION_POOLS,
	SECTION_OTHER_CALLS,
	SECTION_HANDLES,
	SECTION_CNT
};

static const struct {
	const char *title;
	size_t shown_max;
} sections[SECTION_CNT] = {
	[SECTION_HOLDING_UP] = { "Waiting", 6 },
	[SECTION_POOLS] = { "Pools", 6 },
	[SECTION_OTHER_CALLS] = { "Suspended, for no known request", 6 },
	[SECTION_HANDLES] = { "Keeping the loop alive", 24 },
};

static enum section section_of(const struct pending_item *item)
{
	if (item->kind > PENDING_CALLBACK)
		return item->kind == PENDING_POOL ? SECTION_POOLS : SECTION_HANDLES;
	return item->requests.cnt || item->pool_number ? SECTION_HOLDING_UP : SECTION_OTHER_CALLS;
}

/* Frees `text`, which may be NULL. */
static void put_detail(struct page *page, const char *label, char *text)
{
	if (!text)
		return;
	page_begin(page, TEXT_DEEP_INDENT, TEXT_DEEP_INDENT);
	page_words(page, INK_FAINT, "%s", label);
	page_own_words(page, INK_PLAIN, text);
	page_end(page);
}

/* The next function of the application that waits for this one. */
static void put_caller(struct page *page, const struct pending_item *item)
{
	bool is_outside = false;

	for (size_t i = 0; i < item->stack.cnt; i++) {
		const struct frame *frame = item->stack.frames[i];

		if (is_outside && frame->origin == ORIGIN_APP) {
			page_begin(page, TEXT_DEEP_INDENT, TEXT_DEEP_INDENT);
			page_words(page, INK_FAINT, "awaited by ");
			text_put_frame(page, frame);
			page_end(page);
			return;
		}
		is_outside |= frame == item->frame;
	}
}

static void put_item(struct page *page, const struct loop_pending *loop,
		     const struct pending_item *item)
{
	char *what = pending_wording_what(loop, item);

	page_begin(page, TEXT_INDENT, TEXT_DEEP_INDENT);
	if (item->kind != PENDING_POOL)
		page_unit(page, INK_STRONG, "%s × ", format_count(item->cnt).text);
	if (item->kind > PENDING_CALLBACK) {
		page_own_words(page, item->pool.waiting_cnt ? INK_ALARM : INK_PLAIN, what);
		what = NULL;
		if (item->frame)
			page_words(page, INK_PLAIN, ": ");
	}
	if (item->frame)
		text_put_frame(page, item->frame);
	page_end(page);
	put_detail(page, "", what);
	put_caller(page, item);
	put_detail(page,
		   item->kind == PENDING_ACCEPTED && !item->is_responding ? "unanswered: " : "for ",
		   pending_wording_requests(item));
	if (item->kind == PENDING_CHILD && text_starts_with(item->name, "node"))
		put_detail(
			page, "",
			must_strdup("A child has a dump of its own; `loopscope ps` lists them."));
	put_detail(page, "Fix: ", pending_wording_fix(item));
}

static void put_section(struct page *page, const struct loop_pending *loop, enum section section,
			const char *thread)
{
	size_t cnt = 0;

	array_for_each(item, &loop->items) {
		if (section_of(item) != section)
			continue;
		if (!cnt)
			text_heading(page, sections[section].title, thread);
		if (cnt++ < sections[section].shown_max)
			put_item(page, loop, item);
	}
	text_more_row(page, TEXT_INDENT, cnt - MIN(cnt, sections[section].shown_max));
}

void text_pending(struct page *page, const struct loop_pending *loop, enum thread_role role)
{
	char *name = thread_wording_name(role, loop->tid), *thread = must_format("(%s)", name);

	for (enum section section = 0; section < SECTION_CNT; section++)
		put_section(page, loop, section, thread);
	free(thread);
	free(name);
}
