#include "symbols/v8/census/walker.h"

#include <errno.h>

#define LARGE_HEAD_SZ 256
/* After damage or an object of unknown size, go on where this many parse in a row. */
#define RESUME_RUN_CNT 3
#define LIST_ATTEMPTS 3
#define CHECKED_PAGE_CNT 4
/* A page that is being swept or filled has a few gaps. */
#define LOST_MAX_PERCENT 3

struct page_copy {
	struct v8_page page;
	const uint64_t *words;
	size_t cnt;
};

static bool parse_at(struct v8_heap_view *view, const struct page_copy *copy, size_t at,
		     struct v8_heap_object *out)
{
	uint64_t head[] = { copy->words[at], at + 1 < copy->cnt ? copy->words[at + 1] : 0 };
	uint64_t address = copy->page.start + at * V8_WORD_SZ;

	return v8_view_describe(view, address, head, out) && out->sz <= copy->page.end - address;
}

/* Only a map that has been met counts, since looking up any other word takes a system call. */
static bool can_resume_at(struct v8_heap_view *view, const struct page_copy *copy, size_t at)
{
	struct v8_heap_object object;

	if (!v8_view_knows_map(view, copy->words[at]))
		return false;
	for (int i = 0; i < RESUME_RUN_CNT && at < copy->cnt; i++, at += object.sz / V8_WORD_SZ)
		if (!parse_at(view, copy, at, &object))
			return false;
	return true;
}

static size_t next_start(struct v8_heap_view *view, const struct page_copy *copy, size_t at)
{
	if (copy->page.is_large)
		return copy->cnt;
	do
		at++;
	while (at < copy->cnt && !can_resume_at(view, copy, at));
	return at;
}

size_t v8_walk_page(struct v8_heap_view *view, struct v8_page page, const uint64_t *words,
		    size_t word_cnt, const struct v8_visitor *visitor, bool *is_stopped)
{
	const struct page_copy copy = { page, words, word_cnt };
	size_t lost_cnt = 0, longest_cnt = 0;

	for (size_t at = 0; at < word_cnt && !*is_stopped;) {
		struct v8_heap_object object;

		if (!parse_at(view, &copy, at, &object)) {
			size_t gap_cnt = next_start(view, &copy, at) - at;

			lost_cnt += gap_cnt;
			longest_cnt = MAX(longest_cnt, gap_cnt);
			at += gap_cnt;
			continue;
		}
		/* The size of a ScopeInfo depends on a dozen flags. */
		if (!object.sz)
			object.sz = (next_start(view, &copy, at) - at) * V8_WORD_SZ;

		size_t cnt = MIN(object.sz / V8_WORD_SZ, word_cnt - at);

		if (object.kind != KIND_FREE && visitor)
			*is_stopped = !visitor->visit(visitor->context, &object, words + at, cnt);
		at = page.is_large ? word_cnt : at + cnt;
	}
	/* The longest gap may be where V8 is allocating. */
	return (lost_cnt - longest_cnt) * V8_WORD_SZ;
}

/* Returns the words copied: fewer if the rest is in swap, or the page has been freed. */
static size_t copy_page(struct v8_heap_view *view, struct v8_page page, uint64_t *words)
{
	size_t sz = MIN(page.end - page.start, page.is_large ? LARGE_HEAD_SZ : V8_PAGE_SZ);

	return process_read_some(view->process, page.start, words, sz) / V8_WORD_SZ;
}

bool v8_walk_check(struct v8_heap_view *view)
{
	uint64_t *words = must_calloc(V8_PAGE_SZ, 1);
	size_t read_sz = 0, lost_sz = 0;
	v8_page_list pages = { 0 };

	v8_pages_of_space(view, view->layout.old_spaces[0], CHECKED_PAGE_CNT, &pages);
	array_for_each(page, &pages) {
		size_t cnt = copy_page(view, *page, words);

		read_sz += cnt * V8_WORD_SZ;
		lost_sz += v8_walk_page(view, *page, words, cnt, NULL, &(bool){ false });
	}
	array_free(&pages);
	free(words);
	return read_sz && lost_sz * 100 <= read_sz * LOST_MAX_PERCENT;
}

/* A table that has just grown is in the young large space. */
static void list_pages(struct v8_heap_view *view, v8_page_list *pages)
{
	const struct heap_layout *layout = &view->layout;
	const uint64_t spaces[] = { layout->old_spaces[0], layout->large_space,
				    layout->new_large_space };

	for (size_t i = 0; i < ARRAY_SIZE(spaces); i++) {
		size_t before = pages->cnt;

		for (int attempt = 0; attempt < LIST_ATTEMPTS; attempt++) {
			pages->cnt = before;
			if (v8_pages_of_space(view, spaces[i], V8_PAGES_MAX, pages) ||
			    !v8_view_refresh(view))
				break;
		}
	}
}

static int check_collections(struct v8_heap_view *view, uint32_t full_gc_cnt)
{
	if (!v8_view_is_current(view) && !v8_view_refresh(view))
		return -ECANCELED;
	return view->full_gc_cnt == full_gc_cnt || view->reads_through_full_gcs ? 0 : -EAGAIN;
}

int v8_walk(struct v8_heap_view *view, const struct v8_visitor *visitor)
{
	if (!v8_view_refresh(view))
		return -ECANCELED;

	uint64_t *words = must_calloc(V8_PAGE_SZ, 1), done_bytes = 0;
	uint32_t full_gc_cnt = view->full_gc_cnt;
	v8_page_list pages = { 0 };
	bool is_stopped = false;
	int err = 0;

	list_pages(view, &pages);
	for (size_t i = 0; i < pages.cnt && !err && !is_stopped; i++) {
		size_t cnt = copy_page(view, pages.items[i], words);

		err = check_collections(view, full_gc_cnt);
		if (!err)
			v8_walk_page(view, pages.items[i], words, cnt, visitor, &is_stopped);
		done_bytes += pages.items[i].end - pages.items[i].start;
		if (!err && !v8_view_go_on(view, done_bytes))
			err = -ECANCELED;
	}
	array_free(&pages);
	free(words);
	return err;
}
