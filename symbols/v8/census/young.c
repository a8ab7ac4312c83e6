/*
 * The new space embeds its two halves, each a space with a list of pages. The first is the one in
 * use. It is filled in order, and what lies beyond its top is stale, though it parses well.
 */
#include "symbols/v8/census/young.h"

#define NEW_SPACE_WORD_CNT 128
#define SPACE_HEAP_WORD 1
#define SPACE_ID_WORD 2
#define AREA_TOP 8
/* A gigabyte. */
#define YOUNG_PAGES_MAX 4096

struct new_space {
	uint64_t words[NEW_SPACE_WORD_CNT];
	size_t word_cnt;
	v8_page_list pages;
};

static void list_pages(const struct v8_heap_view *view, struct new_space *space)
{
	const uint64_t *words = space->words;

	for (size_t i = 1; i + SPACE_ID_WORD < space->word_cnt && !space->pages.cnt; i++)
		if (words[i + SPACE_HEAP_WORD] == view->layout.heap &&
		    (uint32_t)words[i + SPACE_ID_WORD] == (uint32_t)words[SPACE_ID_WORD] &&
		    !v8_pages_of_space(view, view->layout.new_space + i * V8_WORD_SZ,
				       YOUNG_PAGES_MAX, &space->pages))
			space->pages.cnt = 0;
}

/* Ends the list at the furthest of these words that points into it. False if none does. */
static bool cut_at(v8_page_list *pages, const uint64_t *words, size_t word_cnt)
{
	for (size_t cnt = pages->cnt; cnt; cnt--) {
		struct v8_page *page = &pages->items[cnt - 1];
		uint64_t top = 0;

		for (size_t i = 0; i < word_cnt; i++)
			if (words[i] >= page->start && words[i] <= page->end)
				top = MAX(top, words[i]);
		if (top) {
			page->end = top;
			pages->cnt = cnt;
			return true;
		}
	}
	return false;
}

/* From a collection until the next allocation there is no area, and the space has the top. */
static bool find_pages(const struct v8_heap_view *view, struct new_space *space)
{
	uint64_t area = view->layout.young_area;
	uint64_t top = area ? process_read_word(view->process, area + AREA_TOP) : 0;

	space->word_cnt = process_read_some(view->process, view->layout.new_space, space->words,
					    sizeof(space->words)) /
			  V8_WORD_SZ;
	list_pages(view, space);
	return cut_at(&space->pages, &top, 1) ||
	       cut_at(&space->pages, space->words, space->word_cnt);
}

bool v8_walk_young(struct v8_heap_view *view, const struct v8_visitor *visitor)
{
	struct new_space space = { 0 };
	uint64_t *words = must_calloc(V8_PAGE_SZ, 1);
	uint32_t gc_cnt = view->gc_cnt;
	bool is_whole = find_pages(view, &space), is_stopped = false;

	for (size_t i = 0; i < space.pages.cnt && is_whole && !is_stopped; i++) {
		struct v8_page page = space.pages.items[i];
		size_t sz =
			process_read_some(view->process, page.start, words, page.end - page.start);

		is_whole = v8_view_is_current(view) && view->gc_cnt == gc_cnt;
		if (is_whole)
			v8_walk_page(view, page, words, sz / V8_WORD_SZ, visitor, &is_stopped);
	}
	array_free(&space.pages);
	free(words);
	return is_whole;
}
