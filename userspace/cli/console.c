#include "userspace/cli/console.h"

#include <errno.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "core/mask/mask.h"
#include "core/text.h"
#include "userspace/cli/commands.h"

#define WIDTH_DEFAULT 100

void print_notice(const char *label, const char *message)
{
	fprintf(stderr, "loopscope: %s", label);
	terminal_put(stderr, message);
	fputc('\n', stderr);
}

void print_progress(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vfprintf(stderr, format, arguments);
	va_end(arguments);
	fflush(stderr);
}

int print_failure(const struct diag *d)
{
	print_notice("", d->message);
	return EXIT_ERROR;
}

int status_after(int result, const struct diag *d)
{
	return result < 0 ? print_failure(d) : EXIT_DONE;
}

int finish_output(int status)
{
	struct diag d;

	if (!fflush(stdout) && !ferror(stdout))
		return status;
	/* A reader such as head has all that it wanted. */
	if (errno == EPIPE)
		return status;
	diag_fail(&d, -errno, "cannot write the output: %s; send it somewhere else",
		  strerror(errno));
	return print_failure(&d);
}

struct text_style style_for(FILE *stream)
{
	const char *no_colour = getenv("NO_COLOR");
	struct text_style style = { .width = WIDTH_DEFAULT };
	struct winsize window;

	if (!isatty(fileno(stream)))
		return style;
	style.colour = !(no_colour && *no_colour) && !text_equals(getenv("TERM"), "dumb");
	if (!ioctl(fileno(stream), TIOCGWINSZ, &window) && window.ws_col)
		style.width = window.ws_col;
	return style;
}

void print_labelled(void *label, struct warning warning)
{
	char room[MASK_TEXT_SZ];

	print_notice(label, mask_text(MASK_NAME, warning.text, room));
}

const struct warner stderr_warner = { print_labelled, "warning: " };

static void announce_inspector(void *option, struct warning warning)
{
	fprintf(stderr, "%s until this run ends, for --%s\n", warning.text, (const char *)option);
}

struct warner inspector_announcer(const char *option)
{
	return (struct warner){ announce_inspector, (void *)option };
}

void announce_run(const struct live_options *live, size_t process_cnt, const char *folder,
		  uint64_t duration_ns)
{
	if (live->launch)
		fputs("Watching the program", stderr);
	else if (live->children || live->pids.cnt > 1)
		fprintf(stderr, "Watching %zu process%s", process_cnt,
			process_cnt == 1 ? "" : "es");
	else if (live->pids.cnt)
		fprintf(stderr, "Watching process %d", live->pids.items[0]);
	else
		fprintf(stderr, "Watching the process at port %u", live->inspection.port);
	if (folder) {
		fputs(" and recording to ", stderr);
		terminal_put(stderr, folder);
	}
	if (duration_ns)
		fprintf(stderr, " for %g s (Ctrl-C ends early)\n", ns_to_ms(duration_ns) / 1000);
	else
		fputs(live->launch ? " until it ends\n" : " until Ctrl-C\n", stderr);
}
