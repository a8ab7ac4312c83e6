#include "userspace/cli/top/view.h"

#include <curses.h>

#include "core/text_stream.h"
#include "userspace/report/terminal.h"

#define KEY_ESCAPE 27
#define KEY_CONTROL_L 12
#define FAR (SIZE_MAX / 4)

void top_view_release(struct top_view *view)
{
	free(view->text);
	array_free(&view->map.starts);
	array_free(&view->serials);
}

/* NULL if the chosen process has gone. The cursor then stays where it was. */
static const struct overview_process *follow_choice(struct top_view *view,
						    const struct overview *overview)
{
	const struct overview_process *chosen = NULL;

	view->serials.cnt = 0;
	array_for_each(process, &overview->processes) {
		if (process->serial == view->chosen) {
			chosen = process;
			view->index = view->serials.cnt;
		}
		*array_push(&view->serials) = process->serial;
	}
	view->index = MIN(view->index, saturating_sub(view->serials.cnt, 1));
	return chosen;
}

void top_view_compose(struct top_view *view, const struct overview *overview,
		      const struct text_style *style)
{
	const struct overview_process *chosen = follow_choice(view, overview);
	size_t sz;

	view->is_open &= chosen != NULL;
	free(view->text);
	array_free(&view->map.starts);

	FILE *out = must_open_text(&view->text, &sz);

	if (view->is_open && chosen)
		text_top_process(out, style, chosen);
	else
		text_top_table(out, style, overview, &view->map);
	must_close_text(out);
}

/* Each gives how many lines are out of sight below. */
static size_t draw_process(struct top_view *view, size_t height)
{
	size_t line_cnt = display_put(view->text, (struct display_part){ .marked_line = SIZE_MAX });

	view->body_height = height;
	view->process_scroll = MIN(view->process_scroll, saturating_sub(line_cnt, height));
	display_put(view->text, (struct display_part){ view->process_scroll, height, 0, SIZE_MAX });
	return saturating_sub(line_cnt, view->process_scroll + height);
}

static size_t draw_table(struct top_view *view, size_t height)
{
	const size_t *starts = view->map.starts.items;
	size_t head_cnt = view->map.head_cnt, cnt = view->serials.cnt;
	/* On a very low screen, the first lines of the head give way. */
	size_t head_height = cnt ? MIN(head_cnt, height / 2) : MIN(head_cnt, height);
	size_t body_cnt = starts[cnt] - head_cnt, top = view->table_scroll;

	view->body_height = height - head_height;
	display_put(view->text,
		    (struct display_part){ head_cnt - head_height, head_height, 0, SIZE_MAX });
	if (!cnt)
		return 0;

	size_t first = starts[view->index] - head_cnt, end = starts[view->index + 1] - head_cnt;
	size_t showing_end = saturating_sub(end, view->body_height);

	/* The chosen process is in sight: all of it, or with many workers, any part. */
	top = MIN(MAX(top, MIN(first, showing_end)), MAX(first, showing_end));
	view->table_scroll = top = MIN(top, saturating_sub(body_cnt, view->body_height));
	display_put(view->text, (struct display_part){ head_cnt + top, view->body_height,
						       head_height, head_cnt + first });
	return saturating_sub(body_cnt, top + view->body_height);
}

void top_view_draw(struct top_view *view, struct display_size size)
{
	size_t height = size.height > 2 ? size.height - 1 : size.height;
	size_t below_cnt = view->is_open ? draw_process(view, height) : draw_table(view, height);
	char *more = below_cnt ? must_format("%zu more below  ", below_cnt) : must_strdup("");
	char *keys = must_format("%sq quit  %s", more,
				 view->is_open ? "Esc back  Up/Down scroll"
					       : "Enter open  Up/Down choose");
	char *clipped = terminal_clip(keys, size.width);

	display_put(clipped, (struct display_part){ 0, size.height - height, height, 0 });
	free(clipped);
	free(keys);
	free(more);
}

/* Whether the chosen process has more rows, out of sight in that direction. */
static bool goes_on(const struct top_view *view, bool is_down)
{
	const size_t *starts = view->map.starts.items + view->index;
	size_t top = view->map.head_cnt + view->table_scroll;

	return view->map.starts.cnt > view->index + 1 &&
	       (is_down ? starts[1] > top + view->body_height : starts[0] < top);
}

static void step(struct top_view *view, bool is_down, size_t cnt)
{
	size_t *place = view->is_open			       ? &view->process_scroll
			: cnt != FAR && goes_on(view, is_down) ? &view->table_scroll
							       : &view->index;

	*place = is_down ? MIN(*place + cnt, FAR) : saturating_sub(*place, cnt);
	if (view->is_open || !view->serials.cnt)
		return;
	view->index = MIN(view->index, view->serials.cnt - 1);
	view->chosen = view->serials.items[view->index];
}

static void open_process(struct top_view *view)
{
	if (view->is_open || !view->serials.cnt)
		return;
	view->chosen = view->serials.items[view->index];
	view->is_open = true;
	view->process_scroll = 0;
}

bool top_view_take_key(struct top_view *view, int key)
{
	size_t page = MAX(view->body_height, 2) - 1;

	if (key == KEY_UP || key == 'k' || key == KEY_DOWN || key == 'j')
		step(view, key == KEY_DOWN || key == 'j', 1);
	else if (key == KEY_PPAGE || key == KEY_NPAGE || key == ' ')
		step(view, key != KEY_PPAGE, page);
	else if (key == KEY_HOME || key == 'g' || key == KEY_END || key == 'G')
		step(view, key == KEY_END || key == 'G', FAR);
	else if (key == '\n' || key == KEY_ENTER || key == KEY_RIGHT)
		open_process(view);
	else if (key == KEY_ESCAPE || key == KEY_LEFT || key == KEY_BACKSPACE)
		view->is_open = false;
	else if (key == KEY_CONTROL_L)
		clearok(curscr, true);
	return key != 'q' && key != 'Q';
}
