#include "userspace/cli/top/display.h"

#include <curses.h>
#include <locale.h>
#include <signal.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

#include "core/memory.h"
#include "core/text.h"
#include "userspace/report/terminal.h"

#define ESCAPE_DELAY_MS 50
#define SGR_BOLD 1
#define SGR_FAINT 2
#define SGR_COLOUR 30
#define COLOUR_CNT 8

/* For a host without locales, where ncurses can write nothing else. */
static const struct {
	const char *glyphs, *ascii;
} stand_ins[] = { { "µ", "u" }, { "…", "~" }, { "└", "`" }, { "×", "x" }, { "▏▎▍▌▋▊▉█", "#" } };

static SCREEN *screen;
static bool is_shown;
static struct termios own_modes;

static void do_nothing(int signal_number)
{
	(void)signal_number;
}

void display_prepare(void)
{
	/* All of loopscope's output is UTF-8, whatever sudo has left of the user's locale. */
	setlocale(LC_CTYPE, "C.UTF-8");
	/* With a handler there, ncurses leaves this signal alone. It is blocked, and read. */
	signal(SIGTSTP, do_nothing);
	use_env(false);
	use_tioctl(true);
}

static bool open_screen(void)
{
	screen = newterm(NULL, stdout, stdin);
	if (!screen)
		return false;
	cbreak();
	noecho();
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);
	typeahead(-1);
	if (start_color() == OK && use_default_colors() == OK)
		for (short colour = 0; colour < COLOUR_CNT; colour++)
			init_pair((short)(colour + 1), colour, -1);
	return true;
}

bool display_enter(struct terminal_guard *guard)
{
	struct termios shell_modes;

	if (is_shown)
		return true;
	if (tcgetattr(STDOUT_FILENO, &shell_modes))
		return false;
	if (screen) {
		def_shell_mode();
		reset_prog_mode();
	} else if (!open_screen()) {
		return false;
	}
	tcgetattr(STDOUT_FILENO, &own_modes);
	terminal_guard_arm(guard, &shell_modes, &own_modes);
	curs_set(0);
	is_shown = true;
	return true;
}

void display_leave(struct terminal_guard *guard)
{
	if (!is_shown)
		return;
	endwin();
	terminal_guard_disarm(guard);
	is_shown = false;
}

struct display_size display_begin(void)
{
	struct winsize window;
	struct termios modes;

	/* A Node process that was started from this terminal sets the old modes when it ends. */
	if (!tcgetattr(STDOUT_FILENO, &modes) && modes.c_lflag != own_modes.c_lflag) {
		reset_prog_mode();
		clearok(curscr, true);
	}
	if (!ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) && window.ws_row && window.ws_col &&
	    is_term_resized(window.ws_row, window.ws_col)) {
		resize_term(window.ws_row, window.ws_col);
		clearok(curscr, true);
	}
	erase();
	return (struct display_size){ (size_t)COLS, (size_t)LINES };
}

/* A page escapes the target's text, so every sequence is one of its own inks: ESC [ 0;1;31 m. */
static attr_t take_ink(const char **text)
{
	attr_t ink = A_NORMAL;
	char *at = (char *)*text + 1;

	while (*at == '[' || *at == ';') {
		long code = strtol(at + 1, &at, 10);

		if (code == SGR_BOLD || code == SGR_FAINT)
			ink |= code == SGR_BOLD ? A_BOLD : A_DIM;
		else if (code >= SGR_COLOUR && code < SGR_COLOUR + COLOUR_CNT)
			ink |= COLOR_PAIR(code - SGR_COLOUR + 1);
	}
	*text = at + (*at == 'm');
	return ink;
}

static void put_glyph(size_t row, size_t column, const struct glyph *glyph)
{
	const char *ascii = "??";
	wchar_t wide;

	if (!(glyph->text[0] & 0x80) || (mbtowc(&wide, glyph->text, sizeof(glyph->text)) > 1 &&
					 wcwidth(wide) == (int)glyph->columns)) {
		mvaddstr((int)row, (int)column, glyph->text);
		return;
	}
	for (size_t i = 0; i < ARRAY_SIZE(stand_ins); i++)
		if (strstr(stand_ins[i].glyphs, glyph->text))
			ascii = stand_ins[i].ascii;
	mvaddnstr((int)row, (int)column, ascii, (int)glyph->columns);
}

size_t display_put(const char *text, struct display_part part)
{
	size_t line = 0, column = 0;
	attr_t ink = A_NORMAL;

	if (part.marked_line - part.first_line < part.line_cnt)
		mvhline((int)(part.row + part.marked_line - part.first_line), 0, ' ' | A_REVERSE,
			COLS);
	while (*text) {
		if (*text == '\033') {
			ink = take_ink(&text);
			continue;
		}
		if (*text == '\n') {
			text++;
			line++;
			column = 0;
			continue;
		}

		struct glyph glyph = terminal_next_glyph(&text);

		if (column && column + glyph.columns > (size_t)COLS) {
			line++;
			column = 0;
		}
		if (line - part.first_line < part.line_cnt) {
			attrset(line == part.marked_line ? A_REVERSE | (ink & A_BOLD) : ink);
			put_glyph(part.row + line - part.first_line, column, &glyph);
		}
		column += glyph.columns;
	}
	attrset(A_NORMAL);
	return line + (column > 0);
}

void display_end(void)
{
	refresh();
}
